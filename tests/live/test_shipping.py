"""What is installed and deployed. No Docker engine is used."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import conda_tool, need
from tests.drill import drill
from tests.rig import until
from tests.rig.service import CARDHOUR

TOP = Path(__file__).parents[2]
SECRETS = dict.fromkeys(
    ("REDIS_PASSWORD", "CARDHOUR_ADMIN_TOKEN", "CARDHOUR_VIEWER_TOKEN", "GRAFANA_PASSWORD"), "set"
)


def test_the_dockerfile_passes_hadolint():
    subprocess.run([Path(CARDHOUR).parent / "hadolint", TOP / "Dockerfile"], check=True)


def test_the_systemd_units_are_sound(tmp_path):
    for unit in (TOP / "deploy/systemd").iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/cardhour/bin/cardhour", CARDHOUR))
    done = subprocess.run(
        [need("systemd-analyze"), "verify", *tmp_path.iterdir()], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_the_demo():
    printed = subprocess.run(
        [sys.executable, TOP / "examples/demo.py"], capture_output=True, text=True, check=True
    ).stdout
    for words in (
        "job.succeeded  训练",
        "job.failed  typo",
        "job.timed_out",
        "cardhour_gpu_hours_total{",
        "cardhour init",
    ):
        assert words in printed


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_compose_has_no_default_password_and_keys_only_in_the_worker():
    def config(environment):
        command = [conda_tool("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
        return subprocess.run(command, cwd=TOP / "deploy", env=environment, capture_output=True, text=True)

    for name in SECRETS:
        assert name in config(SECRETS | {name: ""}).stderr
    services = json.loads(config(SECRETS).stdout)["services"]
    assert [name for name, one in services.items() if "ssh" in json.dumps(one["volumes"])] == ["worker"]
    assert {port["host_ip"] for one in services.values() for port in one.get("ports", ())} == {"127.0.0.1"}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_images_own_commands_in_a_clean_environment(launch, tmp_path):
    """Which builds a wheel from the files that the image copies, and runs it outside the checkout."""
    dockerfile = (
        (TOP / "Dockerfile").read_text().replace("\\\n", "").replace("/opt/cardhour", str(tmp_path / "opt"))
    )
    (tmp_path / "src").mkdir()
    for sources in re.findall(r"^COPY (?!--)(.*) \S+$", dockerfile, re.MULTILINE):
        subprocess.run(["cp", "-r", *sources.split(), tmp_path / "src"], cwd=TOP, check=True)
    install = re.search(r"^RUN python (.*)", dockerfile, re.MULTILINE)[1]
    subprocess.run(f"{sys.executable} {install}", shell=True, cwd=tmp_path / "src", check=True)
    shutil.rmtree(tmp_path / "src")
    service = launch(parts=["redis"])
    service.env = {name: service.env[name] for name in ("CARDHOUR_CONFIG", "CARDHOUR_ADMIN_TOKEN")}
    service.env |= {"PATH": f"{tmp_path}/opt/bin:/usr/bin:/bin", "HOME": str(tmp_path)}
    check, command = map(json.loads, re.findall(r"CMD (\[.*\])", dockerfile))
    assert subprocess.run(check, env=service.env, cwd=tmp_path, capture_output=True).returncode == 1
    service.spawn("api", ["cardhour", *command])
    service.spawn("worker", ["cardhour", "worker"])
    until(lambda: service.status("/readyz") == 200, what=service.logs)
    assert service.output("echo installed") == "installed\n"
    subprocess.run(check, env=service.env, cwd=tmp_path, check=True)
    assert [
        service.status(route)
        for route in ("/", "/static/app.js", "/static/swagger-ui-bundle.js", "/openapi.yaml")
    ] == [200] * 4


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_short_fault_drill(new_bed, tmp_path):
    heavy_and_poisonous = 2
    assert drill(new_bed, tmp_path, seed=0, count=150, rounds=1)["jobs"] == 150 + heavy_and_poisonous
