"""Checking requests and making jobs of them. Nothing here stores anything."""

import ipaddress
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from cardhour import addresses
from cardhour.errors import Forbidden, Invalid
from cardhour.jobs import billing
from cardhour.jobs.model import NAMED_PREREQUISITES, Job, State
from cardhour.jobs.request import JobRequest
from cardhour.store.tokens import Token
from cardhour.units import parse_duration
from cardhour.views.previews import show_findings
from service.context import Service
from service.intake.clusters import ClusterChooser


@dataclass
class Demand:
    """What the jobs of one request ask of their owner's limit and their projects' budgets."""

    owner: str
    jobs: int = 0
    costs: Counter[str] = field(default_factory=Counter)  # the most, by project; "" for none
    unbounded: set[str] = field(default_factory=set)  # projects with a job whose cost has no known bound

    def add(self, project: str, most_cost: int | None) -> None:
        self.jobs += 1
        self.costs[project] += most_cost or 0
        if most_cost is None:
            self.unbounded.add(project)


class Intake:
    """Drafts the jobs of one request, and adds up their demand."""

    def __init__(self, service: Service, token: Token, owner: str | None = None) -> None:
        self.service, self.token, self.owner = service, token, owner or token.user
        self.now = round(time.time(), 3)  # as ids and views have it, so that `since` agrees with both
        self.demand = Demand(self.owner)
        self.gates: dict[tuple[str, ...], str] = {}  # by their prerequisites
        self.clusters = ClusterChooser(service, self.owner)

    def draft(self, request: JobRequest, job_id: str, after: Sequence[str], **fields: Any) -> Job:
        if not self.token.allows(request.project):
            projects = ", ".join(self.token.projects or ())
            raise Forbidden(f"This token is limited to projects. Give `project` as one of: {projects}.")
        check_webhook(self.service, request.webhook, "webhook")
        cluster, plan = self.clusters.choose(request)
        if errors := plan.errors:
            raise Invalid(errors, findings=show_findings(plan.findings))
        most_cost = plan.max_cost
        self.demand.add(request.project or "", most_cost)
        may_use_gpus = plan.gpus or most_cost != 0  # whole nodes bring GPUs that were not asked for
        return Job(
            rev=1,
            id=job_id,
            state=State.ACCEPTED,
            cluster=cluster,
            owner=self.owner,
            login=self.service.lane(cluster, self.owner).login,
            created_at=self.now,
            name=plan.name,
            project=request.project,
            labels=request.labels,
            findings=tuple(plan.findings),
            queue=plan.settled.queue,
            gpus=plan.gpus,
            gpu_type=plan.settled.gpu_type if may_use_gpus else "",
            slices=plan.settled.slices,
            time_limit=plan.first.seconds,
            parts=plan.array_tasks or len(plan.settled.parts),
            max_cost=min(most_cost or 0, billing.MOST_RESERVED),
            after=tuple(after[: NAMED_PREREQUISITES + 1]),  # one more shows that there are others
            gate=self.gates.setdefault(tuple(after), job_id) if after else None,
            blocked=bool(after),
            retry=request.retry,
            idle_timeout=parse_duration(request.idle_timeout) if request.idle_timeout else None,
            webhook=bool(request.webhook),
            hold=bool(plan.first.hold if request.hold is None else request.hold),
            **fields,
        )

    def check_prerequisites(self, job_ids: Sequence[str]) -> None:
        jobs = self.service.store.jobs.many(job_ids)
        visible = {job.id for job in jobs if self.token.sees(job.owner, job.project)}
        for job_id in job_ids:
            if job_id not in visible:
                advice = "Give a job's id, or a name in the same batch."
                raise Invalid({"after": [f"There is no job '{job_id}'. {advice}"]})


def check_webhook(service: Service, url: str | None, field: str) -> None:
    """An early word for addresses that are plainly out of bounds. Names are checked at each delivery."""
    if not url:
        return
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        return
    if refusal := addresses.refusal(str(address), service.settings.webhooks.allow):
        raise Invalid({field: [refusal]})
