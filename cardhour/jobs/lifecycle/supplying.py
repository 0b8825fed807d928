"""A job that waits for what it needs on its cluster, one need after another."""

from msgspec.structs import replace

from cardhour.jobs.model import Job, Setback, State
from cardhour.jobs.reasons import Reason


def awaits(job: Job, need: str) -> bool:
    return job.state is State.ACCEPTED and job.needs[:1] == (need,)


def need_met(job: Job) -> Job:
    return replace(job, needs=job.needs[1:], setback=None)


def need_delayed(job: Job, code: Reason, words: str) -> Job:
    return replace(job, setback=Setback(code, words))
