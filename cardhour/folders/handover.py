"""Turning planned jobs into folders on a cluster, and submitting them on hold in one round trip."""

import base64
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from shlex import quote
from typing import NamedTuple

from cardhour.directives.dialect import Option
from cardhour.jobs.model import Handle, Job
from cardhour.jobs.request import JobRequest
from cardhour.schedulers.interface import Mark, Outcome, Result, Scheduler, last_words
from cardhour.scripts.body import shell_path
from cardhour.scripts.plan import Plan

_DISK_FAULT = re.compile("No space|quota|Read-only|Input/output|Stale file|File too large", re.IGNORECASE)
_PATH_FIELDS = ("name", "stdin", "stdout", "stderr")


class Ready(NamedTuple):
    job: Job
    request: JobRequest
    plan: Plan


class Submission(NamedTuple):
    """One job, or a pack of them that goes as one array."""

    members: Sequence[Ready]
    name: str = ""  # of the pack

    def placed_as(self, scheduler_id: str) -> list["Placement"]:
        jobs = [ready.job for ready in self.members]
        if len(jobs) == 1:
            return [Placement(jobs[0].id, jobs[0].attempt, Handle(scheduler_id), pack_size=0)]
        return [
            Placement(job.id, job.attempt, Handle(scheduler_id, index), pack_size=len(jobs))
            for index, job in enumerate(jobs, 1)
        ]


class Placement(NamedTuple):
    """Where in a scheduler's queue an attempt is."""

    job: str
    attempt: int
    handle: Handle
    pack_size: int


def pack_key(ready: Ready, scheduler: Scheduler) -> tuple[Option, ...] | None:
    """Jobs with equal keys can be tasks of one array. None for a job that must go alone."""
    first, fields = ready.plan.first, scheduler.dialect.fields
    patterns = f"{first.stdin}{first.stdout}{first.stderr}".replace("%%", "")
    if ready.job.attempt > 1 or ready.job.parts > 1 or first.array or first.workdir:
        return None
    if re.search("%[^AjJxuN]", patterns):
        return None
    options = ready.plan.settled.options
    return tuple(Option(o.name, o.value) for o in options if fields.get(o.name) not in _PATH_FIELDS)


def submit(
    scheduler: Scheduler, submissions: Sequence[Submission]
) -> tuple[dict[int, Outcome], list[Placement]]:
    """Outcomes by position; one that is absent was not tried.

    If the cluster shows that some of these jobs were released before, which means that the
    store has lost writes, nothing is submitted and those are returned instead.
    """
    place, cluster = scheduler.place, scheduler.cluster
    jobs = [ready.job for submission in submissions for ready in submission.members]
    lists = " ".join(sorted({quote(_release_list(scheduler, job.id)) for job in jobs}))
    folders, steps = [], []
    for number, submission in enumerate(submissions):
        first = submission.members[0].job
        mark = Mark.new(place.installation, first.id, first.attempt, len(submission.members) > 1)
        write = _pack if mark.packed else _single
        folder, start_in, writes = write(scheduler, submission, mark)
        folders.append(quote(folder))
        steps.append(
            f"if {{ {writes}; }} 2>&3; "
            f"then all+=({number} {start_in} {quote(f'{folder}/{mark}.sh')} {mark})\n"
            f"else echo {number} unwritten >&3; fi"
        )
    seconds = max(1, int(cluster.command_seconds / 2))
    output = scheduler.shell(
        f"{scheduler.environment}export CARDHOUR_RUNTIME={quote(place.runtime)}; SECONDS=0\n"
        f'source "$CARDHOUR_RUNTIME/submit.sh" || exit\n'
        f"grep -hsF -f - {lists} | sed 's/^/released /' | grep . && exit\n"
        f"write_all() {{ local LC_ALL=C\nLC_ALL=C mkdir -p {' '.join(folders)} 2>&3\n"
        + "\n".join(steps)
        + f'\n}}\nall=(); write_all 3>&1; submit_all {scheduler.parallel_submits} {seconds} "${{all[@]}}"',
        "".join(f"{job.id} {job.attempt} \n" for job in jobs).encode(),
    )
    return _read(scheduler, output.checked("Submitting"))


def note_released(scheduler: Scheduler, jobs: Sequence[Job]) -> str | None:
    """Write down on the cluster that these attempts are about to be let run. Returns why it could not."""
    lines: dict[str, list[str]] = {}
    for job in jobs:
        if job.handle:
            index = "-" if job.handle.index is None else job.handle.index
            line = f"{job.id} {job.attempt} {job.handle.id} {index} {job.pack_size} .\n"
            lines.setdefault(_release_list(scheduler, job.id), []).append(line)
    appends = [f"printf '\\n%s' {quote(''.join(text))} >>{quote(path)}" for path, text in lines.items()]
    output = scheduler.shell("LC_ALL=C; " + " && ".join(appends))
    if _DISK_FAULT.search(output.err):
        return _unwritable(output.err)
    output.checked(f"Writing to {scheduler.place.root}")
    return None


