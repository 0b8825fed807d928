"""Requests and scripts on real Slurm."""

import base64
import json
import math
import re

import pytest

from tests.rig import until
from tests.rig.service import wait_for_file
from tests.unit.test_reading_scripts import CASES, EXPECTED

RUNNABLE = [
    name for name, case in EXPECTED.items() if case["scheduler"] == "slurm" and case["verdict"] != "refused"
]


def shown_by_slurm(bed, scheduler_id):
    return dict(re.findall(r"(\S+?)=(\S*)", bed.admin("scontrol", "-o", "show", "job", scheduler_id)))


@pytest.mark.parametrize("name", RUNNABLE)
def test_sbatch_reads_each_case_as_cardhour_does(campus, bed, name):
    preview = campus.client.preview(
        scheduler="slurm", script_base64=base64.b64encode((CASES / name).read_bytes()).decode()
    )
    # The testbed has other queues and no NPUs; the counts stay as they are.
    script = re.sub(r"(-p ?|--partition[= ])(gpu|dcu|npu)\b", r"\1g078t", preview["script"])
    number = bed.ssh("sbatch --parsable -H", stdin=re.sub("=(dcu|npu):", "=gpu:", script)).strip()
    fields = "tres-alloc:|,NumTasks:|,TimeLimit:|,tres-per-job:|,tres-per-node:|,tres-per-task:|,ArrayTaskID:"
    rows = [line.split("|") for line in bed.admin("squeue", "-hr", "-j", number, "-O", fields).splitlines()]
    bed.admin("scancel", number)
    tasks = len(rows) if rows[0][6].strip() != "N/A" else None
    gpus = nodes = 0
    for count, ranks, _, *asked, _ in rows[:1] if tasks else rows:
        per_job, per_node, per_task = (
            int((re.findall(r"[:=](\d+)$", a) or [1])[0]) if "gpu" in a else 0 for a in asked
        )
        least = int(re.search(r"node=(\d+)", count)[1])
        gpus, nodes = gpus + per_job + per_node * least + per_task * int(ranks), nodes + least
    seconds = sum(
        int(n) * unit
        for n, unit in zip(re.split("[-:]", rows[0][2])[::-1], (1, 60, 3600, 86400), strict=False)
    )
    assert (preview["gpus"], preview["nodes"], preview["array_tasks"]) == (gpus, nodes, tasks)
    assert (preview["time_limit_seconds"] or 2 * 86400) == seconds


def test_fields_reach_slurm(campus, bed):
    asked = {
        "gpus": 4,
        "nodes": 2,
        "gpu_type": "a100",
        "tasks_per_node": 2,
        "cpus_per_task": 3,
        "memory": "1.5G",
        "time_limit": "90s",
    }
    asked |= {
        "qos": "low",
        "account": "lab",
        "project": "视觉",
        "name": "训练'一\"$x%j,#",
        "hosts": ["gpu[1-2]"],
    }
    job = campus.reaches(campus.submit("true", hold=True, scheduler_options=["--nice=7"], **asked), "pending")
    expected = {
        "NumCPUs": "12",
        "MinMemoryNode": "1.50G",
        "TimeLimit": "00:02:00",
        "QOS": "low",
    }
    expected |= {
        "Account": "lab",
        "Comment": "视觉",
        "JobName": asked["name"],
        "ReqNodeList": "gpu[1-2]",
        "Nice": "7",
    }
    shown = shown_by_slurm(bed, job["scheduler_id"])
    assert re.fullmatch("(gres[:/])?gpu:a100:2", shown["TresPerNode"])  # each release has its own prefix
    assert {name: shown[name] for name in expected} == expected
    assert (
        campus.http.get(f"/v1/jobs/{job['id']}/script").text
        == (bed.home() / f".cardhour/jobs/{job['id']}/job.sh").read_text()
    )
    campus.post(f"/v1/jobs/{job['id']}/release")
    assert campus.ended(job["id"])["hosts"] == ["gpu1", "gpu2"]


def test_a_python_script_keeps_its_interpreter_logs_folder_and_exit_code(campus, shared):
    script = "#!/usr/bin/python3\n#SBATCH -J py -o logs/%x-%j.out\nimport os, sys\n"
    script += (
        "print(os.environ['SLURM_SUBMIT_DIR'], os.environ['V'], flush=True); "
        "print('err', file=sys.stderr); sys.exit(137)"
    )
    job = campus.ended(campus.submit(script=script, workdir=str(shared), env={"V": "v"}), "failed")
    assert (job["exit_code"], job["signal"], job["name"]) == (137, None, "py")
    assert (
        (shared / f"logs/py-{job['scheduler_id']}.out").read_text()
        == f"{shared} v\nerr\n"
        == campus.client.logs(job["id"])
    )


