"""A real S3 server on loopback, behind a relay that counts its traffic."""

import os
import socket
import socketserver
import subprocess
import threading
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from workspace import wait_until

KEY = "test-access-key"
SECRET = "test/secret+0123456789"
NO_MICROMAMBA = 77


def server_program():
    found = subprocess.run(
        [Path(__file__).parent / "minio"], stdout=subprocess.PIPE, text=True, check=False
    )
    if found.returncode == NO_MICROMAMBA and os.environ.get("CI") != "true":
        pytest.skip("the S3 server comes from conda-forge, and micromamba is missing")
    assert found.returncode == 0, "the S3 server cannot be installed without micromamba"
    return found.stdout.strip()


def aws_variables(port):
    """All that AWS's library would otherwise look for in files or on the network."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


class Relay(socketserver.ThreadingTCPServer):
    """Holds its port while the server is down, and then hangs up on every client."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.target = None
        self.turned_away = 0
        self.requests = []  # The start of each request, such as b"GET /bucket/key HTTP/1.1".
        self.downloads = []  # The sizes of the pieces that the server has sent.

    def finish_request(self, client, _address):
        if (port := self.target) is None:
            self.turned_away += 1
            return
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
            answers = threading.Thread(target=self.pass_on, args=(server, client, self.answered))
            answers.start()
            self.pass_on(client, server, self.asked)
            answers.join()

    def asked(self, data):
        if data.startswith((b"GET /", b"HEAD /", b"PUT /", b"POST /", b"DELETE /")):
            self.requests.append(data.split(b"\r\n")[0])

    def answered(self, data):
        self.downloads.append(len(data))

    @staticmethod
    def pass_on(source, sink, record):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                record(data)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Server:
    def __init__(self, folder):
        self.command = [server_program(), "--certs-dir", folder / "certs", "server", "--quiet"]
        self.folder = folder
        self.relay = Relay()
        self.port = self.relay.server_address[1]
        threading.Thread(target=self.relay.serve_forever, daemon=True).start()
        self.start()

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        environment = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        # With `--pdeathsig` the server ends with the tests, even if they are killed.
        command = ["setpriv", "--pdeathsig", "KILL", *self.command]
        self.process = subprocess.Popen(
            [*command, "--address", f"127.0.0.1:{port}", self.folder / "data"], env=environment
        )
        wait_until(lambda: self.is_ready(port))
        self.relay.target = port

    def is_ready(self, port):
        assert self.process.poll() is None, "the S3 server has ended"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/minio/health/cluster"):
            return True
        return False

    def stop(self):
        self.relay.target = None
        self.process.kill()
        self.process.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def forget_traffic(self):
        self.relay.requests.clear()
        self.relay.downloads.clear()
