"""Batches, order and retries, on the `host` scheduler."""

import json
import socket

import pytest

from cardhour.store import keys
from tests.rig import until
from tests.rig.service import host_cluster, wait_for_file


def finished(service, **asked):
    return service.client.wait_batch(service.post("/v1/batches", 202, **asked)["id"], 90)


@pytest.mark.parametrize("pack", [True, False])
def test_a_matrix_runs_in_order_with_its_values_as_typed(desk, receiver, pack):
    template = {"command": "echo {{lr}} '{{x}}'", "name": "run {{lr}}", "labels": {"lr": "{{lr}}"}}
    asked = json.dumps(
        {
            "template": template,
            "matrix": {"lr": "LR", "x": ["a b; $(c)", False]},
            "pack": pack,
            "webhook": receiver.url,
        }
    )

    def send():
        return desk.http.post(
            "/v1/batches",
            content=asked.replace('"LR"', "[1e-3, 0.10]"),
            headers={"Idempotency-Key": str(pack)},
        ).json()

    batch = desk.client.wait_batch(send()["id"], 60)
    assert send()["job_ids"] == batch["job_ids"] == [job["id"] for job in desk.batch_jobs(batch)]
    assert [desk.client.logs(job_id) for job_id in batch["job_ids"]] == [
        f"{lr} {x}\n" for lr in ("1e-3", "0.10") for x in ("a b; $(c)", "false")
    ]
    assert ["_" in job["scheduler_id"] for job in desk.batch_jobs(batch)] == [pack] * 4
    assert receiver.about(batch["id"])[0].event["data"]["counts"] == {"succeeded": 4}
    assert [call.event["type"] for call in receiver.calls] == ["batch.finished"]


@pytest.mark.parametrize(
    ("asked", "where", "advice"),
    [
        ({"jobs": [{"command": "x"}, {"command": "x", "gpus": 9}]}, "jobs.1.gpus", "4 such GPUs"),
        ({"jobs": [{"command": "x"}, 5]}, "jobs.1", "JSON object"),
        (
            {"template": {"command": "x", "gpus": "{{n}}"}, "rows": [{"n": 1}, {"n": "many"}]},
            "rows.1.gpus",
            "whole number",
        ),
        (
            {"template": {"command": "x {{n}}"}, "rows": [{"n": 1}, {}]},
            "rows.1.command",
            "names no parameter",
        ),
        (
            {"template": {"command": "x {{seeds}}"}, "matrix": {"seed": [1]}},
            "template.command",
            "Did you mean 'seed'",
        ),
        ({"template": {"command": "x", "gpu": 1}, "matrix": {"a": [1]}}, "template.gpu", "Did you mean"),
        ({"template": {"command": "x"}, "matrix": {"a": []}}, "matrix.a", "at least one"),
        ({"template": {"command": "x"}}, "jobs", "one of `matrix` and `rows`"),
        (
            {"jobs": [{"command": "x", "name": n, "after": [a]} for n, a in ("ab", "bc", "ca")]},
            "jobs.0.after",
            "cycle",
        ),
    ],
)
def test_errors_name_the_row_and_the_field_and_nothing_is_stored(desk, asked, where, advice):
    before = desk.redis.hlen(keys.JOBS)
    detail = desk.post("/v1/batches", 422, **asked)["detail"]
    assert detail.startswith(f"{where}: ") and advice in detail
    assert desk.redis.hlen(keys.JOBS) == before