@pytest.mark.parametrize("sent", ["USR1", "INT"])
def test_a_script_gets_the_signals_that_it_traps(campus, bed, sent):
    job_id = campus.submit(script=f"#!/bin/bash\ntrap 'echo saved; exit 0' {sent}\necho up\nsleep 300 & wait")
    until(lambda: campus.client.logs(job_id) == "up\n")
    bed.admin("scancel", "--batch", f"--signal={sent}", campus.job(job_id)["scheduler_id"])
    assert campus.client.logs(campus.ended(job_id)["id"]) == "up\nsaved\n"


def test_death_by_a_signal_is_told_from_an_exit_code(campus):
    assert campus.ended(campus.submit("kill -9 $$"), "failed")["signal"] == 9


def test_a_heterogeneous_job_is_one_job(campus, bed):
    job = campus.ended(
        campus.submit(
            script="#!/bin/sh\n#SBATCH --gres=gpu:1\n#SBATCH hetjob\n"
            "#SBATCH -p wzhdtest --gres=dcu:2\nsleep 2"
        )
    )
    assert (job["gpus"], job["tasks"]) == (3, {"succeeded": 2})
    assert job["gpu_seconds"] == until(lambda: bed.billed(job["scheduler_id"]))


def test_modules_are_loaded_or_switched_and_a_dcu_job_runs(launch, bed):
    service = launch(
        {"c": bed.cluster(setup=["module load cuda/11.4"], env={"NCCL_IB_HCA": "mlx5"})}
    ).surveyed()
    printed = service.output(
        "echo $LOADEDMODULES $NCCL_IB_HCA",
        modules=["cuda/11.7", "compiler/dtk/21.04"],
        queue="wzhdtest",
        gpus=2,
    )
    assert printed == "cuda/11.7:compiler/dtk/21.04 mlx5\n"
    assert [job["gpu_type"] for job in service.client.jobs()] == ["dcu"]
    assert "cuda/11.7" in until(lambda: service.get("/v1/clusters/c/environments")["modules"])


def test_source_and_venv(campus, bed, shared):
    bed.ssh(f"python3 -m venv --without-pip '{shared}/环境 a'")
    printed = campus.output(
        "echo $A; command -v python",
        files={"vars.sh": "export A=1"},
        source="vars.sh",
        venv=f"{shared}/环境 a",
    )
    assert printed == f"1\n{shared}/环境 a/bin/python\n"


@pytest.mark.parametrize(
    ("fields", "code", "step"),
    [
        ({"modules": ["cuda/99"]}, "missing-module", "module cuda/99"),
        ({"conda": "nothing"}, "missing-conda-env", "conda nothing"),
        ({"source": ["~/none.sh"]}, "setup-failed", "source ~/none.sh"),
        ({"stdin": "none"}, "setup-failed", "stdin none"),
        ({"profile": "nsys", "env": {"PATH": "/bin"}}, "setup-failed", "profile"),
    ],
)
def test_a_failed_set_up_step_stops_the_job_and_is_named(campus, fields, code, step):
    job = campus.ended(campus.submit("echo ran", **fields), "failed")
    assert (job["diagnosis"]["code"], campus.client.logs(job["id"])) == (code, "")
    assert f"set-up failed at: {step}" in campus.client.logs(job["id"], stream="stderr")


def test_container_and_profiler_wrap_each_process(campus, bed, shared):
    (shared / "a b.sif").touch()
    apptainer = f'#!/bin/bash\necho "$* $APPTAINERENV_V" >>{shared}/calls; shift 9; exec "$@"\n'
    nsys = '#!/bin/bash\nout=${2#--output=}; touch "${out/\\%p/$$}.nsys-rep"; shift 2; exec "$@"\n'
    with bed.program("apptainer", apptainer), bed.program("nsys", nsys):
        job_id = campus.submit(
            "true",
            container=f"{shared}/a b.sif",
            profile="nsys",
            launcher="mpi",
            gpus=2,
            workdir=str(shared),
            env={"V": "v"},
        )
        campus.ended(job_id)
    folder = bed.home() / ".cardhour/jobs" / job_id
    call = (
        f"exec --nv --bind {shared} --bind {folder} --pwd {shared} {shared}/a "
        f"b.sif nsys profile --output={folder}/nsys-%h-%p true v"
    )
    assert (shared / "calls").read_text().splitlines() == [call, call]
    assert len(list(folder.glob("*.nsys-rep"))) == 2


