"""`cardhour doctor`: checks settings, Redis and each cluster, and says how to mend what fails."""

import gzip
import json
import secrets
import shutil
import time
from collections.abc import Callable
from typing import Any

from redis import RedisError

from cardhour import settings as settings_file
from cardhour.errors import CardhourError, did_you_mean
from cardhour.folders import handover, logs
from cardhour.folders.contents import Ready
from cardhour.jobs import ids
from cardhour.jobs.lifecycle import Instruction
from cardhour.jobs.model import Handle, Job, Lane, State
from cardhour.jobs.request import JobRequest
from cardhour.jobs.sighting import Sighting
from cardhour.schedulers.commands import GZIP_SIGN, Output
from cardhour.schedulers.interface import Scheduler
from cardhour.schedulers.outcomes import Result
from cardhour.scripts.plan import plan
from cardhour.settings import NO_REDIS, Cluster, Settings
from cardhour.store import Store
from cardhour.survey import Survey, gpu_counts, site_of
from workers.deliveries import notices
from workers.setting_up.terminal import Terminal

TRIAL_SECONDS = 300


class Report:
    def __init__(self, as_json: bool) -> None:
        self.checks: list[dict[str, Any]] = []
        self.outputs: list[str] = []
        self._as_json = as_json

    def check(self, name: str, test: Callable[[], str], raw: bool = False) -> bool:
        self.outputs.clear()
        try:
            ok, detail = True, test()
        except (CardhourError, RedisError, OSError) as error:
            ok, detail = False, str(error)
        result: dict[str, Any] = {"name": name, "ok": ok, "detail": detail}
        if raw:
            result["raw"] = "\n".join(self.outputs[-3:])
        self.checks.append(result)
        if not self._as_json:
            print(f"{'ok  ' if ok else 'FAIL'}  {name}: {detail}", flush=True)
            for line in result.get("raw", "").splitlines()[:80]:
                print(f"        | {line}")
        return ok

    def hear(self, lane: Lane, text: str, output: Output | None, seconds: float) -> None:
        if output and output.data.startswith(GZIP_SIGN):
            output = output._replace(data=gzip.decompress(output.data))
        if output and (said := (output.out + output.err).strip()):
            self.outputs.append(said.replace("\x1f", "|"))


def doctor(cluster: str | None, submit: bool, as_json: bool) -> int:
    report, loaded = Report(as_json), []

    def load() -> str:
        loaded.append(settings_file.load())
        if cluster and cluster not in loaded[0].clusters:
            raise CardhourError(
                f"There is no cluster '{cluster}'. {did_you_mean(cluster, loaded[0].clusters)}"
            )
        return f"clusters: {', '.join(loaded[0].clusters)}"

    if report.check("settings", load):
        _check_service(report, loaded[0])
        terminal = Terminal(loaded[0], accepts_keys=False)
        for name, configured in loaded[0].clusters.items():
            if cluster not in (None, name):
                continue
            for login in dict.fromkeys((configured.lead, *configured.logins)):
                _check_login(report, terminal, configured, Lane(name, login), submit)
        terminal.close()
    ok = all(check["ok"] for check in report.checks)
    if as_json:
        print(json.dumps({"ok": ok, "checks": report.checks}, ensure_ascii=False))
    return 0 if ok else 1


def _check_service(report: Report, settings: Settings) -> None:
    def need(fault: str | None, fine: str) -> str:
        if fault:
            raise CardhourError(fault)
        return fine

    def redis() -> str:
        store.check_format()
        return need(" ".join(store.health.redis_faults()), "it answers, persists and does not evict")

    def workers() -> str:
        count = store.health.workers()
        return need(
            None if count else "None is running. Start one with `cardhour worker`.", f"{count} running"
        )

    for number, notice in enumerate(settings.notify, 1):
        report.check(f"notify {number}", lambda notice=notice: need(notices.fault(notice), "understood"))  # type: ignore[misc]
    store = Store.of(settings)
    running = store.health.redis_answers()
    if not (running or settings.external_redis):
        installed = shutil.which("redis-server") or shutil.which("valkey-server")
        report.check(
            "redis", lambda: need(None if installed else NO_REDIS, "not running; `cardhour up` starts it")
        )
        return
    report.check("redis", redis)
    if running:
        report.check("workers", workers)


