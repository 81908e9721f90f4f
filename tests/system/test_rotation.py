# SPDX-License-Identifier: GPL-2.0-only
"""Files that are rotated, moved away or deleted while they are written."""

import os
import re
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from collectd import Collectd, needs_collectd
from lab import NOBODY, Code, pick, total, until, watch

pytestmark = pytest.mark.needs("own_processes")
HEADER = "time,mono_ns,duration_ns,coverage,flags,page-faults\n"


def rotated(lab, extension="csv"):
    return sorted(path.name for path in lab.folder.iterdir()
                  if re.fullmatch(rf"out-\d{{8}}T\d{{6}}\.\d{{6}}Z\.{extension}", path.name))


def rows_of(lab, names):
    return [row for name in names for row in lab.rows(name)]


def start(lab, keys="", **options):
    """Writes out.csv, and the same rows to all.csv, which nothing disturbs."""
    job = lab.worker()
    output = Code(f'{{ pmu.csv {{ "out.csv", {keys} }}, pmu.csv "all.csv" }}')
    monitor = lab.start(watch(process=job.pid, per="total", every="1ms", output=output), **options)
    return job, monitor


def test_rotation_by_size_splits_loses_and_doubles_no_row(lab):
    job = lab.worker()
    outputs = [Code(f'pmu.{kind} {{ "out.{kind}", rotate = "2kB" }}') for kind in ("csv", "jsonl", "table")]
    monitor = lab.start(watch(process=job.pid, every="1ms", zeros=True, events="page-faults",
                              output=[*outputs, Code('pmu.csv "all.csv"')]))
    job.do("faults 777")
    monitor.until(lambda: len(rotated(lab)) > 5, "rotations")
    whole = monitor.finish("all.csv")
    names = {kind: [*rotated(lab, kind), f"out.{kind}"] for kind in ("csv", "jsonl", "table")}
    assert rows_of(lab, names["csv"]) == whole and total(whole) == 777
    files = [lab.lines(name) for name in names["jsonl"]]
    assert {lines[0]["type"] for lines in files} == {"start"}
    assert [line["mono_ns"] for lines in files for line in lines[1:]] == [row["mono_ns"] for row in whole]
    tables = [lab.read(name) for name in names["table"]]
    assert all(table.startswith("time ") for table in tables)
    assert sum(line[0].isdigit() for table in tables for line in table.splitlines()) == len(whole)
    for kind in names:
        assert all(1600 < (lab.folder / name).stat().st_size <= 2000 for name in names[kind][:-1])


def test_a_line_end_in_a_name_is_no_place_to_cut(lab):
    job = lab.worker("\n\n\n\n\n\n\n\n")
    monitor = lab.start(watch(process=job.pid, every="1ms", zeros=True, output=Code(
        '{ pmu.csv { "out.csv", rotate = "1kB" }, pmu.csv "all.csv" }')))
    monitor.until(lambda: len(rotated(lab)) > 20, "rotations")
    whole = monitor.finish("all.csv")
    assert rows_of(lab, [*rotated(lab), "out.csv"]) == whole and whole[0]["name"] == job.name


def test_rotation_by_time_keeps_the_mode(lab):
    job, monitor = start(lab, 'rotate = "1s"')
    (lab.folder / "out.csv").chmod(0o640)
    job.do("faults 55")
    monitor.until(lambda: len(rotated(lab)) > 2, "rotations")
    whole, names = monitor.finish("all.csv"), rotated(lab)
    assert rows_of(lab, [*names, "out.csv"]) == whole and total(whole) == 55
    assert len({name.split(".")[0] for name in names}) == len(names)  # one a second
    assert stat.S_IMODE((lab.folder / "out.csv").stat().st_mode) == 0o640


def test_retention_deletes_only_what_rotation_named(lab):
    stamp = "20200101T000000.000000Z"
    earlier = f"out-{stamp}.csv"
    others = [f"out-{stamp}.csv.gz", f"out-{stamp}.jsonl", f"out-a-{stamp}.csv", f"xout-{stamp}.csv",
              "out-20200101.csv", "out-20200101T000000.0Z.csv", "out.csv.1", "out-old.csv"]
    for name in earlier, *others:
        lab.write(name, "precious")
    link, folder = (lab.folder / f"out-{year}0101T000000.000000Z.csv" for year in (2001, 2002))
    link.symlink_to("out-old.csv")
    folder.mkdir()
    job, monitor = start(lab, 'rotate = "1kB", keep = 3')
    monitor.writes(lambda rows: len(rows) > 300, "all.csv")
    whole = monitor.finish("all.csv")
    assert rotated(lab)[:2] == [link.name, folder.name] and earlier not in rotated(lab)
    kept = rows_of(lab, [*rotated(lab)[2:], "out.csv"])
    assert len(rotated(lab)) == 5 and kept == whole[-len(kept):]
    assert {lab.read(name) for name in others} == {"precious"}


