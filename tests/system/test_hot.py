# SPDX-License-Identifier: GPL-2.0-only
"""Which code `pmulua report` and `export` name, and how sure they say that they are."""

import os
import re
import statistics

import pytest

from hot import build, change, folded, line_of, record, report, tool
from lab import Code

pytestmark = pytest.mark.needs("own_processes")
LIBRARY = "libhot.so"


def ending(stacks, end):
    return sum(count for stack, count in stacks.items() if stack.endswith(end))


@pytest.mark.parametrize("flags", ["-fPIE -pie", "-fno-PIE -no-pie"])
def test_an_exited_program_and_its_library_are_named_to_the_line(lab, flags):
    build(lab, *flags.split())
    record(lab, "heavy", 18000, "light", 2000, "shared", 300, "mangled", 290, "last", 50)
    text, rows = report(lab)
    for name, samples, module in ("heavy", 18050, "hot"), ("light", 2000, "hot"), ("shared", 300, LIBRARY):
        assert (rows[name].samples, rows[name].module, rows[name].line) == (samples, module, line_of(name))
    assert rows["shared"].tie and rows["space::poke(char volatile*)"].tie
    assert not rows["heavy"].tie and not rows["light"].tie
    assert "Precise level" in text and "no skid" in text and "none lost or throttled" in text
    stacks = folded(lab)
    assert f"samples {sum(stacks.values()):,};" in text
    assert ending(stacks, ";light") == 2000 and all(stack.startswith("hot;") for stack in stacks)
    assert sum(count for stack, count in stacks.items() if ";main;last_call;finish;" in stack) >= 50


def test_intervals_hold_the_truth_95_times_in_100(lab):
    build(lab)
    record(lab, "trials", 100, period=13, stacks=False)
    rows = report(lab)[1]
    assert rows["heavy"].share == pytest.approx(90, abs=1.5)
    assert rows["light"].share == pytest.approx(10, abs=0.9)
    trials = [report(lab, "--process", f"trial{seed}")[1]["light"] for seed in range(100)]
    # Right intervals fail this less than once in 10,000 runs, and wide ones fail the next.
    assert sum(row.low <= 10 <= row.high for row in trials) >= 86
    assert statistics.mean(row.high - row.low for row in trials) == pytest.approx(8.4, abs=0.5)


def test_unequal_weights_widen_an_interval_and_losses_are_told(lab):
    build(lab)
    start, end = record(lab, "pause", 0, "heavy", 81, "light", 182, "pause", 0, stacks=False)
    change(lab, """DELETE FROM samples WHERE frame NOT IN
                   (SELECT frame FROM samples GROUP BY frame HAVING count(*) IN (81, 182))""")
    heavy = report(lab)[1]["heavy"]
    assert (heavy.share, heavy.low, heavy.high) == (30.8, 25.5, 36.7)  # Wilson's is 25.53 to 36.62
    change(lab, """UPDATE samples SET weight = 10 WHERE frame IN
                   (SELECT frame FROM samples GROUP BY frame HAVING count(*) = 81);
                   UPDATE profiles SET skid = 'some', precise_asked = 3, precise = 1;
                   INSERT INTO gaps SELECT watch, column1, mono_ns + unix_offset_ns, mono_ns, cpu, 1234
                   FROM (SELECT * FROM samples JOIN tasks ON task = id LIMIT 1),
                        (VALUES ('lost'), ('throttled'))""")
    text, rows = report(lab, "--from", start, "--to", end)
    # 992^2 / 8282 = 118.8 samples, for which Wilson's is 73.74 to 87.58.
    assert (rows["heavy"].share, rows["heavy"].low, rows["heavy"].high) == (81.7, 73.7, 87.6)
    for words in ("as telling as 119", "1,234 samples were lost", "throttled sampling 1 time", "may skid",
                  "Precise level 1 (3 was asked for)"):
        assert words in text
    assert folded(lab) == {"hot;heavy": 810, "hot;light": 182}
    assert "were lost" in lab.launch("export", "run.db", "-o", "a.folded").wait().stderr


def test_a_timer_that_cannot_keep_its_period_is_told(lab):
    build(lab)
    record(lab, "heavy", 20_000, event="cpu-clock", period="100us", stacks=False)
    for weight, told in (100_000, False), (300_000, True):
        change(lab, f"UPDATE samples SET weight = {weight}")
        assert (f"stands for {weight:,} ns on average" in report(lab)[0]) == told


def test_a_phase_shows_only_in_its_time_and_process(lab):
    build(lab)
    start, end = record(lab, *"heavy 500 pause 2 light 400 pause 2 name later shared 300".split())
    record(lab, output=Code('pmu.record { path = "run.db", append = true }'), per="total")
    for options, expected in [(f"--to {start}", {"heavy": 500}), (f"--from {end}", {"shared": 300}),
                              (f"--from {start} --to {end}", {"light": 400}),
                              ("--process lat*", {"shared": 300})]:
        rows, stacks = report(lab, *options.split())[1], folded(lab, *options.split())
        for name in "heavy", "light", "shared":
            assert (rows[name].samples if name in rows else 0) == expected.get(name, 0)
            assert ending(stacks, ";" + name) == expected.get(name, 0)


@pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_stripped_file_takes_only_its_own_debug_file(lab, link):
    build(lab, link, "-O1")
    tool(lab, "objcopy", "--only-keep-debug", "hot", "other.debug")
    build(lab, link)
    tool(lab, "objcopy", "--only-keep-debug", "hot", "hot.debug")
    tool(lab, "objcopy", "--strip-all", "--add-gnu-debuglink=hot.debug", "hot")
    record(lab, "heavy", 900)
    assert report(lab)[1]["heavy"].line == line_of("heavy")
    (lab.folder / "hot.debug").rename(lab.folder / "own.debug")
    (lab.folder / "other.debug").rename(lab.folder / "hot.debug")
    rows = report(lab)[1]
    assert [name for name in rows if rows[name].module == "hot"] == ["[hot]"] and rows["[hot]"].samples >= 900
    for first, rest in re.findall(r"Build ID: (..)(\w+)", tool(lab, "readelf", "-n", "hot")):
        os.renames(lab.folder / "own.debug", lab.folder / f"debug/.build-id/{first}/{rest}.debug")
        rows = report(lab, env={**os.environ, "PMULUA_DEBUG_DIR": "debug"})[1]
        assert rows["heavy"].line == line_of("heavy")


@pytest.mark.parametrize("link, words", [("-Wl,--build-id", "has another build id"),
                                         ("-Wl,--build-id=none", "may not be the file that ran")])
def test_a_rebuilt_or_missing_file_gives_no_names(lab, link, words):
    def check(words):
        text, rows = report(lab)
        assert words in text and rows["shared"].samples == 100
        assert [name for name in rows if rows[name].module == "hot"] == ["[hot]"]
        assert ending(folded(lab), ";[hot]") >= 900

    build(lab, link)
    record(lab, "heavy", 900, "shared", 100)
    build(lab, link, "-Dheavy=innocent", "-fstack-protector-all")
    check(words)
    (lab.folder / "hot").unlink()
    check(f"{lab.folder}/hot is missing")
    os.mkfifo(lab.folder / "hot")
    check("so its code has no names")


def test_a_copy_under_its_build_id_stands_in_for_a_replaced_file(lab):
    build(lab)
    record(lab, "heavy", 900)
    first, rest = re.search(r"Build ID: (..)(\w+)", tool(lab, "readelf", "-n", "hot")).groups()
    copy, env = lab.folder / f"debug/.build-id/{first}/{rest}", {**os.environ, "PMULUA_DEBUG_DIR": "debug"}
    os.renames(lab.folder / "hot", copy)
    build(lab, "-Dheavy=innocent")
    text, rows = report(lab, env=env)
    assert rows["heavy"].line == line_of("heavy") and "no names" not in text
    (lab.folder / "hot").rename(copy)
    assert "hot is missing" in report(lab, env=env)[0]


def test_a_gap_reaches_back_only_to_the_last_sample(lab):
    build(lab)
    start, end = record(lab, *"heavy 500 pause 2 light 400 pause 2 shared 300".split())
    change(lab, f"""DELETE FROM samples WHERE mono_ns + (SELECT unix_offset_ns FROM tasks) > {end}e9 - 5e5;
                    INSERT INTO gaps SELECT watch, 'lost', {end}e9 + 1e6, {end}e9 + 1e6 - unix_offset_ns,
                    NULL, 300 FROM tasks LIMIT 1""")
    assert "300 samples were lost" in report(lab, "--to", end)[0]
    assert "none lost" in report(lab, "--to", start)[0]


@pytest.mark.needs("root")
def test_the_kernel_and_jit_code_are_named_and_names_stay_text(lab):
    build(lab)
    record(lab, "kernel", 5000, "name", "a;b\n\x1b", "jit", "fn; <b>\x1b[2J")
    text, rows = report(lab)
    name, first = next(iter(rows.items()))
    assert first.module == "[kernel]" and first.samples >= 5000 and not name.startswith("[")
    assert (rows[r"fn; <b>\x1b[2J"].samples, rows[r"fn; <b>\x1b[2J"].module) == (700, "[jit]")
    stacks = folded(lab)
    assert sum(count for stack, count in stacks.items() if re.search(r";\w*sys_read;", stack)) >= 5000
    assert ending({stack: count for stack, count in stacks.items() if stack.startswith(r"a\x3bb\x0a\x1b;")},
                  r";fn\x3b <b>\x1b[2J") == 700


@pytest.mark.needs("root", "all_processes")
def test_a_cgroups_samples_are_chosen_by_its_path(lab):
    build(lab)
    (one, first), (_, second) = lab.cgroup("a"), lab.cgroup("b")
    run = lab.start(f"""pmu.profile {{ event = "page-faults", period = 1, cgroup = "{one[:-1]}*",
                                      output = pmu.record "run.db" }}""")
    for cgroup, work in (first, "heavy 300"), (second, "light 200"):
        tool(lab, "sh", "-c", f'echo $$ >"$0/cgroup.procs" && exec ./hot {work}', cgroup)
    run.stop()
    rows = report(lab, "--process", one)[1]
    assert rows["heavy"].samples == 300 and "light" not in rows and report(lab)[1]["light"].samples == 200
