"""Settings that change in the middle of a request."""

import io
import json

import pytest
from msgspec.structs import replace

from service.app import take_up


def rename_cluster(lab):
    take_up(lab.app, replace(lab.settings, clusters={"bench": lab.settings.clusters["desk"]}))


@pytest.fixture
def reload_midway(lab, monkeypatch):
    """When a request first reads about a cluster from Redis."""
    clusters = lab.app.extensions["cardhour"].store.clusters
    read = clusters.survey

    def reload_and_read(name):
        rename_cluster(lab)
        return read(name)

    monkeypatch.setattr(clusters, "survey", reload_and_read)


def names(lab):
    return [cluster["name"] for cluster in lab.get("/v1/clusters")["items"]]


def test_a_list_keeps_to_the_settings_that_it_began_with(lab, reload_midway):
    assert names(lab) == ["desk"]
    assert names(lab) == ["bench"]


def test_a_submission_keeps_to_the_settings_that_it_began_with(lab, reload_midway):
    assert lab.job(lab.submit("true"))["cluster"] == "desk"
    assert names(lab) == ["bench"]


def test_a_slow_body_meets_the_settings_that_hold_once_it_has_arrived(lab):
    class SlowBody(io.BytesIO):
        def readinto(self, buffer):
            rename_cluster(lab)
            return super().readinto(buffer)

    body = SlowBody(json.dumps({"command": "true"}).encode())
    response = lab.http.post("/v1/jobs", input_stream=body, content_type="application/json")
    assert response.json["cluster"] == "bench"
