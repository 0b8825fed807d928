"""Trusting only the host keys that known_hosts lists."""

import base64
import hashlib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import paramiko

from cardhour.errors import Unreachable

_ALGORITHMS = {
    "ssh-ed25519": ["ssh-ed25519"],
    "ssh-rsa": ["rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"],
    **{f"ecdsa-sha2-nistp{bits}": [f"ecdsa-sha2-nistp{bits}"] for bits in (256, 384, 521)},
}


class UntrustedKey(Unreachable):
    def __init__(self, name: str, key: paramiko.PKey, file: Path, changed: bool) -> None:
        digest = base64.b64encode(hashlib.sha256(key.asbytes()).digest()).decode().rstrip("=")
        self.fingerprint = f"{key.get_name()} SHA256:{digest}"
        self.host, self.file, self.changed = name, file, changed
        self.line = f"{name} {key.get_name()} {key.get_base64()}"
        if changed:
            advice = f"If the site confirms it, replace the host's line in {file}."
            super().__init__(f"The host key of {name} has changed: it is now {self.fingerprint}. {advice}")
        else:
            advice = f"If that is right, accept it with `cardhour init`, or add it to {file}."
            super().__init__(f"The host key of {name} is unknown: {self.fingerprint}. {advice}")


class KnownHosts(paramiko.MissingHostKeyPolicy):
    """Paramiko's own reader stops at a marker line and knows no wildcards, so every key comes here."""

    def __init__(self, name: str, files: Iterable[Path]) -> None:
        self._name, self._files = name, list(files)
        self._keys: set[tuple[str, ...]] = set()
        self._revoked: set[str] = set()
        for file in filter(Path.is_file, self._files):
            for words in map(str.split, file.read_text(errors="replace").splitlines()):
                if len(words) > 3 and words[0] == "@revoked":
                    self._revoked.add(words[3])
                elif len(words) > 2 and words[0][0] not in "#@" and self._names(words[0]):
                    self._keys.add(tuple(words[1:3]))

    @property
    def other_algorithms(self) -> list[str]:
        """A host has several keys; it must show one of a kind that we can check."""
        known = {kind for kind, _ in self._keys} & _ALGORITHMS.keys()
        plain = [name for kind, names in _ALGORITHMS.items() for name in names if known and kind not in known]
        return plain + [f"{name}-cert-v01@openssh.com" for names in _ALGORITHMS.values() for name in names]

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        revoked = key.get_base64() in self._revoked
        if revoked or (key.get_name(), key.get_base64()) not in self._keys:
            raise UntrustedKey(self._name, key, self._files[0], changed=revoked or bool(self._keys))

    def _names(self, patterns: str) -> bool:
        if patterns.startswith("|1|"):
            try:
                return paramiko.HostKeys.hash_host(self._name, patterns) == patterns
            except (ValueError, AssertionError):
                return False
        matching = [
            p
            for p in patterns.lower().split(",")
            if fnmatchcase(self._name, p.lstrip("!").replace("[", "[[]"))
        ]
        return bool(matching) and not any(pattern.startswith("!") for pattern in matching)