def released(scheduler: Scheduler, scheduler_ids: Collection[str]) -> list[Placement]:
    """The attempts that were let run under these ids in the last month, whatever the store says."""
    place = scheduler.place
    output = scheduler.shell(
        f"mapfile -t lists < <(find {quote(place.root)}/released -name '{place.installation}-*' -mtime -31)\n"
        """grep -hF -f - /dev/null "${lists[@]}" | sed 's/^/released /'""",
        "".join(f" {name} \n" for name in scheduler_ids).encode(),
    )
    return [one for one in _read(scheduler, output.out)[1] if one.handle.id in scheduler_ids]


def _unwritable(complaint: str) -> str:
    return f"Nothing can be written on the cluster: {_without_line_number(complaint)}"


def _without_line_number(complaint: str) -> str:
    return last_words(re.sub(r"^.*?line \d+: ", "", complaint))


def _release_list(scheduler: Scheduler, job_id: str) -> str:
    return f"{scheduler.place.root}/released/{scheduler.place.installation}-{job_id[:4]}"


def _read(scheduler: Scheduler, text: str) -> tuple[dict[int, Outcome], list[Placement]]:
    outcomes, earlier, complaints = {}, [], list[str]()
    for line in text.split("\n"):
        if match := re.fullmatch(r"released (\w+) (\d+) (\S+) (\d+|-) (\d+) \.", line):
            handle = Handle(match[3], None if match[4] == "-" else int(match[4]))
            earlier.append(Placement(match[1], int(match[2]), handle, int(match[5])))
        elif match := re.fullmatch(r"(\d+) (\d+) (.*)", line, re.DOTALL):
            outcomes[int(match[1])] = scheduler.outcome(int(match[2]), match[3].replace("\x1f", "\n"))
        elif match := re.fullmatch(r"(\d+) unwritten", line):
            full = next((words for words in complaints if _DISK_FAULT.search(words)), None)
            words = _without_line_number(full or "".join(complaints[-1:]))
            ours = scheduler.place.root in words and not re.search("workdir|too long", words)
            if full or ours:
                outcome = Outcome(Result.UNWRITABLE, _unwritable(words))
            else:
                outcome = Outcome(Result.REFUSED, f"The job's files could not be prepared: {words}")
            outcomes[int(match[1])] = outcome
        else:
            complaints.append(line)
    return outcomes, earlier


def _single(scheduler: Scheduler, submission: Submission, mark: Mark) -> tuple[str, str, str]:
    ready = submission.members[0]
    job, request, plan = ready
    folder = scheduler.place.folder(job.id)
    patterns = [pattern for pattern in (plan.first.stdout, plan.first.stderr) if pattern]
    folders = [posixpath.dirname(pattern) for pattern in patterns]
    # A user's script keeps the scheduler's own way with its logs, wherever the scheduler has one.
    native = bool(scheduler.dialect.default_log and request.command is None) and not (
        request.stdout or request.stderr or request.stdin or "%" in "".join(folders)
    )
    log = None if native else _default_log(folder, "stderr", plan)
    options = plan.options if plan.name else scheduler.dialect.named(plan.options, job.id, plan.first.array)
    header = scheduler.dialect.directives(scheduler.header(options, log))
    script = "\n".join(["#!/bin/bash", *header, "", _launch(scheduler, ready, native)])
    workdir = _workdir(ready, folder)
    missing = "'The workdir does not exist, or may not be entered. Make it first:'"
    writes = [
        *_files(ready, folder),
        _write(f"{folder}/.cardhour/{mark}.sh", script),
        f"{{ [[ -d {workdir} && -x {workdir} ]] || ! echo {missing} {workdir} >&2; }}",
        *(f"(cd {workdir} && mkdir -p -- {quote(name)})" for name in folders if name and native),
    ]
    if job.attempt > 1:
        old = f'"${{log%.log}}.attempt-{job.attempt - 1}.txt"'
        writes.append(
            f'for log in {quote(folder)}/std{{out,err}}*.log; do [[ ! -s $log ]] || mv "$log" {old}; done'
        )
    return f"{folder}/.cardhour", workdir if request.workdir else quote(folder), " && ".join(writes)


