"""#SBATCH directives to resources, and back."""

import math
import re
import shlex
from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from cardhour.directives import fit
from cardhour.directives.dialect import Dialect, Option, Resources, named_script
from cardhour.directives.findings import INTERACTIVE, Findings, quoted
from cardhour.jobs import arrays
from cardhour.jobs.sighting import expand_hosts
from cardhour.schedulers.slurm import options as sbatch
from cardhour.schedulers.slurm import values
from cardhour.survey import Site

T = TypeVar("T")
_TEXTS = {"partition": "queue", "qos": "qos", "account": "account", "job-name": "name", "chdir": "workdir"}
_TEXTS |= {"input": "stdin", "output": "stdout", "error": "stderr"}
_GPU_OPTIONS = ("gres", "gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket", "ntasks-per-gpu")


class SlurmDialect(Dialect):
    name = "slurm"
    title = "Slurm"
    prefix = "#SBATCH"
    commands = ("srun", "sbatch", "salloc")
    suffixes = (".slurm", ".sbatch")
    signs = re.compile(
        r"\bSLURM_[A-Z_]+|(?<![\w./-])(?:srun|sbatch|scontrol|squeue|scancel|sbcast|sacct)(?![\w.-])"
    )
    fields = {
        **_TEXTS,
        **dict.fromkeys(_GPU_OPTIONS, "gpus"),
        **dict.fromkeys(("mem", "mem-per-cpu", "mem-per-gpu"), "megabytes"),
        "nodes": "nodes",
        "ntasks": "tasks",
        "ntasks-per-node": "tasks_per_node",
        "cpus-per-task": "cpus_per_task",
        "time": "seconds",
        "nodelist": "hosts",
        "exclusive": "exclusive",
        "array": "array",
        "hold": "hold",
    }
    free_text = frozenset({"job-name", "comment", "chdir", "input", "output", "error", "mail-user", "wrap"})
    node_options = ("nodes",)
    default_log = "slurm-%j.out"

    def split(self, text: str) -> list[str]:
        return sbatch.split(text)

    def identify(self, word: str) -> tuple[str, bool]:
        return sbatch.identify(word)

    def hyphens(self, word: str) -> str:
        stem = word.rstrip("=")
        return "--" if len(stem) > 1 and (sbatch.candidates(stem) or stem != word) else "-"

    def parse(self, words: Sequence[str], line: int | None, findings: Findings) -> list[Option]:
        return sbatch.parse(words, line, findings)

    def spell(self, option: Option) -> str:
        return sbatch.spell(option)

    def together(self, fields: set[str]) -> set[str]:
        return super().together(fields) | ({"tasks"} if "tasks_per_node" in fields else set())

    def untranslatable(self, options: Sequence[Option]) -> list[Option]:
        def loses(option: Option) -> bool:
            value = option.value or ""
            if option.name == "gres":
                return any(not item.startswith(values.ACCELERATORS) for item in value.split(","))
            if option.name in ("output", "error", "input"):
                return bool(re.search("%[^%AajJxu]", value.replace("%%", "")))
            return option.name not in self.fields or (option.name, value) == ("mem", "0")

        return [option for option in options if loses(option)]

    def adopt(self, wanted: Resources, findings: Findings) -> Resources:
        if wanted.gpu_mode:
            findings.info(
                "translated", None, "Slurm gives a job its GPUs to itself, so the mode is left out."
            )
        return replace(wanted, gpu_mode=None)

    def read(self, options: Sequence[Option], site: Site, findings: Findings) -> Resources:
        last = {option.name: option for option in options}

        def value(name: str, convert: Callable[[str], T]) -> T | None:
            if name not in last:
                return None
            try:
                return convert(last[name].value or "")
            except ValueError as error:
                findings.error("bad-value", last[name].line, f"{quoted(self.spell(last[name]))}: {error}")
                return None

        cards = {
            name: value(name, values.gres if name == "gres" else values.gpus) for name in _GPU_OPTIONS[:-1]
        }
        cards["gpus-per-task"] = cards["gpus-per-task"] or value("tres-per-task", values.gres)
        counts = {name: sum(card[2] for card in found or ()) for name, found in cards.items()}
        accelerator, gpu_type, _ = next((found[0] for found in cards.values() if found), (None, "", 0))
        texts = {field: last[name].value for name, field in _TEXTS.items() if name in last}
        tasks, per_node = value("ntasks", values.count), value("ntasks-per-node", values.count)
        hosts = value("nodelist", expand_hosts)
        each_node = max(counts["gres"], counts["gpus-per-node"])
        each_node = each_node or counts["gpus-per-socket"] * (value("sockets-per-node", values.count) or 1)
        per_gpu = value("ntasks-per-gpu", values.count)
        total = counts["gpus"] or (tasks or 0) * counts["gpus-per-task"]
        total = total or (math.ceil(tasks / per_gpu) if tasks and per_gpu else 0)

        nodes, most_nodes = value("nodes", values.node_range) or (None, None)
        if nodes is None:
            room = each_node or fit.gpus_per_node(Resources(queue=texts.get("queue")), site)
            spread = math.ceil(tasks / per_node) if tasks and per_node else 1
            nodes = most_nodes = max(spread, math.ceil(total / room), len(hosts or ()))
        if tasks:  # sbatch gives no node without a task
            nodes, most_nodes = min(nodes, tasks), min(most_nodes or nodes, tasks)

        def gpus_on(count: int) -> list[int]:
            asked = (total, each_node * count, counts["gpus-per-task"] * (tasks or count * (per_node or 1)))
            return [number for number in asked if number]

        gpus = max(gpus_on(nodes), default=0)
        if len({*gpus_on(nodes), *(counts[n] * nodes for n in ("gres", "gpus-per-node") if counts[n])}) > 1:
            line = next(last[name].line for name in reversed(_GPU_OPTIONS) if name in last)
            message = f"The GPU options give different counts; the larger, {gpus}, is assumed. Keep only one."
            findings.warning("gpu-request-conflict", line, message)
        cpus = value("cpus-per-task", values.count)
        memories = {name: value(name, values.megabytes) for name in ("mem", "mem-per-cpu", "mem-per-gpu")}
        if len(given := [name for name in memories if name in last]) > 1:
            findings.error("bad-value", last[given[1]].line, f"--{given[0]} excludes --{given[1]}. Keep one.")
        on_node = per_node or math.ceil((tasks or nodes) / nodes)
        scales = (1, (cpus or 1) * on_node, gpus // nodes)
        array = last["array"].value if value("array", arrays.parse) else None
        return Resources(
            name=texts.get("name"),
            queue=texts.get("queue"),
            qos=texts.get("qos"),
            account=texts.get("account"),
            workdir=texts.get("workdir"),
            stdin=texts.get("stdin"),
            stdout=texts.get("stdout"),
            stderr=texts.get("stderr"),
            gpus=gpus or _whole_node_gpus(last, nodes, site),
            most_gpus=max(gpus_on(most_nodes or nodes), default=None),
            gpu_type=gpu_type or None,
            accelerator=accelerator,
            nodes=nodes,
            most_nodes=most_nodes,
            tasks=tasks,
            tasks_per_node=per_node,
            cpus_per_task=cpus,
            megabytes=sum((m or 0) * scale for m, scale in zip(memories.values(), scales, strict=True))
            or None,
            seconds=value("time", values.time_limit),
            hosts=tuple(hosts) if hosts else None,
            exclusive=("exclusive" in last and last["exclusive"].value is None) or None,
            array=array,
            hold="hold" in last or None,
        )

    def write(self, wanted: Resources, site: Site, findings: Findings) -> list[Option]:
        if wanted.gpu_mode:
            findings.error("unsupported", None, "Slurm has no GPU modes. Leave `gpu_mode` out.", "gpu_mode")
        nodes, gpus = wanted.nodes or 1, wanted.gpus or 0
        written = {name: getattr(wanted, field) for name, field in _TEXTS.items()}
        if wanted.project and site.project_option and not written.get(site.project_option):
            written[site.project_option] = wanted.project
        written |= {"nodes": wanted.nodes, "ntasks": wanted.tasks, "ntasks-per-node": wanted.tasks_per_node}
        typed = f"{wanted.gpu_type}:" if wanted.gpu_type else ""
        whole = bool(gpus and site.gpus_per_node)
        if gpus and not whole and not gpus % nodes:
            written["gres"] = f"{wanted.accelerator or 'gpu'}:{typed}{gpus // nodes}"
        elif gpus and not whole:
            written["gpus"] = f"{typed}{gpus}"
            if wanted.accelerator not in (None, "gpu"):
                message = (
                    f"Slurm gives every node as many {wanted.accelerator}s. Ask for a multiple of {nodes}."
                )
                findings.error("bad-value", None, message, "gpus")
        size = wanted.megabytes
        written |= {
            "cpus-per-task": wanted.cpus_per_task,
            "mem": size and (f"{size}M" if size % 1024 else f"{size // 1024}G"),
            "time": wanted.seconds and values.clock(wanted.seconds),
            "nodelist": ",".join(wanted.hosts or ()),
            "array": wanted.array and wanted.array.strip().replace("[", "").replace("]", ""),
        }
        if wanted.array and site.max_array is not None and arrays.highest(wanted.array) > site.max_array:
            message = f"This cluster's highest array index is {site.max_array}. A batch has no such limit."
            findings.error("does-not-fit", None, message, "array")
        flags = {"exclusive": wanted.exclusive or whole, "hold": wanted.hold}
        options = [Option(name, str(value)) for name, value in written.items() if value]
        return options + [Option(name) for name, on in flags.items() if on]

    def as_batch(
        self, command: str, options: list[Option], rest: str, line: int, findings: Findings
    ) -> tuple[list[Option], str]:
        step_names = sbatch.STEP_FLAGS | sbatch.STEP_WITH_VALUE
        batch = [option for option in options if option.name not in {*step_names, "wrap"}]
        if command == "salloc":
            findings.error("interactive", line, INTERACTIVE)
        if command != "srun":
            wrapped = next((option.value for option in options if option.name == "wrap"), None)
            return batch, wrapped or named_script(rest, options, line, findings)
        # Since 22.05, srun does not inherit --cpus-per-task.
        step = [option for option in options if option.name in {*step_names, "cpus-per-task"}]
        words = [f"--{o.name}" if o.value is None else f"--{o.name}={o.value}" for o in step]
        return batch, rest and f"{shlex.join(['srun', *words])} {rest}"

    def warns_with_term(self, options: Sequence[Option]) -> bool:
        signals = (option.value or "" for option in options if option.name == "signal")
        return any(re.match("R?B:(SIG)?(TERM|15)", value) for value in signals)

    def on_each_node(self, wanted: Resources) -> str:
        return self._srun(wanted, 1)

    def as_ranks(self, wanted: Resources, per_node: int, flavour: str) -> str:
        if flavour == "mpirun":
            return super().as_ranks(wanted, per_node, flavour)
        return f'{self._srun(wanted, per_node)} --mpi={flavour} "$CARDHOUR_RUNTIME/rank.sh"'

    @staticmethod
    def _srun(wanted: Resources, per_node: int) -> str:
        cpus = f" --cpus-per-task={wanted.cpus_per_task}" if wanted.cpus_per_task else ""
        return f"srun --ntasks-per-node={per_node}{cpus} --export=ALL --kill-on-bad-exit=1"


def _whole_node_gpus(last: dict[str, Option], nodes: int, site: Site) -> int | None:
    """Where a site defines no GRES, taking a node whole is how one asks for its GPUs."""
    return nodes * site.gpus_per_node if site.gpus_per_node and "exclusive" in last else None