def _check_login(report: Report, terminal: Terminal, cluster: Cluster, lane: Lane, submit: bool) -> None:
    name = f"cluster {lane.key.rstrip('/')}"
    connection, surveys = terminal.connection(lane, report.hear), []

    def scheduler() -> Scheduler:
        # An installation of its own, so that no worker takes its job for a stray.
        return connection.scheduler("doctor")

    def describe() -> str:
        if connection(f"command -v {scheduler().probe}").status:
            raise CardhourError(
                f"A login shell there has no {scheduler().probe}. Check `scheduler` and `host`."
            )
        surveys.append(scheduler().survey())
        scheduler().queue(False)
        queues = [queue.name for queue in surveys[0].queues]
        if cluster.default_queue and cluster.default_queue not in queues:
            raise CardhourError(
                f"default_queue does not exist. {did_you_mean(cluster.default_queue, queues)}"
            )
        cards = ", ".join(f"{sum(n.values())} {kind}" for kind, n in gpu_counts(surveys[0].nodes).items())
        books = (
            "" if scheduler().history(["1"]) is not None else "; no accounting, so jobs' own records stand in"
        )
        name = f"{cluster.scheduler} {surveys[0].version}".strip()
        return f"{name}; queues: {', '.join(queues)}; GPUs: {cards or 'none'}{books}"

    reached = report.check(
        f"{name} login", lambda: f"{scheduler().place.user}, with {scheduler().place.root}"
    )
    if reached and report.check(f"{name} scheduler", describe) and submit:
        _Trial(scheduler(), surveys[0]).run(report, name)


class _Trial:
    """One tiny job, taken through every step by hand."""

    def __init__(self, scheduler: Scheduler, survey: Survey) -> None:
        now, self._word = time.time(), f"hello-{secrets.token_hex(4)}"
        self._scheduler, self._site = scheduler, site_of(scheduler.cluster, survey)
        self._job = Job(
            rev=0,
            id=ids.new(now),
            state=State.ACCEPTED,
            cluster=scheduler.place.cluster,
            owner="",
            created_at=now,
        )
        self._handle = Handle("")

    def run(self, report: Report, name: str) -> None:
        steps = {"submit on hold": self._submit, "see it held": self._held, "release": self._release}
        steps |= {"see it end": self._ended, "read its log": self._log}
        try:
            for step, action in steps.items():
                if not report.check(f"{name} {step}", action, raw=True):
                    break
        finally:
            if self._handle.id:
                report.check(f"{name} leave nothing queued", lambda: self._tell(Instruction.CANCEL), raw=True)

    def _submit(self) -> str:
        request = JobRequest(command=f"echo {self._word}", name="cardhour-doctor", time_limit="2m")
        submission = handover.Submission([Ready(self._job, request, plan(request, self._site))])
        tried = handover.submit(self._scheduler, [submission]).tried
        if not tried:
            raise CardhourError("It was not submitted.")
        _, mark, outcome = tried[0]
        if outcome.in_doubt:
            outcome = outcome.settled_by(mark, self._scheduler.queue(watched=False))
        if outcome.result is not Result.SUBMITTED:
            raise CardhourError(outcome.text)
        self._handle = Handle(outcome.text)
        return f"job {outcome.text}"

    def _seen(self) -> Sighting | None:
        own = [sighting for sighting in self._scheduler.queue(False) if sighting.id == self._handle.id]
        return next(reversed(own or self._scheduler.history([self._handle.id]) or []), None)

    def _held(self) -> str:
        sighting = self._seen()
        if not (sighting and sighting.held and self._job.id in (sighting.mark or "")):
            raise CardhourError(
                "The queue does not show the job as held and marked. Please report the answer below."
            )
        return sighting.word

    def _release(self) -> str:
        return self._tell(Instruction.RELEASE)

    def _tell(self, instruction: Instruction) -> str:
        if refusals := self._scheduler.tell(instruction, [self._handle]):
            raise CardhourError(refusals[self._handle.id])
        return "done"

    def _ended(self) -> str:
        deadline = time.monotonic() + TRIAL_SECONDS
        while not ((sighting := self._seen()) and sighting.state.final):
            if time.monotonic() > deadline:
                raise CardhourError(
                    f"It has not ended after {TRIAL_SECONDS} s. {sighting.reason if sighting else ''}"
                )
            time.sleep(2)
        if sighting.state is not State.SUCCEEDED:
            raise CardhourError(
                f"It ended as {sighting.word}. Can the compute nodes see {self._scheduler.place.root}?"
            )
        return f"{sighting.word} on {sighting.hosts} after {sighting.seconds} s"

    def _log(self) -> str:
        piece = logs.read(self._scheduler, logs.Log(self._job.id, "stdout"), 0, None, 4096)
        if self._word.encode() not in piece.data:
            raise CardhourError(
                f"Its output is not in {self._scheduler.place.folder(self._job.id)}. Check `root`."
            )
        return "it holds what the job printed"
