"""Reading records that format 1 wrote. They stay as they are, and what they lack is supplied here.

This is the only code that reads a sentence meant for people. Format 1 wrote no others, so it never grows.
"""

import re

from msgspec.structs import replace

from cardhour.jobs.model import Job, State
from cardhour.jobs.reasons import Reason

_PARTS = r"(?:\d+ of \d+ parts succeeded\. )?"
_REASON_CODES = (  # by how the sentence begins, the first that fits
    ("It will never start as it is: ", Reason.NEVER_STARTS),
    ("Held ", Reason.HELD_ON_CLUSTER),
    ("Waiting its turn: its batch", Reason.BATCH_LIMIT),
    ("Trying again", Reason.RETRYING),
    ("Its prerequisite", Reason.PREREQUISITE_FAILED),
    ("Cancelled by |Its batch was cancelled", Reason.CANCELLED),
    ("(Nobody was attached and its|Its) GPUs were idle", Reason.IDLE),
    ("A node failed", Reason.NODE_FAILURE),
    ("It was preempted", Reason.PREEMPTED),
    ("It used more memory", Reason.OUT_OF_MEMORY),
    ("It was ended by signal", Reason.SIGNAL),
)


def with_reason_codes(job: Job) -> Job:
    """A reason that the table lacks is the usual one for the job's state, which needs no code."""
    if job.cancel and job.cancel_code is None:
        job = replace(job, cancel_code=_reason_code(job.cancel) or Reason.CANCELLED)
    if job.reason and job.reason_code is None and job.state is not State.REJECTED:
        job = replace(job, reason_code=_reason_code(job.reason))
    return job


def _reason_code(sentence: str) -> Reason | None:
    for beginning, code in _REASON_CODES:
        if re.match(f"{_PARTS}(?:{beginning})", sentence):
            return code
    return None
