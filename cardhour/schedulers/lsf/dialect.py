"""#BSUB directives to resources, and back."""

import math
import re
from collections.abc import Sequence

from msgspec.structs import replace

from cardhour.directives.dialect import Dialect, Option, Resources, named_script
from cardhour.directives.findings import Findings, quoted
from cardhour.jobs import arrays
from cardhour.jobs.sighting import expand_hosts
from cardhour.schedulers.lsf import options as bsub
from cardhour.survey import Site
from cardhour.units import parse_megabytes

_SHAPE = {"gpus", "gpu_type", "gpu_mode", "accelerator", "nodes", "tasks", "tasks_per_node", "cpus_per_task"}
_NAME = re.compile(r"([^\[]*)(?:\[(.*)\](%\d+)?)?")
_FORMS = {
    "n": (r"([1-9]\d{0,6})(?:, ?([1-9]\d{0,6}))?", "Write a number of slots."),
    "nnodes": (r"([1-9]\d{0,6})", "Write a number of hosts."),
    "W": (r"(?:(\d{1,6}):)?(\d{1,8})(?:/\S+)?", "Write minutes, or hours:minutes such as 2:00."),
    "span": (
        r"hosts=(-?1)|ptile=([1-9]\d{0,6})|(?:block|stripe|gtile)\S*|ptile=\D\S*",
        "Write hosts=1 or ptile=N.",
    ),
    "ngpus": (r"(\d{1,6})(?:\.0*)?(/task|/host)?", "Write a number of GPUs."),
    "gpu": (r"-|(?:\w+=[^:]+(?::|$))+", 'Write it like "num=2:mode=shared".'),
}


