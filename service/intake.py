"""From a request to a stored job: choosing its cluster, checking it, and reserving its cost."""

import hashlib
import ipaddress
import json
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from cardhour import addresses
from cardhour.errors import Conflict, Forbidden, Invalid, TooMany, did_you_mean
from cardhour.jobs import billing, ids
from cardhour.jobs.model import Finding, Job, State
from cardhour.jobs.request import JobRequest
from cardhour.scripts.plan import Plan, plan
from cardhour.store import keys
from cardhour.store.ledger import Account
from cardhour.store.step import Step
from cardhour.store.tokens import Token
from cardhour.survey import Site, gpu_counts
from cardhour.units import parse_duration
from cardhour.views.jobs import show_findings
from service.context import Service


class Once:
    """An Idempotency-Key, which is its owner's alone."""

    def __init__(self, service: Service, owner: str, key: str | None, *asked: Any) -> None:
        self._service = service
        self._key = key and keys.idempotency(
            hashlib.sha256(json.dumps([owner, key]).encode()).hexdigest()[:32]
        )
        self._asked = key and hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:32]

    def earlier(self) -> str | None:
        """The id of what this same request made before."""
        stored = self._service.store.redis.get(self._key) if self._key else None
        asked, _, made = (stored or "").partition(" ")
        if stored and asked != self._asked:
            raise Invalid(
                {"Idempotency-Key": ["This key was used for another request. Use a new key for each."]}
            )
        return made or None

    def claim(self, step: Step, made: str) -> None:
        if self._key:
            seconds = max(1, int(self._service.settings.server.keep_jobs_days * 86400))
            step.require("once", self._key, "", None)
            step.run("SET", self._key, f"{self._asked} {made}", "EX", str(seconds))


