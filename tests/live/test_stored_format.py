"""Data that any format wrote must open, whole, in every later release.

`python -m tests.live.test_stored_format` writes today's format into `tests/cases/format-N/`. Once a format
has been released, its folder is never written again.
"""

import json
import tempfile
from pathlib import Path

import pytest

from cardhour.store.keys import FORMAT
from tests.rig import until
from tests.rig.service import Service

CASES = Path(__file__).parents[1] / "cases"
ROOT = f"/tmp/cardhour-format-{FORMAT}"
CLUSTERS = {
    "desk": {
        "scheduler": "host",
        "gpus": 2,
        "root": ROOT,
        "poll_seconds": 1,
        "price": 2.5,
        "rates": {"gpu_type": {"gpu": 1.5}},
    }
}
FOR_EVER = {"keep_jobs_days": 1e5, "keep_events_days": 1e5, "timezone": "Asia/Shanghai"}


def contains(now, then):
    """Later releases may add fields to an answer, but change none."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(
            name in now and contains(now[name], value) for name, value in then.items()
        )
    if isinstance(then, list):
        return len(now) == len(then) and all(map(contains, now, then))
    return now == then


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_each_format_opens_whole_and_its_waiting_jobs_run(launch, tmp_path, number):
    fixture = CASES / f"format-{number}"
    stored = json.loads((fixture / "answers.json").read_text())
    service = launch({"desk": CLUSTERS["desk"] | {"root": str(tmp_path)}}, parts=["redis"], server=FOR_EVER)
    service.cli("restore", fixture / "backup.jsonl.gz")
    ana = service.start("api").as_token(stored["token"])
    for route, then in stored["answers"].items():
        answer = ana.get(route)
        assert contains(answer.text if isinstance(then, str) else answer.json(), then), route
    service.start("worker").ended(stored["waiting"])
    assert service.client.logs(stored["waiting"]) == "7\n"


def write_fixture(service):
    token = service.start().surveyed().token("安娜")
    ana = service.as_token(token)
    service.client.call("PUT", "/v1/projects/视觉", json={"budget_card_hours": 50})
    service.client.call("PUT", "/v1/owners/安娜", json={"budget_card_hours": 60})
    service.post("/v1/prices", cluster="desk", price=1, **{"from": "2020-01-01", "to": "2020-12-31"})
    ana.put("/v1/templates/saved", json={"template": {"command": "echo loss={{n}}"}, "defaults": {"n": 1}})
    measured = service.ended(ana.post("/v1/templates/saved/jobs").json()["id"])["id"]
    hook = ana.post("/v1/webhooks", json={"url": "http://127.0.0.1:9/", "paused": True}).json()
    common = {"gpus": 1, "project": "视觉", "time_limit": "1m", "labels": {"k": "v"}}
    asked = {
        "template": {"command": "sleep 1; {{c}}", "retry": {"times": 1, "on": ["failed"]}, **common},
        "matrix": {"c": ["true", "pyhton"]},
    }
    batch = service.client.wait_batch(ana.post("/v1/batches", json=asked).json()["id"])
    script = ana.post("/v1/jobs", json={"script": "#SBATCH -a 1-2\r\nsleep 1\r\n", **common}).json()["id"]
    service.ended(script)
    until(lambda: len(ana.get(f"/v1/webhooks/{hook['id']}/deliveries").json()["items"]) == 3)
    service.kill("worker", number=15)
    waiting = ana.post(
        "/v1/jobs", json={"command": "echo ${#K}", "secrets": {"K": "example"}, "after": [script], **common}
    ).json()["id"]
    routes = [
        "/v1/jobs",
        "/v1/jobs?label=k=v&state=failed",
        f"/v1/batches/{batch['id']}",
        "/v1/events",
        "/v1/usage?by=day,project,gpu_type",
    ]
    routes += ["/v1/projects/视觉", "/v1/webhooks", f"/v1/webhooks/{hook['id']}/deliveries", "/v1/me"]
    routes += [
        "/v1/owners/安娜",
        "/v1/prices",
        "/v1/templates",
        f"/v1/jobs/{measured}/metrics",
        "/v1/usage?by=outcome",
    ]
    answers = {route: ana.get(route).json() for route in routes}
    answers |= {
        route: ana.get(route).text
        for route in (f"/v1/jobs/{script}/script", f"/v1/jobs/{batch['job_ids'][1]}/logs?stream=stderr")
    }
    fixture = CASES / f"format-{FORMAT}"
    fixture.mkdir()
    service.cli("backup", fixture / "backup.jsonl.gz")
    (fixture / "answers.json").write_text(
        json.dumps({"token": token, "waiting": waiting, "answers": answers}, ensure_ascii=False)
    )
    service.close()


if __name__ == "__main__":
    write_fixture(Service(tempfile.mkdtemp(), CLUSTERS, server=FOR_EVER))
