"""`make demo`: starts a Cardhour of its own on this machine, and runs a few jobs and a sweep."""

import json
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from cardhour import Client

JOBS = (
    {
        "name": "训练",
        "gpus": 1,
        "command": 'for e in 1 2 3; do echo "Epoch [$e/3] on GPU $CUDA_VISIBLE_DEVICES"; sleep 1; done',
    },
    {"name": "typo", "gpus": 1, "command": "pyhton train.py"},
    {"name": "too slow", "gpus": 1, "command": "sleep 60", "time_limit": "2s"},
)
SWEEP = {
    "command": "sleep 1; seq 50 | awk '{ print \"loss=\" {{lr}} + 1 / (1 + 30 * {{lr}} * $1) }'",
    "gpus": 1,
    "project": "demo",
}
heard: queue.Queue[dict[str, str]] = queue.Queue()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        heard.put({"type": event["type"], "name": event["data"]["name"]})
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def demonstrate(folder: Path, gpus: int | None) -> bool:
    """False if the machine has no GPU and none was declared."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        listen = f"127.0.0.1:{probe.getsockname()[1]}"
    (folder / "cardhour.toml").write_text(
        f'[server]\nlisten = "{listen}"\ndata_dir = "{folder}/data-{gpus}"\ncurrency = "CNY"\n'
        f'[webhooks]\nallow = ["127.0.0.1/32"]\n'
        f'[clusters.local]\nscheduler = "host"\nroot = "{folder}/jobs-{gpus}"\nprice = 2.5\n'
        + (f"gpus = {gpus}\n" if gpus else "")
    )
    for name in ("CARDHOUR_URL", "CARDHOUR_TOKEN", "CARDHOUR_ADMIN_TOKEN", "CARDHOUR_REDIS_URL"):
        os.environ.pop(name, None)
    os.environ["CARDHOUR_CONFIG"] = str(folder / "cardhour.toml")
    with (
        open(folder / "log", "w") as log,
        subprocess.Popen([sys.executable, "-m", "cardhour", "up"], stdout=log, stderr=log) as service,
    ):
        try:
            client, deadline = Client(), time.monotonic() + 60
            while not (cluster := client.get("/v1/clusters/local"))["surveyed_at"]:
                if time.monotonic() > deadline:
                    raise TimeoutError(cluster["reason"])
                time.sleep(0.1)
            if cluster["gpus"]:
                run_jobs(client)
                run_sweep(client)
                offer_page(client.url, folder, token_file=folder / f"data-{gpus}/admin-token")
            return bool(cluster["gpus"])
        except Exception:
            print((folder / "log").read_text(), file=sys.stderr)
            raise
        finally:
            service.terminate()


def run_jobs(client: Client) -> None:
    receiver = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    print(f"\nPOST {client.url}/v1/jobs")
    jobs = [
        client.submit(job, project="demo", webhook=f"http://127.0.0.1:{receiver.server_port}/")
        for job in JOBS
    ]
    for job in jobs:
        print(f"  {job['id']}  {job['state']}  {job['name']}")
    print("\nWebhooks, as they arrive")
    for _ in jobs:
        print("  {type}  {name}".format(**heard.get(timeout=60)), flush=True)
    print("\nGET /v1/jobs")
    for job in (client.job(job["id"]) for job in jobs):
        why = job["diagnosis"]["message"] if job["diagnosis"] else client.logs(job["id"], tail=1).strip()
        print(f"  {job['id']}  {job['state']:9}  {job['gpu_seconds']} GPU seconds  {why}")
    print("\nGET /metrics")
    with client.streaming("GET", "/metrics") as metrics:
        shown = ("cardhour_gpu_hours_total", "cardhour_queue_depth")
        print("".join(f"  {line}\n" for line in metrics.iter_lines() if line.startswith(shown)))


def run_sweep(client: Client) -> None:
    batch = client.submit_batch(name="sweep", template=SWEEP, matrix={"lr": ["0.001", "0.01", "0.03", "0.3"]})
    client.wait_batch(batch["id"], timeout=120)
    print("cardhour results sweep --sort loss", flush=True)
    subprocess.run([sys.executable, "-m", "cardhour", "results", "sweep", "--sort", "loss"], check=True)


def offer_page(url: str, folder: Path, token_file: Path) -> None:
    print(f"\nThe page is at {url}. Sign in with {token_file.read_text().strip()}")
    print(f"To see it later: {sys.executable} -m cardhour up --config {folder}/cardhour.toml\n")
    if sys.stdin.isatty() and sys.stdout.isatty():
        input("Press Enter to stop it.")


parent = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "build"
parent.mkdir(exist_ok=True)
scratch = Path(tempfile.mkdtemp(prefix="demo-", dir=parent)).absolute()
print("Starting Cardhour on this machine.", flush=True)
if not demonstrate(scratch, None):
    print("It has no GPU, so the demo declares two pretend ones.", flush=True)
    demonstrate(scratch, 2)
print("""That service has stopped. To connect a real cluster:

  source .venv/bin/activate
  cardhour init USER@LOGIN-HOST     # confirms the host key, and finds Slurm or LSF
  cardhour up                       # then, in another terminal:
  cardhour submit --gpus 1 --time-limit 5m --wait nvidia-smi""")
