# SPDX-License-Identifier: GPL-2.0-only
"""Data files stay whole and clean, whatever becomes of the disk, and of stdout and stderr."""

import json
import signal

import pytest

from disk import SmallDisk
from lab import MS, PATIENCE, Code, both_engines, pick, total, watch

BOTH = [Code('pmu.csv "out.csv"'), Code('pmu.jsonl "out.jsonl"')]


def check_clean(lab):
    rows = lab.rows()
    assert all(isinstance(row["mono_ns"], int) and None not in row for row in rows)
    assert total(rows) == total(pick(lab.lines(), type="row")) > 0


@both_engines
def test_a_full_disk_folds_rows_until_there_is_room(lab, engine):
    disk, job = SmallDisk(lab, "32m"), lab.worker()
    wide = {f"{'a_long_name' * 10}{i}": "page-faults" for i in range(60)}
    monitor = lab.start(watch(process=job.pid, events=["page-faults", wide], every="1ms", per="total",
                              engine=engine, start={"signal": "USR1"},
                              output=[Code('pmu.jsonl "small/out.jsonl"'), Code('pmu.jsonl "all.jsonl"')]),
                        under=disk.under)
    disk.fill()
    monitor.process.send_signal(signal.SIGUSR1)
    monitor.says("until there is room")
    size, done = (lab.folder / "all.jsonl").stat, 0
    while size().st_size < 8 << 20:
        job.do("faults 10 + nap 10")
        done += 10
    disk.make_room()
    size = (disk.folder / "out.jsonl").stat
    monitor.until(lambda: size().st_size > 7 << 20, "rows to flow again")
    monitor.stop()
    rows = pick(lab.lines(disk.copy("out.jsonl").name), type="row")
    assert total(rows) == done
    longest = max(rows, key=lambda row: row["duration_ns"])
    assert "late" in longest["flags"] and longest["duration_ns"] > 100 * MS
    # What it kept in memory: 2 MiB, and the batch that passed that.
    assert rows.index(longest) * len(json.dumps(longest)) < 5 << 20 and longest is not rows[-1]


@both_engines
def test_a_command_that_floods_every_descriptor_leaves_the_data_clean(lab, engine):
    flood = "for fd in $(seq 40); do yes noise | head -c 1000000 >&$fd && echo $fd >>open; done; true"
    monitor = lab.run(watch(every="1ms", engine=engine, output=BOTH), "--", "bash", "-c", flood)
    check_clean(lab)
    assert lab.read("open").split() == ["1", "2"] and len(monitor.stdout) == 1_000_000


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_no_file_takes_the_place_of_a_closed_stream(lab, closing):
    script = watch(output=BOTH, on_row=Code('function() print "noise" io.stderr:write "noise" end'))
    lab.launch(lab.rules('log = io.open("own.log", "w") ' + script), "--", "true",
               under=["sh", "-c", f'exec "$@" {closing}', "sh"]).process.wait(PATIENCE)
    check_clean(lab)
    assert lab.read("own.log") == ""
