"""The commands that stay in the foreground, and a server for them to reach."""

import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.rig import until
from tests.rig.service import CARDHOUR

# It echoes; but after `flood` it writes for ever, and after `who` says which attempt it is.
SERVER = """
import os, socket, socketserver
class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := self.request.recv(2**18):
            while data == b"flood":
                self.request.sendall(bytes(2**18))
            self.request.sendall(os.environ["CARDHOUR_ATTEMPT"].encode() if data == b"who" else data)
socketserver.ThreadingTCPServer.daemon_threads = True
server = socketserver.ThreadingTCPServer(("127.0.0.1", int(os.environ["CARDHOUR_PORT"])), Handler, False)
server.request_queue_size = 100
server.server_bind(), server.server_activate(), print(os.environ["CARDHOUR_PORT"], flush=True)
server.serve_forever()
"""
SERVING = {"command": "python3 server.py", "files": {"server.py": SERVER}, "serve": True}


def laptop(service, token, **more):
    """An environment with an address and a token, and nothing else of the service's."""
    own = {name: value for name, value in service.env.items() if not name.startswith("CARDHOUR_")}
    return own | {"CARDHOUR_URL": service.url, "CARDHOUR_TOKEN": token, **more}


@contextmanager
def running(environment, *arguments):
    """The command's process, with the `url` that it printed, and its `port`."""
    command = [CARDHOUR, *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            process.url = process.stdout.readline().strip()
            assert process.url, process.stderr.read()
            process.port = urlsplit(process.url).port
            yield process
        finally:
            process.kill()


def connected(port):
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def ask(port, words):
    """What the server answers, or nothing if the connection is lost."""
    with connected(port) as connection:
        connection.sendall(words)
        try:
            return connection.recv(100)
        except ConnectionError:
            return b""


def answers(port):
    return until(lambda: ask(port, b"hello") == b"hello")