def _pack(scheduler: Scheduler, submission: Submission, mark: Mark) -> tuple[str, str, str]:
    place, dialect = scheduler.place, scheduler.dialect
    folder = f"{place.root}/packs/{mark.job}-{mark.nonce}"
    array = f"1-{len(submission.members)}"
    options = dialect.as_array(pack_key(submission.members[0], scheduler) or (), submission.name, array)
    header = dialect.directives(scheduler.header(options, f"{folder.replace('%', '%%')}/scheduler.log"))
    start = f'export CARDHOUR_RUNTIME={quote(place.runtime)}\nexec bash "$CARDHOUR_RUNTIME/unpack.sh" '
    tasks = []
    for ready in submission.members:
        own = place.folder(ready.job.id)
        writes = " && ".join([f"mkdir -p {quote(own)}/.cardhour", *_files(ready, own)])
        tasks.append(
            base64.b64encode(f"{writes} || exit\n{_launch(scheduler, ready, False)}".encode()).decode()
        )
    script = "\n".join(["#!/bin/bash", *header, "", f"{start}{quote(folder)}/tasks\n"])
    listing = "\n".join(tasks)  # may hold secrets
    writes = f"(umask 077 && printf '%s\\n' '{listing}' >{quote(folder)}/tasks)"
    return folder, quote(folder), f"{writes} && {_write(f'{folder}/{mark}.sh', script)}"


def _write(path: str, text: str) -> str:
    return f"printf %s {quote(text)} >{quote(path)}"


def _files(ready: Ready, folder: str) -> Iterator[str]:
    _, request, plan = ready
    yield _write(f"{folder}/job.sh", plan.script)
    if plan.setup:
        yield _write(f"{folder}/.cardhour/setup.sh", plan.setup)
    if request.secrets:
        exports = "".join(f"export {name}={quote(value)}\n" for name, value in request.secrets.items())
        yield f"(umask 077 && {_write(f'{folder}/.cardhour/secrets', exports)})"
    for name, text in request.files.items():
        if "/" in name:
            yield f"mkdir -p {quote(posixpath.dirname(f'{folder}/{name}'))}"
        yield _write(f"{folder}/{name}", text)
        if text.startswith("#!"):
            yield f"chmod u+x {quote(f'{folder}/{name}')}"


def _workdir(ready: Ready, folder: str) -> str:
    """As one shell word."""
    if given := ready.request.workdir:
        return shell_path(given if given.startswith(("/", "~")) else f"~/{given}")
    return quote(posixpath.join(folder, ready.plan.first.workdir or "").rstrip("/") or "/")


def _default_log(folder: str, stream: str, plan: Plan) -> str:
    return f"{folder.replace('%', '%%')}/{stream}{'.%a' if plan.first.array else ''}.log"


def _streams(scheduler: Scheduler, ready: Ready) -> dict[str, str]:
    """Where its input comes from and its output goes, as patterns. Errors with no path go with the output."""
    job, request, plan = ready
    folder, first = scheduler.place.folder(job.id), plan.first
    stdout = _literal(request.stdout, per_task=bool(first.array)) or first.stdout
    stderr = _literal(request.stderr, per_task=bool(first.array)) or first.stderr
    is_script = request.command is None
    if is_script:
        stdout = stdout or scheduler.dialect.default_log
    if not (is_script and stdout):
        stderr = stderr or _default_log(folder, "stderr", plan)
    return {
        "stdin": _literal(request.stdin, per_task=False) or first.stdin or "",
        "stdout": stdout or _default_log(folder, "stdout", plan),
        "stderr": stderr or "",
    }


def _literal(path: str | None, per_task: bool) -> str | None:
    """The pattern that means just this path, or with `per_task` this path with each task's index."""
    if not path:
        return None
    stem, extension = posixpath.splitext(path.replace("%", "%%"))
    if per_task and path != "/dev/null":
        return f"{stem}.%a{extension}"
    return stem + extension


def _flag(on: bool) -> str:
    return "1" if on else ""


def _launch(scheduler: Scheduler, ready: Ready, native_logs: bool) -> str:
    """The text that tells `run.sh` about one job, and becomes it."""
    job, plan = ready.job, ready.plan
    place = scheduler.place
    folder = place.folder(job.id)

    streams = {"stdin": "", "stdout": "", "stderr": ""} if native_logs else _streams(scheduler, ready)
    paths = " ".join(f"{name}={shell_path(path)}" for name, path in streams.items())
    session = job.traits.interactive
    warned = scheduler.dialect.warns_with_term(plan.options)
    return (
        f"export CARDHOUR_JOB_ID={job.id} CARDHOUR_JOB_DIR={quote(folder)} "
        f"CARDHOUR_JOB_NAME={quote(plan.name or '')}\n"
        f"export CARDHOUR_RUNTIME={quote(place.runtime)} "
        f"CARDHOUR_ATTEMPT={job.attempt} CARDHOUR_GPUS={plan.gpus}\n"
        f"attempt={job.attempt} program={'.cardhour/setup.sh' if plan.setup else 'job.sh'} "
        f"activity_file={quote(place.activity_file)}\n"
        f"workdir={_workdir(ready, folder)} {paths}\n"
        f"sample_seconds={scheduler.cluster.sample_seconds if plan.gpus or session else 0} "
        f"watch_terminals={_flag(session)} forward_term={_flag(warned)}\n"
        'source "$CARDHOUR_RUNTIME/run.sh"\n'
    )
