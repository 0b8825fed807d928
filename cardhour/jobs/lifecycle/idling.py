"""What samples of a running job's GPUs mean for it."""

from collections.abc import Collection

from msgspec.structs import replace

from cardhour.jobs.lifecycle.steering import cancel
from cardhour.jobs.model import GpuUse, Job, State
from cardhour.jobs.reasons import Reason
from cardhour.jobs.sighting import HostUse, expand_hosts
from cardhour.units import format_duration

MISSED_SAMPLES = 3  # a host's latest sample still counts until so many more are overdue,
FILE_SYSTEM_LAG_SECONDS = 30  # and a shared file system may show it this late


def is_sampled(job: Job) -> bool:
    return job.state is State.RUNNING and not job.external and bool(job.gpus or job.traits.interactive)


def observe_gpu_use(
    job: Job, samples: Collection[HostUse], sample_seconds: int, report_after_seconds: float, now: float
) -> Job:
    """A host with no fresh sample may be busy, so then nothing is known."""
    if job.state is not State.RUNNING:
        return job
    oldest_age = MISSED_SAMPLES * sample_seconds + FILE_SYSTEM_LAG_SECONDS
    fresh = [use for use in samples if use.age <= oldest_age]
    hosts = sum(len(expand_hosts(run.hosts)) for run in job.runs if run.state is State.RUNNING)
    if not fresh or len(fresh) < hosts:
        return replace(job, gpu_use=None)

    idle_seconds = min(use.idle_seconds for use in fresh)
    percent = round(sum(use.percent for use in fresh) / len(fresh))
    reported = job.gpus > 0 and idle_seconds >= report_after_seconds
    job = replace(job, gpu_use=GpuUse(percent, reported))
    if not job.idle_timeout or idle_seconds < job.idle_timeout:
        return job
    what = "Nobody was attached and its GPUs were" if job.traits.interactive else "Its GPUs were"
    return cancel(job, Reason.IDLE, f"{what} idle for {format_duration(job.idle_timeout)}.", now)
