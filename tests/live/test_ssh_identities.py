"""Certificates, old servers, and ssh_config as ssh reads it."""

import subprocess

import pytest

from cardhour.errors import Unreachable
from cardhour.settings import Cluster
from tests.live.test_ssh import connection, no_keys_of_the_tester, who  # noqa: F401
from workers.connections import ssh_config
from workers.connections.transport import Address


def keygen(*arguments):
    subprocess.run(["ssh-keygen", "-q", *arguments], check=True)


@pytest.fixture
def keys(shared):
    for name in ("authority", "stranger", "user"):
        keygen("-t", "ed25519", "-N", "", "-f", shared / name)
    return shared


@pytest.mark.parametrize("transport", ["fabric", "openssh"])
@pytest.mark.parametrize("named", [False, True])
def test_an_expired_certificate_is_named_and_a_renewed_one_is_used_at_once(bed, keys, transport, named):
    certificate = keys / ("elsewhere" if named else "user-cert.pub")

    def certify(validity):
        keygen("-s", keys / "authority", "-I", "day", "-n", "alice", "-V", validity, keys / "user.pub")
        (keys / "user-cert.pub").replace(certificate)

    (keys / "config").write_text(f"CertificateFile {certificate}\n" if named else "")
    with bed.second_sshd(f"TrustedUserCAKeys {keys}/authority.pub") as port:
        (keys / "known").write_text(f"[127.0.0.1]:{port} {(bed.dir / 'ssh/host_key.pub').read_text()}")
        files = {"key": f"{keys}/user", "known_hosts": f"{keys}/known", "ssh_config": f"{keys}/config"}
        shell = connection(bed.cluster(port=port, transport=transport, **files))
        certify("-2d:-1d")
        for _ in range(3):
            with pytest.raises(Unreachable, match=f"certificate {certificate} expired at"):
                shell("true")
        certify("-1m:+1d")
        assert shell("id -un").out == "alice\n"
        shell.close()
    assert (bed.dir / "log/second_sshd.log").read_text().count("[preauth]") == 1


@pytest.mark.parametrize(
    ("kind", "signer", "options", "fault"),
    [
        ("ed25519", "authority", ["-n", "127.0.0.1"], None),
        ("rsa", "authority", ["-n", "other,127.0.0.1"], None),
        ("ecdsa", "authority", ["-n", "127.0.0.1"], None),
        ("ed25519", "authority", ["-n", "other"], "is only for other"),
        ("ed25519", "authority", ["-n", "127.0.0.1", "-V", "-2d:-1d"], "has expired"),
        ("ed25519", "stranger", ["-n", "127.0.0.1"], "is unknown"),
    ],
)
def test_a_host_certificate_counts_if_its_authority_is_known(bed, keys, kind, signer, options, fault):
    keygen("-t", kind, "-N", "", "-f", keys / "host")
    keygen("-s", keys / signer, "-I", "host", "-h", *options, keys / "host.pub")
    (keys / "known").write_text(f"@cert-authority [127.0.0.*]:* {(keys / 'authority.pub').read_text()}")
    with bed.second_sshd(f"HostKey {keys}/host", f"HostCertificate {keys}/host-cert.pub") as port:
        cluster = bed.cluster(port=port, known_hosts=f"{keys}/known")
        if fault:
            with pytest.raises(Unreachable, match=fault):
                who(cluster)
        else:
            assert who(cluster).data.startswith(b"alice\n")


def test_a_server_with_only_an_sha1_host_key_needs_ssh(bed, keys):
    keygen("-t", "rsa", "-N", "", "-f", keys / "host")
    (keys / "config").write_text("HostKeyAlgorithms +ssh-rsa\n")
    with bed.second_sshd(f"HostKey {keys}/host", "HostKeyAlgorithms ssh-rsa") as port:
        (keys / "known").write_text(f"[127.0.0.1]:{port} {(keys / 'host.pub').read_text()}")
        cluster = bed.cluster(port=port, known_hosts=f"{keys}/known", ssh_config=f"{keys}/config")
        with pytest.raises(Unreachable, match='transport = "openssh"'):
            who(cluster)
        assert who(cluster | {"transport": "openssh"}) == (3, b"alice\n\xff\0in", "err")


def test_a_config_means_what_it_means_to_ssh(bed, tmp_path):
    (tmp_path / "my keys").symlink_to(bed.dir / "ssh")
    (tmp_path / "config").write_text(
        f"UseKeychain yes\nMatch exec false\n User nobody\nHost site # 校园\n HostName=127.0.0.1\n"
        f' Port {bed.port} # note\n User alice # note\n IdentityFile "{tmp_path}/my keys/%r"\n'
        f'Match final all\n UserKnownHostsFile /nonexistent "{tmp_path}/my keys/known_hosts"\n'
        f" ProxyCommand ssh -F {bed.dir}/ssh/config -W %h:%p bob 2>/dev/null\n"
    )
    cluster = {"scheduler": "slurm", "host": "site", "ssh_config": str(tmp_path / "config")}
    assert who(cluster).data.startswith(b"alice\n")
    (tmp_path / "config").write_text("Host site\n Port many\n")
    with pytest.raises(Unreachable, match=r"config cannot be used: .*line 2"):
        who(cluster)


def test_a_machine_with_no_ssh_still_reads_aliases(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("Host a\n HostName b\n Port 23 # note\n User u\n ProxyJump j@door:24\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    address = Address.of(Cluster(scheduler="slurm", host="a", ssh_config=str(tmp_path / "config")), "")
    assert [(hop.who, hop.port) for hop in ssh_config.route(address)] == [("j@door", 24), ("u@b", 23)]
