"""One job's trouble stays with that job: the others run, and the cluster is never called down."""

import pytest

from tests.rig import delete_at_once, until

pytestmark = pytest.mark.slow

LATER = ["--begin=now+1hour"]


@pytest.fixture
def service(launch, bed, shared):
    service = launch({"c": bed.cluster(root=f"{shared}/disk/root")}, parts=None)
    (shared / "disk").mkdir()
    (shared / "disk").chmod(0o777)
    yield service.start().surveyed()
    service.ended(service.submit("true"))
    assert "cluster.down" not in [event["type"] for event in service.client.items("/v1/events")]


def reason_code(service, job_id, code):
    return service.job_when(job_id, lambda job: job["reason_code"] == code)


def test_jobs_for_a_drained_queue_wait_for_it_and_hold_up_no_other(service, bed):
    with bed.partitions("drain", "wzhdtest"):
        waiting = [service.submit("true", queue="wzhdtest") for _ in range(4)]
        template = {"command": "true {{n}}", "queue": "wzhdtest"}
        waiting += service.post("/v1/batches", 202, template=template, matrix={"n": [1, 2, 3]})["job_ids"]
        service.ended(service.submit("true", queue="g078t"))
        for job_id in waiting:
            job = reason_code(service, job_id, "queue_closed")
            assert (job["state"], "'wzhdtest' takes no jobs" in job["reason"]) == ("accepted", True)
    assert [service.ended(job_id)["attempts"] for job_id in waiting] == [1] * 7


def test_a_hold_that_the_scheduler_refuses_is_that_job_s_trouble(service, bed):
    job_id = service.submit("true", queue="wzhdtest", scheduler_options=LATER)
    service.job_when(job_id, lambda job: job["state"] == "pending" and not job["held"])
    with bed.partitions("inactive", "wzhdtest"):
        service.post(f"/v1/jobs/{job_id}/hold")
        assert "partition configuration" in reason_code(service, job_id, "instruction_refused")["reason"]
        service.ended(service.submit("true"))
    reason_code(service, job_id, "held")
    service.client.cancel(job_id)
    service.ended(job_id, "cancelled")


@pytest.mark.parametrize("pack", [False, True])
def test_a_copy_that_slurm_can_never_release_is_replaced(service, bed, shared, pack):
    """The words are those of Slurm 22.05, after its controller stopped at an unlucky moment."""
    wrapper = f"""#!/bin/bash
[[ $1 == release ]] || exec /usr/bin/scontrol "$@"
[[ -e {shared}/stuck ]] || echo "$2" >{shared}/stuck
words='Job update not available right now, the DB index is being set, try again in a bit'
for id in "${{@:2}}"; do
    if grep -qxF "$id" {shared}/stuck; then
        echo "$words for job $id"; echo "slurm_suspend error: $words"; status=1
    else /usr/bin/scontrol release "$id"; fi
done
exit ${{status:-0}}"""
    jobs = [{"command": f"echo $CARDHOUR_JOB_ID >>{shared}/runs"}] * 3
    with bed.program("scontrol", wrapper):
        job_ids = service.post("/v1/batches", 202, jobs=jobs, pack=pack)["job_ids"]
        attempts = sorted(service.ended(job_id)["attempts"] for job_id in job_ids)
    assert attempts == ([2, 2, 2] if pack else [1, 1, 2])
    assert sorted((shared / "runs").read_text().split()) == sorted(job_ids)


def test_a_wrapper_s_own_refusal_rejects_the_job_after_a_few_tries(service, bed, shared):
    wrapper = f"""#!/bin/bash
grep -q expired-account "${{@: -1}}" || exec /usr/bin/sbatch "$@"
echo try >>{shared}/tries; echo 'ERROR: your allocation has expired'; exit 1"""
    with bed.program("sbatch", wrapper):
        refused = service.submit("true", name="expired-account")
        service.ended(service.submit("true"))
        job = service.ended(refused, "rejected")
    assert "ERROR: your allocation has expired" in job["reason"]
    assert (shared / "tries").read_text().count("try") == 3


