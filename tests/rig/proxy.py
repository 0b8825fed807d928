"""The shipped nginx.conf, in a real nginx."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.conftest import need
from tests.rig import free_port, listening, until


@contextmanager
def proxy(service, folder, cert, key):
    """Gives its address."""
    port, site = free_port(), (Path(__file__).parents[2] / "deploy/nginx.conf").read_text()
    for old, new in {
        "listen 443": f"listen 127.0.0.1:{port}",
        ":8642": f":{service.port}",
        "/etc/ssl/cardhour/fullchain.pem": cert,
        "/etc/ssl/cardhour/key.pem": key,
    }.items():
        site = site.replace(old, str(new))
    (folder / "nginx.conf").write_text(
        f"daemon off; pid nginx.pid; events {{}} http {{ access_log off; {site} }}"
    )
    with subprocess.Popen([need("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            until(lambda: listening(port))
            yield f"https://127.0.0.1:{port}"
        finally:
            nginx.terminate()
