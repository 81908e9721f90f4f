# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of actions share: an alert that is easy to fire, and a look at the processes."""

from pathlib import Path

from lab import Code, lua, watch

SAY = "function(a) print(a.state) end"


def make(kind, *items, **keys):
    return f"pmu.{kind} {lua({**dict(enumerate(items, 1)), **keys})}"


def rules(job, action, on_clear=None, alert={}, **keys):
    """Fires at the job's first page fault, and clears when it exits."""
    alert = {"name": "busy", "metric": "page-faults", "above": 0, "window": "10m", **alert,
             "action": Code(f"{{ {action} }}"), "on_clear": Code(f"{{ {on_clear or ''} }}")}
    return watch(**{"name": "db", "process": job.pid, **keys}) + f"w:alert {lua(alert)}\n"


def proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def status(pid, key):
    """The first word of that line of /proc/PID/status, or None if the process has gone."""
    return next((line.split()[1] for line in proc(pid, "status").split("\n")
                 if line.startswith(key + ":")), None)


def children(parent):
    pids = [int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()]
    return [pid for pid in pids if status(pid, "PPid") == str(parent)]


def helper_of(parent):
    [helper] = [pid for pid in children(parent) if status(pid, "Name") == "pmulua-spawn"]
    return helper


def warnings(monitor):
    return [line.removeprefix("pmulua: warning: ") for line in monitor.stderr.splitlines()
            if not line.startswith("pmulua: watching")]
