"""The fault drill: many jobs through two workers into real Slurm, while things break.

`python -m tests.drill SEED...` prints a line of figures for each seed, or fails.
"""

import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cardhour import Client
from cardhour.jobs.model import Lane
from cardhour.store import duties, keys
from tests.rig import until
from tests.rig.receiver import Receiver
from tests.rig.service import ADMIN, Service
from tests.rig.testbed import Testbed, signal_all

STATES = {"COMPLETED": "succeeded", "FAILED": "failed"}
WORKERS = ("worker1", "worker2")


class Faults:
    """Each breaks one thing, leaves it broken for a while, and mends it."""

    KINDS = ("kill_worker", "kill_api", "kill_redis", "pause_worker", "cut_ssh", "freeze_ssh")
    KINDS += ("freeze_slurmctld", "stop_slurmctld", "stop_slurmdbd")

    def __init__(self, bed, service, dice):
        self.bed, self.service, self.dice = bed, service, dice
        self.store, self.redis, self.caught = service.store, service.redis, 0

    def _kill(self, name):
        self.service.kill(name)
        time.sleep(self.dice.uniform(0, 2))
        self.service.spawn(name)

    def _at_work(self):
        """Waits for a worker to be in the middle of submitting, and names it."""
        store, lane, deadline = self.store, Lane("c"), time.monotonic() + 10
        while time.monotonic() < deadline:
            if store.lanes.memory(lane).submitting.unsure:
                holder = (self.redis.get(keys.lease(duties.lane(lane))) or "").partition("-")[0]
                for name in WORKERS:
                    if str(self.service.processes[name].pid) == holder:
                        self.caught += 1
                        time.sleep(self.dice.uniform(0, 0.05))
                        return name
            time.sleep(0.002)
        return self.dice.choice(WORKERS)

    def kill_worker(self):
        self._kill(self._at_work())

    def kill_api(self):
        self._kill("api")

    def kill_redis(self):
        self._at_work()
        self._kill("redis")
        until(lambda: self.service.status("/v1/jobs?limit=1") == 200)

    def pause_worker(self):
        worker = self.service.processes[self._at_work()]
        worker.send_signal(signal.SIGSTOP)
        time.sleep(8)  # past its lease
        worker.send_signal(signal.SIGCONT)

    def cut_ssh(self):
        self._at_work()
        signal_all(self.bed.ssh_sessions(), signal.SIGKILL)

    def freeze_ssh(self):
        self._at_work()
        signal_all(sessions := self.bed.ssh_sessions(), signal.SIGSTOP)
        time.sleep(self.dice.choice((4, 18)))  # under and over the deadline of a command
        signal_all(sessions, signal.SIGCONT)

    def freeze_slurmctld(self):
        self._at_work()
        with self.bed.frozen("slurmctld"):
            time.sleep(12)  # until sbatch has timed out

    def stop_slurmctld(self):
        self._at_work()
        with self.bed.without("slurmctld"):
            time.sleep(self.dice.uniform(1, 5))

    def stop_slurmdbd(self):
        with self.bed.without("slurmdbd"):
            time.sleep(self.dice.uniform(2, 8))


def free_leaked_gpus(bed):
    """Slurm 22.05 never frees the GPUs of jobs that it starts just after a restart. Plain sbatch shows it."""
    if re.search(
        r"^idle +gpu:a100:[1-9]", bed.admin("sinfo", "-hN", "-O", "StateLong,GresUsed"), re.MULTILINE
    ):
        bed.admin("scontrol", "reconfigure")


def submissions(bed):
    """From the controller's log, since accounting does not list jobs that were only ever held."""
    return (bed.dir / "log/slurmctld.log").read_text().count("submit_batch_job: JobId=")


def submit_all(service, dice, count, seconds, runs):
    """Singly, packed and unpacked, spread over the time. Returns the ids that got a 202."""
    client, accepted, began = Client(service.url, ADMIN, patience=300), [], time.monotonic()
    while len(accepted) < count:
        size = min(count - len(accepted), dice.choice((1, 1, 1, 1, 1, 5, 12, 25)))
        template = {
            "command": f"echo $CARDHOUR_JOB_ID >>{runs}; sleep {{{{sleep}}}}; exit {{{{code}}}}",
            "gpus": dice.choice((0, 1, 1)),
        }
        rows = [{"sleep": dice.choice((0, 1)), "code": int(dice.random() < 0.1)} for _ in range(size)]
        if size == 1:
            command = (
                template["command"]
                .replace("{{sleep}}", str(rows[0]["sleep"]))
                .replace("{{code}}", str(rows[0]["code"]))
            )
            accepted.append(client.submit(template, command=command)["id"])
        else:
            accepted += client.submit_batch(template=template, rows=rows, pack=dice.random() < 0.5)["job_ids"]
        time.sleep(max(0, began + seconds * len(accepted) / count - time.monotonic()))
    return accepted