def test_after_by_name_and_a_retry_of_only_what_failed(desk, tmp_path):
    steps = [
        ("eval", ["train"], ""),
        ("train", ["prepare"], f"; [ -e {tmp_path}/mended ]"),
        ("prepare", [], ""),
    ]
    jobs = [
        {"name": name, "after": after, "command": f"echo {name} >>{tmp_path}/runs{more}"}
        for name, after, more in steps
    ]
    batch = finished(desk, jobs=jobs)
    assert [job["state"] for job in desk.batch_jobs(batch)] == ["cancelled", "failed", "succeeded"]
    assert f"train ({batch['job_ids'][1]}) did not succeed: failed" in desk.job(batch["job_ids"][0])["reason"]
    desk.ended(desk.submit("true", after=batch["job_ids"][:1]), "cancelled")
    (tmp_path / "mended").touch()
    again = desk.post(f"/v1/batches/{batch['id']}/retry", 202)
    assert desk.client.wait_batch(again["id"], 60)["counts"] == {"succeeded": 2}
    assert desk.post(f"/v1/batches/{batch['id']}/retry", 202)["id"] == again["id"]
    desk.post(f"/v1/batches/{again['id']}/retry", 409)
    assert (tmp_path / "runs").read_text().split() == ["prepare", "train", "train", "eval"]


def test_after_works_across_clusters(launch, tmp_path):
    service = launch({name: host_cluster(tmp_path / name) for name in "ab"})
    first = service.submit(wait_for_file(tmp_path / "go"), cluster="a")
    second = service.submit(f"test -e {tmp_path}/go", cluster="b", after=[first])
    service.reaches(first, "running")
    assert service.job(second)["reason"] == f"Waiting for {first} to succeed."
    (tmp_path / "go").touch()
    service.ended(second)


def test_retry_makes_further_attempts_each_billed(desk):
    command = "echo attempt $CARDHOUR_ATTEMPT; [ $CARDHOUR_ATTEMPT = 2 ] || sleep 60; exit 1"
    job = desk.ended(
        desk.submit(command, gpus=1, time_limit="2s", retry={"times": 3, "on": ["timed_out"]}), "failed"
    )
    assert [run["state"] for run in job["runs"]] == ["timed_out", "failed"]
    assert (job["attempts"], desk.client.logs(job["id"])) == (2, "attempt 2\n")
    assert job["gpu_seconds"] == sum(run["seconds"] for run in job["runs"]) >= 2


def test_max_running(desk, tmp_path):
    command = f"mkdir {tmp_path}/{{{{n}}}}; sleep 0.3; ls {tmp_path} | wc -l; rmdir {tmp_path}/{{{{n}}}}"
    batch = finished(desk, template={"command": command}, matrix={"n": list(range(6))}, max_running=2)
    assert max(int(desk.client.logs(job_id)) for job_id in batch["job_ids"]) == 2


def test_owners_take_turns_for_room_under_max_queued(launch, tmp_path):
    service = launch({"c": host_cluster(tmp_path, max_queued=2)})
    sweep = service.post(
        "/v1/batches",
        202,
        template={"command": wait_for_file(f"{tmp_path}/{{{{n}}}}")},
        matrix={"n": list(range(30))},
    )
    assert (
        "max_queued" in service.job_when(sweep["job_ids"][2], lambda job: "room" in job["reason"])["reason"]
    )
    single = service.as_user("zed").post("/v1/jobs", json={"command": "true"}).json()["id"]
    assert service.metric("cardhour_queue_depth", state="accepted") == 29
    (tmp_path / "0").touch()
    service.ended(single)
    service.post(f"/v1/batches/{sweep['id']}/cancel")
    assert service.client.wait_batch(sweep["id"], 60)["counts"] == {"succeeded": 1, "cancelled": 29}


def test_a_batch_is_whole_even_if_the_api_dies_while_storing_it(launch):
    service = launch(parts=("redis", "api"))
    asked = {"template": {"command": "x {{n}}", "hold": True}, "matrix": {"n": list(range(50_000))}}
    redis, body = service.redis, json.dumps(asked).encode()
    with socket.create_connection(("127.0.0.1", service.port)) as sock:
        head = (
            f"POST /v1/batches HTTP/1.1\r\nHost: x\r\n"
            f"Authorization: {service.http.headers['Authorization']}\r\n"
        )
        sock.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        until(lambda: redis.hlen(keys.JOBS), 120)
        service.kill("api")
    assert redis.hlen(keys.JOBS) < 50_000
    service.start("api", "worker")
    until(lambda: redis.hlen(keys.JOBS) == 50_000)
    assert service.get("/v1/batches")["items"][0]["counts"] == {"accepted": 50_000}
