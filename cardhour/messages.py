"""Celery messages: wake-ups, and questions that only a worker can answer."""

import secrets
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import msgspec
from celery import Celery
from kombu.exceptions import OperationalError

from cardhour import errors
from cardhour.jobs.model import Lane
from cardhour.store import Store, connection, keys

DUTY, QUESTION = "cardhour.duty", "cardhour.question"
QUEUES = {DUTY: "cardhour-duties", QUESTION: "cardhour-questions"}
ANSWER_SECONDS = 30
_RELAYED = {
    kind.__name__: kind for kind in (errors.Unreachable, errors.NotFound, errors.Forbidden, errors.Conflict)
}


def celery_app(url: str) -> Celery:
    # Losing a message costs nothing, so nothing is spent on keeping one.
    options: dict[str, Any] = {"ack_emulation": False, "socket_connect_timeout": 3, "socket_keepalive": True}
    app = Celery("cardhour", set_as_current=False)
    if url.startswith("unix://"):
        url = url.replace("unix://", "redis+socket://", 1).replace("?db=", "?virtual_host=")
    elif url.startswith("rediss://") and "ssl_cert_reqs" not in url:
        url += f"{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    elif url.startswith("sentinel://"):
        hosts, service, login, sentinel_login = connection.sentinel_parts(url)
        who = (
            f"{quote(login['username'] or '', '')}:{quote(login['password'], '')}@"
            if login["password"]
            else ""
        )
        url = ";".join(f"sentinel://{who}{host}:{port}/{login['db']}" for host, port in hosts)
        options |= {"master_name": service, "sentinel_kwargs": sentinel_login}
    app.conf.update(
        broker_url=url,
        broker_transport_options=options,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_pool_limit=32,
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        task_routes={task: {"queue": queue} for task, queue in QUEUES.items()},
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_prefetch_multiplier=0,
    )
    return app


class Messages:
    def __init__(self, store: Store) -> None:
        self._store, self._app = store, celery_app(store.url)

    def wake(self, *duties: str) -> None:
        """Only a short cut: the duty is due in the store already."""
        with suppress(OperationalError):
            for duty in duties:
                self._app.send_task(DUTY, [duty], expires=10)

    def ask(self, lane: Lane, question: str, data: bytes = b"", **arguments: Any) -> tuple[Any, bytes]:
        """Have a worker do something on a cluster, and wait for its answer and any bytes with it.

        Bytes travel by Pub/Sub, which Redis neither keeps nor writes to its log.
        """
        if not self._store.health.workers():
            raise errors.Unreachable("No worker is running, and only workers reach clusters. Start one.")
        channel = f"{keys.LIVE}answer:{secrets.token_hex(12)}"
        with self._store.raw.pubsub() as listener:
            listener.subscribe(channel)
            listener.get_message(timeout=5)
            message = [lane.cluster, lane.login, question, arguments, channel, bool(data)]
            self._app.send_task(QUESTION, message, expires=ANSWER_SECONDS)
            deadline = time.monotonic() + ANSWER_SECONDS
            while (left := deadline - time.monotonic()) > 0:
                if not (reply := listener.get_message(timeout=left)):
                    continue
                kind, answer, payload = msgspec.msgpack.decode(reply["data"])
                if kind == "ready":
                    self._store.raw.publish(f"{channel}:data", data)
                elif kind in _RELAYED:
                    raise _RELAYED[kind](answer)
                else:
                    return answer, payload
        raise errors.Unreachable(f"Cluster '{lane.cluster}' did not answer within {ANSWER_SECONDS} s.")

    def queue_lengths(self) -> dict[str, int]:
        return {queue: self._store.redis.llen(queue) for queue in QUEUES.values()}


def reply(store: Store, channel: str, kind: str, answer: Any = None, payload: bytes = b"") -> None:
    store.raw.publish(channel, msgspec.msgpack.encode([kind, answer, payload]))


def fetch_data(store: Store, channel: str) -> bytes:
    """The worker's side of a question that comes with bytes."""
    with store.raw.pubsub() as listener:
        listener.subscribe(f"{channel}:data")
        listener.get_message(timeout=5)
        reply(store, channel, "ready")
        if message := listener.get_message(timeout=10):
            return bytes(message["data"])
    raise errors.Unreachable("The data did not reach the worker. Send it again.")
