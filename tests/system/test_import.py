# SPDX-License-Identifier: GPL-2.0-only
"""Text files as tapes: what real runs write, and what becomes of it in people's hands."""

import csv
import gzip
import io
import json
import os
import random
import re
import shutil
import subprocess

import pytest
from pytest import approx

from lab import BUILD, MS, PATIENCE, PMULUA, WORKLOAD, Code, both_engines, watch

TAPE = BUILD / "tests/bin/tape"
LATE, LOST, EXIT, RAN, GONE, SHORT, BACKLOG, PRESENT = 1, 2, 8, 16, 32, 64, 128, 512


class Tape:
    def __init__(self, content, *args):
        data = content if isinstance(content, bytes) else content.encode(errors="surrogateescape")
        done = subprocess.run([TAPE, "-", *args], input=data, capture_output=True, timeout=PATIENCE,
                              env={**os.environ, "TZ": "UTC"})
        assert done.returncode in (0, 1), done.stderr
        self.refused, self.said = done.returncode == 1, done.stderr.decode(errors="replace")
        self.entries = [json.loads(line) for line in done.stdout.splitlines()]
        self.batches = [entry for entry in self.entries if "rows" in entry]
        self.rows = [row for batch in self.batches for row in batch["rows"]]
        for row in self.rows:
            row["name"] = os.fsdecode(bytes.fromhex(row["name"]))
        for a, b in zip(self.batches, self.batches[1:]):
            assert a["track"] != b["track"] or (a["end"], a["slots"][1] + 1) == (b["start"], b["slots"][0])

    def column(self, name):
        return [row["values"][name] for row in self.rows]

    def meaning(self):
        return [(batch["track"], batch["end"], batch["flags"],
                 sorted((row["pid"], row["cpu"], row["name"], row["coverage"], sorted(row["values"].items()))
                        for row in batch["rows"])) for batch in self.batches]


def read(content, *args, says=""):
    tape = Tape(content, *args)
    assert not tape.refused and (re.search(says, tape.said) if says else not tape.said), tape.said
    return tape


# What perf and pmulua stat write on this machine

FORMS = {"csv": ["-x,"], "json": ["-j"], "text": []}
PLACES = {"": ("total", ""), "-A": ("cpu", ""), "--per-core": ("name", r"S\d+-D\d+-C\d+"),
          "--per-die": ("name", r"S\d+-D\d+"), "--per-socket": ("name", r"S\d+"),
          "--per-node": ("name", r"N\d+")}


@pytest.fixture(params=["perf", "pmulua"])
def stat(request, lab):
    if request.param == "perf" and not shutil.which("perf"):
        pytest.skip("perf is not installed")

    def run(*args, work=("faults", "3000", "+", "nap", "25"), env=None):
        argv = ["perf" if request.param == "perf" else PMULUA, "stat", "-o", lab.folder / "stat.out",
                "-e", "task-clock,minor-faults,duration_time", *map(str, args), WORKLOAD, *work]
        subprocess.run(argv, check=True, timeout=PATIENCE, capture_output=True,
                       env={**os.environ, "LC_ALL": "C", **(env or {})})
        return (lab.folder / "stat.out").read_text()
    return run


def faults_in(text, timed=True):
    """Without the reader: the number before the event's name, on each line that has a time."""
    number = r'(\d+)(?:[.,]\d{6}", "unit" : "", "event" : ")?\W*minor-faults'
    return sum(int(found[1]) for line in text.splitlines() if not timed or re.search(r"\d\.\d{9}\b", line)
               if (found := re.search(number, line)))


@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("form", FORMS)
def test_every_place_with_its_summary(stat, form):
    for option, (per, name) in PLACES.items():
        text = stat(*FORMS[form], "-a", *option.split(), "-I", 10, "--summary")
        tape = read(text, "folded")
        assert [batch["per"] for batch in tape.batches] == [per], text
        assert all(re.fullmatch(name, row["name"]) for row in tape.rows), text
        assert sum(tape.column("minor-faults")) == faults_in(text) >= 3000, text


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("form", FORMS)
def test_runs_without_intervals_are_appended(stat, form):
    first = faults_in(stat(*FORMS[form]), timed=False)
    text = stat(*FORMS[form], "--append", work=("faults", "500", "+", "nap", "20"))
    tape = read(text, says="^$|line 4: the first event comes again")
    assert [batch["track"] for batch in tape.batches] == [0, 1]
    assert tape.column("minor-faults") == [first, faults_in(text, timed=False) - first] and first >= 3000
    assert [batch["end"] for batch in tape.batches] == approx(tape.column("duration_time"), rel=0.2)
    assert min(tape.column("task-clock")) > 100_000


