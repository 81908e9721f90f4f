# SPDX-License-Identifier: GPL-2.0-only
"""Debian's collectd with the plugin loaded, and what it has written."""

import shutil
import signal

import pytest

from lab import PATIENCE, STAGE, until

COLLECTD = shutil.which("collectd") or shutil.which("collectd", path="/usr/sbin")
needs_collectd = pytest.mark.skipif(not COLLECTD, reason="collectd is not installed")
LOAD = f'PluginDir "{STAGE}/lib/collectd"\nLoadPlugin pmulua\n'


class Collectd:
    def __init__(self, lab, config, interval=0.2):
        self.lab = lab
        path = lab.write("collectd.conf", f'''
            Hostname "host"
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
            self.process = lab.spawn([COLLECTD, "-f", "-C", path], stdout=stderr, stderr=stderr)
        self.logs("entering read-loop")

    @classmethod
    def with_scripts(cls, lab, *scripts, more=""):
        lines = "".join(f'Script "{lab.rules(script, f"rules{i}.lua")}"\n'
                        for i, script in enumerate(scripts))
        return cls(lab, f"{more}\n{LOAD}<Plugin pmulua>\n{lines}</Plugin>")

    @property
    def log(self):
        return self.lab.read("collectd.log")

    def until(self, condition, what):
        def met():
            assert self.process.poll() is None, self.log + self.lab.read("collectd.stderr")
            return condition()

        return until(met, what)

    def logs(self, text):
        self.until(lambda: text in self.log, repr(text))

    def identifiers(self):
        """The csv plugin ends each file's name with the date."""
        root = self.lab.folder / "values"
        return {str(path.relative_to(root))[:-len("-YYYY-MM-DD")] for path in root.glob("*/*/*")}

    def series(self, identifier):
        paths = sorted((self.lab.folder / "values").glob(f"host/{identifier}-????-??-??"))
        lines = [line for path in paths for line in path.read_text().split("\n")[1:-1]]
        return [value for _, value in sorted(tuple(map(float, line.split(","))) for line in lines)]

    def reaches(self, identifier, value):
        """Then it waits for two more values, to see that the series stays there."""
        self.until(lambda: sum(seen >= value for seen in self.series(identifier)) > 2,
                   f"{identifier} to reach {value}")
        assert self.series(identifier)[-1] == value

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0