def test_a_submit_command_that_hangs_is_that_job_s_trouble(launch, bed):
    wrapper = (
        '#!/bin/bash\ngrep -q stuck "${@: -1}" && echo One moment && sleep 600\nexec /usr/bin/sbatch "$@"'
    )
    service = launch({"c": bed.cluster(command_seconds=6)}).surveyed()
    with bed.program("sbatch", wrapper):
        stuck = service.submit("true", name="stuck")
        assert "One moment" in reason_code(service, stuck, "submission_failed")["reason"]
        service.ended(service.submit("true"))
    service.ended(stuck)
    assert "cluster.down" not in [event["type"] for event in service.client.items("/v1/events")]


@pytest.mark.parametrize("count", [1, 2], ids=["single", "packed"])
@pytest.mark.parametrize("ending", ["echo 48211", "echo 'ERROR: cannot log this job'; exit 1"])
def test_the_id_is_the_one_that_bears_our_mark_whatever_a_wrapper_prints(service, bed, shared, count, ending):
    with bed.program("sbatch", f'#!/bin/sh\n/usr/bin/sbatch "$@"\n{ending}\n'):
        batch = service.post("/v1/batches", 202, jobs=[{"command": f"echo ran >>{shared}/runs"}] * count)
        jobs = [service.ended(job_id) for job_id in batch["job_ids"]]
    assert not jobs[0]["scheduler_id"].startswith("48211")
    assert (shared / "runs").read_text() == "ran\n" * count


@pytest.mark.parametrize("count", [1, 2], ids=["single", "packed"])
def test_a_large_file_full_of_quotes_arrives_as_it_is(service, count):
    files = {
        "data/rows 一.txt": "{'id': 1}\n" * 400_000,
        "empty": "",
        "run": "#!/bin/sh\nwc -c <data/*.txt\n",
    }
    job = {"command": "cat data/*.txt empty | wc -c; test -x run", "files": files}
    for job_id in service.post("/v1/batches", 202, jobs=[job] * count)["job_ids"]:
        assert service.client.logs(service.ended(job_id)["id"]) == "4000000\n"


@pytest.mark.parametrize("deleted", ["released", "news", "runtime", "jobs", "."])
def test_what_is_deleted_under_root_is_put_back(service, shared, deleted):
    service.ended(service.submit("true"))
    delete_at_once((shared / "disk/root" / deleted).resolve())
    service.ended(service.submit("true"))
    assert (shared / "disk/root" / deleted).is_dir()


def queued(service, bed):
    """A single job and a pack of two, which `start` lets go."""
    later = {"command": "echo result", "scheduler_options": LATER}
    job_ids = [service.submit(**later), *service.post("/v1/batches", 202, jobs=[later] * 2)["job_ids"]]
    jobs = [service.job_when(job_id, lambda job: "BeginTime" in job["reason"]) for job_id in job_ids]

    def start():
        for job in jobs:
            bed.admin("scontrol", "update", f"job={job['scheduler_id']}", "StartTime=now")
        return [service.ended(job_id, "failed") for job_id in job_ids]

    return start


def test_jobs_whose_root_was_deleted_say_so(service, bed, shared):
    start = queued(service, bed)
    delete_at_once(shared / "disk/root")
    for job in start():
        assert (job["reason_code"], job["diagnosis"]["code"]) == ("folder_missing", "folder-missing")
        assert "was deleted" in job["reason"]


def test_jobs_whose_disk_has_filled_say_so(launch, bed):
    service = launch({"c": bed.cluster(root=f"{bed.small_disk}/root")}).surveyed()
    start = queued(service, bed)
    with bed.full_disk():
        for job in start():
            assert (job["reason_code"], job["diagnosis"]["code"]) == ("cluster_unwritable", "disk-quota")
        waiting = service.submit("true")
        assert "No space" in reason_code(service, waiting, "cluster_unwritable")["reason"]
    service.ended(waiting)
    assert "cluster.down" not in [event["type"] for event in service.client.items("/v1/events")]


def test_a_job_that_was_requeued_and_held_by_hand_can_be_released(service, bed, shared):
    job = service.reaches(service.submit(f"mkdir {shared}/once && sleep 600 || true"), "running")
    until((shared / "once").exists)
    bed.ssh(f"scontrol requeuehold {job['scheduler_id']}")
    assert reason_code(service, job["id"], "held_on_cluster")["held"]
    service.post(f"/v1/jobs/{job['id']}/release")
    assert service.ended(job["id"])["attempts"] == 2