class LsfDialect(Dialect):
    name = "lsf"
    title = "LSF"
    prefix = "#BSUB"
    commands = ("bsub",)
    suffixes = (".lsf", ".bsub")
    signs = re.compile(
        r"\b(?:LSB_[A-Z_]+|LS_SUBCWD)|(?<![\w./-])(?:blaunch|bsub|bjobs|bkill|jsrun)(?![\w.-])"
    )
    fields = {
        **dict.fromkeys(("gpu", "ngpus"), "gpus"),
        **dict.fromkeys(("span", "nnodes"), "nodes"),
        **dict.fromkeys(("mem", "M"), "megabytes"),
        **dict.fromkeys(("o", "oo"), "stdout"),
        **dict.fromkeys(("e", "eo"), "stderr"),
        "J": "name",
        "q": "queue",
        "P": "project",
        "n": "tasks",
        "W": "seconds",
        "m": "hosts",
        "x": "exclusive",
        "H": "hold",
        "cwd": "workdir",
        "i": "stdin",
    }
    free_text = frozenset({"J", "Jd", "P", "o", "oo", "e", "eo", "i", "cwd", "E", "Ep", "u"})
    node_options = ("span", "nnodes")

    def split(self, text: str) -> list[str]:
        return bsub.split(text)

    def identify(self, word: str) -> tuple[str, bool]:
        return bsub.identify(word)

    def parse(self, words: Sequence[str], line: int | None, findings: Findings) -> list[Option]:
        return bsub.parse(words, line, findings)

    def spell(self, option: Option) -> str:
        return bsub.spell(option)

    def named(self, options: Sequence[Option], name: str, array: str | None) -> tuple[Option, ...]:
        return _job_name(name, array), *(option for option in options if option.name != "J")

    def as_array(self, options: Sequence[Option], name: str, array: str) -> tuple[Option, ...]:
        return self.named(options, name, array)

    def together(self, fields: set[str]) -> set[str]:
        fields = fields | _SHAPE | {"megabytes"} if fields & (_SHAPE | {"megabytes"}) else fields
        return fields | {"name"} if "array" in fields else fields

    def untranslatable(self, options: Sequence[Option]) -> list[Option]:
        def loses(option: Option) -> bool:
            value = option.value or ""
            if option.name == "gpu":
                return value == "-" or bool(
                    set(_gpu_settings(value)) - {"num", "mode", "gmodel", "j_exclusive"}
                )
            if option.name in ("mem", "M"):
                return _megabytes(value) is None  # a bare number is in the site's own unit
            if option.name == "span":
                return not re.fullmatch(r"hosts=1|ptile=\d+", value)
            return option.name not in self.fields

        return [option for option in options if loses(option)]

    def adopt(self, wanted: Resources, findings: Findings) -> Resources:
        return replace(wanted, account=None, project=wanted.project or wanted.account)

    def read(self, options: Sequence[Option], site: Site, findings: Findings) -> Resources:
        last = {option.name: option for option in options}
        texts = {self.fields.get(option.name, ""): option.value for option in options}

        def form(name: str) -> re.Match[str] | None:
            pattern, advice = _FORMS[name]
            match = re.fullmatch(pattern, last[name].value or "", re.ASCII) if name in last else None
            if name in last and not match:
                findings.error("bad-value", last[name].line, f"{quoted(self.spell(last[name]))}: {advice}")
            return match

        counts, span, whole, limit = form("n"), form("span"), form("nnodes"), form("W")
        slots = int(counts[1]) if counts else 1
        most_slots = int(counts[2] or slots) if counts else 1
        ptile = int(span[2]) if span and span[2] else None
        nodes = int(whole[1]) if whole else math.ceil(slots / (ptile or slots))
        # With no span, LSF may put every slot on a host of its own.
        most_nodes = nodes if whole or (span and span[1] == "1") else math.ceil(most_slots / (ptile or 1))

        settings = _gpu_settings(last["gpu"].value or "") if form("gpu") else {}
        number = (
            re.fullmatch(_FORMS["ngpus"][0], settings.get("num", "1"), re.ASCII) if "gpu" in last else None
        )
        if "gpu" in last and not number:
            findings.error("bad-value", last["gpu"].line, "Write num=N, num=N/task or num=N/host.")
        asked = [(int(match[1]), match[2] == "/task") for match in (number, form("ngpus")) if match]
        totals = [count * (slots if per_task else nodes) for count, per_task in asked]
        if len(set(totals)) > 1:
            findings.warning(
                "gpu-request-conflict",
                last["gpu"].line,
                f"-gpu asks for {totals[0]} GPUs in all, "
                f"since num counts per host, and rusage for {totals[1]}. "
                "The larger is assumed. Make them agree.",
            )
        name, indexes, at_once = _split_name(texts.get("name") or "")
        array = None
        if indexes is not None:
            array = _array(indexes + at_once, last["J"].line, findings)
        megabytes = _megabytes(last["mem"].value or "") if "mem" in last else None
        if megabytes and site.memory_per == "slot":
            megabytes *= math.ceil(slots / nodes)
        return Resources(
            name=name or None,
            project=texts.get("project"),
            queue=texts.get("queue"),
            gpus=max(totals, default=None),
            most_gpus=max(
                (count * (most_slots if each else most_nodes) for count, each in asked), default=None
            ),
            gpu_type=settings.get("gmodel"),
            gpu_mode=settings.get("mode"),
            nodes=nodes,
            most_nodes=most_nodes,
            tasks=slots if counts else None,
            tasks_per_node=ptile,
            megabytes=megabytes or (_megabytes(last["M"].value or "") if "M" in last else None),
            seconds=(int(limit[1] or 0) * 60 + int(limit[2])) * 60 if limit else None,
            hosts=tuple((texts.get("hosts") or "").split()) or None,
            exclusive="x" in last or None,
            array=array,
            hold="H" in last or None,
            workdir=texts.get("workdir"),
            stdin=_from_lsf(texts.get("stdin")),
            stdout=_from_lsf(texts.get("stdout")),
            stderr=_from_lsf(texts.get("stderr")),
        )

    def write(self, wanted: Resources, site: Site, findings: Findings) -> list[Option]:
        for field, advice in (("qos", "Choose a `queue`."), ("account", "LSF bills by `project`.")):
            if getattr(wanted, field):
                findings.error("unsupported", None, f"`{field}` has no meaning on LSF. {advice}", field)
        if wanted.accelerator not in (None, "gpu"):
            message = f"LSF has no way to ask for a {wanted.accelerator}. Leave `accelerator` out."
            findings.error("unsupported", None, message, "accelerator")
        options = [_job_name(wanted.name or "job", wanted.array)] if wanted.name or wanted.array else []
        if wanted.array:
            _array(wanted.array, None, findings, site.max_array)
        minutes = math.ceil((wanted.seconds or 0) / 60)
        written = {
            "q": wanted.queue and wanted.queue.replace(",", " "),
            "P": wanted.project,
            **_shape(wanted, site, findings),
            "W": minutes and f"{minutes // 60}:{minutes % 60:02}",
            "m": " ".join(host for hosts in wanted.hosts or () for host in expand_hosts(hosts)),
            "cwd": wanted.workdir,
            "i": _to_lsf(wanted.stdin, wanted.name),
            "oo": _to_lsf(wanted.stdout, wanted.name),
            "eo": _to_lsf(wanted.stderr, wanted.name),
        }
        options += [Option(name, str(value)) for name, value in written.items() if value]
        return options + [Option(name) for name, on in (("x", wanted.exclusive), ("H", wanted.hold)) if on]

    def as_batch(
        self, command: str, options: list[Option], rest: str, line: int, findings: Findings
    ) -> tuple[list[Option], str]:
        if rest.startswith("<"):
            return options, named_script(rest[1:].strip(), options, line, findings)
        whole = re.fullmatch(r'"([^"]*)"' r"|'([^']*)'", rest)  # bsub hands a quoted command to a shell
        return options, (whole[1] or whole[2] or "") if whole else rest


