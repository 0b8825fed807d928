"""What was released is a floor: later code may only add to it, and takes over its live jobs."""

import os
import signal
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.rig import surface, until
from tests.rig.released import REPOSITORY
from tests.rig.service import wait_for_file

PROSE = ("description", "summary", "info", "tags")
UPPER_BOUNDS = ("maximum", "maxLength", "maxItems", "maxProperties")
LOWER_BOUNDS = ("minimum", "minLength", "minItems")


def breaks(then, now, path=""):
    """Each place where an API description takes back something that an earlier one gave."""
    if isinstance(then, dict) and isinstance(now, dict):
        yield from new_demands(then, now, path)
        for key, value in then.items():
            if key in PROSE and not path.endswith("properties"):
                continue
            if key in UPPER_BOUNDS:
                yield from [f"{path}/{key} is lower"] if now.get(key, value) < value else []
            elif key in LOWER_BOUNDS:
                yield from [f"{path}/{key} is higher"] if now.get(key, value) > value else []
            elif key not in now:
                yield f"{path}/{key} is gone"
            else:
                yield from breaks(value, now[key], f"{path}/{key}")
    elif isinstance(then, list) and isinstance(now, list):
        for item in then:
            if all(any(breaks(item, candidate, path)) for candidate in now):
                yield f"{path} has lost or changed {item}"
    elif then != now:
        yield f"{path} was {then!r}"


def new_demands(then, now, path):
    for bound in (*UPPER_BOUNDS, *LOWER_BOUNDS, "pattern", "enum", "nullable"):
        if bound in now and bound not in then and not path.endswith("properties"):
            yield f"{path}/{bound} is new"
    if path.endswith("Request") and set(now.get("required", ())) - set(then.get("required", ())):
        yield f"{path} requires more"
    for parameter in now.get("parameters", ()):
        known = [one["name"] for one in then.get("parameters", ())]
        if parameter.get("required") and parameter["name"] not in known:
            yield f"{path} requires {parameter['name']}"


@pytest.fixture(scope="module")
def description(released):
    return yaml.safe_load((released / "openapi.yaml").read_text())


def test_the_api_only_grows(description):
    assert list(breaks(description, yaml.safe_load((REPOSITORY / "openapi.yaml").read_text()))) == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda api, schemas: api["paths"]["/v1/jobs"].pop("post"),
        lambda api, schemas: api["paths"]["/v1/jobs"]["get"]["parameters"].pop(),
        lambda api, schemas: schemas["Job"]["properties"].pop("reason"),
        lambda api, schemas: schemas["Job"]["properties"]["gpus"].update(type="string"),
        lambda api, schemas: schemas["Job"]["properties"]["gpus"].update(nullable=True),
        lambda api, schemas: schemas["JobRequest"]["properties"]["gpus"].update(maximum=8),
        lambda api, schemas: schemas["JobRequest"].update(required=["name"]),
    ],
)
def test_the_floor_notices_a_break(description, damage):
    damaged = deepcopy(description)
    damage(damaged, damaged["components"]["schemas"])
    assert list(breaks(description, damaged))


def surface_of(code):
    printed = subprocess.check_output(
        [sys.executable, "-P", surface.__file__], env={**os.environ, "PYTHONPATH": str(code)}, text=True
    )
    origin, *lines = printed.splitlines()
    assert Path(origin.removeprefix("code ")).is_relative_to(code)
    return set(lines)


def test_flags_settings_and_python_names_only_grow(released):
    then = surface_of(released)
    assert {"setting .clusters.*.rates.qos", "flag cardhour submit -g switch=False repeats=False"} <= then
    assert then - surface_of(REPOSITORY) == set()


def series_of(service):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    found = set()
    for family in families:
        found.add((family.name, family.type))
        found.update((sample.name, *sorted(sample.labels)) for sample in family.samples)
    return found


def upgrade(service):
    service.kill("api", "worker", number=signal.SIGTERM)
    service.env["PYTHONPATH"] = str(REPOSITORY)
    service.start("api", "worker")


def test_metrics_only_grow(launch, released):
    service = launch(env={"PYTHONPATH": str(released)}).surveyed()
    service.client.call("PUT", "/v1/projects/p", json={"budget_card_hours": 9})
    service.ended(service.submit("sleep 1", gpus=1, project="p", time_limit="1m"))
    then = series_of(service)
    upgrade(service)
    assert ("cardhour_gpu_hours", "counter") in then
    assert then - series_of(service) == set()


def test_jobs_that_are_live_during_an_upgrade_each_end_once(launch, released, bed, shared, receiver):
    service = launch({"c": bed.cluster()}, env={"PYTHONPATH": str(released)}).surveyed()
    service.post("/v1/webhooks", 201, url=receiver.url)
    run = f"echo $CARDHOUR_JOB_ID >>{shared}/runs"
    running = service.submit(f"{run}; {wait_for_file(shared / 'go')}; sleep 1", gpus=2)
    held = service.submit(run, hold=True)
    failed = service.ended(service.submit("false"), "failed")["scheduler_id"]
    stuck = service.submit(run, scheduler_options=[f"--dependency=afterok:{failed}"])
    template = {"command": run + " # {{n}}", "name": "n{{n}}", "after": [running, held]}
    waiting = service.post("/v1/batches", 202, template=template, matrix={"n": [1, 2]})["job_ids"]
    service.reaches(running, "running")
    service.reaches(held, "pending")
    until(lambda: service.metric("cardhour_jobs_stuck") == 1)
    script = service.http.get(f"/v1/jobs/{running}/script").text

    upgrade(service)
    states = [service.job(job_id)["state"] for job_id in (running, held, *waiting)]
    assert states == ["running", "pending", "accepted", "accepted"]
    assert service.http.get(f"/v1/jobs/{running}/script").text == script
    service.post(f"/v1/jobs/{held}/release")
    service.client.cancel(stuck)
    (shared / "go").touch()
    ran = [service.ended(job_id) for job_id in (running, held, *waiting)]
    service.ended(stuck, "cancelled")

    assert sorted((shared / "runs").read_text().split()) == sorted(job["id"] for job in ran)
    assert [len(receiver.about(job["id"])) for job in ran] == [1, 1, 1, 1]
    billed = until(lambda: bed.billed(ran[0]["scheduler_id"]))
    until(lambda: service.client.usage()["total"]["gpu_seconds"] == billed)
    assert service.metric("cardhour_jobs_stuck") == service.metric("cardhour_queue_depth") == 0
