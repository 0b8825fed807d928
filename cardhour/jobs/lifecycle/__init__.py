"""A job's next state, from its present one and what happened. No I/O, no clock.

`steering` is what people and Cardhour decide; `observing` and `idling` follow from what a poll saw.
"""

from cardhour.jobs.lifecycle.idling import is_sampled, observe_gpu_use
from cardhour.jobs.lifecycle.observing import needs_history, needs_records, observe
from cardhour.jobs.lifecycle.steering import (
    Instruction,
    cancel,
    instruction_due,
    instruction_given,
    place,
    reject,
    set_hold,
    settle_prerequisites,
)

__all__ = [
    "Instruction",
    "cancel",
    "instruction_due",
    "instruction_given",
    "is_sampled",
    "needs_history",
    "needs_records",
    "observe",
    "observe_gpu_use",
    "place",
    "reject",
    "set_hold",
    "settle_prerequisites",
]
