"""Templates, and running a job again with changes."""

import pytest

ROUTE = "/v1/templates/训练"
SAVED = {
    "template": {"command": "echo {{lr}} {{data}}", "gpus": "{{cards}}", "secrets": {"KEY": "hush-hush"}},
    "defaults": {"lr": "1e-3", "cards": 1},
    "description": "Nightly",
}


def secrets_of(lab, job):
    return lab.store.texts.request(lab.store.jobs.get(job["id"])).secrets


def test_a_template_is_its_owners_and_its_runs_keep_their_parameters(lab):
    dora, eve = lab.as_user("dora"), lab.as_user("eve")
    shown = dora.put(ROUTE, json=SAVED).json
    assert shown["parameters"] == ["lr", "data", "cards"] and "hush" not in str(shown)
    assert dora.put(ROUTE, json=SAVED | {"template": shown["template"]}).status_code == 200
    job = dora.post(f"{ROUTE}/jobs", json={"params": {"data": "a b; $(c)"}, "name": "mine"}).json
    assert (job["owner"], job["name"], job["gpus"]) == ("dora", "mine", 1)
    assert job["params"] == {"lr": "1e-3", "data": "a b; $(c)", "cards": "1"}
    assert secrets_of(lab, job) == {"KEY": "hush-hush"}
    assert lab.get(f"/v1/jobs/{lab.ended(job['id'])['id']}/logs") == "1e-3 a b; $(c)\n"
    assert eve.get(ROUTE).status_code == 404 and eve.get("/v1/templates").json["items"] == []
    assert dora.delete(ROUTE).status_code == 204 and dora.get(ROUTE).status_code == 404


def test_a_shared_template_runs_as_whoever_starts_it_and_never_with_its_secrets(lab):
    eve, asked = lab.as_user("eve"), {"params": {"data": "d"}}
    assert eve.put(ROUTE, json=SAVED | {"shared": True}).status_code == 403
    assert lab.http.put(ROUTE, json=SAVED | {"shared": True}).json["shared"]
    assert "hush" not in eve.get("/v1/templates").text
    assert "your own KEY" in eve.post(f"{ROUTE}/jobs", json=asked).json["detail"]
    job = eve.post(f"{ROUTE}/jobs", json=asked | {"secrets": {"KEY": "hers"}}).json
    assert job["owner"] == "eve" and secrets_of(lab, job) == {"KEY": "hers"}
    assert eve.delete(ROUTE).status_code == 403
    eve.put(ROUTE, json=SAVED | {"template": eve.get(ROUTE).json["template"]})
    assert "your own KEY" in eve.post(f"{ROUTE}/jobs", json=asked).json["detail"]
    assert lab.get(ROUTE)["owner"] == "admin"


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({}, "params.data: This parameter has no"),
        ({"dta": 1}, "'data'?"),
        ({"data": 1, "cards": "x"}, "gpus:"),
    ],
)
def test_a_missing_or_unknown_parameter_is_named(lab, params, words):
    lab.http.put(ROUTE, json=SAVED)
    assert words in lab.post(f"{ROUTE}/jobs", 422, params=params)["detail"]


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ({"gpus": 1}, "Give one of command"),
        ({"command": "x", "gpu": 1}, "'gpus'?"),
        ({"command": "x", "secrets": {"A": "{{a}}"}}, "cannot be one"),
        ({"command": "x", "code": "0" * 32}, "with each run"),
    ],
)
def test_a_template_that_could_not_run_is_refused(lab, template, words):
    assert words in lab.http.put(ROUTE, json={"template": template}).json["detail"]


def test_a_placeholder_that_nothing_fills_is_a_warning(lab):
    (finding,) = lab.job(lab.submit("echo {{sample}} {{.Id}}"))["findings"]
    assert finding["code"] == "unfilled-placeholder" and "{{sample}}" in finding["message"]


def test_resubmit_takes_overrides(lab):
    asked = {"env": {"A": "1", "B": "2"}, "secrets": {"K": "kept"}, "name": "n", "retry": {"times": 1}}
    route = f"/v1/jobs/{lab.ended(lab.submit('true', gpus=1, **asked))['id']}/resubmit"
    job = lab.post(route, 202, gpus=2, env={"B": "3"}, name=None, script="#!/bin/sh\ntrue")
    assert (job["gpus"], job["name"], job["request"]["env"]) == (2, None, {"A": "1", "B": "3"})
    assert "command" not in job["request"] and secrets_of(lab, job) == {"K": "kept"}
    assert "gpus" in lab.post(route, 422, gpus="many")["errors"]
    assert lab.as_user("boss", "admin").post(route, json={"command": "echo $K"}).status_code == 403
