"""Letting old records go."""

from tests.rig.lab import DAY


def cancelled_job(client, **fields):
    job_id = client.post("/v1/jobs", json={"command": "true", **fields}).json["id"]
    client.post(f"/v1/jobs/{job_id}/cancel")
    return job_id


def kept(lab):
    return {job["id"] for job in lab.get("/v1/jobs")["items"]}


def test_a_job_is_kept_for_its_days_after_it_has_ended(lab, clock):
    ended, live = cancelled_job(lab.http), lab.submit("true")
    lab.dispatch()
    clock.shift(89 * DAY)
    lab.tidy()
    assert kept(lab) == {ended, live}
    clock.shift(2 * DAY)
    lab.tidy()
    assert kept(lab) == {live}


def test_records_can_be_kept_for_ever(make_lab, clock):
    lab = make_lab(server={"keep_jobs_days": 1e7, "keep_events_days": 1e7})
    job_id = cancelled_job(lab.http)
    lab.dispatch()
    clock.shift(4000 * DAY)
    lab.tidy()
    assert kept(lab) == {job_id}
    assert lab.get("/v1/events")["items"]
