"""schemathesis against openapi.yaml."""

import subprocess
from pathlib import Path

import pytest

from tests.rig.service import ADMIN, CARDHOUR, host_cluster


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_no_500_and_no_undocumented_answer(launch, tmp_path):
    # With no worker, no generated command is run, no generated path touched and no generated address called.
    service = launch({"desk": host_cluster(tmp_path)}).surveyed()
    job_id = service.ended(service.submit("false", gpus=1, project="desk"), "failed")["id"]
    batch = service.client.wait_batch(service.post("/v1/batches", 202, jobs=[{"command": "false"}])["id"])
    service.kill("worker", number=15)
    hook = service.post("/v1/webhooks", 201, url="http://127.0.0.1:9/")
    known = {
        "path.job_id": job_id,
        "path.batch_id": batch["id"],
        "path.name": "desk",
        "path.webhook_id": hook["id"],
    }
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    for parameters in ({}, known):
        parameters |= {"query.wait": 0, "query.follow": "false"}  # its jobs never end
        fixed = "".join(f'"{name}" = {value!r}\n' for name, value in parameters.items())
        (tmp_path / "schemathesis.toml").write_text(
            f'[checks.not_a_server_error]\nexpected-statuses = ["2xx", "4xx", "503"]\n[parameters]\n{fixed}'
        )
        command = [
            Path(CARDHOUR).parent / "schemathesis",
            "run",
            Path(__file__).parents[2] / "openapi.yaml",
            "--url",
            service.url,
        ]
        command += [
            "-H",
            f"Authorization: Bearer {ADMIN}",
            "--checks",
            checks,
            "--seed",
            "1",
            "--max-examples",
            "20",
            "--phases",
            "coverage,fuzzing",
        ]
        done = subprocess.run(
            [*command, "--suppress-health-check", "all"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr
