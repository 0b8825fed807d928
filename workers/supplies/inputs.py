"""Putting prerequisites' outputs where a job finds them, and telling it how they ended."""

from collections.abc import Iterator

import msgspec

from cardhour.errors import CardhourError
from cardhour.folders import inputs
from cardhour.jobs import ids, lifecycle, prerequisites
from cardhour.jobs.model import Job
from cardhour.jobs.needs import name_of
from cardhour.jobs.reasons import Reason
from cardhour.questions import ListOutputs, ReadOutput
from cardhour.views.reasons import reason_of
from workers.connections.sharing import Traffic
from workers.supplies.context import Supply

LINKED_AT_ONCE = 100


def provide(supply: Supply) -> Iterator[None]:
    if not (waiting := supply.waiting(most=1)):
        return
    gate, store = name_of(supply.need), supply.store
    job_ids = dict.fromkeys(map(prerequisites.id_of, store.gates.prerequisites(waiting[0])))
    jobs = store.jobs.many(list(job_ids))
    names = ids.folder_names({job.id: None if job.name == inputs.STATES_FILE else job.name for job in jobs})
    makers = [(names[job.id], job) for job in jobs if job.outputs and job.runs]
    near = [(name, job) for name, job in makers if job.lane == supply.lane]
    states = msgspec.json.encode({names[job.id]: _ending(job) for job in jobs})
    try:
        inputs.begin(supply.scheduler(Traffic.PIECE), gate, [name for name, _ in makers], states)
        for start in range(0, len(near), LINKED_AT_ONCE):
            inputs.link(supply.scheduler(Traffic.PIECE), gate, near[start : start + LINKED_AT_ONCE])
            yield
        for name, job in makers:
            if job.lane != supply.lane:
                yield from _copy(supply, gate, name, job)
    except CardhourError as error:
        supply.delay(Reason.COPYING_INPUTS, f"Waiting for its inputs: {error}")
        return
    supply.change(lifecycle.need_met)


def _ending(job: Job) -> dict[str, object]:
    code, _ = reason_of(job, None)
    return {
        "id": job.id,
        "state": job.state,
        "reason_code": code,
        "exit_code": job.exit_code,
        "results": job.results,
    }


def _copy(supply: Supply, gate: str, name: str, job: Job) -> Iterator[None]:
    """Another worker may hold the connection to its cluster, so it is read by questions."""
    ask, here = supply.worker.messages.ask, supply.scheduler(Traffic.PIECE)
    arrived = inputs.arrived(here, gate, name)
    for entry in ask(job.lane, ListOutputs(job.id)):
        offset, is_whole = 0, arrived.get(entry.path) == entry.size
        while not is_whole:
            most = supply.worker.connections[supply.lane].piece_bytes
            data = ask(job.lane, ReadOutput(job.id, entry.path, offset, most)) if entry.size else b""
            is_whole = not data or offset + len(data) >= entry.size
            inputs.append(here, gate, f"{name}/{entry.path}", offset, data, entry.mode if is_whole else None)
            offset += len(data)
            yield
