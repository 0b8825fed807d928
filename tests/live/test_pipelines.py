"""Steps that pass their outputs on."""

import json

import pytest

from cardhour import ApiError, Client

READ = 'cd "$CARDHOUR_INPUTS" && '


@pytest.fixture(scope="module")
def two(launch_for_module, bed):
    return launch_for_module({"a": bed.cluster(root="~/流水 root"), "b": bed.cluster("bob")}).surveyed()


def test_three_steps_cross_two_clusters_and_a_clean_up_follows_a_failure(two):
    make = "mkdir -p 'd 1/x'; head -c 300000 /dev/zero >'d 1/x/big'; touch 'd 1/empty' junk; echo 7 >n.txt"
    steps = [
        {"name": "准备", "cluster": "a", "command": make, "outputs": ["d 1", "*.txt"]},
        {
            "name": "train",
            "cluster": "b",
            "after": ["准备"],
            "command": f"({READ} find 准备 -type f -printf '%P %s\\n' | sort) >model",
            "outputs": ["model"],
        },
        {
            "name": "judge",
            "cluster": "a",
            "after": ["train", "准备"],
            "command": f"{READ} cat train/model 准备/n.txt 准备/d*/empty; exit 3",
        },
        {"name": "publish", "cluster": "a", "after": ["judge"], "command": "true"},
        {"cluster": "b", "after_any": ["judge", "publish"], "command": f"{READ} cat states.json"},
    ]
    batch = two.client.submit_batch(jobs=steps)
    *_, judge, publish, tidy = batch["job_ids"]
    assert two.job(tidy)["reason"].endswith("to end.")

    states = json.loads(two.client.logs(two.ended(tidy)["id"]))
    assert two.client.logs(judge) == "d 1/empty 0\nd 1/x/big 300000\nn.txt 2\n7\n"
    assert (states["judge"]["state"], states["judge"]["exit_code"]) == ("failed", 3)
    assert (states["publish"]["id"], states["publish"]["state"]) == (publish, "cancelled")
    again = two.ended(two.post(f"/v1/jobs/{judge}/resubmit", 202)["id"], "failed")
    assert two.client.logs(again["id"]) == two.client.logs(judge)


def test_after_takes_a_batch_of_ones_own(two):
    template = {"cluster": "a", "name": "same", "command": "echo {{n}} >r; [ {{n}} != 3 ]", "outputs": ["r"]}
    batch = two.client.submit_batch(template=template, matrix={"n": [1, 2, 3]})
    strict = two.submit("true", cluster="a", after=[batch["id"]])
    assert two.output(f"{READ} cat */r", cluster="a", after_any=[batch["id"]]) == "1\n2\n3\n"
    assert two.ended(strict, "cancelled")["reason_code"] == "prerequisite_failed"
    with Client(two.url, two.token("dora")) as dora, pytest.raises(ApiError, match="There is no job"):
        dora.submit(command="true", cluster="a", after_any=[batch["id"]])


def test_a_second_users_long_run_feeds_a_step_over_the_slow_link_despite_an_outage(launch, bed, slow_link):
    link = slow_link()
    service = launch({"far": link.cluster(), "near": bed.cluster("bob")}).surveyed()
    command = (
        "trap 'kill $!' USR1; echo loss=0.$CARDHOUR_ATTEMPT\n"
        "if [ $CARDHOUR_ATTEMPT = 1 ]; then sleep 600 & wait; else seq 30000 >model; fi"
    )
    long_run = {"time_limit": "10m", "run_for": "1h", "warning": "USR1@9m56s", "outputs": ["model"]}
    with Client(service.url, service.token("dora")) as dora:
        made = service.ended(dora.submit(command=command, cluster="far", **long_run)["id"])
        assert made["attempts"] == 2

        link.most_connections = 0
        link.cut()
        step = dora.submit(command=f"{READ} cat */model | wc -l", cluster="near", after=[made["id"]])["id"]
        service.job_when(step, lambda job: "Cannot connect" in job["reason"])
        (curve,) = dora.get(f"/v1/jobs/{made['id']}/metrics")["items"]
        assert [point["value"] for point in curve["points"]] == [0.1, 0.2]

        link.most_connections = None
        assert dora.logs(service.ended(step)["id"]) == "30000\n"
