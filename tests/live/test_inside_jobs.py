"""Logs, files, GPU use, checks and sessions, on the testbed. The GPU tools are stand-ins."""

import hashlib
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.rig import until
from tests.rig.service import wait_for_file

FILES = "/v1/clusters/campus/files"
NVIDIA_SMI = """#!/bin/bash
case $* in
    *utilization*)
        for i in {0..7}; do echo "$i, GPU-$i, $(cat "$CARDHOUR_JOB_DIR/busy" || echo 0), 10$i"; done ;;
    *driver_version*) echo 'NVIDIA A100-SXM4-80GB, 470.82.01' ;;
    *) echo '| NVIDIA-SMI 470.82.01    Driver Version: 470.82.01    CUDA Version: 11.4     |' ;;
esac
"""


def test_tail_offset_and_bytes_that_are_not_utf8_on_a_log_of_five_gigabytes(campus):
    job_id = campus.submit(r"truncate -s 5G stdout.log; printf '\none\nEpoch [3/10], Loss: 0.5 \xff\nlast\n'")
    route = f"/v1/jobs/{campus.ended(job_id)['id']}/logs"
    tail = campus.http.get(route, params={"tail": 2})
    assert (tail.content, int(tail.headers["Cardhour-Offset"])) == (
        b"Epoch [3/10], Loss: 0.5 \xff\nlast\n",
        5 * 2**30 + 5,
    )
    assert (
        campus.http.get(route, params={"offset": 5 * 2**30 - 3 * 2**20}).content
        == bytes(3 * 2**20) + b"\none\n" + tail.content
    )
    assert campus.http.get(route, params={"offset": 6 * 2**30}).content == b""
    assert {"epoch": 3, "epochs": 10, "loss": 0.5}.items() <= campus.get(
        f"/v1/jobs/{job_id}/progress"
    ).items()


def test_follow_begins_before_the_job_and_ends_with_it(campus, shared):
    job_id = campus.submit(f"echo one; {wait_for_file(shared / 'go')}; echo two")
    pieces = campus.client.log_pieces(job_id, follow=True)
    assert next(pieces) == b"one\n"
    (shared / "go").touch()
    assert b"".join(pieces) == b"two\n"


def test_a_failed_jobs_last_lines_are_readable_while_the_cluster_is_down(campus, bed):
    job_id = campus.ended(campus.submit("seq 100000; echo 错误 >&2; exit 1"), "failed")["id"]
    with bed.without("sshd"):
        assert (
            campus.client.logs(job_id, tail=1) == "100000\n"
            and campus.client.logs(job_id, stream="stderr") == "错误\n"
        )
        refusal = campus.http.get(FILES)
        assert refusal.status_code == 503 and "Cannot connect" in refusal.json()["detail"]
    until(lambda: campus.status(FILES) == 200)


def test_an_upload_that_goes_back_and_ends_sooner_keeps_nothing_beyond_its_end(campus, bed):
    upload = {"path": "shortened", "upload": "u2"}
    campus.http.put(FILES, params=upload | {"size": 100}, content=b"0123456789")
    assert campus.http.put(FILES, params=upload | {"offset": 4}, content=b"ab").json()["complete"]
    assert (bed.home() / "shortened").read_bytes() == b"0123ab"


def test_a_file_appears_whole_or_not_at_all_and_resumes(campus, bed):
    path, data = "新 dir/$(a)'.bin", os.urandom(5 * 2**20)
    upload = {"path": path, "upload": "u1", "size": len(data)}
    assert campus.http.put(FILES, params=upload, content=data[:1000]).json()["complete"] is False
    assert (
        campus.get(FILES, path="新 dir")["items"] == []
        and campus.http.get(FILES, params={"path": path}).status_code == 404
    )
    assert campus.http.put(FILES, params=upload | {"offset": 2000}, content=data[2000:]).status_code == 409
    assert campus.get(FILES, path=path, upload="u1")["received"] == 1000
    assert campus.http.put(FILES, params=upload | {"offset": 1000}, content=data[1000:]).json()["complete"]
    assert (bed.home() / path).read_bytes() == campus.http.get(FILES, params={"path": path}).content == data
    part = campus.http.get(FILES, params={"path": path}, headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, data[10:20])
    assert campus.http.delete(FILES, params={"path": "新 dir"}).status_code == 409
    assert campus.http.delete(FILES, params={"path": "新 dir", "recursive": True}).status_code == 204
    assert not (bed.home() / "新 dir").exists()


