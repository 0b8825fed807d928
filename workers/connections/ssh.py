"""Opening a Fabric connection the way `ssh` would: aliases, jump hosts, keys, agent or password."""

import glob
import os
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import fabric
import paramiko

from cardhour.errors import Unreachable
from cardhour.settings import Cluster, Login
from workers.connections.host_keys import KnownHosts
from workers.connections.shells import LOGIN, Closed, Opened

CONNECT_SECONDS = 15
KEEP_ALIVE_SECONDS = 30
_BROKEN = (paramiko.SSHException, OSError, EOFError)


class LoginRefused(Unreachable):
    """Trying again soon could get the whole lab's address banned."""


class NoChannel(Unreachable):
    """The connection is sound, and has as many channels as the server's MaxSessions allows."""


class Ssh:
    def __init__(self, cluster: Cluster, login: Login) -> None:
        self._cluster, self._login = cluster, login
        self._hops: list[Any] = []

    def open_shell(self) -> Opened:
        if not (self._hops and self._hops[-1].is_connected):
            self.close()
            self._connect()
        try:
            channel = self._hops[-1].transport.open_session(timeout=CONNECT_SECONDS)
            channel.exec_command(f"bash -c '{LOGIN}'")  # means the same to an account whose shell is tcsh
        except paramiko.ChannelException as error:
            raise NoChannel(f"{self._cluster.host} allows this login no session: {error.text}.") from error
        except _BROKEN as error:
            self.close()
            raise Closed(f"The connection to {self._cluster.host} was lost: {error}") from error
        return Opened(channel, lambda: _close_quietly(channel), lambda: _noise(channel))

    def close(self) -> None:
        hops, self._hops = self._hops, []
        for hop in reversed(hops):
            _close_quietly(hop.client)

    def _connect(self) -> None:
        cluster = self._cluster
        try:
            config = paramiko.SSHConfig.from_text(_with_includes(Path(cluster.ssh_config).expanduser()))
            jumps = _jumps(config, cluster.host or "", cluster.jump)
        except (paramiko.SSHException, OSError, RecursionError) as error:
            raise Unreachable(f"{cluster.ssh_config} cannot be used: {error}") from error
        try:
            for jump in jumps:
                self._hop(config, jump, None, None)
            self._hop(config, cluster.host or "", self._login.user, cluster.port)
        except BaseException:
            self.close()
            raise

    def _hop(self, config: paramiko.SSHConfig, host: str, user: str | None, port: int | None) -> None:
        options = config.lookup(_bare(host))
        connection = fabric.Connection(
            host,
            user=None if "@" in host else user,
            port=None if host.count(":") == 1 else port,
            config=fabric.Config(ssh_config=config, lazy=True),
            # Left to itself, Fabric would build jump hosts that trust any key.
            gateway=self._hops[-1] if self._hops else options.get("proxycommand") or False,
            forward_agent=False,
            connect_timeout=CONNECT_SECONDS,
        )
        name = connection.host if connection.port == 22 else f"[{connection.host}]:{connection.port}"
        files = options.get("userknownhostsfile", "").split() or ["~/.ssh/known_hosts"]
        if self._cluster.known_hosts:
            files = [self._cluster.known_hosts]
        paths = [Path(file).expanduser() for file in (*files, "/etc/ssh/ssh_known_hosts")]
        known = KnownHosts(options.get("hostkeyalias", name).lower(), paths)
        connection.client.set_missing_host_key_policy(known)
        connection.connect_kwargs = self._credentials(options) | {
            "disabled_algorithms": {"keys": known.other_algorithms},
            "banner_timeout": CONNECT_SECONDS,
            "auth_timeout": CONNECT_SECONDS,
        }
        self._hops.append(connection)
        who = f"{connection.user}@{connection.host}"
        try:
            connection.open()
        except (paramiko.SSHException, OSError, EOFError, ValueError) as error:
            transport = connection.client.get_transport()
            # Paramiko reports the last key that it could not read, even when the cause was a refusal.
            if (
                transport
                and transport.is_active()
                and transport.initial_kex_done
                and "timeout" not in str(error)
            ):
                advice = "Check `user`, and `key`, `passphrase_env` or `password_env`."
                raise LoginRefused(f"{who} refused the login ({error}). {advice}") from error
            raise Unreachable(
                f"Cannot connect to {who} on port {connection.port}: {error or 'no answer'}"
            ) from error
        connection.transport.set_keepalive(KEEP_ALIVE_SECONDS)
        if isinstance(connection.transport.sock, socket.socket):
            connection.transport.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _credentials(self, options: paramiko.SSHConfigDict) -> dict[str, Any]:
        login = self._login
        passphrase, password = _secret(login.passphrase_env), _secret(login.password_env)
        files = [file for file in options.get("identityfile", ()) if os.path.isfile(file)]
        key = _read_key(login.key, passphrase) if login.key else None
        return {
            "pkey": key,
            "key_filename": files,
            "passphrase": passphrase,
            "password": password,
            "allow_agent": not (key or password),
            "look_for_keys": not (login.key or password or files),
        }


def _secret(variable: str | None) -> str | None:
    if variable and not os.environ.get(variable):
        raise Unreachable(f"The environment variable {variable} is not set. Set it where the worker starts.")
    return os.environ[variable] if variable else None


def _read_key(path: str, passphrase: str | None) -> paramiko.PKey | None:
    """None for a locked key that the agent may hold."""
    file = Path(path).expanduser()
    try:
        try:
            return paramiko.PKey.from_path(file)
        except (TypeError, ValueError):
            if not passphrase and os.environ.get("SSH_AUTH_SOCK"):
                return None
            return paramiko.PKey.from_path(file, (passphrase or "").encode())  # type: ignore[arg-type]
    except OSError as error:
        raise Unreachable(f"The key {file} cannot be read: {error.strerror}.") from error
    except (TypeError, ValueError, paramiko.SSHException, paramiko.pkey.UnknownKeyType) as error:
        raise Unreachable(
            f"{file} is no private key, or its passphrase is wrong or missing. "
            "Name the variable that holds it in `passphrase_env`."
        ) from error


def _jumps(config: paramiko.SSHConfig, host: str, given: str | None) -> list[str]:
    listed = given or config.lookup(_bare(host)).get("proxyjump") or "none"
    if listed.lower() == "none":
        return []
    hops = [hop.strip().removeprefix("ssh://") for hop in listed.split(",")]
    if _bare(hops[0]) == _bare(host):  # `Host *` may name a jump host for that host itself
        return []
    return [*_jumps(config, hops[0], None), *hops]


def _bare(host: str) -> str:
    name = host.rpartition("@")[2]
    return name.partition(":")[0] if name.count(":") == 1 else name


def _with_includes(file: Path) -> str:
    """Paramiko does not follow Include."""

    def included(match: re.Match[str]) -> str:
        patterns = (
            Path("~/.ssh").expanduser() / Path(word.strip('"')).expanduser() for word in match[1].split()
        )
        return "\n".join(_with_includes(Path(name)) for p in patterns for name in sorted(glob.glob(str(p))))

    text = file.read_text(errors="replace") if file.is_file() else ""
    return re.sub(r"(?im)^[ \t]*include[ \t=]+(.*)$", included, text)


def _noise(channel: paramiko.Channel) -> bytes:
    with suppress(*_BROKEN):
        if channel.recv_stderr_ready():
            return channel.recv_stderr(2**20)
    return b""


def _close_quietly(thing: Any) -> None:
    with suppress(*_BROKEN):  # it was broken already
        thing.close()