def test_a_secret_reaches_the_job_and_nothing_else(campus, bed, receiver):
    secret = "hunter2-密码"
    command = 'echo ${#K} $K; echo "No module named $K" >&2; cat /proc/[0-9]*/cmdline >seen 2>&-; exit 1'
    job_id = campus.submit(command, secrets={"K": secret}, webhook=receiver.url, env={"LC_ALL": "C"})
    job = campus.ended(job_id, "failed")
    assert campus.client.logs(job_id) == f"14 {'*' * 14}\n"
    assert campus.client.logs(job_id, offset=5) == f"{'*' * 12}\n"
    folder = bed.home() / ".cardhour/jobs" / job_id
    texts = [
        json.dumps(job, ensure_ascii=False),
        campus.logs(),
        receiver.about(job_id)[0].body.decode(),
        (folder / "seen").read_text(),
    ]
    texts += [campus.http.get(route).text for route in ("/v1/events?limit=1000", f"/v1/jobs/{job_id}/script")]
    assert not [text for text in texts if secret in text]
    assert (folder / ".cardhour/secrets").stat().st_mode & 0o777 == 0o600
    assert (
        campus.http.get(
            "/v1/clusters/campus/files", params={"path": f"{folder}/.cardhour/secrets"}
        ).status_code
        == 403
    )


def test_a_request_is_held_against_the_cluster(campus):
    assert (
        "Did you mean 'g078t'"
        in campus.post("/v1/jobs", 422, command="x", queue="g087t")["errors"]["queue"][0]
    )
    preview = campus.client.preview(command="x", time_limit="3d")
    assert (preview["verdict"], preview["findings"][0]["code"]) == ("refused", "does-not-fit")


def test_a_job_that_gets_stuck_anyway_says_so(campus, bed):
    job = campus.reaches(campus.submit("true", hold=True, time_limit="2h"), "pending")
    bed.admin("scontrol", "update", "partition=g078t", "MaxTime=60")
    campus.post(f"/v1/jobs/{job['id']}/release")
    assert (
        "PartitionTimeLimit"
        in campus.job_when(job["id"], lambda now: "never start" in now["reason"])["reason"]
    )
    assert campus.metric("cardhour_jobs_stuck") == campus.metric("cardhour_queue_depth", state="pending") == 1
    bed.admin("scancel", job["scheduler_id"])
    bed.admin("scontrol", "update", "partition=g078t", "MaxTime=2-0")
    assert campus.ended(job["id"], "cancelled")["reason"] == "Cancelled on the cluster."


def test_a_batch_flows_through_bobs_limit_of_five(campus, bed, shared):
    bob, before = campus.as_user("bob"), submissions(bed)
    asked = {
        "template": {"command": f"echo {{{{n}}}} $USER >>{shared}/runs; {wait_for_file(shared / 'go')}"},
        "matrix": {"n": list(range(20))},
    }
    batch = bob.post("/v1/batches", json=asked).json()
    assert (
        "submit limit"
        in campus.job_when(batch["job_ids"][-1], lambda job: "limit" in job["reason"])["reason"]
    )
    (shared / "go").touch()
    assert campus.client.wait_batch(batch["id"], 200)["counts"] == {"succeeded": 20}
    assert sorted((shared / "runs").read_text().splitlines()) == sorted(f"{n} bob" for n in range(20))
    assert submissions(bed) - before <= 20 + 2 * math.log2(20)


def submissions(bed):
    return sum(map(int, re.findall(r"REQUEST_SUBMIT_BATCH_JOB +\( *\d+\) count:(\d+)", bed.admin("sdiag"))))


def test_a_poll_is_one_command_and_writes_no_unchanged_job(launch, bed, shared):
    (shared / "polls").touch()
    (shared / "polls").chmod(0o666)  # other logins' polls are noted too
    with bed.program("squeue", f'#!/bin/sh\necho "$*" >>{shared}/polls; exec /usr/bin/squeue "$@"\n'):
        # Watching root tells this service's polls from those of others on the testbed.
        service = launch({"c": bed.cluster(poll_seconds=3600, watch={"users": ["root"]})}).surveyed()
        template = {"command": "echo {{n}}", "scheduler_options": ["--begin=now+1hour"]}
        batch = service.post("/v1/batches", 202, template=template, matrix={"n": list(range(1200))})
        until(
            lambda: service.poll() or all("BeginTime" in job["reason"] for job in service.batch_jobs(batch))
        )
        stored = service.store.jobs.many(batch["job_ids"])
        assert sorted({job.pack_size for job in stored}) == [200, 1000]
        polls = (shared / "polls").read_text().count("alice,root")
        service.poll()
        assert (shared / "polls").read_text().count("alice,root") - polls == 1
        assert service.store.jobs.many(batch["job_ids"]) == stored
        service.post(f"/v1/batches/{batch['id']}/cancel")
        assert service.client.wait_batch(batch["id"], 60)["counts"] == {"cancelled": 1200}


def test_an_ending_is_heard_without_waiting_for_a_poll(launch, bed, receiver):
    service = launch({"c": bed.cluster(poll_seconds=3600)}).surveyed()
    assert receiver.about(service.submit("sleep 2", webhook=receiver.url))[0].event["type"] == "job.succeeded"
