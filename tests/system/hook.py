# SPDX-License-Identifier: GPL-2.0-only
"""An HTTP server on loopback that keeps what is posted to it, and answers as a test says."""

import json
import os
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

HANG, HANG_UP = "hang", "hang up"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = hook.answers.pop(0) if hook.answers else 200
        hook.posts.append(SimpleNamespace(path=self.path, headers=self.headers, body=body,
                                          json=json.loads(body.decode())))
        if answer == HANG:
            hook.released.wait()
        if answer in (HANG, HANG_UP):
            return
        echo = f"{self.path} {self.headers}".encode()  # as error pages do, secrets and all
        self.send_response(answer)
        self.send_header("Content-Length", str(len(echo)))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(echo)

    def log_message(self, *_):
        pass


class Hook(ThreadingHTTPServer):
    """`answers` are for the next posts; after them it accepts everything."""

    tls = None

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.posts, self.released = [], [], threading.Event()

    def use_tls(self, folder):
        """Gives the certificate, which it has signed itself."""
        if not shutil.which("openssl"):
            pytest.skip("openssl is not installed")
        certificate, key = folder / "hook.crt", folder / "hook.key"
        subprocess.run([*"openssl req -x509 -newkey ed25519 -nodes -subj /CN=hook".split(),
                        "-out", certificate, "-keyout", key, "-addext", "subjectAltName=IP:127.0.0.1"],
                       check=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.url = self.url.replace("http", "https")
        return certificate

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address


@pytest.fixture(name="hook")
def serve(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Hook() as hook:
        threading.Thread(target=hook.serve_forever, args=[0.01], daemon=True).start()
        yield hook
        hook.released.set()
        hook.shutdown()
