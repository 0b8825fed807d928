"""A plain host, through `queue.sh`."""

import re
import time
from collections.abc import Iterator, Sequence
from shlex import quote

from cardhour.directives.dialect import Option
from cardhour.jobs.lifecycle import Instruction
from cardhour.jobs.model import Cards, Cause, Handle, State
from cardhour.jobs.sighting import Sighting
from cardhour.schedulers.host.dialect import QUEUE, HostDialect
from cardhour.schedulers.interface import Refusal, Result, Scheduler
from cardhour.survey import Gpus, Node, Queue, Survey, with_nodes

_STATES = {
    "held": (State.PENDING, None),
    "queued": (State.PENDING, None),
    "running": (State.RUNNING, None),
    "COMPLETED": (State.SUCCEEDED, None),
    "FAILED": (State.FAILED, Cause.FAILED),
    "TIMEOUT": (State.TIMED_OUT, Cause.TIMED_OUT),
    "CANCELLED": (State.CANCELLED, None),
    "NODE_FAIL": (State.FAILED, Cause.NODE_FAILURE),
}


class Host(Scheduler):
    dialect = HostDialect()
    probe = "bash"
    submitted = re.compile(r"^Submitted (\d+)$", re.MULTILINE)
    refusals = (
        Refusal("Too many GPUs", Result.REFUSED, "Ask for fewer `gpus`."),
        Refusal("No space|quota", Result.UNWRITABLE),
    )

    @property
    def parallel_submits(self) -> int:
        return 1  # jobs start in the order in which they were submitted

    @property
    def environment(self) -> str:
        folder = f"{self.place.root}/host/{self.place.installation}-{self.place.cluster}"
        return f"export CARDHOUR_QUEUE={quote(folder)}\n"

    def prepare(self) -> None:
        self._detect()

    def header(self, options: Sequence[Option], log: str | None) -> list[Option]:
        return [option for option in options if option.name in ("gpus", "seconds", "array", "exclusive")]

    def tell(self, instruction: Instruction, handles: Sequence[Handle]) -> None:
        self._queue(instruction.value, [self.shown_id(handle) for handle in handles])

    def queue(self, watched: bool) -> list[Sighting]:
        return list(self._rows(self._queue("list")))

    def history(self, ids: Sequence[str]) -> list[Sighting] | None:
        return list(self._rows(self._queue("past", ids)))

    def survey(self) -> Survey:
        kind, cards, name, cpus, load, memory = self._detect()
        tasks = self.queue(False)
        taken = sum(card.count for seen in tasks for card in seen.cards or ())
        node = Node(
            name=name,
            state="up",
            usable=True,
            queues=(QUEUE,),
            cpus=int(cpus),
            load=float(load),
            memory_megabytes=int(memory),
            gpus=(Gpus(kind, "", int(cards), taken),) if int(cards) else (),
        )
        waiting = sum(seen.state is State.PENDING for seen in tasks)
        return Survey(
            queues=(with_nodes(Queue(name=QUEUE, default=True), (node,)),),
            nodes=(node,),
            pending={QUEUE: waiting},
        )

    @staticmethod
    def attach(scheduler_id: str, entry: str) -> str:
        return f"bash {entry}"

    def _detect(self) -> list[str]:
        output = self.shell(f"bash {quote(self.place.runtime)}/detect.sh")
        facts = output.checked("Counting the GPUs").split()[-6:]
        if self.cluster.gpus is not None:
            facts[1] = str(self.cluster.gpus)
        self._queue(f"configure {facts[1]} {self.cluster.max_running}")
        return facts

    def _queue(self, action: str, ids: Sequence[str] = ()) -> str:
        command = f"{self.environment}bash {quote(self.place.runtime)}/queue.sh {action}"
        return self.shell(command, "".join(f"{name}\n" for name in ids).encode()).checked("The host's queue")

    def _rows(self, text: str) -> Iterator[Sighting]:
        now, gpus, submitted, mark = int(time.time()), 0, 0, ""
        for kind, *fields in filter(None, map(str.split, text.splitlines())):
            if kind == "now":
                now = int(fields[0])
            elif kind == "job":
                gpus, submitted, mark = int(fields[1]), int(fields[4]), fields[5]
            elif kind == "task" and len(fields) == 5 and fields[1] in _STATES:
                job, index = fields[0].split(".")
                start, end, status = (int(field) if field.isdecimal() else None for field in fields[2:])
                state, cause = _STATES[fields[1]]
                waiting = f"Waiting its turn for {'free GPUs' if gpus else 'a place'}."
                yield Sighting(
                    id=str(int(job)),
                    part="" if index == "-" else str(int(index)),
                    state=state,
                    word=fields[1].upper(),
                    reason=waiting if fields[1] == "queued" else "",
                    cause=cause,
                    submitted=submitted,
                    start=start,
                    end=end,
                    seconds=max(0, (end or now) - start) if start else 0,
                    cards=(Cards("", gpus),) if gpus and start else (),
                    queue=QUEUE,
                    hosts=(self.cluster.host or "localhost") if start else "",
                    exit_code=status,
                    held=fields[1] == "held",
                    mark=mark,
                    user=self.place.user,
                )
