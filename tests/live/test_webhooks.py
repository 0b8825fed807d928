"""The event feed, subscriptions and delivery."""

import json
import threading
from datetime import datetime

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.rig import until
from tests.rig.receiver import Receiver
from tests.rig.service import wait_for_file


@pytest.fixture
def subscribe(desk):
    made = []

    def add(url, **fields):
        made.append(desk.post("/v1/webhooks", 201, url=url, **fields))
        return made[-1]

    yield add
    for one in made:
        desk.http.delete(f"/v1/webhooks/{one['id']}")


def deliveries(service, hook):
    return service.get(f"/v1/webhooks/{hook['id']}/deliveries")["items"]


def test_events_replay_in_order_as_the_job_then_was(desk, tmp_path):
    ana = desk.as_user("ana")
    desk.ended(desk.submit("true"))
    job_id = ana.post("/v1/jobs", json={"command": wait_for_file(tmp_path / "go")}).json()["id"]
    desk.reaches(job_id, "running")
    (tmp_path / "go").touch()
    desk.ended(job_id)
    first = ana.get("/v1/events?limit=3").json()
    rest = ana.get("/v1/events", params={"cursor": first["next"]}).json()
    told = [
        (e["type"], e["data"]["id"], e["data"]["state"], e["data"]["exit_code"])
        for e in first["items"] + rest["items"]
    ]
    assert told == [
        (f"job.{s}", job_id, s, 0 if s == "succeeded" else None)
        for s in ("accepted", "pending", "running", "succeeded")
    ]
    assert (
        rest["next"] is None
        and ana.get("/v1/events", params={"cursor": rest["cursor"]}).json()["items"] == []
    )


def test_the_stream_resumes_from_last_event_id(desk):
    cursor = desk.get("/v1/events", cursor="now")["cursor"]
    earlier = desk.ended(desk.submit("true"))["id"]
    ended, later = [], None
    with desk.http.stream(
        "GET", "/v1/events", headers={"Accept": "text/event-stream", "Last-Event-ID": cursor}
    ) as stream:
        for line in stream.iter_lines():
            if line.startswith("data: ") and (event := json.loads(line[6:]))["type"] == "job.succeeded":
                ended.append(event["data"]["id"])
                if later:
                    break
                later = desk.submit("true")
    assert ended == [earlier, later]


def test_a_cursor_older_than_the_retention_is_gone(launch):
    service = launch(server={"keep_events_days": 1e-5})
    job_id = service.submit("true")
    cursor = service.get("/v1/events")["items"][0]["id"]
    service.ended(job_id)
    until(lambda: not service.get("/v1/events")["items"])
    assert service.status(f"/v1/events?cursor={cursor}") == 410
    assert (
        service.http.get(
            "/v1/events", headers={"Accept": "text/event-stream", "Last-Event-ID": cursor}
        ).status_code
        == 410
    )
    assert service.status(f"/v1/events?cursor={service.get('/v1/events')['cursor']}") == 200


def test_a_subscription_filters_pauses_pings_and_rotates(desk, receiver, subscribe):
    hook = subscribe(receiver.url, project="p", cluster="desk", labels={"k": "v"}, paused=True)
    route = f"/v1/webhooks/{hook['id']}"
    for fields in ({"project": "p"}, {"labels": {"k": "v"}}):
        desk.ended(desk.submit("true", **fields))
    wanted = desk.ended(desk.submit("false", project="p", labels={"k": "v", "more": "1"}), "failed")["id"]
    assert [(one["subject"], one["attempts"]) for one in until(lambda: deliveries(desk, hook))] == [
        (wanted, [])
    ]
    desk.client.call("PATCH", route, json={"paused": False})
    (call,) = receiver.about(wanted)
    assert Webhook(hook["secret"]).verify(call.body, call.headers)["type"] == "job.failed"
    secrets = [hook["secret"]]
    for count, overlap in enumerate((3600, 0), 1):
        secrets.append(desk.post(f"{route}/rotate", overlap_seconds=overlap)["secret"])
        desk.post(f"{route}/ping", 202)
        until(lambda: len(receiver.about(hook["id"])) == count)  # noqa: B023
    _, both, only_new = receiver.calls
    assert [Webhook(secret).verify(both.body, both.headers)["type"] for secret in secrets[:2]] == [
        "ping",
        "ping",
    ]
    Webhook(secrets[2]).verify(only_new.body, only_new.headers)
    with pytest.raises(WebhookVerificationError):
        Webhook(secrets[1]).verify(only_new.body, only_new.headers)


