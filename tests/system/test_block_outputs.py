# SPDX-License-Identifier: GPL-2.0-only
"""Live outputs, outward actions and triggers, each run from a block in the real daemon."""

import json
import socket
import time
from pathlib import Path

import pytest

from carbon import Carbon, needs_carbon
from collectd import needs_collectd
from hook import serve  # noqa: F401
from lab import PATIENCE, pick, total, watch
from test_blocks import alert, block, counting, errors, start

pytestmark = [needs_collectd, pytest.mark.needs("own_processes")]


def test_a_subscriber_gets_rows_a_budget_and_marks(lab):
    job = lab.worker()
    daemon = start(lab, counting("db", job, block('Output "socket" "rows.sock"', 'Mode "0660"'),
                                 block('Alert "spent"', 'Metric "page-faults"', 'Budget "1k"')))
    path = lab.folder / "rows.sock"
    assert path.stat().st_mode & 0o777 == 0o660
    with socket.socket(socket.AF_UNIX) as subscriber:
        subscriber.settimeout(PATIENCE)
        subscriber.connect(str(path))
        with subscriber.makefile() as stream:
            assert json.loads(stream.readline())["type"] == "start"
            job.do("faults 1000 + nap 20 + faults 1")
            lab.launch("mark", "deployed").wait()
            daemon.stop()
            lines = list(map(json.loads, stream))
    assert total(lines, type="row") == 1001
    assert [line["value"] for line in pick(lines, type="alert")] == [1001]
    assert len(pick(lines, type="mark")) == 1
    assert errors(daemon) == [] and not path.exists()


@needs_carbon
def test_graphite(lab):
    job, carbon = lab.worker(), Carbon(lab).start()
    daemon = start(lab, counting("db", job, block(f'Output "graphite" "{carbon.address}"',
                                                  'Prefix "lab."', 'Host "h"')))
    job.do("faults 321")
    carbon.reaches("lab.h.pmulua-db.derive-page-faults", 321)
    daemon.stop()
    assert errors(daemon) == []


def test_a_webhook_and_a_signal(lab, hook):
    job = lab.worker()
    post = block(f'Action "webhook" "{hook.url}/in"', block("Headers", 'Team "storage"'),
                 'Headers "X-Other: 1"')
    daemon = start(lab, block('Watch "db"', f"Process {job.pid}", 'Every "10ms"', alert(
        "busy", 'Action "signal" "STOP"', post, f'OnClear "webhook" "{hook.url}/out"')))
    job.begin("faults 10")
    daemon.until(lambda: ") T " in Path(f"/proc/{job.pid}/stat").read_text(), "the signal")
    job.kill()
    daemon.until(lambda: len(hook.posts) == 2, "both posts")
    daemon.stop()
    posts = {post.path: post for post in hook.posts}
    assert (posts["/in"].json["pid"], posts["/out"].json["reason"]) == (job.pid, "exited")
    assert [posts["/in"].headers[name] for name in ("Team", "X-Other")] == ["storage", "1"]
    assert errors(daemon) == []


def test_one_mark_starts_a_block_and_a_script(lab):
    job = lab.worker()
    script = lab.rules(watch(name="lua", process=job.pid, per="total", start={"mark": "go"}))
    daemon = start(lab, f'Script "{script}"', counting("db", job, block("Start", 'Mark "go"')))
    job.do("faults 500")
    lab.launch("mark", "go").wait()
    job.do("faults 40")
    for name in "db", "lua":
        daemon.reaches(f"pmulua-{name}/derive-page-faults", 40)
    daemon.stop()
    assert errors(daemon) == [] and list((lab.folder / "runtime").iterdir()) == []


def test_a_block_keeps_to_its_times_and_rotates(lab):
    job, begin = lab.worker(), time.time() + 2
    daemon = start(lab, counting(
        "db", job, block("Start", f"At {begin:.3f}"), block("Stop", f"At {begin + 0.5:.3f}"),
        block('Output "csv" "out.csv"', 'Rotate "1kB"')))
    daemon.until(lambda: time.time() > begin + 1, "the stop")
    daemon.stop()
    files = sorted(lab.folder.glob("out*.csv"))
    rows = [row for path in files for row in lab.rows(path.name)]
    assert len(files) > 1 and errors(daemon) == []
    assert rows[0]["time"] > begin - 0.001 and rows[-1]["time"] > begin + 0.499
    assert rows[-1]["time"] < begin + 0.9


def test_an_absence_fires_and_clears(lab):
    daemon = start(lab, block('Watch "db"', f'Process "{lab.name("job")}"', 'Every "10ms"',
                              block('Alert "down"', 'Absent "50ms"', 'Severity "failure"')))
    daemon.logs("severity = FAILURE")
    lab.worker()
    daemon.logs("severity = OKAY")