def test_paths_are_resolved_before_they_are_judged(campus, bed, shared):
    (shared / "outside").write_text("x")
    bed.ssh(f"mkdir -p .ssh; touch .ssh/id; ln -sfn {shared} out; ln -sfn .ssh keys")
    for path in (
        f"{shared}/outside",
        "../bob",
        "out/outside",
        "keys/id",
        "~/x/../.ssh/id",
        ".cardhour/runtime",
    ):
        assert [
            campus.http.request(m, FILES, params={"path": path}).status_code for m in ("GET", "PUT", "DELETE")
        ] == [403] * 3, path
    assert campus.http.delete(FILES, params={"path": "~", "recursive": True}).status_code == 403
    assert campus.http.delete(FILES, params={"path": "out", "recursive": True}).status_code == 204
    assert (shared / "outside").read_text() == "x"


def test_cp_and_upload(campus, tmp_path):
    code = tmp_path / "代码"
    (code / "lib").mkdir(parents=True)
    (code / "lib/empty").touch()
    (code / "run.sh").write_text("#!/bin/sh\nls lib | tee result\n")
    (code / "run.sh").chmod(0o755)
    job = json.loads(campus.cli("submit", "--upload", code, "--wait", "--json", "--", "./run.sh").stdout)
    campus.cli("cp", f"campus:{job['request']['workdir']}", tmp_path / "back")
    assert (tmp_path / "back/result").read_text() == "empty\n" and os.access(
        tmp_path / "back/run.sh", os.X_OK
    )
    assert json.loads(campus.cli("cp", code, "campus:copies/", "--json").stdout)["files"] == 2
    assert [entry["name"] for entry in campus.get(FILES, path="copies/代码")["items"]] == ["lib", "run.sh"]


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_gigabyte_passes_each_way_in_flat_memory(launch, bed, tmp_path):
    from tests.rig.testbed import descendants

    service = launch({"campus": bed.cluster()}).surveyed()
    pids = [pid for process in service.processes.values() for pid in (process.pid, *descendants(process.pid))]

    def megabytes(field):
        lines = (line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        return [int(line.split()[1]) / 1024 for line in lines if line.startswith(field)]

    with open(tmp_path / "big", "wb") as file:
        file.writelines(os.urandom(2**20) for _ in range(1024))
    before = megabytes("VmRSS")
    service.cli("cp", tmp_path / "big", "campus:big", timeout=400)
    service.cli("cp", "campus:big", tmp_path / "back", timeout=400)
    growth = [peak - start for peak, start in zip(megabytes("VmHWM"), before, strict=True)]
    print("growth in MiB:", growth)
    assert max(growth) < 100
    assert (
        len({hashlib.file_digest((tmp_path / name).open("rb"), "md5").digest() for name in ("big", "back")})
        == 1
    )
    for path in (tmp_path / "big", tmp_path / "back", bed.home() / "big"):
        path.unlink()


@pytest.fixture(scope="module")
def sampled(launch_for_module, bed):
    return launch_for_module(
        {"campus": bed.cluster(sample_seconds=1)}, server={"idle_minutes": 0.03}
    ).surveyed()


def idle_warning(service, job_id):
    job = service.job_when(job_id, lambda job: "idle_timeout" in json.dumps(job["findings"]))
    service.client.cancel(job_id)
    return job["findings"][-1]["message"]


def test_each_host_samples_the_jobs_own_cards_and_idleness_ends_it(sampled, bed):
    with bed.program("nvidia-smi", NVIDIA_SMI):
        job_id = sampled.submit(
            "srun sleep 600", gpus=4, nodes=2, project="p", files={"busy": "80"}, idle_timeout="6s"
        )
        if bed.release < (22, 5):
            assert "only a job's first node" in idle_warning(sampled, job_id)
            return
        until(lambda: sampled.metric("cardhour_gpu_utilization_ratio", project="p", owner="admin") == 0.8)
        samples = sampled.get(f"/v1/jobs/{job_id}/gpus")["items"]
        assert {(s["host"], s["gpu"], s["memory_megabytes"]) for s in samples} == {
            (h, g, 100 + g) for h in ("gpu1", "gpu2") for g in (0, 1)
        }
        (bed.home() / f".cardhour/jobs/{job_id}/busy").write_text("0")
        assert sampled.ended(job_id, "cancelled")["reason"] == "Its GPUs were idle for 6s."
    assert [
        event["data"]["id"] for event in sampled.client.items("/v1/events") if event["type"] == "job.idle"
    ] == [job_id]


@pytest.mark.parametrize("asked", ["-N2 --gpus=8", "-N2 -n4 --gpus-per-task=2"])
def test_a_tool_that_the_script_loads_samples_every_card_however_they_are_spread(sampled, bed, asked):
    (bed.dir / "smi").mkdir(exist_ok=True)
    (bed.dir / "smi/nvidia-smi").write_text(NVIDIA_SMI)
    (bed.dir / "smi/nvidia-smi").chmod(0o755)
    (bed.dir / "modules/smi").write_text(f"#%Module\nprepend-path PATH {bed.dir}/smi\n")
    script = f"#!/bin/bash -l\n#SBATCH {asked}\nmodule load smi\nsleep 600\n"
    job_id = sampled.submit(script=script, idle_timeout="2s")
    if bed.release < (22, 5):
        assert until(lambda: sampled.get(f"/v1/jobs/{job_id}/gpus")["items"])
        sampled.ended(sampled.client.cancel(job_id)["id"], "cancelled")
        return
    assert sampled.ended(job_id, "cancelled", 40)["reason_code"] == "idle"
    assert len({(s["host"], s["gpu"]) for s in sampled.get(f"/v1/jobs/{job_id}/gpus")["items"]}) == 8


def test_a_job_whose_idle_timeout_cannot_work_says_why(sampled, bed):
    ids = [sampled.submit("sleep 600", gpus=gpus, idle_timeout="1s") for gpus in (0, 1)]
    assert "no whole GPU" in idle_warning(sampled, ids[0])
    assert "no nvidia-smi" in idle_warning(sampled, ids[1])
    with bed.program("hy-smi", "#!/bin/sh\nprintf 'DCU[%s] : DCU use (%%): 0\\n' 0 1 2 3"):
        job_id = sampled.submit("sleep 600", gpus=1, queue="wzhdtest", idle_timeout="1s")
        assert "not certain which" in idle_warning(sampled, job_id)


def test_dcus_are_sampled_and_no_samples_is_not_idle(sampled, bed):
    assert (
        sampled.get(
            f"/v1/jobs/{sampled.ended(sampled.submit('sleep 4', gpus=1, idle_timeout='1s'))['id']}/gpus"
        )["items"]
        == []
    )
    lines = (
        "DCU[0]\t\t: DCU use (%): 37.0\nDCU[0]\t\t: vram Total Memory (B): 9\n"
        "DCU[0]\t\t: vram Total Used Memory (B): 2097152\n"
    )
    with bed.program("hy-smi", f"#!/bin/sh\ncat <<E\n====\n{lines}E\n"):
        job_id = sampled.ended(sampled.submit("sleep 2", gpus=1, queue="wzhdtest"))["id"]
    assert {
        (s["percent"], s["memory_megabytes"]) for s in sampled.get(f"/v1/jobs/{job_id}/gpus")["items"]
    } == {(37, 2)}


def test_an_environment_check_names_a_mismatch(sampled, bed, shared):
    torch = (
        "import types\n__version__ = '2.5.1'\nversion = types.SimpleNamespace(cuda='12.4')\n"
        "cuda = types.SimpleNamespace(is_available=bool)"
    )
    (shared / "torch.py").write_text(torch)
    with bed.program("nvidia-smi", NVIDIA_SMI):
        printed = sampled.cli("doctor", "--gpu", "--env", f"PYTHONPATH={shared}", status=1).stdout
    assert (
        "NVIDIA A100-SXM4-80GB" in printed
        and "built for CUDA 12.4, but driver 470.82.01 supports only up to 11.4" in printed
    )


def test_a_session_lives_while_somebody_is_attached_and_not_much_longer(sampled, bed, request):
    with bed.program("nvidia-smi", NVIDIA_SMI):
        job = json.loads(
            sampled.cli(
                "shell", "--gpus", 1, "--module", "cuda/11.7", "--idle-timeout", "8s", "--json"
            ).stdout
        )
        assert (
            job["request"]["time_limit"] == "2h"
            and f"srun --jobid {job['scheduler_id']} --overlap" in job["attach"]["command"]
        )
        ours, theirs = pty.openpty()
        ssh, *arguments = job["attach"]["ssh"]
        own_key = [
            "-i",
            bed.dir / "ssh/alice",
            "-o",
            f"UserKnownHostsFile={bed.dir}/ssh/known_hosts",
            "-o",
            "BatchMode=yes",
        ]
        terminal = subprocess.Popen([ssh, *own_key, *arguments], stdin=theirs, stdout=theirs, stderr=theirs)
        request.addfinalizer(terminal.kill)
        os.write(ours, b"echo $TOOLKIT $CUDA_VISIBLE_DEVICES $HOSTNAME >$CARDHOUR_JOB_DIR/seen\n")
        seen = bed.home() / f".cardhour/jobs/{job['id']}/seen"
        assert until(lambda: seen.exists() and seen.read_text()) == f"cuda/11.7 0 {job['hosts'][0]}\n"
        assert (
            sampled.job_when(job["id"], lambda now: now["gpu_seconds"] > 14 or now["ended_at"])["state"]
            == "running"
        )
        os.write(ours, b"exit\n")
        terminal.wait(30)
        assert "Nobody was attached" in sampled.ended(job["id"], "cancelled")["reason"]
