"""What the routes of one API process share."""

import os
from typing import Any

import msgspec
from flask import Response, current_app

from cardhour.errors import NotFound, did_you_mean
from cardhour.jobs.model import Lane
from cardhour.messages import Messages
from cardhour.settings import Cluster, Settings
from cardhour.store import Store, tokens
from cardhour.store.tokens import Role, Token
from service.waiting import Listener, Shared

_encode = msgspec.json.Encoder().encode


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, Store.of(settings)
        self.messages = Messages(self.store)
        self.listener = Listener(self.store, most=settings.server.api_threads * 7 // 8)
        self.shared = Shared()
        self.fixed_tokens = {  # by hash; these come from the environment and are stored nowhere
            tokens.digest(secret): Token(f"environment-{role}", role.value, role)
            for role in (Role.VIEWER, Role.ADMIN)
            if (secret := os.environ.get(f"CARDHOUR_{role.upper()}_TOKEN", "").strip())
        }

    def cluster(self, name: str) -> Cluster:
        if name not in self.settings.clusters:
            raise NotFound(f"There is no cluster '{name}'. {did_you_mean(name, self.settings.clusters)}")
        return self.settings.clusters[name]

    def lane(self, cluster: str, owner: str) -> Lane:
        return Lane(cluster, owner if owner in self.cluster(cluster).logins else "")


def service() -> Service:
    found: Service = current_app.extensions["cardhour"]
    return found


def respond(data: Any, status: int = 200, **headers: str) -> Response:
    return Response(_encode(data), status, headers, content_type="application/json")


def page(items: list[Any], following: str | None, **more: Any) -> Response:
    return respond({"items": items, "next": following, **more})


def page_of(
    items: list[dict[str, Any]],
    key: str,
    limit: int,
    cursor: str | None,
    newest_first: bool = False,
    **more: Any,
) -> Response:
    """A page of a list that is short enough to be read whole."""
    items = sorted(items, key=lambda item: item[key], reverse=newest_first)
    rest = [i for i in items if not cursor or (i[key] < cursor if newest_first else i[key] > cursor)]
    return page(rest[:limit], rest[limit - 1][key] if len(rest) > limit else None, **more)
