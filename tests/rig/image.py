"""The Docker image, with no engine and no registry: buildah builds it on a base made by debootstrap."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

BASE = "docker.io/library/python:3.11-slim-bookworm"
ROOT = Path(os.environ.get("ROOTS", "/var/tmp/debian-roots")) / "python"
# So that pip trusts what this machine trusts.
CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")


class Image:
    def __init__(self, folder):
        self._buildah = ["buildah", "--root", folder / "root", "--runroot", folder / "run"]
        self._buildah += ["--storage-driver", "vfs"]

    def build(self, context):
        base = self.do("from", "scratch")
        self.do("copy", "-q", base, _debian_with_python(), "/")
        self.do("config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", base)
        self.do("config", "--env", f"PIP_CERT={CERTIFICATES}", base)
        self.do("commit", "-q", "--rm", base, BASE)
        self.do("build", "--isolation=chroot", "--format=docker", "--pull-never", "-t", "cardhour", context)
        self.config = json.loads(self.do("inspect", "--type=image", "cardhour"))["Docker"]["config"]
        self._container = self.do("from", "--pull-never", "cardhour")

    def do(self, *arguments):
        done = subprocess.run([*self._buildah, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout.strip()

    def command(self, options, words):
        return [*self._buildah, "run", "--isolation=chroot", *options, self._container, "--", *words]


@contextmanager
def built_image(context):
    folder = Path(tempfile.mkdtemp(prefix="cardhour-image-", dir="/var/tmp"))
    folder.chmod(0o755)
    try:
        image = Image(folder)
        image.build(context)
        yield image
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _debian_with_python():
    if not (ROOT / ".installed").exists():
        shutil.rmtree(ROOT, ignore_errors=True)
        ROOT.mkdir(parents=True)
        command = [
            "debootstrap",
            "--variant=minbase",
            "--include=python3-venv,ca-certificates",
            "bookworm",
            ROOT,
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        (ROOT / "usr/local/bin/python").symlink_to("/usr/bin/python3")
        with suppress(FileNotFoundError):
            shutil.copy(CERTIFICATES, ROOT / CERTIFICATES.relative_to("/"))
        shutil.rmtree(ROOT / "var/cache/apt/archives")
        (ROOT / ".installed").touch()
    return ROOT