@pytest.mark.needs("own_processes")
def test_any_separator(stat):
    for separator in ";", "\t", " ", ":", "-", "|", " ;; ":
        text = stat("-x", separator, "-I", 10)
        tape = read(text, "folded")
        assert tape.column("minor-faults") == [faults_in(text)] != [0], text


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("form", FORMS)
def test_threads(lab, stat, form):
    worker = lab.worker()
    worker.do("name 7,a-1,#b")
    text = stat(*FORMS[form], "--per-thread", "-p", worker.pid, "-I", 10)
    tape = read(text, "folded")
    assert [(row["name"], row["tid"], row["values"]["minor-faults"]) for row in tape.rows] == [
        ("7,a-1,#b", worker.pid, 0)], text


@pytest.mark.needs("cgroups")
@pytest.mark.parametrize("form", FORMS)
def test_cgroups(stat, form):
    text = stat(*FORMS[form], "-a", "-G", "/", "-I", 10)
    tape = read(text, "folded")
    assert [(row["name"], row["values"]["minor-faults"]) for row in tape.rows] == [("/", faults_in(text))]


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("stat", ["perf"], indirect=True)
@pytest.mark.parametrize("form", FORMS)
def test_repeats_in_a_locale_with_decimal_commas(stat, form, german):
    text = stat(*FORMS[form], "-r", 2, env={**german, "LC_ALL": ""})
    values, = (row["values"] for row in read(text).rows)
    assert values["minor-faults"] == approx(faults_in(text.replace(".", ""), timed=False), abs=0.5), text
    whole, fraction = re.search(r"(\d+),(\d+)\D+msec", text).groups()
    assert values["task-clock"] == round(float(f"{whole}.{fraction}") * MS)


# Forms that need other hardware, versions or locales

def totals(text, **options):
    return {row["name"] or row["cpu"]: row["values"] for row in read(text, "folded", **options).rows}