class Intake:
    """The jobs of one request."""

    def __init__(self, service: Service, token: Token, owner: str | None = None) -> None:
        self.service, self.token, self.owner = service, token, owner or token.user
        self.now = round(time.time(), 3)  # as ids and answers have it, so that `since` agrees with both
        self.count = 0
        self.costs: Counter[str] = Counter()  # by project, "" for none
        self.unbounded: set[str] = set()  # projects of jobs whose cost has no known bound
        self._sites: dict[str, Site] = {}
        self._room: dict[tuple[str, str], list[int] | None] = {}

    def site(self, name: str) -> Site:
        if name not in self._sites:
            self._sites[name] = self.service.store.clusters.site(name, self.service.settings.clusters[name])
        return self._sites[name]

    def planned(self, request: JobRequest) -> tuple[str, Plan]:
        clusters = self.service.settings.clusters
        name = request.cluster or (next(iter(clusters)) if len(clusters) == 1 else None)
        if name == "auto":
            return self._choose(request)
        if name is None:
            raise Invalid({"cluster": [f"There are several. Give one of {', '.join(clusters)}, or `auto`."]})
        if name not in clusters:
            raise Invalid({"cluster": [f"There is no cluster '{name}'. {did_you_mean(name, clusters)}"]})
        return name, plan(request, self.site(name))

    def draft(self, request: JobRequest, job_id: str, after: Sequence[str], **fields: Any) -> Job:
        if not self.token.allows(request.project):
            raise Forbidden(
                f"This token is limited to projects. Give `project` as one of: "
                f"{', '.join(self.token.projects or ())}."
            )
        check_webhook(self.service, request.webhook, "webhook")
        cluster, made = self.planned(request)
        if errors := made.errors:
            raise Invalid(errors, findings=show_findings(made.findings))
        cost = made.max_cost
        self.count += 1
        self.costs[request.project or ""] += cost or 0
        if cost is None:
            self.unbounded.add(request.project or "")
        return Job(
            rev=1,
            id=job_id,
            state=State.ACCEPTED,
            cluster=cluster,
            owner=self.owner,
            login=self.service.lane(cluster, self.owner).login,
            created_at=self.now,
            name=made.name,
            project=request.project,
            labels=request.labels,
            findings=tuple(made.findings),
            queue=made.settled.queue,
            gpus=made.gpus,
            gpu_type=made.settled.gpu_type if made.gpus or cost != 0 else "",
            time_limit=made.first.seconds,
            parts=made.array_tasks or len(made.settled.parts),
            max_cost=min(cost or 0, billing.MOST_RESERVED),
            after=tuple(after),
            blocked=bool(after),
            retry=request.retry,
            idle_timeout=parse_duration(request.idle_timeout) if request.idle_timeout else None,
            webhook=bool(request.webhook),
            hold=bool(made.first.hold if request.hold is None else request.hold),
            **fields,
        )

    def prerequisites(self, names: Sequence[str]) -> Sequence[str]:
        found = {
            job.id for job in self.service.store.jobs.many(names) if self.token.sees(job.owner, job.project)
        }
        for name in set(names) - found:
            raise Invalid(
                {"after": [f"There is no job '{name}'. Give a job's id, or a name in the same batch."]}
            )
        return names

    def accept(self, request: JobRequest, once: Once, kind: str = "job") -> str:
        """Store one job, and return its id."""
        job = self.draft(request, ids.new(self.now), self.prerequisites(request.after), kind=kind)
        step = Step()
        step.revisions[job.id] = "0"
        self.service.store.jobs.add(step, job, request)
        made = self.commit(step, once, job.id)
        self.service.messages.wake(*(duty for duty in step.duties if duty.startswith("lane")))
        return made

    def commit(self, step: Step, once: Once, made: str) -> str:
        """Store a step if budgets and limits allow it. Returns `made`, or what a twin request made first."""
        store, most = self.service.store, self.service.settings.limits.waiting_jobs_per_owner
        once.claim(step, made)
        step.require_at_most("waiting", most - self.count, (keys.GAUGES, f"waiting{keys.JOIN}{self.owner}"))
        while True:
            accounts = [store.ledger.account(project) for project in self.costs if project]
            for account in accounts:
                if (refusal := self._refusal(account)) and not (twin := once.earlier()):
                    raise refusal
                if refusal:
                    return str(twin)
                store.ledger.require_room(step, account, self.costs[account.name])
            failed = store.commit(step)
            if not failed:
                return made
            if "once" in failed:
                return once.earlier() or made
            if "waiting" in failed:
                raise TooMany(
                    f"{self.owner} may have {most:,} jobs waiting here. Let some start, or cancel some."
                )
            if "budget" not in failed:
                raise Conflict("Another job took the same id. Send this again.")
            step.forget_guards("budget")

    def _refusal(self, account: Account) -> Exception | None:
        needed = self.costs[account.name]
        if account.balance is None:
            return None
        if account.name in self.unbounded:
            return Invalid(
                {"time_limit": [f"'{account.name}' has a budget, and the queue no known limit. Give one."]}
            )
        if needed <= max(0, account.balance):
            return None
        self.service.store.ledger.raise_alerts(account, refused=True)
        figures: Mapping[str, Any] = account.shown()
        return Conflict(
            f"This could cost {billing.card_hours(needed):g} card-hours, and '{account.name}' has "
            f"{figures['balance_card_hours']:g} left of {figures['budget_card_hours']:g} "
            f"({figures['used_card_hours']:g} used, {figures['reserved_card_hours']:g} reserved). "
            "Shorten `time_limit`, ask for fewer GPUs, or have the budget raised.",
            needed_card_hours=billing.card_hours(needed),
            project=account.name,
            **{name: value for name, value in figures.items() if name.endswith("card_hours")},
        )

    def _choose(self, request: JobRequest) -> tuple[str, Plan]:
        """Among the clusters that can run it, one with free GPUs, or else with the shortest queue."""
        options, reasons = [], []
        for name in self.service.settings.clusters:
            made = plan(request, self.site(name))
            room = None if made.errors else self._room_in(name, made.settled.queue, made.first.gpu_type)
            if room:
                options.append(((room[0] < made.gpus, room[1], -room[0]), name, made, room))
            else:
                reasons.append(
                    f"{name}: {next(iter(made.errors.values()), ['It is down, or not yet surveyed.'])[0]}"
                )
        if not options:
            raise Invalid({"cluster": ["No cluster can run this now.", *reasons]})
        (full, *_), name, made, room = min(options, key=lambda option: option[0])
        why = f"none has enough free GPUs, and its queue is the shortest ({room[1]} waiting)"
        why = why if full else f"it has {room[0]} free GPUs and {room[1]} jobs waiting"
        made.findings[Finding("cluster-chosen", "info", None, f"Chose '{name}': {why}.")] = "cluster"
        if full:  # it counts against the next job of its batch, so that the batch spreads
            room[1] += 1
        else:
            room[0] -= made.gpus
        return name, made

    def _room_in(self, name: str, queue: str, gpu_type: str | None) -> list[int] | None:
        """Free GPUs and waiting jobs, or None if the cluster is not known to be up."""
        if (name, f"{queue} {gpu_type}") not in self._room:
            clusters, room = self.service.store.clusters, None
            survey = clusters.survey(name)
            if survey and clusters.status(self.service.lane(name, self.owner)).up is not False:
                counts = gpu_counts(survey.nodes, queue)
                free = sum(count["free"] for kind, count in counts.items() if gpu_type in (None, kind))
                room = [free, survey.pending.get(queue, 0)]
            self._room[name, f"{queue} {gpu_type}"] = room
        return self._room[name, f"{queue} {gpu_type}"]


def check_webhook(service: Service, url: str | None, field: str) -> None:
    """An early word for addresses that are plainly out of bounds. Names are checked at each delivery."""
    host = (urlsplit(url).hostname or "") if url else ""
    if host:
        with suppress(ValueError):
            address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
            if refusal := addresses.refusal(str(address), service.settings.webhooks.allow):
                raise Invalid({field: [refusal]})
