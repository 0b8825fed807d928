"""What differs between Slurm sites: old releases, wrappers, and the variables that a profile sets."""

from pathlib import Path

import pytest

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