def test_a_jobs_own_webhook_is_signed_with_its_owners_secret(desk, receiver):
    ana = desk.as_user("ana")
    (call,) = receiver.about(
        ana.post("/v1/jobs", json={"command": "true", "name": "训练", "webhook": receiver.url}).json()["id"]
    )
    secret = ana.get("/v1/webhooks/own").json()["secret"]
    assert Webhook(secret).verify(call.body, call.headers)["data"]["name"] == "训练"
    assert secret != desk.get("/v1/webhooks/own")["secret"]


def test_retry_after_410_and_redelivery(desk, receiver, subscribe):
    answers = [(429, {"Retry-After": "3"}), 200, 200, 410]
    receiver.answer = lambda _: answers.pop(0)
    hook = subscribe(receiver.url)
    route = f"/v1/webhooks/{hook['id']}"
    desk.submit("true")
    (delivery,) = until(lambda: [one for one in deliveries(desk, hook) if one["state"] == "delivered"])
    first, second = (datetime.fromisoformat(attempt["at"]) for attempt in delivery["attempts"])
    assert [attempt["status"] for attempt in delivery["attempts"]] == [429, 200] and (
        second - first
    ).total_seconds() >= 3
    desk.post(f"{route}/deliveries/{delivery['id']}/redeliver", 202)
    until(lambda: len(receiver.calls) == 3)
    assert {call.headers["webhook-id"] for call in receiver.calls} == {delivery["id"]}
    desk.submit("true")
    until(lambda: desk.get(route)["gone"])
    assert [one["state"] for one in deliveries(desk, hook)] == ["failed", "delivered"]


def test_a_hanging_receiver_delays_no_other(launch, receiver):
    service, let_go = launch(webhooks={"allow": ["127.0.0.1/32"], "timeout_seconds": 600}), threading.Event()
    hanging = Receiver().start()
    hanging.answer = lambda _: let_go.wait() and 200
    jobs = [{"command": "true", "webhook": f"{hanging.url}/{number}"} for number in range(150)]
    batch = service.post("/v1/batches", 202, jobs=[job | {"hold": True} for job in jobs])
    service.post(f"/v1/batches/{batch['id']}/cancel")
    until(lambda: service.metric("cardhour_webhook_backlog") == 150)
    receiver.about(service.submit("true", webhook=receiver.url))
    assert not hanging.calls
    let_go.set()
    until(lambda: len(hanging.calls) == 150)
    hanging.close()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_completion_of_a_thousand_jobs_arrives_despite_outages(launch):
    service, receiver = launch(), Receiver()
    hook = service.post("/v1/webhooks", 201, url=receiver.url)
    batch = service.post(
        "/v1/batches", 202, template={"command": "true {{n}}"}, matrix={"n": list(range(1000))}
    )
    until(lambda: service.metric("cardhour_webhook_attempts_total", outcome="failed") >= 3)
    receiver.answer = lambda _: 500
    receiver.start()
    until(lambda: len(receiver.calls) >= 3)
    signed = []
    receiver.answer = lambda _: 200
    until(lambda: len(receiver.taken()) >= 300, 400)
    service.kill("worker")
    service.start("worker")
    until(lambda: len({call.headers["webhook-id"] for call in receiver.taken()}) == 1000, 400)
    receiver.close()
    for call in receiver.calls:  # the library's own check of a signature's age could outlast this test
        at = datetime.fromtimestamp(int(call.headers["webhook-timestamp"])).astimezone()
        signed.append(
            Webhook(hook["secret"]).sign(call.headers["webhook-id"], at, call.body.decode())
            == call.headers["webhook-signature"]
        )
    assert all(signed)
    assert sorted({(c.event["data"]["id"], c.event["type"]) for c in receiver.taken()}) == [
        (i, "job.succeeded") for i in batch["job_ids"]
    ]


def test_people_get_one_message_for_a_job_and_one_for_a_batch(launch, receiver):
    service = launch(notify=[{"url": f"json://127.0.0.1:{receiver.port}/"}])
    service.client.wait_batch(
        service.post("/v1/batches", 202, name="扫参", jobs=[{"command": "true"}] * 3)["id"], 60
    )
    service.submit("sleep 1; pyhton", name="训练 <!channel>", gpus=1)
    until(lambda: len(receiver.calls) == 2)
    batch, job = (call.event for call in receiver.calls)
    assert batch["title"] == "Batch 扫参 finished" and batch["message"].startswith("3 succeeded.")
    assert job["title"] == "Job 训练 ‹!channel> failed"
    assert "card-hours" in job["message"] and "A command does not exist" in job["message"]