@pytest.mark.parametrize("text, expected", [
    ("0.100000001,1,05,msec,task-clock,1050000,100,00,0,CPUs utilized\n"
     "0.100000001,12,,cs,1050000,100,00,11,K/sec\n"
     "1,05,msec,task-clock,1050000,100,00,0,CPUs utilized\n", {-1: {"task-clock": 1_050_000, "cs": 12}}),
    ("0.1,S0-D0-C0,2,12,34,msec,cpu-clock,9,100,00,,\n0.1,S0-D0-C0,2,56,,cs,9,100,00,,\n",
     {"S0-D0-C0": {"cpu-clock": 12_340_000, "cs": 56}}),
    ("0,1;1;6;msec;task-clock;9;100;0;0;CPUs utilized\n", {-1: {"task-clock": 1_060_000}}),
    ("0.1,7,,cs,10,39%,9,100,00,,\n0.1,8,,faults,2.00%,9,100.00,,\n", {-1: {"cs": 7, "faults": 8}}),
    ("0.1,7,,cpu/event=0x3c,umask=1,cmask=2/u,9,100.00,,\n0.1,,,,,0.5,stalled cycles per insn\n",
     {-1: {"cpu/event=0x3c,umask=1,cmask=2/u": 7}}),
    ("0.1,7,,cpu/a=1,b=2/,/x,9,100.00,,\n0.1,8,,cpu/a=1,b=2/,y\\x2dz,9,100.00,,\n0.1,9,,cs,/x,9,100.00,,\n",
     {"/x": {"cpu/a=1,b=2/": 7, "cs": 9}, "y\\x2dz": {"cpu/a=1,b=2/": 8, "cs": None}}),
    ("#a-5,1,ns,duration_time,9,100.00,,\n", {"#a": {"duration_time": 1}}),
    ("0.1,2.512345,,task-clock\n0.1,7,,cs\n", {-1: {"task-clock": 2_512_345, "cs": 7}}),
    ("0.1,2512345,,task-clock:u,9,100.00,,\n", {-1: {"task-clock:u": 2_512_345}}),
    ("0.1,S0-D0-L3-ID0,8,1.25,Joules,power/energy-pkg/,9,100.00,,\n"
     "0.2,S0-D0-L3-ID0,8,0.10,Joules,power/energy-pkg/,9,100.00,,\n",
     {"S0-D0-L3-ID0": {"power/energy-pkg/": 1.35}}),
    ("0.1,1,,A.B [uncore_imc_0],9,100.00,,\n0.1,5,,cs,9,100.00,,\n0.1,2,,A.B [uncore_imc_4],9,100.00,,\n"
     "0.1,1.50,MiB,uncore_imc_0/r/,9,100.00,,\n0.1,2.25,MiB,uncore_imc_1/r/,9,100.00,,\n",
     {-1: {"A.B [uncore_imc_0]": 1, "cs": 5, "A.B [uncore_imc_4]": 2, "A.B": 3, "uncore_imc_0/r/": 1.5,
           "uncore_imc_1/r/": 2.25, "uncore_imc/r/": 3.75}}),
    ("0.1,CPU0,1,,cpu_core/cycles/u,9,100.00,,\n0.1,CPU1,2,,cpu_atom/cycles/u,9,100.00,,\n",
     {0: {"cpu_core/cycles/u": 1, "cpu_atom/cycles/u": 0, "cycles:u": 1},
      1: {"cpu_core/cycles/u": 0, "cpu_atom/cycles/u": 2, "cycles:u": 2}}),
    ('{"interval" : 0.100000001, "cluster" : "S0-D0-CLS4", "counters" : 4, "counter-value" : "1,500000", '
     '"unit" : "msec", "event" : "cpu-clock", "event-runtime" : 9, "pcnt-running" : 100,00, '
     '"metric-value" : "0.5", "metric-unit" : "x", "metric-threshold" : "good"}\n'
     '{"interval" : 0.100000001, "metric-value" : 0.5, "metric-unit" : "y"}\n',
     {"S0-D0-CLS4": {"cpu-clock": 1_500_000}}),
    (" Performance counter stats for 'a' (3 runs):\n\n"
     "       2.512345      cpu-clock (msec)   #  0.9 CPUs utilized\n"
     "     12,34,567      cycles      ( +-  0.40% )  [46.15%]\n             7      A.B [uncore_imc_4]\n\n"
     "   0.0027 +- 0.0001 seconds time elapsed  ( +-  3.43% )\n",
     {-1: {"cpu-clock": 2_512_345, "cycles": 1_234_567, "A.B [uncore_imc_4]": 7, "A.B": 7}}),
    *[(f"  0.100000001   1{mark}234,50 msec task-clock\n"
       f"  0.100000001   21{mark}634      faults   # 1,5 K/sec\n",
       {-1: {"task-clock": 1_234_500_000, "faults": 21_634}}) for mark in ". \xa0\u202f\u2019"],
    ("  0.100000001   21.634      faults\n", {-1: {"faults": 21_634}}),
    ("  0.100000001   1      cs\n  0.100000001   2      cs     web\n", {"/": {"cs": 1}, "web": {"cs": 2}}),
])
def test_other_forms(text, expected):
    assert totals(text) == expected


def test_scaled_values_keep_their_coverage_and_their_sum():
    text = ("0.1,1001,,a,58000000,58.00,,\n0.1,<not counted>,,b,0,0.00,,\n0.1,<not supported>,,c,0,100.00,,\n"
            "0.2,7,,a,1000,3.00,,\n0.2,<not counted>,,b,0,100.00,,\n0.2,<not supported>,,c,0,100.00,,\n")
    assert [row["values"] for row in read(text).rows] == [{"a": 1001, "b": None, "c": None},
                                                          {"a": 7, "b": 0, "c": None}]
    assert totals(text)[-1]["a"] == 1008
    assert read(text).rows[1]["coverage"] == approx(0.03, rel=1e-3)
    further = "  0.100000001  1,001   a  # 1.0 x\n  0.100000001             # 2.0 y   (46.15%)\n"
    assert [(row["values"], row["coverage"]) for row in read(further).rows] == [({"a": 1001}, approx(0.4615))]