def test_an_earlier_runs_file_is_rotated_and_sorts_last_even_if_the_date_went_back(lab):
    lab.write("out-29990101T000000.000000Z.csv", "older")
    lab.write("out.csv", "old")
    lab.run(watch(output=Code('pmu.csv { "out.csv", rotate = "1h", keep = 1 }')), "--", "true")
    assert [lab.read(name) for name in rotated(lab)] == ["old"] and total(lab.rows()) > 0


def test_appending_goes_on_in_a_file_until_its_time_is_over(lab):
    script = watch(every="1h", output=Code('pmu.csv { "out.csv", rotate = "3650d", append = true }'))
    for _ in range(2):
        lab.run(script, "--", "true")
    assert (len(lab.rows()), rotated(lab)) == (2, [])
    os.utime(lab.folder / "out.csv", (1, 1))
    lab.run(script, "--", "true")
    assert (len(lab.rows()), len(rows_of(lab, rotated(lab)))) == (1, 2)


def test_a_link_stays_and_its_file_is_rotated(lab):
    (lab.folder / "link.csv").symlink_to(lab.write("out.csv", "old").name)
    lab.run(watch(output=Code('pmu.csv { "link.csv", rotate = "1GB" }')), "--", "true")
    assert (lab.folder / "link.csv").is_symlink() and total(lab.rows()) > 0
    assert [lab.read(name) for name in rotated(lab)] == ["old"]


@pytest.mark.parametrize("replacement", [None, "", HEADER, "another,header\n1,2"])
def test_a_file_that_was_moved_away_is_followed(lab, replacement):
    job, monitor = start(lab)
    monitor.writes(len)
    os.link(lab.folder / "out.csv", lab.folder / "moved.csv")
    if replacement is None:
        (lab.folder / "out.csv").unlink()
    else:
        lab.write("new", replacement).replace(lab.folder / "out.csv")
    job.do("faults 99")
    whole, text = monitor.finish("all.csv"), lab.read("out.csv")
    assert text.startswith(replacement or HEADER) and text.count(HEADER) == 1
    lab.write("out.csv", text[text.index(HEADER):])
    assert rows_of(lab, ["moved.csv", "out.csv"]) == whole and total(lab.rows()) == 99


def test_a_file_that_was_deleted_or_emptied_begins_again(lab):
    job, monitor = start(lab)
    for remove, count in (os.unlink, 11), (lambda path: os.truncate(path, 0), 22):
        monitor.writes(len)
        monitor.pause()  # so that it is not in the middle of a write
        remove(lab.folder / "out.csv")
        monitor.resume()
        job.do(f"faults {count}")
        monitor.writes(lambda rows: total(rows) == count)
    assert total(monitor.finish()) == 22


def test_rows_wait_for_a_deleted_folder_to_return(lab):
    job, folder = lab.worker(), lab.folder / "logs"
    folder.mkdir()
    monitor = lab.start(watch(process=job.pid, output=Code('pmu.csv "logs/out.csv"')))
    monitor.until(lambda: lab.read("logs/out.csv"), "the header")
    shutil.rmtree(folder)
    job.do("faults 321")
    monitor.says("rows are held")
    folder.mkdir()
    assert total(monitor.finish("logs/out.csv")) == 321


def test_a_link_that_takes_the_files_place_is_not_followed(lab):
    job, monitor = start(lab)
    os.link(lab.folder / "out.csv", lab.folder / "moved.csv")
    (lab.folder / "link").symlink_to(lab.write("other", "precious"))
    (lab.folder / "link").replace(lab.folder / "out.csv")
    job.do("faults 5")
    assert total(monitor.finish("moved.csv")) == 5 and lab.read("other") == "precious"
    assert monitor.stderr.count("rows go on to the file that was moved away") == 1


