"""A real sshd on the testbed's login host that wants a one-time code, which PAM accepts only once."""

import base64
import os
import signal
from contextlib import contextmanager

import pyotp

from tests.rig.testbed import descendants, signal_all

PASSWORD = "芝麻 open"
KEY_THEN_CODE = "publickey,keyboard-interactive"


class Guarded:
    def __init__(self, bed, port):
        self.bed, self.port, self._counter = bed, port, 0
        self.secret = base64.b32encode(os.urandom(20)).decode()

    def cluster(self, user="alice", **more):
        known = self.bed.dir / f"ssh/known_{self.port}"
        known.write_text(f"[127.0.0.1]:{self.port} {(self.bed.dir / 'ssh/host_key.pub').read_text()}")
        return self.bed.cluster(user, port=self.port, known_hosts=str(known), **more)

    def accept(self, kind):
        secret = base64.b32decode(self.secret).hex()
        users = self.bed.dir / "ssh/users.oath"
        users.write_text("".join(f"{kind} {user} - {secret}\n" for user in ("alice", "bob")))

    def code(self):
        """The next of a person's token, which counts presses, so that no test waits for the clock."""
        self._counter += 1
        return pyotp.HOTP(self.secret).at(self._counter - 1)

    def count(self, words):
        return (self.bed.dir / "log/second_sshd.log").read_text().count(words)

    @property
    def connections(self):
        return self.count("Connection from") - 1  # the first only saw that it listens

    def cut(self):
        pid = int((self.bed.dir / f"run/sshd-{self.port}.pid").read_text())
        signal_all(descendants(pid), signal.SIGKILL)


@contextmanager
def guarded(bed, methods=KEY_THEN_CODE, by_clock=False, options=()):
    """With no key among the methods, PAM asks for a password first."""
    check = bed.dir / "ssh/check-password"
    check.write_text(f"#!/bin/sh\n[ \"$(tr -d '\\0')\" = '{PASSWORD}' ]\n")
    check.chmod(0o755)
    lines = [] if "publickey" in methods else [f"auth requisite pam_exec.so quiet expose_authtok {check}"]
    lines += [f"auth required pam_oath.so usersfile={bed.dir}/ssh/users.oath window=5 digits=6"]
    lines += ["account required pam_permit.so", "session required pam_permit.so"]
    (bed.dir / "etc/pam.d").mkdir(exist_ok=True)
    (bed.dir / "etc/pam.d/sshd").write_text("\n".join(lines) + "\n")
    with bed.second_sshd(
        "UsePAM yes", "LogLevel VERBOSE", f"AuthenticationMethods {methods}", *options
    ) as port:
        site = Guarded(bed, port)
        site.accept("HOTP/T30/6" if by_clock else "HOTP")
        yield site
        site.cut()