def test_what_perf_leaves_in_doubt_is_said():
    line = "{},{},,{},9,100.00,,\n".format
    hybrid = "0.1,9,,cpu_core/cycles/,9,90.00,,\n0.1,8,,cpu_atom/cycles/,1,10.00,,\n"
    assert "cycles" not in totals(hybrid, says="cannot be added up")[-1]
    assert totals(line(0.100001, 1, "cs") + line(0.100001, 2, "cs"), says="line 2: cs is there twice") == {
        -1: {"cs": 1, "cs #2": 2}}
    again = read("".join(line(at, 1, "cs") for at in (0.1001, 0.2002, 0.25, 0.1002, 0.2003)),
                 says="line 4: time starts again")
    assert [batch["track"] for batch in again.batches] == [0, 0, 0, 1, 1]
    assert read("7,,cs,9,100.00,,\n", says="line 1: nothing says how long").column("cs") == [7]
    assert read(line(0.1, 1, "cs") + "50,,cs,9,100.00,,\n", says="line 2: .* not the sum").column("cs") == [1]
    tail = read("".join(line(at, 1, "cs") for at in (50.1, 50.2, 50.3)),
                says="line 1: the run began well before")
    assert tail.batches[0]["start"] == 50_000 * MS
    both = "".join(f"0.1,CPU{cpu},{cpu + 1},,cs,{group},9,100.00,,\n" for group in "ab" for cpu in (0, 1))
    assert totals(both, says="each cgroup is added up") == {"a": {"cs": 3}, "b": {"cs": 3}}


def test_intervals_of_perf():
    times = 0.1003, 0.2009, 0.3012, 0.6120, 0.7124, 0.7500
    tape = read("# started on Thu Jan  1 00:00:09 1970\n"
                + "".join(f"{at},1,,cs,9,100.00,,\n" for at in times))
    assert {(batch["every"], batch["offset"]) for batch in tape.batches} == {(100 * MS, 9000 * MS)}
    assert [(batch["slots"], batch["flags"] - PRESENT) for batch in tape.batches[2:]] == [
        ([2, 2], 0), ([3, 5], LATE), ([6, 6], 0), ([7, 7], SHORT)]


# Our own files

@pytest.mark.needs("own_processes")
@both_engines
def test_our_files_give_what_the_recording_does(lab, engine):
    outputs = Code('{ pmu.csv "out.csv", pmu.jsonl "out.jsonl", pmu.record "run.db" }')
    work = [str(lab.copy(WORKLOAD, '=a,"\\x41')), "faults", "500", "+", "nap", "70", "+", "faults", "900"]
    lab.run(watch(command=work, per="process", engine=engine, events="page-faults,task-clock",
                  every="10ms", output=outputs))
    stored = subprocess.run([TAPE, lab.folder / "run.db"], capture_output=True, check=True).stdout

    def running(batches):
        return [(batch["start"], batch["end"], row["pid"], row["name"], row["flags"] & (EXIT | GONE),
                 row["values"])
                for batch in batches for row in batch["rows"] if row["flags"] & (RAN | EXIT)]
    expected = [json.loads(line) for line in stored.splitlines()]
    for row in (row for batch in expected for row in batch["rows"]):
        row["name"] = bytes.fromhex(row["name"]).decode()
    for name in "out.csv", "out.jsonl":
        tape = read(lab.read(name))
        assert running(tape.batches) == running(expected) and tape.rows[-1]["name"] == '=a,"\\x41'
        assert any(not batch["rows"] and batch["flags"] & PRESENT for batch in tape.batches)


HEADER = "time,mono_ns,duration_ns,coverage,flags,pid,name,faults,proc/rss/,ipc".split(",")


def own(slot, pid, name, faults, rss=4096, flags="", coverage=1, ipc="1.234"):
    return [f"1798206000.{slot:03}340", 86_400_001_000_000 + slot * MS, MS, coverage, flags, pid, name,
            faults, rss, ipc]


OWN = [HEADER, own(1, 4242, "a;b", 21718), own(1, 7, 'x,"\ny', 1, coverage=0.125),
       own(2, 4242, "a;b", 0, 8192),
       own(6, 7, 'x,"\ny', 1234567, ipc=""), own(7, 4242, "a;b", 5, 0, "exit"), own(8, 4242, "é", 3)]
