"""The month's report, against Slurm's own accounting. The GPU tool is a stand-in."""

import json
from fractions import Fraction

from tests.rig import until
from tests.rig.service import wait_for_file

# Only a job's first card is busy.
NVIDIA_SMI = """#!/bin/bash
for i in {0..7}; do echo "$i, GPU-$i, $((i == ${CUDA_VISIBLE_DEVICES%%,*} ? 90 : 0)), 100"; done
"""


def test_a_mixed_workload_at_two_prices_equals_an_independent_sum(launch, new_bed, shared):
    bed, rates = new_bed, {"qos": {"high": 2}}
    service = launch({"c": bed.cluster(price=2.5, rates=rates, sample_seconds=1)}, server={"currency": "CNY"})
    with bed.program("nvidia-smi", NVIDIA_SMI):
        across = service.surveyed().submit(
            wait_for_file(shared / "go"), gpus=4, time_limit="1d", project="视觉"
        )
        first = [across, service.submit("sleep 2; pyhton", gpus=2, qos="high", name="typo")]
        service.ended(first[1], "failed")
        service.job_when(across, lambda job: job["gpu_seconds"] > 24)

        service.tables["clusters"]["c"]["price"] = 0.7
        service.write_settings()
        until(lambda: service.logs().count("settings taken up") == 2)
        second = [
            service.submit("sleep 2", gpus=1, array="0-1"),
            service.submit(
                "sleep 2; [ $CARDHOUR_ATTEMPT = 2 ]", gpus=1, retry={"times": 1, "on": ["failed"]}
            ),
            service.submit("sleep 600", gpus=3, queue="wzhdtest"),
        ]
        service.job_when(second[2], lambda job: job["gpu_seconds"])
        service.client.cancel(second[2])
        (shared / "go").touch()
        until(lambda: all(job["ended_at"] for job in service.client.jobs()))

    old, dear = ({service.job(job_id)["scheduler_id"] for job_id in some} for some in (first, first[1:]))
    expected = dict.fromkeys(("COMPLETED", "FAILED", "CANCELLED"), Fraction(0))
    runs = bed.final_runs()
    assert len(runs) == 7
    for run in runs:
        price = Fraction("2.5" if run.name in old else "0.7") * (2 if run.name in dear else 1)
        expected[run.state] += price * run.gpu_seconds / 3600
    until(lambda: service.client.usage()["total"]["cost"] == float(sum(expected.values())))

    report = json.loads(service.cli("report", "--json").stdout)
    months = {"total": report["total"], **{row["name"]: row for row in report["waste"]["by_outcome"]}}
    costs = [months[name]["month"]["cost"] for name in ("total", "succeeded", "failed", "cancelled")]
    assert costs == [float(sum(expected.values())), *map(float, expected.values())]
    assert round(service.metric("cardhour_cost_total"), 9) >= round(costs[0], 9) > 0
    assert "A command does not exist" in service.cli("report").stdout and "CNY" in service.cli("usage").stdout

    job = service.job(across)
    assert 0.5 * job["gpu_seconds"] < job["idle_gpu_seconds"] <= 0.8 * job["gpu_seconds"]
    assert service.job(second[2])["idle_gpu_seconds"] is None
    advice = {finding["code"]: finding["message"] for finding in job["findings"]}
    assert "`gpus: 1`" in advice["gpus-unused"] and "`time_limit: " in advice["time-unused"]


def test_the_last_samples_of_packed_jobs_and_of_tasks_are_read_with_their_end(launch, new_bed):
    service = launch({"c": new_bed.cluster(sample_seconds=1, poll_seconds=600)}).surveyed()
    job = {"command": "sleep 5", "gpus": 2}
    with new_bed.program("nvidia-smi", NVIDIA_SMI):
        job_ids = [
            *service.client.submit_batch(jobs=[job, job])["job_ids"],
            service.submit(**job, array="1-2"),
        ]
        for ended in map(service.ended, job_ids):
            assert 0.2 * ended["gpu_seconds"] < ended["idle_gpu_seconds"] <= 0.6 * ended["gpu_seconds"]
