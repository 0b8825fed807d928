"""One set of behaviours, over real SSH, for Slurm, LSF (through stand-ins) and a plain host."""

import json
from contextlib import contextmanager
from datetime import datetime

import pytest

from tests.rig import until
from tests.rig.service import wait_for_file
from tests.rig.testbed import signal_all

AWKWARD = """训练 "a" 'b' $(touch x) `id` 100%j, \\ #; {x}"""


@pytest.fixture(scope="module", params=["slurm", "lsf", "host"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def service(launch_for_module, bed, lsf_state, kind):
    cluster = bed.cluster(scheduler=kind, root=f"~/{kind} 根", **({"gpus": 4} if kind == "host" else {}))
    return launch_for_module({"c": cluster}).surveyed()


def test_success_with_usage_log_metric_and_webhook(service, bed, kind, receiver):
    job = service.ended(
        service.submit("echo $CUDA_VISIBLE_DEVICES; sleep 2", gpus=2, project="usage", webhook=receiver.url)
    )
    assert (job["exit_code"], job["gpus"], job["attempts"], len(job["hosts"])) == (0, 2, 1, 1)
    assert service.client.logs(job["id"]) == "0,1\n"
    assert 4 <= job["gpu_seconds"] == 2 * job["runs"][0]["seconds"]
    if kind == "slurm":
        assert job["gpu_seconds"] == until(lambda: bed.billed(job["scheduler_id"]))
    created, started, ended = (
        datetime.fromisoformat(job[f"{at}_at"]).timestamp() for at in ("created", "started", "ended")
    )
    assert created - 1 <= started < ended
    assert service.metric("cardhour_gpu_hours_total", project="usage") == job["gpu_seconds"] / 3600
    assert service.client.usage(project="usage")["total"]["gpu_seconds"] == job["gpu_seconds"]
    (call,) = receiver.about(job["id"])
    assert (call.event["type"], call.event["data"]["gpu_seconds"]) == ("job.succeeded", job["gpu_seconds"])


def test_failure_gives_its_code_and_cause(service):
    job = service.ended(service.submit("python3 -c 'import torchh' || exit 3"), "failed")
    assert (job["exit_code"], job["diagnosis"]["code"]) == (3, "missing-python-package")
    assert "torchh" in service.client.logs(job["id"], stream="stderr")


def test_cancel_while_running_and_while_held(service):
    running, held = service.submit("echo up; sleep 600", gpus=1), service.submit("true", hold=True)
    until(lambda: service.client.logs(running) == "up\n")
    assert "Held" in service.reaches(held, "pending")["reason"]
    for job_id in (running, held):
        service.client.cancel(job_id)
    assert service.ended(running, "cancelled")["reason"] == "Cancelled by admin."
    assert service.ended(held, "cancelled")["started_at"] is None


def test_hold_and_release_while_waiting_for_gpus(service, kind, shared):
    everything = {"slurm": 16, "lsf": 8, "host": 4}[kind]
    first = service.reaches(service.submit(wait_for_file(shared / "go"), gpus=everything), "running")["id"]
    second = service.submit("true", gpus=1)
    service.job_when(second, lambda job: job["state"] == "pending" and not job["held"] and job["observed_at"])
    service.post(f"/v1/jobs/{second}/hold")
    until(lambda: service.store.jobs.get(second).held)
    (shared / "go").touch()
    service.ended(first)
    service.ended(service.submit("true", gpus=1))
    assert service.job(second)["state"] == "pending"
    service.post(f"/v1/jobs/{second}/release")
    service.ended(second)


def test_time_limit(service, bed, kind):
    job = service.reaches(
        service.submit("sleep 600", time_limit="3s" if kind == "host" else "1m", gpus=1), "running"
    )
    if kind == "slurm":  # whose shortest limit is a minute
        bed.admin("scontrol", "update", f"job={job['scheduler_id']}", "EndTime=now+3")
    job = service.ended(job["id"], "timed_out")
    assert job["diagnosis"]["code"] == "time-limit"
    if kind == "slurm":
        assert job["gpu_seconds"] == until(lambda: bed.billed(job["scheduler_id"]))


def test_refusal_has_the_schedulers_words_and_advice(service, kind):
    asked, words = {
        "slurm": ({"qos": "platinum"}, ("Invalid qos specification", "Choose a `qos`")),
        "lsf": ({"hosts": ["node99"]}, ("Bad host name", "Check `hosts`")),
        "host": ({"workdir": "/no/such/folder"}, ("/no/such/folder", "Make it first")),
    }[kind]
    reason = service.ended(service.submit("true", **asked), "rejected")["reason"]
    assert all(word in reason for word in words), reason


@contextmanager
def losing_the_answer(service, kind, bed, lsf_state):
    """The scheduler makes the job, and Cardhour hears of a fault."""
    if kind == "slurm":
        with bed.frozen("slurmctld"):
            yield
            until(lambda: "timed out" in service.logs())
    elif kind == "lsf":
        (lsf_state / "lose-answer").touch()
        yield
        until(lambda: "Timeout" in service.logs())
    else:  # the connection breaks just after the job is made
        cut = bed.home() / "cut"
        slow = (
            f'#!/bin/sh\n/bin/bash "$@"; s=$?\n'
            f"case $2 in submit) mkdir {cut} 2>&- && sleep 5;; esac; exit $s\n"
        )
        with bed.program("bash", slow):
            signal_all(bed.ssh_sessions(), 9)  # a new login shell, which has not hashed the real one
            yield
            until(cut.exists)
            signal_all(bed.ssh_sessions(), 9)
            until(lambda: not list(service.client.jobs(state="accepted")))


def test_a_lost_acknowledgement_runs_the_job_once(launch, service, kind, bed, lsf_state, shared):
    rare_polls = launch(
        {"c": service.tables["clusters"]["c"] | {"poll_seconds": 600 if kind != "host" else 1}}
    ).surveyed()
    with losing_the_answer(rare_polls, kind, bed, lsf_state):
        job_id = rare_polls.submit(f"echo ran >>{shared}/runs")
    rare_polls.ended(job_id)
    queue = bed.home() / "host 根/host"
    held = {
        "slurm": bed.held,
        "lsf": lambda: [
            job for job in json.loads((lsf_state / "jobs.json").read_text()) if job["stat"] == "PSUSP"
        ],
        "host": lambda: list(queue.glob("*/held/*")),
    }
    until(lambda: not held[kind]())
    assert (shared / "runs").read_text() == "ran\n"


def test_an_end_during_an_outage_is_found_afterwards(service, bed, shared):
    job_id = service.submit(f"{wait_for_file(shared / 'go')}; touch {shared}/done; exit 7", gpus=1)
    service.reaches(job_id, "running")
    with bed.without("sshd"):
        until(lambda: service.get("/v1/clusters/c")["up"] is False)
        waiting = service.submit("true")
        (shared / "go").touch()
        until((shared / "done").exists)
        assert service.job(job_id)["state"] == "running"
        assert service.metric("cardhour_cluster_up") == 0
        assert (
            "Cannot connect" in service.job_when(waiting, lambda job: "connect " in job["reason"])["reason"]
        )
        assert service.http.get(f"/v1/jobs/{job_id}/logs").status_code == 503
    assert service.ended(job_id, "failed")["exit_code"] == 7
    service.ended(waiting)
    until(lambda: service.get("/v1/clusters/c")["up"])  # stored as the turn ends, so after the jobs
    kinds = [
        event["type"] for event in service.client.items("/v1/events") if event["type"].startswith("cluster")
    ]
    assert kinds[-2:] == ["cluster.down", "cluster.up"]


def test_text_reaches_the_job_as_typed(service, shared):
    workdir = shared / AWKWARD
    workdir.mkdir()
    workdir.chmod(0o777)
    (workdir / "in %j").write_text("from stdin\n")
    command = [
        "bash",
        "-c",
        'printf "%s\\n" "$1" "$V" "$CARDHOUR_JOB_NAME" "$PWD"; cat - "$CARDHOUR_JOB_DIR"/d/*',
        "-",
        AWKWARD,
    ]
    asked = {"name": AWKWARD, "env": {"V": AWKWARD + "\n#SBATCH --hold"}, "files": {f"d/{AWKWARD}": AWKWARD}}
    printed = service.output(command, workdir=str(workdir), stdin="in %j", stdout=f"logs/{AWKWARD}", **asked)
    assert printed == f"{AWKWARD}\n{AWKWARD}\n#SBATCH --hold\n{AWKWARD}\n{workdir}\nfrom stdin\n{AWKWARD}"
    assert (workdir / "logs" / AWKWARD).read_text() == printed


def test_an_array_is_one_job_that_succeeds_only_if_all_tasks_do(service):
    job = service.ended(
        service.submit("echo task $CARDHOUR_TASK; sleep 1; [ $CARDHOUR_TASK != 3 ]", array="1-3", gpus=1),
        "failed",
    )
    assert job["tasks"] == {"succeeded": 2, "failed": 1}
    assert job["gpu_seconds"] == sum(run["seconds"] for run in job["runs"]) >= 3
    assert service.client.logs(job["id"], task=2) == "task 2\n"


def test_one_job_of_a_pack_can_be_cancelled_alone(service, shared):
    template = {
        "command": f"echo {{{{v}}}} $N; {wait_for_file(shared / 'go')}; sleep 1",
        "gpus": 1,
        "env": {"N": "{{v}}"},
    }
    values = ["a", AWKWARD, "c"]
    batch = service.post("/v1/batches", 202, template=template, matrix={"v": values})
    jobs = [service.reaches(job_id, "running") for job_id in batch["job_ids"]]
    assert len({job["scheduler_id"].replace("[", "_").split("_")[0] for job in jobs}) == 1
    service.client.cancel(jobs[0]["id"])
    service.ended(jobs[0]["id"], "cancelled")
    (shared / "go").touch()
    ended = [service.ended(job["id"]) for job in jobs[1:]]
    assert [service.client.logs(job["id"]) for job in ended] == [f"{value} {value}\n" for value in values[1:]]
    assert all(job["gpu_seconds"] for job in ended)
    batch = service.client.wait_batch(batch["id"], 30)
    assert batch["counts"] == {"succeeded": 2, "cancelled": 1}
    assert batch["gpu_seconds"] == sum(job["gpu_seconds"] for job in service.batch_jobs(batch))


def test_mpi_gives_each_gpu_a_rank(service, kind):
    nodes = 1 if kind == "host" else 2
    printed = service.output(
        "echo $RANK $LOCAL_RANK $WORLD_SIZE ${MASTER_ADDR:?}:${MASTER_PORT:?}",
        launcher="mpi",
        gpus=4,
        nodes=nodes,
    )
    rows = sorted(line.split() for line in printed.splitlines())
    assert [row[:3] for row in rows] == [[str(rank), str(rank % (4 // nodes)), "4"] for rank in range(4)]
    assert len({row[3] for row in rows}) == 1
    assert len(next(service.client.jobs())["hosts"]) == nodes


def test_doctor_takes_a_job_through_every_step(service):
    report = json.loads(service.cli("doctor", "--submit", "--json").stdout)
    steps = {check["name"]: check for check in report["checks"]}
    assert report["ok"] and "hello-" in steps["cluster c read its log"]["raw"]
