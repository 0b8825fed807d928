"""What each cluster has, as it was last seen."""

import time
from typing import Any

from flask import Response

from cardhour.jobs.model import Lane
from cardhour.survey import Environments, Node, Queue, Survey, gpu_counts
from cardhour.units import rfc3339
from service import answers, queries
from service.context import page_of, respond, service
from service.routing import Blueprint

routes = Blueprint("clusters", __name__, url_prefix="/v1/clusters")


def _survey(name: str) -> Survey:
    service().cluster(name)
    return service().store.clusters.survey(name) or Survey()


def _age(at: float) -> dict[str, Any]:
    return {"surveyed_at": rfc3339(at or None), "age_seconds": round(time.time() - at, 1) if at else None}


def _cluster(name: str) -> dict[str, Any]:
    cluster, survey = service().cluster(name), _survey(name)
    status = service().store.clusters.status(Lane(name, cluster.lead))
    return {
        "name": name,
        "scheduler": cluster.scheduler,
        "version": survey.version or None,
        "up": status.up,
        "reason": status.fault or None,
        "polled_at": rfc3339(status.polled_at),
        "default_queue": cluster.default_queue or next((q.name for q in survey.queues if q.default), None),
        "gpus": gpu_counts(survey.nodes),
        "queue_depth": sum(survey.pending.values()) if survey.at else None,
        "site_balance": survey.balance,
        **_age(survey.at),
    }


@routes.route("")
@routes.arguments(queries.Paging, location="query", as_kwargs=True)
@routes.response(200, answers.page(answers.Cluster))
def list_clusters(limit: int, cursor: str | None = None) -> Response:
    """List clusters"""
    return page_of([_cluster(name) for name in service().settings.clusters], "name", limit, cursor)


@routes.route("/<name>")
@routes.response(200, answers.Cluster)
def get_cluster(name: str) -> Response:
    """Read a cluster"""
    return respond(_cluster(name))


@routes.route("/<name>/queues")
@routes.arguments(queries.Paging, location="query", as_kwargs=True)
@routes.response(200, answers.Queues)
def queues(name: str, limit: int, cursor: str | None = None) -> Response:
    """The queues that the cluster's login may use"""
    survey = _survey(name)

    def shown(queue: Queue) -> dict[str, Any]:
        return {
            **{field: getattr(queue, field) for field in ("name", "default", "open", "max_nodes", "nodes")},
            "max_time_seconds": queue.max_seconds,
            "default_time_seconds": queue.default_seconds,
            "accelerator": queue.shapes[0].accelerator if queue.shapes else None,
            "gpus_per_node": max((shape.per_node for shape in queue.shapes), default=0),
            "gpus": gpu_counts(survey.nodes, queue.name),
            "queue_depth": survey.pending.get(queue.name, 0),
        }

    return page_of(
        [shown(queue) for queue in survey.queues if queue.allowed], "name", limit, cursor, **_age(survey.at)
    )


@routes.route("/<name>/nodes")
@routes.arguments(queries.Paging, location="query", as_kwargs=True)
@routes.response(200, answers.Nodes)
def nodes(name: str, limit: int, cursor: str | None = None) -> Response:
    """Its nodes"""
    survey = _survey(name)

    def shown(node: Node) -> dict[str, Any]:
        return {field: getattr(node, field) for field in node.__struct_fields__} | {
            "gpus": gpu_counts((node,))
        }

    return page_of(list(map(shown, survey.nodes)), "name", limit, cursor, **_age(survey.at))


@routes.route("/<name>/environments")
@routes.response(200, answers.Environments)
def environments(name: str) -> Response:
    """Its modules and conda environments"""
    service().cluster(name)
    found = service().store.clusters.environments(name) or Environments(0, (), ())
    conda = [
        {"name": path.rpartition("/envs/")[2] if "/envs/" in path else path, "path": path}
        for path in found.conda
    ]
    return respond({"modules": found.modules, "conda": conda, **_age(found.at)})
