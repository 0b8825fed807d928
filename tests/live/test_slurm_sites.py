"""What differs between Slurm sites: old releases, wrappers, and the variables that a profile sets."""

import re
from pathlib import Path

import pytest

from tests.live.test_slurm_jobs import shown_by_slurm
from tests.rig import until
from tests.rig.service import wait_for_file

OLD_SLURM = (Path(__file__).parent.parent / "rig/old_slurm.py").read_text()


@pytest.mark.parametrize("release", ["17.11", "18.08", "19.05"])
def test_a_release_before_20_02_on_reshaped_output(launch, bed, shared, release):
    with bed.program("release", release), bed.program("squeue", OLD_SLURM), bed.program("sinfo", OLD_SLURM):
        cluster = bed.cluster(survey_seconds=1, watch={"users": ["bob"]}, project_option="comment")
        service = launch({"c": cluster}).surveyed()
        job_id = service.submit(f"{wait_for_file(shared / 'go')}; exit 3", gpus=3, name="训练 | 一")
        running = service.job_when(job_id, lambda job: job["gpu_seconds"])
        assert (running["state"], running["gpus"], running["gpu_type"]) == ("running", 3, "a100")
        until(lambda: service.get("/v1/clusters/c")["gpus"]["a100"]["allocated"] == 3)
        bed.ssh(f"sbatch -J '手 动{release}' --comment=视觉 -o /dev/null --wrap 'sleep 2'", user="bob")
        (by_hand,) = until(lambda: list(service.client.jobs(name=f"手 动{release}")))
        (shared / "go").touch()
        job = service.ended(job_id, "failed")
    assert (job["exit_code"], by_hand["project"]) == (3, "视觉")
    assert job["gpu_seconds"] == until(lambda: bed.billed(job["scheduler_id"]))


def test_an_answer_that_cannot_be_read_is_the_clusters_fault_and_ends_no_job(launch, bed, shared):
    wrapper = f'#!/bin/sh\n[ -e {shared}/odd ] && exec echo \'{{"jobs": []}}\'\nexec /usr/bin/squeue "$@"\n'
    with bed.program("squeue", wrapper):
        service = launch({"c": bed.cluster()}).surveyed()
        job_id = service.reaches(service.submit(wait_for_file(shared / "go"), gpus=1), "running")["id"]
        (shared / "odd").touch()
        reason = until(lambda: service.get("/v1/clusters/c")["reason"])
        assert 'squeue cannot be read: {"jobs": []}' in reason
        assert service.job(job_id)["state"] == "running"
        (shared / "odd").unlink()
        (shared / "go").touch()
        service.ended(job_id)


PROFILE = """export SBATCH_ACCOUNT=other SBATCH_QOS=low SBATCH_PARTITION=wzhdtest SBATCH_TIMELIMIT=30
export SBATCH_MEM_PER_CPU=100 SBATCH_NO_REQUEUE=1 SBATCH_GPUS_PER_SOCKET=4 SBATCH_TRES_PER_TASK=gres/gpu:3"""


def test_a_profiles_variables_supply_defaults_and_outrank_no_field(launch, bed):
    bed.admin("sacctmgr", "-i", "add", "account", "other")
    bed.admin("sacctmgr", "-i", "add", "user", "alice", "account=other", "qos=low,normal")
    given = {"account": "lab", "qos": "high", "queue": "g078t", "time_limit": "5m", "memory": "2G"}
    with bed.profile(PROFILE):
        service = launch({"c": bed.cluster()}).surveyed()
        ids = [service.submit("true", gpus=1, hold=True, scheduler_options=["--requeue"], **given)]
        ids.append(service.submit("true", gpus=1, hold=True))
        asked, silent = (shown_by_slurm(bed, service.reaches(i, "pending")["scheduler_id"]) for i in ids)
    names = ("Account", "QOS", "Partition", "TimeLimit", "Requeue")
    assert [asked[name] for name in names] == ["lab", "high", "g078t", "00:05:00", "1"]
    assert [silent[name] for name in names] == ["other", "low", "wzhdtest", "00:30:00", "0"]
    assert (asked["MinMemoryNode"], silent["MinMemoryCPU"]) == ("2G", "100M")
    assert not {"TresPerSocket", "TresPerTask"} & {*asked, *silent}
    assert service.client.preview(command="true", gpus=1)["max_card_hours"] == 0.5
    for job_id in ids:
        service.ended(service.client.cancel(job_id)["id"], "cancelled")


def test_a_launcher_gets_its_gpus_share_of_the_cpus_unless_somebody_has_said(launch, bed):
    for name, rule in (
        ("capped", "MaxCPUsPerNode=32"),
        ("lean", "DefMemPerCPU=16384"),
        ("own", "JobDefaults=DefCpuPerGPU=3"),
    ):
        bed.admin("scontrol", "create", f"partition={name}", "nodes=gpu1", rule)
    service = launch({"c": bed.cluster(), "set": bed.cluster(cpus_per_gpu=5)}).surveyed()

    def cpus(launcher="torchrun", cluster="c", **fields):
        script = service.client.preview(command="t.py", launcher=launcher, cluster=cluster, **fields)[
            "script"
        ]
        return "".join(re.findall(r"#SBATCH --cpus-per-task=(\d+)", script))

    assert [cpus(gpus=8), cpus(gpus=4, nodes=2), cpus("mpi", gpus=4), cpus(gpus=0)] == ["64", "16", "8", ""]
    assert [cpus(gpus=8, queue=queue) for queue in ("capped", "lean", "own")] == ["32", "16", ""]
    assert [cpus(gpus=8, cpus_per_task=2), cpus(gpus=8, cluster="set")] == ["2", "40"]
    assert cpus(gpus=8, scheduler_options=["--cpus-per-gpu=2"]) == cpus(gpus=8, exclusive=True) == ""
    assert service.output("printenv SLURM_CPUS_ON_NODE", launcher="mpi", gpus=2, cluster="c") == "16\n16\n"

    def starved(directives):
        preview = service.client.preview(
            script=f"#!/bin/sh\n#SBATCH --gres=gpu:8 {directives}\nx", cluster="c"
        )
        return [finding["line"] for finding in preview["findings"] if finding["code"] == "too-few-cpus"]

    assert [starved(more) for more in ("", "-c 32", "-n 8", "-p own")] == [[2], [], [], []]
    for name in ("capped", "lean", "own"):
        bed.admin("scontrol", "delete", f"partition={name}")
