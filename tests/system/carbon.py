# SPDX-License-Identifier: GPL-2.0-only
"""Debian's carbon-cache on loopback ports of its own, and what it has stored."""

import json
import shutil
import signal
import socket
import subprocess
import time

import pytest

from lab import PATIENCE, until

CARBON = shutil.which("carbon-cache")
FETCH = shutil.which("whisper-fetch")
needs_carbon = pytest.mark.skipif(not (CARBON and FETCH), reason="graphite-carbon is not installed")


def reserve_port():
    """Bound but not listening, it refuses connections and keeps the port from other programs."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class Carbon:
    """Keeps one point a second. It is not running until start(), and can be started again."""

    def __init__(self, lab):
        self.lab, self.process, self.began = lab, None, int(time.time())
        self.holders = reserve_port(), reserve_port()
        self.port, query_port = (holder.getsockname()[1] for holder in self.holders)
        self.address = f"127.0.0.1:{self.port}"
        self.folder = lab.folder / f"carbon{self.port}"
        self.data = self.folder / "whisper"
        self.data.mkdir(parents=True)
        settings = {
            **dict.fromkeys(["STORAGE_DIR", "CONF_DIR", "LOG_DIR", "PID_DIR"], self.folder),
            "LOCAL_DATA_DIR": self.data, "USER": "",
            "LINE_RECEIVER_INTERFACE": "127.0.0.1", "LINE_RECEIVER_PORT": self.port,
            "CACHE_QUERY_INTERFACE": "127.0.0.1", "CACHE_QUERY_PORT": query_port,
            "PICKLE_RECEIVER_PORT": 0, "ENABLE_UDP_LISTENER": False,
            "ENABLE_TAGS": False,  # it would call a web server
            "CARBON_METRIC_INTERVAL": 0, "MAX_CREATES_PER_MINUTE": "inf",
            "MAX_UPDATES_PER_SECOND": "inf", "LOG_UPDATES": False,
        }
        (self.folder / "carbon.conf").write_text(
            "[cache]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items()))
        (self.folder / "storage-schemas.conf").write_text("[all]\npattern = .*\nretentions = 1s:1h\n")

    def __del__(self):
        for holder in self.holders:
            holder.close()

    @property
    def log(self):
        return (self.folder / "carbon.log").read_text()

    def until(self, condition, what):
        def met():
            assert self.process.poll() is None, self.log
            return condition()

        return until(met, what)

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        (self.folder / "carbon.pid").unlink(missing_ok=True)
        with (self.folder / "carbon.log").open("ab") as log:
            self.process = self.lab.spawn(
                [CARBON, f"--config={self.folder}/carbon.conf", f"--pidfile={self.folder}/carbon.pid",
                 "--debug", "start"], stdout=log, stderr=log)
        self.until(self.listens, "carbon to listen")
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        self.process.wait(PATIENCE)

    def metrics(self):
        return {".".join(path.relative_to(self.data).with_suffix("").parts)
                for path in self.data.rglob("*.wsp")}

    def points(self, metric):
        """The known values on disk, by their Unix second."""
        path = self.data / (metric.replace(".", "/") + ".wsp")
        if not path.exists():
            return {}
        done = subprocess.run([FETCH, "--json", f"--from={self.began - 5}", path],
                              capture_output=True, timeout=PATIENCE)
        if done.returncode:  # carbon is still making the file
            return {}
        series = json.loads(done.stdout)
        return {series["start"] + i * series["step"]: value
                for i, value in enumerate(series["values"]) if value is not None}

    def fetch(self, metric):
        """The known values on disk, oldest first."""
        return list(self.points(metric).values())

    def reaches(self, metric, value):
        self.until(lambda: self.fetch(metric)[-1:] == [value], f"{metric} to reach {value}")