@pytest.mark.needs("root")
def test_deleting_the_file_on_a_full_disk_makes_room(lab):
    if subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("cannot make a mount namespace")
    (lab.folder / "small").mkdir()
    lab.write("old", HEADER + "\n" * 1_040_000)
    monitor = lab.start(
        watch(process=lab.worker().pid, per="total", every="1ms",
              output=Code('{ pmu.csv { "small/out.csv", append = true }, pmu.csv "all.csv" }')),
        under=["unshare", "-m", "sh", "-c",
               'mount -t tmpfs -o size=1m none small && cp old small/out.csv && exec "$@"', "sh"])
    folder = os.open(f"/proc/{monitor.pid}/cwd/small", os.O_RDONLY)  # it outlives the namespace
    small = Path(f"/proc/self/fd/{folder}")
    monitor.says("until there is room")
    shutil.move(small / "out.csv", lab.folder / "moved.csv")
    whole = monitor.finish("all.csv")
    assert rows_of(lab, ["moved.csv", small / "out.csv"]) == whole
    os.close(folder)


def test_sighup_reopens_an_idle_file_and_truncates_nothing(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, every="1h", output=Code(
        '{ pmu.jsonl "out.jsonl", pmu.csv "out.csv" }')))
    monitor.until(lambda: lab.read("out.jsonl"), "the start line")
    (lab.folder / "out.jsonl").rename(lab.folder / "moved.jsonl")
    monitor.process.send_signal(signal.SIGHUP)
    monitor.until(lambda: lab.read("out.jsonl"), "a new file")
    job.do("faults 8")
    assert total(monitor.finish()) == total(pick(lab.lines(), type="row")) == 8
    assert [line["type"] for line in lab.lines("moved.jsonl") + lab.lines()] == ["start", "start", "row"]


@pytest.mark.parametrize("more", ["", ', pmu.csv "/dev/null"', ', pmu.socket "live.sock"'])
def test_sighup_ends_a_run_that_writes_no_file(lab, more):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, every="1h", output=Code(f'{{ pmu.csv "-"{more} }}')))
    job.do("faults 8")
    monitor.process.send_signal(signal.SIGHUP)
    assert monitor.wait().stdout.endswith(",8\n")


def test_under_nohup_it_does_not(lab):
    monitor = lab.start(watch(process=lab.worker().pid, output=Code('pmu.csv "-"')), under=["nohup"])
    ignored = re.search(r"SigIgn:\s*(\w+)", Path(f"/proc/{monitor.pid}/status").read_text())[1]
    assert int(ignored, 16) & 1 << signal.SIGHUP - 1


@needs_collectd
def test_under_collectd_nothing_is_truncated(lab):
    job = lab.worker()
    lab.write("out.csv", HEADER + "1.0,1,1,1,,1000\n")
    daemon = Collectd.with_scripts(lab, watch(name="db", process=job.pid, per="total", output=Code(
        'pmu.csv { "out.csv", rotate = "1kB", append = false }')))
    job.do("faults 234")
    until(lambda: len(rotated(lab)) > 2, "rotations")
    daemon.stop()
    assert total(rows_of(lab, [*rotated(lab), "out.csv"])) == 1234
    assert len(lab.rows(rotated(lab)[0])) > 1


@pytest.mark.needs("root")
def test_a_folder_that_forbids_rotation_is_found_out_at_the_start(lab):
    (lab.folder / "logs").mkdir(mode=0o755)
    lab.write("logs/out.csv", "precious", 0o666)
    monitor = lab.run(watch(output=Code('pmu.csv { "logs/out.csv", rotate = "1h" }')), "--", "true",
                      user=NOBODY, status=1)
    assert "cannot rotate logs/out.csv: Permission denied" in monitor.stderr
    assert lab.read("logs/out.csv") == "precious"


@pytest.mark.parametrize("output, status, message", [
    *[(f'pmu.csv {{ "x", rotate = {bad} }}', 2, 'such as "1GB"')
      for bad in ('"1M"', '"10ms"', '"5B"', '"-1GB"', '"1/sB"', "1000", '""')],
    ('pmu.csv { "x", keep = 3 }', 2, "add rotate"),
    ('pmu.csv { "x", rotate = "1h", keep = 0 }', 2, "a whole number from 1"),
    ('pmu.csv { "-", rotate = "1h" }', 2, "only a file can be rotated"),
    ('pmu.table { rotate = "1h" }', 2, "only a file can be rotated"),
    ('{ pmu.jsonl { "x", rotate = "1h" }, pmu.jsonl { "x", rotate = "1GB" } }', 2, 'a different "rotate"'),
    ('pmu.csv { "fifo", rotate = "1h" }', 1, "it is not a regular file"),
    ('pmu.csv { ("x"):rep(250), rotate = "1h" }', 1, "File name too long"),
])
def test_mistakes(lab, output, status, message):
    os.mkfifo(lab.folder / "fifo")
    assert message in lab.run(watch(output=Code(output)), "--", "true", status=status).stderr
    assert not list(lab.folder.glob("x*"))