def _shape(wanted: Resources, site: Site, findings: Findings) -> dict[str, str | int | None]:
    nodes, gpus = wanted.nodes or 1, wanted.gpus or 0
    if not (wanted.nodes or gpus or wanted.tasks or wanted.tasks_per_node or wanted.cpus_per_task):
        return {"mem": wanted.megabytes and f"{wanted.megabytes}MB"}
    if gpus % nodes:
        message = f"LSF gives every host as many GPUs. Ask for a multiple of {nodes}."
        findings.error("bad-value", None, message, "gpus")
    tasks = wanted.tasks_per_node or math.ceil((wanted.tasks or 0) / nodes)
    slots = (tasks or 1) * wanted.cpus_per_task if wanted.cpus_per_task else tasks or gpus // nodes or 1
    settings = {"num": gpus // nodes, "mode": wanted.gpu_mode, "gmodel": wanted.gpu_type}
    for field in ("gpu_mode", "gpu_type"):
        if getattr(wanted, field) and (site.gpu_syntax == "rusage" or not gpus):
            message = f"`{field}` needs `gpus`, and a cluster whose gpu_syntax includes -gpu. Leave it out."
            findings.error("unsupported", None, message, field)
    share = slots if site.memory_per == "slot" else 1
    return {
        "n": slots * nodes,
        "span": "hosts=1" if nodes == 1 else f"ptile={slots}",
        "gpu": ":".join(
            f"{k}={v}" for k, v in settings.items() if v and gpus and site.gpu_syntax != "rusage"
        ),
        "ngpus": gpus // nodes if site.gpu_syntax != "gpu" else None,
        "mem": wanted.megabytes and f"{math.ceil(wanted.megabytes / share)}MB",
    }


def _job_name(name: str, array: str | None) -> Option:
    """Brackets would make an array of it, and the rest are patterns to bjobs."""
    name = re.sub(r"""[\[\]%*"'$`\\]""", "_", name)
    indexes, percent, at_once = (array or "").strip().partition("%")
    return Option("J", f"{name}[{indexes.strip('[]')}]{percent}{at_once}" if array else name)


def _split_name(text: str) -> tuple[str, str | None, str]:
    match = _NAME.fullmatch(text)
    return (match[1], match[2], match[3] or "") if match else (text, text, "")


def _array(text: str, line: int | None, findings: Findings, highest: int | None = None) -> str | None:
    field = "script" if line else "array"
    try:
        lowest = min(span.start for span in arrays.parse(text).ranges)
    except ValueError as error:
        findings.error("bad-value", line, str(error), field)
        return None
    if lowest < 1:
        findings.error("bad-value", line, "LSF's array indexes start at 1. Shift them up by one.", field)
    if highest and arrays.size(text) > highest:
        findings.error("does-not-fit", line, f"An array here holds {highest} tasks. Use a batch.", field)
    return text


def _gpu_settings(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (item.partition("=") for item in text.split(":")) if value}


def _megabytes(text: str) -> int | None:
    try:
        return parse_megabytes(text.partition("/")[0])
    except ValueError:
        return None


def _from_lsf(path: str | None) -> str | None:
    return path and re.sub("%[JI]?", lambda m: {"%J": "%A", "%I": "%a"}.get(m[0], "%%"), path)


def _to_lsf(pattern: str | None, name: str | None) -> str | None:
    signs = {"%A": "%J", "%j": "%J", "%a": "%I", "%x": name or "job", "%u": "user", "%%": "%"}
    return pattern and re.sub("%.", lambda m: signs.get(m[0], m[0]), pattern)
