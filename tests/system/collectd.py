# SPDX-License-Identifier: GPL-2.0-only
"""Debian's collectd with the plugin loaded, and what it has written."""

import os
import re
import select
import shutil
import signal
import subprocess

import pytest

from lab import PATIENCE, STAGE, until

COLLECTD = shutil.which("collectd") or shutil.which("collectd", path="/usr/sbin")
needs_collectd = pytest.mark.skipif(not COLLECTD, reason="collectd is not installed")
PLUGINS = "/usr/lib/collectd"
LOAD = f'PluginDir "{STAGE}/lib/collectd"\nLoadPlugin pmulua\n'


def needs_plugins(*names):
    """Debian's collectd-core leaves out the libraries that its plugins link."""
    def loads(name):
        done = subprocess.run(["ldd", f"{PLUGINS}/{name}.so"], capture_output=True, text=True)
        return done.returncode == 0 and "not found" not in done.stdout

    missing = [name for name in names if not loads(name)]
    return pytest.mark.skipif(bool(missing), reason=f"these collectd plugins cannot load: {missing}")


def subject(name):
    """As the manual says that a name is written in an identifier."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:40]
    value = 0x811c9dc5
    for byte in name.encode():
        value = (value ^ byte) * 0x01000193 & 0xffffffff
    return name if plain == name else f"{plain}-{value:08x}"


def write_graphite(carbon, rates=False):
    return f'''
        LoadPlugin write_graphite
        <Plugin write_graphite>
          <Node "{"rates" if rates else "totals"}">
            Host "127.0.0.1"
            Port "{carbon.port}"
            StoreRates {str(rates).lower()}
            Prefix "{"rates." if rates else ""}"
          </Node>
        </Plugin>'''


class Collectd:
    """One to a lab. `under` is a program that runs it."""

    def __init__(self, lab, config, interval=0.2, host="host", under=(), wait=True):
        self.lab, self.host = lab, host
        path = lab.write("collectd.conf", f'''
            Hostname "{host}"
            BaseDir "{lab.folder}"
            PIDFile "{lab.folder}/collectd.pid"
            Interval {interval}
            LoadPlugin logfile
            <Plugin logfile>
              File "{lab.folder}/collectd.log"
              PrintSeverity true
              Timestamp false
            </Plugin>
            LoadPlugin csv
            <Plugin csv>
              DataDir "{lab.folder}/values"
            </Plugin>
            {config}
            ''')
        with (lab.folder / "collectd.stderr").open("wb") as stderr:
            self.process = self.spawn([*under, COLLECTD, "-C", path], stdout=stderr, stderr=stderr)
        if wait:
            self.logs("entering read-loop")

    def spawn(self, argv, **options):
        return self.lab.spawn([*argv, "-f"], **options)

    def runs(self):
        return self.process.poll() is None

    @classmethod
    def with_scripts(cls, lab, *scripts, more="", load=LOAD, **options):
        lines = "".join(f'Script "{lab.rules(script, f"rules{i}.lua")}"\n'
                        for i, script in enumerate(scripts))
        return cls(lab, f"{more}\n{load}<Plugin pmulua>\n{lines}</Plugin>", **options)

    @property
    def log(self):
        return self.lab.read("collectd.log")

    @property
    def complaints(self):
        """Without those that come of a busy machine, or of being stopped in the middle of a dispatch."""
        return [line for line in self.log.splitlines()
                if re.search(r"^\[(error|warning)\]|too old", line)
                and not re.search("left after shutting down|above its read interval", line)]

    def until(self, condition, what):
        def met():
            assert self.runs(), self.log + self.lab.read("collectd.stderr")
            return condition()

        return until(met, what)

    def logs(self, text):
        self.until(lambda: text in self.log, repr(text))

    def identifiers(self):
        """The csv plugin ends each file's name with the date."""
        root = self.lab.folder / "values"
        return {str(path.relative_to(root))[:-len("-YYYY-MM-DD")] for path in root.glob("*/*/*")}

    def points(self, identifier):
        """Times and values, oldest first."""
        paths = sorted((self.lab.folder / "values").glob(f"{self.host}/{identifier}-????-??-??"))
        lines = [line for path in paths for line in path.read_text().split("\n")[1:-1]]
        return sorted(tuple(map(float, line.split(","))) for line in lines)

    def series(self, identifier):
        return [value for _, value in self.points(identifier)]

    def reaches(self, identifier, value):
        """Then it waits for two more values, to see that the series stays there."""
        self.until(lambda: sum(seen >= value for seen in self.series(identifier)) > 2,
                   f"{identifier} to reach {value}")
        assert self.series(identifier)[-1] == value, self.series(identifier)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0


class Daemonised(Collectd):
    """It leaves the process group that the lab would end, so use it in a `with`."""

    def spawn(self, argv, **options):
        parent = self.lab.spawn(argv, **options)
        assert parent.wait(PATIENCE) == 0
        self.pidfd = os.pidfd_open(int(until(lambda: self.lab.read("collectd.pid"), "its pid")))
        return parent

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.runs():
            signal.pidfd_send_signal(self.pidfd, signal.SIGKILL)
        os.close(self.pidfd)

    def runs(self, patience=0):
        return not select.select([self.pidfd], [], [], patience)[0]

    def stop(self):
        signal.pidfd_send_signal(self.pidfd, signal.SIGTERM)
        assert not self.runs(PATIENCE)
        assert not self.lab.read("collectd.pid"), "it did not get as far as removing its pid file"
