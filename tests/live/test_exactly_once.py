"""Faults at each step of a submission, on real Slurm."""

import signal

import pytest

from tests.rig import until
from tests.rig.service import wait_for_file


def stopping(bed, program, when, shared):
    """The real program, which the first time stops `before` or `after` its work until the test lets it go."""
    pause = f"mkdir {shared}/reached 2>&- && {wait_for_file(shared / 'resume')}"
    real = f'/usr/bin/{program} "$@"; status=$?'
    guard = '[ "$1" = release ] || exec /usr/bin/scontrol "$@"' if program == "scontrol" else ":"
    steps = (pause, real) if when == "before" else (real, pause)
    return bed.program(program, "\n".join(["#!/bin/sh", guard, *steps, "exit $status\n"]))


STEPS = {"submit": ("sbatch", "after"), "record": ("scontrol", "before"), "release": ("scontrol", "after")}


@pytest.mark.parametrize("packed", [False, True], ids=["single", "packed"])
@pytest.mark.parametrize("step", STEPS)
def test_a_worker_killed_after_each_step(launch, bed, shared, step, packed):
    with stopping(bed, *STEPS[step], shared):
        service = launch({"c": bed.cluster()}).surveyed()
        jobs = [{"command": f"echo $CARDHOUR_JOB_ID >>{shared}/runs"}] * (1 + packed)
        batch = service.post("/v1/batches", 202, jobs=jobs)
        until((shared / "reached").exists)
        service.kill("worker")
        (shared / "resume").touch()
        service.start("worker")
        assert service.client.wait_batch(batch["id"], 90)["counts"] == {"succeeded": len(jobs)}
    until(lambda: not bed.held())
    assert sorted((shared / "runs").read_text().split()) == batch["job_ids"]


def test_a_worker_that_wakes_after_losing_its_lease_changes_nothing(launch, bed, shared):
    with stopping(bed, "sbatch", "before", shared):
        service = launch({"c": bed.cluster()}).surveyed()
        job_id = service.submit(f"echo ran >>{shared}/runs")
        until((shared / "reached").exists)
        service.processes["worker"].send_signal(signal.SIGSTOP)
        first = service.start("worker2").ended(job_id)
        (shared / "resume").touch()
        service.processes["worker"].send_signal(signal.SIGCONT)
        until(lambda: "lease lost" in service.logs())
    until(lambda: not bed.held())
    assert (service.job(job_id), (shared / "runs").read_text()) == (first, "ran\n")


def test_cancel_between_submit_and_release(launch, bed, shared):
    with stopping(bed, "sbatch", "after", shared):
        service = launch({"c": bed.cluster(poll_seconds=600)}).surveyed()
        job_id = service.submit(f"touch {shared}/ran")
        until((shared / "reached").exists)
        assert service.client.cancel(job_id)["state"] == "cancelled"
        assert bed.held()
        (shared / "resume").touch()
        until(lambda: not bed.held())
    assert not (shared / "ran").exists()


def test_other_holds_are_left_alone(launch, bed):
    by_hand = bed.ssh("sbatch --parsable -H --wrap true").strip()
    ours, theirs = (launch({"c": bed.cluster()}) for _ in range(2))
    held = theirs.reaches(theirs.submit("true", hold=True), "pending")["scheduler_id"]
    ours.ended(ours.submit("true"))
    assert {line.split()[0] for line in bed.held()} == {by_hand, held}
    bed.admin("scancel", by_hand, held)


@pytest.mark.parametrize("accounting", ["up", "down"])
def test_a_job_that_slurm_forgets_while_cardhour_is_down(launch, bed, shared, accounting):
    service = launch({"c": bed.cluster()})
    job_id = service.submit(f"{wait_for_file(shared / 'go')}; sleep 1; exit 4", gpus=2, exclusive=True)
    number = service.reaches(job_id, "running")["scheduler_id"]
    service.kill("worker", "api", "redis")
    (shared / "go").touch()
    billed = until(lambda: bed.billed(number))
    # Waiting out MinJobAge would take a minute, so squeue is made to leave finished jobs out at once.
    forgetful = '#!/bin/bash\nexec /usr/bin/squeue "${@/#all/pending,running}"\n'
    with bed.program("squeue", forgetful), bed.without("slurmdbd" if accounting == "down" else "dcu1"):
        job = service.start().ended(job_id, "failed")
        assert (job["exit_code"], job["gpus"]) == (4, 8)
        assert service.store.jobs.get(job_id).provisional == (accounting == "down")
    until(lambda: not service.store.jobs.get(job_id).provisional)
    assert service.job(job_id)["gpu_seconds"] == service.client.usage()["total"]["gpu_seconds"] == billed


def test_a_restore_from_an_older_backup_runs_nothing_again(launch, bed, shared):
    service = launch({"c": bed.cluster()}, parts=("redis", "api"))
    command = f"echo $CARDHOUR_JOB_ID >>{shared}/runs; sleep 1"
    token = service.token("ana")
    ids = [
        service.submit(command, gpus=1),
        *service.post("/v1/batches", 202, jobs=[{"command": command, "gpus": 1}] * 2)["job_ids"],
    ]
    service.cli("backup", "old.gz")
    service.start("worker")
    before = [service.ended(job_id) for job_id in ids]
    assert "worker is running" in service.cli("restore", "old.gz", "--replace", status=1).stderr
    service.kill("worker", number=signal.SIGTERM)
    assert "--replace" in service.cli("restore", "old.gz", status=1).stderr
    (service.folder / "cut.gz").write_bytes((service.folder / "old.gz").read_bytes()[:-9])
    assert "Nothing was changed" in service.cli("restore", "cut.gz", "--replace", status=1).stderr
    assert service.job(ids[0]) == before[0]
    service.cli("restore", "old.gz", "--replace")
    assert service.job(ids[0])["state"] == "accepted"
    service.start("worker")
    after = [service.ended(job_id) for job_id in ids]
    assert [(j["scheduler_id"], j["gpu_seconds"]) for j in after] == [
        (j["scheduler_id"], j["gpu_seconds"]) for j in before
    ]
    assert sorted((shared / "runs").read_text().split()) == sorted(ids)
    assert service.as_token(token).get("/v1/me").json()["user"] == "ana"


def test_after_a_restore_our_jobs_are_taken_neither_for_strays_nor_for_jobs_by_hand(launch, bed):
    service = launch({"c": bed.cluster(watch={"users": ["alice"]})})
    service.poll()
    service.kill("worker", number=signal.SIGTERM)
    later = {"command": "true", "scheduler_options": ["--begin=now+1hour"]}
    pack = service.post("/v1/batches", 202, jobs=[later] * 2)["job_ids"]
    second = service.submit("sleep 1", gpus=1, after=[service.submit("true")])
    service.cli("backup", "old.gz")
    billed = service.start("worker").ended(second)["gpu_seconds"]
    placed = [service.post(f"/v1/jobs/{job_id}/hold")["scheduler_id"] for job_id in pack]
    until(lambda: set(placed) <= {line.split()[0] for line in bed.held()})
    until(lambda: bed.billed(service.job(second)["scheduler_id"]))
    service.kill("worker", number=signal.SIGTERM)
    service.cli("restore", "old.gz", "--replace")
    assert service.start("worker").ended(second)["gpu_seconds"] == billed
    service.poll()
    assert [(job["state"], job["scheduler_id"]) for job in map(service.job, pack)] == [
        ("pending", name) for name in placed
    ]
    assert len(list(service.client.jobs(scheduler_id=service.job(second)["scheduler_id"]))) == 1
    bed.admin("scancel", *placed)