def drill(bed, folder, seed, count, rounds):
    began, runs = time.monotonic(), bed.home() / f"runs-{seed}"
    earlier = submissions(bed)
    known = {name for name, _, _ in bed.accounting("-S", "now-1day")}
    service, receiver = (
        Service(folder, {"c": bed.cluster(poll_seconds=2, command_seconds=15)}),
        Receiver().start(),
    )
    try:
        service.start("redis", "api", *WORKERS).surveyed().post("/v1/webhooks", 201, url=receiver.url)
        dice, done = random.Random(seed), Counter()
        faults = Faults(bed, service, random.Random(seed))
        order = [kind for _ in range(rounds) for kind in dice.sample(Faults.KINDS, len(Faults.KINDS))]
        with ThreadPoolExecutor(1) as pool:
            submitting = pool.submit(submit_all, service, random.Random(seed), count, 75 * rounds, runs)
            for kind in order:
                time.sleep(dice.uniform(1, 4))
                free_leaked_gpus(bed)
                getattr(faults, kind)()
                done[kind] += 1
            accepted = submitting.result()
        live = {"state": "accepted,pending,running,suspended", "limit": 1}
        until(
            lambda: free_leaked_gpus(bed) or not service.get("/v1/jobs", **live)["items"], 600, service.logs
        )
        until(lambda: not bed.admin("squeue", "-h"), 60, bed.held)  # so no held copy remains
        period = ("-S", "now-1day", "-E", "now+1hour")
        wanted = {job.scheduler_id for job in service.store.jobs.many(accepted)}

        def accounted():
            states = {name: state for name, state, _ in bed.accounting(*period)}
            return wanted <= states.keys() and not {"PENDING", "RUNNING"} & set(states.values())

        until(accounted, 120, lambda: [row for row in bed.accounting(*period) if row[1] not in STATES])
        until(lambda: not any(job.provisional for job in service.store.jobs.many(accepted)))
        rows = [row for row in bed.accounting(*period) if row[0] not in known]
        jobs = list(service.client.jobs(limit=1000))

        assert sorted(job["id"] for job in jobs) == sorted(accepted)
        assert sorted(runs.read_text().split()) == sorted(accepted), Counter(
            runs.read_text().split()
        ).most_common(3)
        last_state, billed = {name: state for name, state, _ in rows}, Counter()
        for name, _, seconds in rows:
            billed[name] += seconds
        for job in jobs:
            assert (job["state"], job["gpu_seconds"]) == (
                STATES[last_state[job["scheduler_id"]]],
                billed[job["scheduler_id"]],
            ), (job["runs"], bed.admin("sacct", "-PD", "-o", "ALL", "-j", job["scheduler_id"]))
        assert service.client.usage()["total"]["gpu_seconds"] == billed.total()
        endings = {(job["id"], f"job.{job['state']}") for job in jobs}
        until(
            lambda: {(call.event["data"]["id"], call.event["type"]) for call in receiver.taken()} == endings,
            120,
        )
        return {
            "seed": seed,
            "jobs": len(jobs),
            "packed": sum("_" in job["scheduler_id"] for job in jobs),
            "faults": done.total(),
            "while submitting": faults.caught,
            "held copies": submissions(bed) - earlier - len({name.split("_")[0] for name in wanted}),
            "GPU seconds": billed.total(),
            "repeated webhooks": len(receiver.taken()) - len(jobs),
            "seconds": round(time.monotonic() - began),
        }
    finally:
        receiver.close()
        service.close()


if __name__ == "__main__":
    testbed = Testbed()
    try:
        for argument in sys.argv[1:]:
            logs = Path(tempfile.mkdtemp(prefix=f"cardhour-drill-{argument}-"))
            print(drill(testbed, logs, int(argument), count=1000, rounds=2), f"logs in {logs}", flush=True)
    finally:
        testbed.close()
