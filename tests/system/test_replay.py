# SPDX-License-Identifier: GPL-2.0-only
"""pmulua replay on files whose every count is known: folding, clocks, actions, outputs and errors."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from lab import MS, PATIENCE, Code, alert, total, until, watch

JSONL = Code('pmu.jsonl "out.jsonl"')
COUNTS = [0, 10, 500, 600, 700, 20, 0, 0, 900, 30]


def perf_csv(lab, name="in.csv", step=0.1001, **events):
    """As perf stat -I 100 -x, writes it, a little later each time."""
    events = events or {"page-faults": COUNTS}
    lab.write(name, "".join(f"{(n + 1) * step:16.9f},{count},,{event},1000,100.00,,\n"
                            for n, counts in enumerate(zip(*events.values())) for event,
                            count in zip(events, counts)))
    return name


def replay(lab, script, *args, status=0, **options):
    return lab.launch("replay", lab.rules(script), *(args or [perf_csv(lab)]), **options).wait(status)


def is_waiting(monitor, stream):
    unread = int.from_bytes(fcntl.ioctl(stream, termios.FIONREAD, bytes(4)), sys.byteorder)
    return unread > 4096 and Path(f"/proc/{monitor.pid}/stat").read_text().split()[2] == "S"


def alerts(lab):
    return [(line["state"], round(line["mono_ns"] / 100.1 / MS), line["value"])
            for line in lab.lines() if line["type"] == "alert"]


@pytest.mark.parametrize("every, counts, warning", [
    ("100ms", COUNTS, ""),
    ("300ms", [510, 1320, 900, 30], ""),
    ("1h", [2760], ""),
    ("1ms", COUNTS, "every is 100ms and not 1ms"),
    ("150ms", [10, 1100, 720, 0, 930], "every is 200ms and not 150ms"),
])
def test_time_is_folded_and_never_split(lab, every, counts, warning):
    told = replay(lab, watch(every=every)).stderr
    assert [row["page-faults"] for row in lab.rows()] == counts
    assert total(lab.rows(), "duration_ns") == 1001 * MS
    assert warning in told and told.count("\n") == bool(warning)


def test_a_window_that_is_too_short_grows_with_its_limit(lab):
    told = replay(lab, watch(output=JSONL) + alert(above=65, window="10ms")).stderr
    assert alerts(lab) == [("firing", 5, 700), ("cleared", 6, 20), ("firing", 9, 900), ("cleared", 10, 30)]
    assert "is 100ms and not 10ms, and its limit has grown" in told


def test_a_budget_is_checked_at_each_interval_of_the_file_and_anew_in_each_run(lab):
    script = watch(every="1h", output=JSONL) + alert(budget=1000)
    script += "pmu.on_exit(function() print(w:totals().page_faults, w:totals().duration_ns) end)"
    monitor = replay(lab, script, perf_csv(lab), "--fail-on-alert", perf_csv(lab, "next.csv"), status=3)
    assert alerts(lab) == 2 * [("firing", 4, 1110)]
    assert [float(word) for word in monitor.stdout.split()] == [5520, 2002 * MS]
    for _ in range(2):  # what a replay has recorded may be replaced
        assert replay(lab, watch(every="100ms", output=Code('pmu.record "both.db"')), "in.csv",
                      "next.csv").stderr == ""
    replay(lab, script, "both.db")
    assert alerts(lab) == 2 * [("firing", 4, 1110)]


def test_pieces_of_a_csv_join_even_within_an_interval(lab):
    ends = [1000 * MS + 10 * MS * n for n in range(1, 21)] + [1214 * MS]
    lines = [f"{1e9 + end / 1e9:.6f},{end},{end - start},1,,{cpu},100\n"
             for start, end in zip([1000 * MS, *ends], ends) for cpu in (0, 1)]
    pieces = {"in.csv": lines[40:], "in-20260102T000000.000000Z.csv": lines[19:40],
              "in-20260101T000000.000000Z.csv": lines[:19]}
    for name, part in pieces.items():
        lab.write(name, "time,mono_ns,duration_ns,coverage,flags,cpu,page-faults\n" + "".join(part))
    told = replay(lab, watch(per="total") + alert(budget=4100), *pieces).stderr
    assert [(row["mono_ns"], row["page-faults"]) for row in lab.rows()] == [(end, 200) for end in ends]
    assert told.count("\n") == 1 and "is 4200," in told


def test_events_are_found_under_other_spellings(lab):
    perf_csv(lab, **{"cs": [1, 2], "PAGE-FAULTS": [3, 4], "instructions:u": [60, 60], "far:away": [7, 8],
                     "cpu_core/cycles/": [10, 10], "cpu_atom/cycles/": [5, 5], "FAR.NAME": [1, 1]})
    events = {1: "context-switches,faults,cycles,cpu_atom/cycles/,far:*,far.name", 2: "major-faults,branches"}
    told = replay(lab, watch(events=events, metrics="ipc", every="1s"), "in.csv").stderr.splitlines()
    assert list(lab.rows()[0].items())[5:] == [
        ("context-switches", 3), ("faults", 7), ("cycles", 30), ("cpu_atom/cycles/", 10), ("far:away", 15),
        ("far.name", 2), ("major-faults", None), ("branches", None), ("instructions", 120), ("ipc", 4)]
    assert len(told) == 3 and 'cannot count "major-faults", "branches"' in told[1]
    assert '"ipc" has the kernel' in told[0] and "instructions:u" in told[2]


@pytest.mark.parametrize("pmus", [("cpu_core", "cpu_atom"), ("armv8_pmuv3_0", "armv8_pmuv3_1"),
                                  ("armv8_cortex_a53", "armv8_cortex_a72")])
def test_kinds_of_core_add_up_once_and_not_if_perf_scaled_them(lab, pmus):
    lines = ("0.1001,1000,,{}/cycles/,600,{share},,\n0.1001,500,,{}/cycles/,400,{share},,\n"
             "0.1001,1,,cs,9,100.00,,\n")
    for share, cycles in ("100.00", 1500), ("50.00", None):
        lab.write("in.csv", lines.format(*pmus, share=share))
        told = replay(lab, watch(events="cycles,cs", every="1s"), "in.csv").stderr
        assert [row["cycles"] for row in lab.rows()] == [cycles]
        assert ('cannot count "cycles"' in told) == (cycles is None)


def test_a_metric_takes_its_events_in_one_mode(lab):
    script = watch(events="cycles:u", metrics="ipc", every="1s")
    counts = {"cycles:u": [10], "instructions": [50]}
    assert "kernel's share" in replay(lab, script, perf_csv(lab, **counts)).stderr
    assert replay(lab, script, perf_csv(lab, **counts, **{"instructions:u": [20]})).stderr == ""
    assert [row["ipc"] for row in lab.rows()] == [2]


def test_no_counts_are_made_up_for_the_lines_that_a_cut_file_lacks(lab):
    lines = lab.read(perf_csv(lab, cs=[1, 1, 1], faults=[500, 700, 9])).splitlines(keepends=True)
    lab.write("in.csv", "".join(lines[:-1]))
    for every, faults in ("100ms", [500, 700, None]), ("1s", [1200]):
        replay(lab, watch(events="cs,faults", every=every), "in.csv")
        assert [row["faults"] for row in lab.rows()] == faults and lab.rows()[-1]["coverage"] < 1


def test_files_with_other_events_and_scales_add_up(lab):
    files = perf_csv(lab, "a.csv", joules=[1, 2], cs=[1, 1]), perf_csv(lab, "b.csv", joules=["0.25", "0.50"])
    told = replay(lab, watch(events="joules,cs", every="1s"), *files).stderr
    assert [(row["joules"], row["cs"]) for row in lab.rows()] == [(3, 2), (0.75, None)]
    assert 'b.csv has no such counts of "cs"' in told


@pytest.mark.parametrize("script, args, status, message", [
    (watch(events="cycles"), ["in.csv"], 1,
     'nothing is left to replay: cannot count "cycles": the file has no such counts; it has "page-faults"'),
    (watch(events="faults,cs") + alert(metric="cs", above="1/s"), ["in.csv"], 1,
     'could never fire: cannot count "cs"'),
    (watch(events="page-fautls"), ["in.csv"], 2, 'did you mean "page-faults"?'),
    (watch(events="{cs,faults"), ["in.csv"], 2, "a closing } is missing"),
    (watch(), ["in.csv", "missing.csv"], 1, "missing.csv"),
    (watch(), ["-q"], 2, "no file is given"),
    (watch(), ["--nonsense", "in.csv"], 2, "unknown option --nonsense"),
], ids=["nothing", "alert", "typo", "syntax", "missing", "no-file", "option"])
def test_refusals_leave_the_outputs_alone(lab, script, args, status, message):
    perf_csv(lab)
    lab.write("out.csv", "precious")
    assert message in replay(lab, script, *args, status=status).stderr
    assert lab.read("out.csv") == "precious"


def test_the_gate_fails_closed(lab):
    replay(lab, watch() + alert(above="1M/s"), "--fail-on-alert", perf_csv(lab))
    told = replay(lab, watch() + alert(below=5, window="2s"), "--fail-on-alert", "in.csv", status=1).stderr
    assert "could not be decided" in told


def test_timers_marks_and_stop_run_on_the_datas_clock(lab):
    script = watch(name="all", every="100ms", output=JSONL) + """local all = w
        pmu.timer("250ms", function()
          pmu.emit { alert = arg[1], value = all:totals().page_faults }
          pmu.mark "tick"
          if all:stats().intervals > 6 then pmu.stop(7) end
        end)
        pmu.on_exit(function() print(all:stats().intervals) end)
    """ + watch(every="100ms", start={"mark": "tick"}, stop={"mark": "tick"})
    assert replay(lab, script, perf_csv(lab), "--", "given", status=7).stdout == "8\n"
    assert [(line["mono_ns"] // MS, line["value"])
            for line in lab.lines() if line.get("alert") == "given"] == [
        (250, 10), (500, 1110), (750, 1830)]
    assert [line["mono_ns"] // MS for line in lab.lines() if line["type"] == "mark"] == [250, 500, 750]
    assert [row["page-faults"] for row in lab.rows()] == [500, 600, 700]


@pytest.mark.parametrize("start", [{"signal": "USR1"}, {"mark": "go"}, {"at": 4e9}])
def test_a_start_that_cannot_come_is_not_waited_for(lab, start):
    assert "its start cannot come" in replay(lab, watch(every="100ms", start=start, duration="300ms")).stderr
    assert [row["page-faults"] for row in lab.rows()] == COUNTS[:3]


def test_nothing_reaches_outside_without_actions(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = "127.0.0.1:%d" % server.getsockname()[1]
        script = watch(command=["touch", "launched"], per="process", every="100ms", output=[
            Code(f'pmu.graphite "{address}"'), Code('pmu.socket "socket"')]) + alert(budget=1, action=[
                Code('pmu.exec { "touch", "ran" }'), Code(f'pmu.webhook "http://{address}/secret"'),
                Code('pmu.signal "CONT"')])
        told = replay(lab, script).stderr
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "would run touch ran" in told and f"would post to the webhook at http://{address}\n" in told
    assert told.count("that takes --actions") == 2 and "would send signal CONT" in told
    assert not {"launched", "ran", "socket"} & set(os.listdir(lab.folder))


def test_with_actions_none_is_dropped_for_haste(lab):
    """A live run keeps only 1,024 firings waiting."""
    action = Code('pmu.exec { "sh", "-c", "echo $PMULUA_VALUE >> values" }')
    perf_csv(lab, **{"page-faults": [count for n in range(1, 1101) for count in (n, 0)]})
    script = watch(every="100ms", output=None) + alert(above=0, window="100ms", action=action)
    replay(lab, script, "--actions", "in.csv")
    assert lab.read("values").split() == [str(n) for n in range(1, 1101)]


def test_graphite_is_waited_for(lab):
    """More than the 16 MiB that a live run would keep for it."""
    count, name = 40_000, "a" * 120
    perf_csv(lab, step=1, **{"page-faults": count * [1]})
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        output = Code('pmu.graphite { "127.0.0.1:%d", prefix = "%s" }' % (server.getsockname()[1], name))
        monitor = lab.launch("replay", "--actions",
                             lab.rules(watch(events={name: "faults"}, every="1s", output=output)), "in.csv")
        with server.accept()[0] as peer:
            until(lambda: is_waiting(monitor, peer), "a full socket")
            text = peer.makefile("rb").read()
    assert monitor.wait().stderr == "" and len(text) > 24 << 20 and text.count(b"_peak ") == count


@pytest.mark.parametrize("output", ['pmu.csv "in.csv"', 'pmu.jsonl "./link"', 'pmu.record "hard"',
                                    'pmu.csv { "in.csv", append = true }'])
def test_an_input_is_never_written(lab, output):
    kept = lab.read(perf_csv(lab))
    (lab.folder / "link").symlink_to("in.csv")
    os.link(lab.folder / "in.csv", lab.folder / "hard")
    with open(lab.folder / "in.csv") as stdin:
        monitor = replay(lab, watch(every="1h", output=Code(output)), "-", stdin=stdin)
    assert "it is being replayed" in monitor.stderr and monitor.stderr.count("\n") == 1
    assert lab.read("in.csv") == kept and "2,760" in monitor.stdout


def test_rotated_files_are_never_deleted(lab):
    old = [perf_csv(lab, f"out-2026010{day}T000000.000000Z.csv") for day in (1, 2)]
    script = watch(every="100ms", output=Code('pmu.csv { "out.csv", rotate = "1kB", keep = 1 }'))
    assert "being replayed" in replay(lab, script, old[0]).stderr and not lab.read("out.csv")
    replay(lab, script, *40 * [perf_csv(lab)])
    assert all(lab.read(name) for name in old)
    assert sum(total(lab.rows(path.name))
               for path in lab.folder.glob("out*") if path.name not in old) == 40 * 2760


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_slow_reader_is_waited_for(lab, interrupted):
    """The output is several times what a live run would queue before it folds."""
    count, name = 30_000, "a" * 200
    perf_csv(lab, step=0.001, **{"page-faults": count * [1]})
    monitor = lab.launch("replay", lab.rules(watch(events={name: "page-faults"}, every="1ms",
                                                   output=Code('pmu.jsonl "-"'))),
                         "in.csv", stdout=subprocess.PIPE)
    until(lambda: is_waiting(monitor, monitor.process.stdout), "a full pipe")
    if interrupted:
        monitor.process.send_signal(signal.SIGINT)
    lines = monitor.process.communicate(timeout=PATIENCE)[0].decode().splitlines()[1:]
    assert monitor.process.returncode == 0 and all(line.endswith(f'"flags":"","{name}":1}}')
                                                   for line in lines)
    assert (len(lines) < count and "interrupted" in monitor.stderr) if interrupted else len(lines) == count
