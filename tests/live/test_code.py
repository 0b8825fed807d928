"""Snapshots, from a folder here to jobs on the testbed."""

import json
import os

import pytest

from cardhour import ApiError, Client
from cardhour.errors import TooLarge
from cardhour.store import keys
from tests.rig import delete_at_once, until
from tests.unit.test_selecting_code import checkout, git, write


@pytest.fixture(scope="module")
def two(launch_for_module, bed):
    clusters = {"campus": bed.cluster(root="~/代码 root"), "other": bed.cluster("bob")}
    return launch_for_module(clusters, limits={"snapshot_megabytes": 8}).surveyed()


@pytest.fixture
def project(tmp_path, shared):
    (shared / "dataset").write_text("from the cluster\n")
    files = {
        "job.sh": "#!/bin/sh\ncat data lib/模型.txt\n",
        "lib/模型.txt": "one\n",
        ".gitignore": "*.pt\n",
        "key": "k",
    }
    folder = write(tmp_path / "project", files | {"big.pt": "x", "random": os.urandom(8).hex()})
    (folder / "weights").write_bytes(os.urandom(1_500_000))
    (folder / "data").symlink_to(shared / "dataset")
    (folder / "job.sh").chmod(0o755)
    (folder / "key").chmod(0o600)
    return checkout(folder, {})


def contents(folder):
    def of(path):
        return (
            os.readlink(path)
            if path.is_symlink()
            else (path.stat().st_mode, path.is_file() and path.read_bytes())
        )

    paths = (path for path in folder.rglob("*") if ".git" not in path.parts and path.suffix != ".pt")
    return {path.relative_to(folder): of(path) for path in paths}


def let_bytes_go(service):
    """As happens 20 s after the last job has been handed over."""
    for member in service.redis.zrange(keys.WANTED, 0, -1):
        service.redis.zadd(keys.WANTED, {member: 0})
    service.store.blobs.drop_unwanted()
    assert not service.redis.keys(f"{keys.BLOBS}*")


def test_an_edit_sends_only_itself_and_each_version_can_be_had_again(two, bed, project, tmp_path):
    def run():
        job = two.cli("submit", "--code", project, "-c", "campus", "--wait", "--json", "--", "./job.sh")
        return json.loads(job.stdout)

    first, original = run(), contents(project)
    assert two.client.logs(first["id"]) == "from the cluster\none\n"
    assert (first["code"]["commit"], first["code"]["dirty"]) == (git(project, "rev-parse", "HEAD"), False)
    assert contents(bed.home() / f"代码 root/jobs/{first['id']}/work") == original
    assert not list((bed.home() / "代码 root/jobs").glob("*/work/*.pt"))
    let_bytes_go(two)

    write(project, {"lib/模型.txt": "two\n"})
    (project / "key").unlink()
    assert two.client.snapshot(project, cluster="campus")["sent"] == 1
    second = run()
    assert two.client.logs(second["id"]).endswith("two\n")
    assert f"{first['code']['commit']}, dirty" in two.cli("show", second["id"]).stdout
    (layer,) = (bed.home() / "代码 root/code").glob(f"*/*/{second['code']['id']}*.tar.gz")
    assert layer.stat().st_size < 500
    let_bytes_go(two)

    for job, expected in ((first, original), (second, contents(project))):
        two.cli("code", job["id"], tmp_path / job["id"])
        assert contents(tmp_path / job["id"]) == expected
    again = two.post(f"/v1/jobs/{first['id']}/resubmit", 202)
    assert two.client.logs(two.ended(again["id"])["id"]).endswith("one\n")


def test_each_job_of_a_sweep_over_two_clusters_has_its_own_copy(two, bed, project):
    snapshot = two.ended(two.client.submit(command="true", code=project, cluster="campus")["id"])["code"][
        "id"
    ]
    let_bytes_go(two)  # so `other` must get it from `campus`
    command = 'echo {{n}} >>lib/模型.txt; cat lib/模型.txt extra; cd "$SLURM_SUBMIT_DIR"; wc -c <weights'
    template = {"command": command, "code": snapshot, "cluster": "{{c}}", "files": {"extra": "e\n"}}
    batch = two.client.submit_batch(template=template, matrix={"c": ["campus", "other"], "n": [1, 2]})
    printed = [two.client.logs(two.ended(job_id)["id"]) for job_id in batch["job_ids"]]
    assert printed == [f"one\n{n}\ne\n1500000\n" for n in (1, 2, 1, 2)]


def test_a_script_and_its_array_run_in_the_code(two, project):
    script = '#!/bin/bash\n#SBATCH -a 1-3 -o logs/%a.out\ncat "$SLURM_SUBMIT_DIR"/lib/*\n'
    job = two.ended(two.client.submit(script=script, code=project, cluster="auto")["id"])
    assert [item["name"] for item in two.client.ls(f"{job['id']}:logs")] == ["1.out", "2.out", "3.out"]
    assert two.client.logs(job["id"], task=3) == "one\n"


def test_code_waits_for_a_cluster_that_is_down_and_is_sent_anew_to_one_that_lost_it(two, bed, project):
    with bed.without("sshd"):
        until(lambda: not any(cluster["up"] for cluster in two.get("/v1/clusters")["items"]))
        waiting = two.client.submit(command="./job.sh", code=project, cluster="other")
        assert waiting["reason_code"] == "cluster_down"
        with pytest.raises(AssertionError):
            let_bytes_go(two)
    two.ended(waiting["id"])
    let_bytes_go(two)
    delete_at_once(bed.home("bob") / ".cardhour/code")
    assert (
        "no longer kept"
        in two.ended(two.post(f"/v1/jobs/{waiting['id']}/resubmit", 202)["id"], "rejected")["reason"]
    )
    delete_at_once(bed.home("bob") / ".cardhour")
    two.ended(two.client.submit(command="./job.sh", code=project, cluster="other")["id"])


def test_a_snapshot_is_its_owners_alone(two, project, tmp_path):
    ana, eve = (Client(two.url, two.token(name)) for name in ("ana", "eve"))
    job = ana.submit(command="true", code=project, cluster="campus")
    snapshot = job["code"]["id"]
    assert "job.sh" in [entry["path"] for entry in ana.items(f"/v1/snapshots/{snapshot}/files")]
    for attempt in (
        lambda: eve.get(f"/v1/snapshots/{snapshot}/files"),
        lambda: eve.code(job["id"], tmp_path / "stolen"),
        lambda: eve.submit(command="true", code=snapshot, cluster="campus"),
        lambda: eve.call("POST", "/v1/snapshots", json={"base": snapshot}),
        lambda: eve.ls("campus:代码 root/code"),
    ):
        with pytest.raises(ApiError):
            attempt()
    same = eve.snapshot(project)
    assert same["id"] != snapshot and same["sent"] == same["files"]
    assert two.as_user("v", "viewer").get(f"/v1/jobs/{job['id']}").json()["code"] is None


@pytest.mark.parametrize("megabytes", [9, 100_000])
def test_too_much_is_refused_before_any_upload_and_the_largest_folders_are_named(two, project, megabytes):
    (project / "runs").mkdir()
    with open(project / "runs/last.ckpt", "wb") as sparse:
        sparse.truncate(megabytes * 2**20)
    before = two.store.blobs.size("admin")
    with pytest.raises((ApiError, TooLarge), match=rf"at most 8 MiB.*runs/ \({megabytes:,}.0 MiB\), weights"):
        two.client.snapshot(project)
    assert two.store.blobs.size("admin") <= before
    assert two.client.snapshot(project, exclude=["runs"])["bytes"] < 2**21