PERF = [[f"0.{slot}0034492{slot}", f"CPU{cpu}", value, unit, event, 1472879, "100.00", "0.015", "K/sec"]
        for slot in range(1, 5) for value, unit,
        event in ((f"{slot}.50", "msec", "cpu-clock"), (21718 * slot, "", "cs"))
        for cpu in (0, 1)]


def save(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def numbers(rows, change):
    return [[change(str(cell)) if re.fullmatch(r"[\d.]+", str(cell)) else cell for cell in row]
            for row in rows]


def localised(rows, thousands, mark):
    def change(text):
        whole, point, fraction = text.partition(".")
        return f"{int(whole):,}".replace(",", thousands) + (mark if point else "") + fraction
    return numbers(rows, change)


SAVED = {
    "CRLF and a BOM": lambda rows: "\ufeff" + save(rows, lineterminator="\r\n"),
    "UTF-16 with tabs": lambda rows: save(rows, delimiter="\t").encode("utf-16"),
    "UTF-16 without a BOM": lambda rows: save(rows).encode("utf-16-be"),
    "titles and blank lines": lambda rows: f"sep=;\nMy run;;;\n\n;;;\n{save(rows, delimiter=';')}\n;;;;;;;\n",
    "quoted and padded": lambda rows: save([row + ["", ""] for row in rows], quoting=csv.QUOTE_ALL),
    "English": lambda rows: save(localised(rows, ",", ".")),
    "German": lambda rows: save(localised(rows, ".", ","), delimiter=";"),
    "French": lambda rows: save(localised(rows, "\u202f", ",")),
    "no trailing zeros": lambda rows: save(numbers(rows, lambda text: f"{float(text):.15g}")),
    "scientific": lambda rows: save(numbers(rows, lambda text: f"{float(text):.15E}")),
}


@pytest.mark.parametrize("how", SAVED)
def test_saved_another_way(how):
    for rows in OWN, PERF:
        assert read(SAVED[how](rows)).meaning() == read(save(rows)).meaning()


def test_rearranged():
    expected = read(save(OWN)).meaning()
    assert read(save([[i or "", *row[::-1]] for i, row in enumerate(OWN)])).meaning() == expected
    assert read(save(OWN[:3] + [HEADER] + OWN[3:])).meaning() == expected
    noted = save([row + ["notes"] for row in OWN])
    assert read(noted, says="line 2: notes holds no numbers").meaning() == expected
    assert read(save(OWN[1:] + [HEADER])).meaning() == expected
    assert read(save(PERF, lineterminator="\r")).meaning() == read(save(PERF)).meaning()
    shuffle = random.Random(1).sample
    for head, rows in ([HEADER], OWN[1:]), ([], PERF):
        orders = [sorted(rows, key=lambda row: str(row[i]), reverse=down) for i in range(8)
                  for down in (False, True)]
        for order in orders + [shuffle(rows, len(rows)) for _ in range(20)]:
            tape = read(save(head + order), says=r"^$|line \d+: time goes back")
            assert tape.meaning() == read(save(head + rows)).meaning(), save(order)


def test_rows_flags_and_gaps():
    tape = read(save(OWN))
    assert [(batch["slots"][0] - 86_400_001, len(batch["rows"]), batch["flags"])
            for batch in tape.batches] == [
        (slot, count, PRESENT) for slot, count in enumerate([2, 2, 0, 0, 0, 2, 2, 2])]
    assert tape.batches[0]["every"] == MS
    assert tape.batches[0]["offset"] == 1798206000_000340000 - 86_400_001_000_000
    assert totals(save(OWN)) == {"a;b": {"faults": 21723, "proc/rss/": 0, "ipc": 3.702},
                                 'x,"\ny': {"faults": 1234568, "proc/rss/": 4096, "ipc": 1.234},
                                 "é": {"faults": 3, "proc/rss/": 4096, "ipc": 1.234}}
    assert tape.rows[1]["coverage"] == 0.125
    unknown = own(1, 2, "'-b", "", flags="lost", coverage=0, rss="", ipc="")
    late = read(save([HEADER, own(1, 1, "a", 9, flags="late"), unknown, own(2, 1, "a", 1, flags="exit")]))
    assert [(row["name"], row["flags"]) for row in late.rows[:3]] == [
        ("a", LATE | RAN | BACKLOG), ("-b", LOST), ("a", RAN | EXIT | GONE)]
    last = own(1, 1, "a", 9, flags="exit")
    reused = read(save([HEADER, last, last, own(1, 1, "a", 5), own(2, 1, "a", 1)]), "folded",
                  says="^standard input: line 3: skipped.*\n$")
    assert reused.column("faults") == [9, 6]
    gone = read(save([HEADER, own(1, 1, "a", 9, flags="exit"), own(3, 2, "b", 1)]))
    assert [batch["flags"] for batch in gone.batches] == [PRESENT, 0, PRESENT]
    whole = read(save([row[:5] + row[7:] for row in (HEADER, OWN[1], OWN[3], OWN[4])]),
                 says="line 4: the rows of the")
    assert [batch["flags"] & LOST for batch in whole.batches] == [0, 0, LOST, 0]


def test_a_late_row_takes_the_slots_that_it_took_live():
    lengths = 5_000_100, 5_001_000, 8_300_000, 5_000_900, 4_999_000, 5_000_000
    rows = [[sum(lengths[:i + 1]), ns, "late" * (ns > 8 * MS), 1] for i, ns in enumerate(lengths)]
    tape = read(save([["mono_ns", "duration_ns", "flags", "cs"], *rows]))
    assert [batch["slots"][1] for batch in tape.batches] == [0, 1, 3, 4, 5, 6]


def test_appended_runs_of_ours():
    def run(start, every, count, unix=0):
        return "".join(f"{(unix + start + i * every) / 1000},{(start + i * every) * MS},{every * MS},1\n"
                       for i in range(1, count + 1))
    head = "time,mono_ns,duration_ns,cs\n"
    booted = read(head + run(500, 1, 3) + run(100, 10, 2, unix=9000))
    assert [(each["track"], each["every"] // MS) for each in booted.batches] == [(0, 1)] * 3 + [(1, 10)] * 2
    read(head + run(0, 100, 9) + run(900, 1, 7),
         says="line 11: this interval and others are far from the 100ms")
    week = read(save([HEADER, own(1, 1, "a", 1), own(600_000_000, 1, "a", 2)]), "folded",
                says="line 3: nothing ran for 600000 s")
    assert week.column("faults") == [3] and week.batches[0]["slots"] == [86_400_001, 686_400_000]


def test_json_lines_with_watches_marks_and_runs():
    def row(of, slot, **more):
        return {"type": "row", "watch": of, "mono_ns": slot * MS, "duration_ns": MS, **more}
    start = {"type": "start", "version": 1, "boot_id": "b", "mono_ns": 1}
    lines = [start, row("a", 1, name="\\xff\\xc3\\xa9", n=2 ** 53), row("b", 1, m=1),
             row("a", 1, name="\\xff😀", n=None),
             row("a", 2, name="other", n=2), {"type": "mark", "mono_ns": MS + 1, "name": "here"},
             {"type": "alert"},
             start, row("a", 3, name="\\x41", n=3), {"type": "lost", "rows": 5}, row("a", 5, name="c", n=4),
             start, row("a", 9, name="c", n=5)]
    tape = read("".join(json.dumps(line) + "\n" for line in lines),
                says="line 10: the subscriber lost 5 rows")
    assert [entry.get("mark") or (entry["track"], entry["end"] // MS, entry["flags"] & LOST)
            for entry in tape.entries] == [
        (0, 1, 0), "here", (0, 2, 0), (0, 3, LOST), (0, 4, LOST), (0, 5, LOST), (1, 1, 0), (2, 9, 0)]
    assert [(row["name"], row["values"]["n"]) for row in tape.rows[:4]] == [
        ("\\xff\\xc3\\xa9", 2 ** 53), ("\udcff😀", None), ("other", 2), ("\\x41", 3)]
    assert tape.rows[2]["key"] == 3


def test_a_spreadsheet_that_rounds():
    def rounded(rows, *columns):
        return save([HEADER] + [[f"{float(cell):.2E}" if i in columns else cell for i, cell in enumerate(row)]
                                for row in rows[1:]])
    tape = read(rounded(OWN, 1, 7), says=r"line 2: 2\.17E\+04 has been rounded")
    assert [len(batch["rows"]) for batch in tape.batches] == [2, 2, 0, 0, 0, 2, 2, 2]
    assert tape.rows[0]["values"]["faults"] == 21700
    assert re.search(r"line \d+: the times have been rounded", Tape(rounded(OWN, 0, 1)).said)


def test_stray_lines_are_reported_by_number():
    lines = save(PERF).splitlines(keepends=True)
    tape = read("".join(lines[:4] + ["done\n", "retry 3 of 5\n", "working...     "] + lines[4:]),
                says=r"^standard input: line 6: skipped.*retry 3 of 5\n$")
    assert tape.meaning() == read(save(PERF)).meaning()
    read("error 1\n" * 1000 + save(PERF), says="(?s)line 1: .* 990 more warnings, for lines 11, 12, ")


@pytest.mark.parametrize("text", [
    save(OWN[:2] + OWN[3:4]), save(PERF[:3]),
    "  0.100000001  1,001  ab  (50.00%)\n  0.200000001  2,002  ab  (50.00%)\n",
    '{"interval" : 0.1, "counter-value" : "12.0", "event" : "a"}\n'
    '{"interval" : 0.2, "counter-value" : "34.0", "event" : "a"}\n',
], ids=["ours", "csv", "text", "json"])
def test_a_cut_last_line_is_never_silent(text):
    whole, count = read(text).meaning(), text.count("\n")
    for end in range(text.rindex("\n", 0, -1) + 4, len(text)):
        tape = Tape(text[:end])
        assert not tape.refused and (tape.meaning() == whole or f"line {count}: " in tape.said), text[:end]


@pytest.mark.parametrize("content, cause", [
    (gzip.compress(b"x"), "compressed with gzip"), (b"PK\3\4xl/", "spreadsheet .* save it as CSV"),
    (b"PERFILE2", "perf stat report"), (b"SQLite format 3\0" + bytes(99), "cannot be piped"),
    (b"\xff\xfe\x00\xdca\x00", "UTF-16"), ("", "no rows"), (save([HEADER]), "no rows"),
    ("hello\n", "it is not a recording"), ('[\n {\n  "a": 1\n', "jq -c"),
    (" time,\n  0.1,\n", "line 1: .*--metric-only"),
    ('{"type":"start","version":2}\n', "line 1: .*version 2"),
    ("watch,alert,state,severity,time,mono_ns\n", "line 1: these are alerts"),
    ("time,mono_ns,cs\n", "line 1: the header has no duration_ns"),
    ("mono_ns,duration_ns,a,a\n9,9,1,2\n", "line 2: there are two columns called a"),
    ('mono_ns,duration_ns,a\n9,9,7\n18,9,"1,234"\n', "line 3: 1,234 may be a fraction or thousands"),
    ("mono_ns,duration_ns,a\n9,9,1,5\n", "line 2: .*more cells than the header"),
    ("mono_ns,duration_ns,a\n9,9,1e20\n", "line 2: a is too big"),
    ("mono_ns,duration_ns,a\n2000000,1000000,1\n3000000,3000000,1\n", "line 3: its interval overlaps"),
    ("0.1,1,,cs,9,100.00\n0.2,CPU0,1,,cs,9,100.00\n", "line 2: it is for another kind"),
    ("0.1,1,,cs,9,100.00\n0.1,2,,cs,9,100.00\n", "line 2: the times have been rounded"),
    ("".join(f"{at},1,,cs,9,100.00\n"
             for at in (1.0001, 2.0002, 3.0003, 0.4001, 0.8002, 1.2003, 1.6004, 2.0005, 2.4)),
     "line 4: time goes back"),
    ("a\n" + "x" * (2 ** 20 + 1), "line 2 is longer than the limit"),
    ("".join(f"0.1,1,,e{i},9,100.00\n" for i in range(1025)), "line 1025: .*limit of 1024 columns"),
], ids=lambda value: str(value)[:24])
def test_refusals_name_their_cause(content, cause):
    tape = Tape(content)
    assert tape.refused and re.search("^standard input: .*" + cause, tape.said), tape.said
