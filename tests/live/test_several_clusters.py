"""Two real Slurm controllers behind one login, apart and as a federation."""

import json
import subprocess
import tomllib

import pytest

from tests.rig import until
from tests.rig.service import wait_for_file

SCRIPT = "#!/bin/bash\n#SBATCH {}\n#SBATCH --gres=gpu:1\necho $SLURM_CLUSTER_NAME; sleep 1\n"


@pytest.fixture(scope="module")
def both(launch_for_module, annexed_bed):
    clusters = {"main": annexed_bed.cluster(), "side": annexed_bed.cluster(slurm_cluster="annex")}
    with annexed_bed.profile("export SLURM_CLUSTERS=annex"):
        yield launch_for_module(clusters).surveyed()


def test_a_cancel_spares_the_other_clusters_job_with_the_same_id(both, annexed_bed):
    bed = annexed_bed
    ours, theirs = (
        both.reaches(both.submit("sleep 600", cluster=c, gpus=1), "running") for c in ("main", "side")
    )
    assert ours["scheduler_id"] == theirs["scheduler_id"]
    assert (ours["hosts"][0][:3], theirs["hosts"][0][:4]) == ("gpu", "part")
    both.client.cancel(ours["id"])
    both.ended(ours["id"], "cancelled")
    assert "RUNNING" in bed.admin("squeue", "-M", "annex", "-o", "%T")
    both.client.cancel(theirs["id"])
    both.ended(theirs["id"], "cancelled")
    until(lambda: bed.billed(theirs["scheduler_id"], "-M", "annex") == both.job(theirs["id"])["gpu_seconds"])
    assert [sum(c["gpus"]["a100"].values()) for c in both.get("/v1/clusters")["items"]] == [16, 4]


@pytest.mark.parametrize(
    ("directive", "cluster", "printed"),
    [("--clusters=annex", "side", "annex\n"), ("-M nosuch,testbed", "main", "testbed\n")],
)
def test_a_script_goes_to_the_cluster_that_it_names(both, directive, cluster, printed):
    job = both.ended(both.submit(script=SCRIPT.format(directive)))
    assert (job["cluster"], both.client.logs(job["id"])) == (cluster, printed)


def test_a_script_for_a_cluster_that_is_not_set_up_says_what_to_add(both):
    refusal = both.post("/v1/jobs", 422, script=SCRIPT.format("--clusters=joltik"))
    assert 'slurm_cluster = "joltik"' in refusal["detail"]
    refusal = both.post("/v1/jobs", 422, script=SCRIPT.format("--clusters=annex"), cluster="main")
    assert "Line 2: --clusters asks for 'annex', and this cluster is 'testbed'" in refusal["detail"]
    assert both.client.preview(script=SCRIPT.format("--clusters=annex"), cluster="auto")["cluster"] == "side"


def test_a_session_is_entered_on_its_own_cluster(both, annexed_bed):
    job = json.loads(both.cli("shell", "--cluster", "side", "--json").stdout)
    command = [*annexed_bed.ssh_command(), "-tt", job["attach"]["ssh"][-1]]
    said = subprocess.run(command, input=b"echo on $SLURMD_NODENAME; exit\n", capture_output=True, timeout=60)
    both.client.cancel(job["id"])
    assert b"on part" in said.stdout, said


@pytest.mark.parametrize(
    ("answer", "added"),
    [("all\n", {"annex": "annex", "testbed": "testbed"}), ("testbed\n", {"cluster": None})],
)
def test_init_offers_the_clusters_that_it_finds(both, annexed_bed, tmp_path, answer, added):
    ssh, file = annexed_bed.dir / "ssh", tmp_path / "new.toml"
    login = [f"alice@127.0.0.1:{annexed_bed.port}", "-i", ssh / "alice", "--known-hosts", ssh / "known_hosts"]
    assert "annex, testbed" in both.cli("init", *login, "--config", file, input=answer).stdout
    clusters = tomllib.loads(file.read_text())["clusters"]
    assert {name: cluster.get("slurm_cluster") for name, cluster in clusters.items()} == added


def test_doctor_names_the_release_and_what_it_found(both, annexed_bed):
    profile = "export SLURM_CLUSTERS=annex SBATCH_ACCOUNT=lab SBATCH_GPUS=2"
    with annexed_bed.profile(profile), annexed_bed.program("sbatch", '#!/bin/sh\nexec /usr/bin/sbatch "$@"'):
        printed = both.cli("doctor").stdout
    for words in (
        "slurm {}.{:02}".format(*annexed_bed.release),
        "This is 'testbed'. The login also reaches annex",
        "SLURM_CLUSTERS=annex, which Cardhour goes without",
        "SBATCH_ACCOUNT. Each counts only",
        "SBATCH_GPUS, which Cardhour's jobs go without",
        "sbatch is the site's own wrapper",
        "shards or MPS shares make a card",
        "CPUs: 8 in 'g078t', 16 in 'wzhdtest'",
    ):
        assert words in printed


def test_slices_count_as_their_fraction_of_a_card(both, annexed_bed):
    quarters = ["mps:25", "shard:1"] if annexed_bed.release >= (22, 5) else ["mps:25"]
    asked = [{"cluster": "side", "project": "parts", "scheduler_options": [f"--gres={q}"]} for q in quarters]
    assert {both.client.preview(one, command="x", time_limit="4h")["max_card_hours"] for one in asked} == {1}
    jobs = [both.ended(job_id) for job_id in [both.submit("sleep 8", **one) for one in asked]]
    for job in jobs:
        assert 2 <= job["gpu_seconds"] == int(job["runs"][0]["seconds"] / 4 + 0.5)
        assert (job["gpus"], job["gpu_type"], job["findings"]) == (1, "a100", [])
    assert both.client.usage(project="parts")["total"]["gpu_seconds"] == sum(j["gpu_seconds"] for j in jobs)


def test_in_a_federation_a_job_is_followed_to_the_sibling_that_runs_it(launch, annexed_bed, shared):
    bed = annexed_bed
    bed.admin("sacctmgr", "-i", "add", "federation", "both", "clusters=testbed,annex")
    until(lambda: "Sibling:" in bed.admin("scontrol", "show", "federation"))
    with bed.partitions("down", "g078t"):
        service = launch({"c": bed.cluster()}).surveyed()
        job_id = service.submit(f"{wait_for_file(shared / 'go')}; exit 3", gpus=2)
        doomed = service.submit("sleep 600", gpus=1)
        assert service.job_when(job_id, lambda job: job["gpu_seconds"] > 2)["state"] == "running"
        assert "REVOKED" in bed.admin("squeue", "--local", "-a", "-t", "all", "-o", "%T")
        service.client.cancel(service.reaches(doomed, "running")["id"])
        service.ended(doomed, "cancelled")
        (shared / "go").touch()
        job = service.ended(job_id, "failed")
    assert (job["exit_code"], job["hosts"][0][:4], len(job["runs"])) == (3, "part", 1)
    until(lambda: not service.store.jobs.get(job_id).provisional)
    assert service.job(job_id)["gpu_seconds"] == bed.billed(job["scheduler_id"], "-M", "annex") > 0
