# SPDX-License-Identifier: GPL-2.0-only
"""The installed library, from programs that are built with pkg-config."""

import errno
import json
import math
import os
import re
import shutil
import subprocess

import pytest

from lab import PATIENCE, PMULUA, SOURCE, STAGE, Code, Monitor, both_engines, pick, total, watch
from sanitizers import FLAGS

ENVIRONMENT = {**os.environ, "PKG_CONFIG_PATH": f"{STAGE}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{STAGE}/lib"}
LANGUAGES = {"c": ["cc", "-std=gnu99"], "c++": ["g++", "-std=c++11"]}
EXAMPLES = re.findall(r"^```c\n(.*?)^```$", (SOURCE / "docs/library.md").read_text(), re.M | re.S)
counts = pytest.mark.needs("own_processes")


def output(*argv, **options):
    return subprocess.check_output(argv, env=ENVIRONMENT, text=True, timeout=PATIENCE, **options)


def build(source, folder, language="c"):
    if not shutil.which(LANGUAGES[language][0]):
        pytest.skip(f"there is no {language} compiler")
    program = folder / source.stem
    output(*LANGUAGES[language], "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-x", language, source,
           *output("pkg-config", "--cflags", "--libs", "pmulua").split(), *FLAGS, "-o", program)
    return program


@pytest.fixture(scope="module")
def threshold(tmp_path_factory):
    return build(STAGE / "share/doc/pmulua/examples/threshold.c", tmp_path_factory.mktemp("threshold"))


@pytest.fixture(scope="module")
def client_program(tmp_path_factory):
    return build(SOURCE / "tests/tools/client.c", tmp_path_factory.mktemp("client"))


class Client(Monitor):
    """tests/tools/client.c"""

    def go_on(self):
        self.process.stdin.write(b"\n")

    def lines(self, kind):
        def value(text):
            try:
                return int(text) if re.fullmatch(r"-?\d+", text) else float(text)
            except ValueError:
                return text

        return [{key: text if key == "name" else value(text)
                 for key, text in (field.split("=", 1) for field in line.split("\t")[1:])}
                for line in self.stdout.split("\n")[:-1] if line.startswith(f"{kind}\t")]


@pytest.fixture
def client(lab, client_program):
    def start(steps):
        return Client(lab, [client_program, *steps.split()], stdin=subprocess.PIPE, bufsize=0,
                      env=ENVIRONMENT)

    return start


def exports(path):
    return set(output("nm", "-D", "--defined-only", "-j", STAGE / path).split())


def test_it_exports_its_list_which_is_the_header():
    nodes = dict(re.findall(r"^(\w+) \{(.*?)^\}", (SOURCE / "lib/pmulua.map").read_text(), re.M | re.S))
    listed = {name: node for node, text in nodes.items() for name in re.findall(r"(\w+);", text)}
    assert exports("lib/libpmulua.so") - set(nodes) == {f"{name}@@{node}" for name, node in listed.items()}
    header = re.sub(r"/\*.*?\*/|typedef.*?;", "", (STAGE / "include/pmulua.h").read_text(), flags=re.S)
    assert set(re.findall(r"\b(pmulua_\w+)\(", header)) == set(listed) and len(listed) >= 50
    assert not re.search(r"struct \w+ *\{", header), "a struct with members could never change"
    assert {path.name for path in (STAGE / "include").iterdir()} == {
        "pmulua.h", "pmulua_marker.h", "pmulua_marker_board.h", "pmulua_marker_impl.h"}


@pytest.mark.parametrize("path, entries", [
    ("lib/collectd/pmulua.so", "module_register"),
    ("lib/perf-core/dlfilters/pmulua.so", "start stop filter_event filter_description perf_dlfilter_fns"),
    # The last two are the markers' state, which it shares with a program that has markers too.
    ("libexec/pmulua/pmulua-itt.so",
     "__itt_api_version __itt_domain_create __itt_string_handle_create __itt_task_begin "
     "__itt_task_begin_fn __itt_task_end pmulua_m_process1 pmulua_m_thread1"),
], ids=["collectd", "perf", "itt"])
def test_a_plugin_exports_only_its_entry_points(path, entries):
    if not (STAGE / path).exists():
        pytest.skip("configure did not find its host's headers")
    assert exports(path) == set(entries.split())


def test_versions_and_who_needs_the_shared_library():
    assert "[libpmulua.so.0]" in output("readelf", "-d", STAGE / "lib/libpmulua.so")
    assert output(PMULUA, "--version") == "pmulua " + output("pkg-config", "--modversion", "pmulua")
    for host in PMULUA, *STAGE.glob("libexec/pmulua/*"), *STAGE.glob("lib/collectd/*.so"):
        assert "libpmulua" not in output("readelf", "-d", host)


@counts
@pytest.mark.parametrize("limit, status, verdict", [(4999, 3, "past"), (5000, 0, "within")])
def test_the_example_compares_live_counts_with_its_limit(lab, threshold, limit, status, verdict):
    job = lab.worker()
    monitor = Monitor(lab, [threshold, str(job.pid), "page-faults", str(limit)], env=ENVIRONMENT)
    monitor.says("watching")
    job.do("faults 5000")
    if verdict == "within":  # otherwise it ends while the process lives
        job.kill()
    assert monitor.wait(status).stdout == f"5000 page-faults, {verdict} the limit\n"


def test_the_example_passes_on_errors(lab, threshold):
    monitor = Monitor(lab, [threshold, "x", "page-fault", "1"], env=ENVIRONMENT).wait(1)
    assert 'did you mean "page-faults"' in monitor.stderr


@counts
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("index, prints", enumerate([r"(?m)^[1-9]\d* faults$", "^task-clock is firing\n$"]))
def test_the_manuals_examples(lab, tmp_path, language, index, prints):
    assert len(EXAMPLES) == 2
    program = build(lab.write("example.c", EXAMPLES[index]), tmp_path, language)
    assert re.search(prints, output(program, cwd=lab.folder))


@pytest.mark.needs("own_processes")
def test_a_file_of_events(lab, client):
    job = lab.worker()
    lab.write("mine.json", '[{"EventName": "MY.FAULTS", "Unit": "software", "ConfigCode": "2"}]')
    run = client(f"events:mine.json name=db process#{job.pid} events=MY.FAULTS watch start "
                 "events:mine.json wait")
    run.says("too late to load events")
    job.do("faults 4321")
    job.kill()
    assert total(run.wait().lines("row"), "MY.FAULTS") == 4321


@both_engines
def test_rows_equal_those_of_the_file(lab, client, engine):
    job = lab.worker()
    run = client(f"define:mine:page-faults name=db process{{ pid#{job.pid} children?false }} per=thread "
                 f"engine={engine} every=5ms events=mine events{{ small=minor-faults }} "
                 "metrics=cpu-percent output{csv =out.csv } watch start wait")
    run.says("watching db")
    job.do("faults 4321")
    job.kill()
    rows, written = run.wait().lines("row"), lab.rows()
    assert total(rows, "mine", pid=job.pid) == total(rows, "small", tid=job.pid) == 4321
    assert len(rows) == len(written) and run.lines("error") == []
    for row, line in zip(rows, written):
        assert (row["watch"], row["cpu"], row["cgroup"]) == ("db", -1, "")
        assert math.isnan(row["none"]) and math.isnan(row["beyond"])
        assert row["unix_ns"] / 1e9 == pytest.approx(line.pop("time"), abs=2e-6)
        assert {name for bit, name in enumerate(["late", "lost", "partial", "exit"])
                if row["flags"] >> bit & 1} == line.pop("flags")
        assert row["cpu-percent"] == pytest.approx(line.pop("cpu-percent"), rel=1e-4, abs=1e-5)
        assert {key: row[key] for key in line} == {k: -1 if v is None else v for k, v in line.items()}
    assert pick(rows, pid=job.pid)[-1]["flags"] & 8


@counts
def test_an_alert_reaches_the_callback_and_its_action(lab, client):
    job = lab.worker()
    run = client(f"process#{job.pid} every=10ms watch name=busy metric=page-faults above#9 window=1m "
                 "action{exec =touch =paged timeout=1m } alert start wait")
    run.says("watching")
    job.do("faults 10")
    run.says("firing=1")
    job.kill()
    firing, cleared = run.wait().lines("alert")
    assert {"alert": "busy", "name": job.name, "pid": job.pid, "value": 10, "limit": 9,
            "reason": ""}.items() <= firing.items()
    assert firing["time"] == pytest.approx(firing["unix_ns"] / 1e9, abs=2e-6) and math.isnan(firing["cpu"])
    assert pick(run.lines("row"), mono_ns=firing["mono_ns"])
    assert (cleared["firing"], cleared["reason"]) == (0, "exited")
    assert (lab.folder / "paged").exists()


@counts
def test_a_mark_starts_a_watch_and_stopping_gives_the_last_interval(lab, client):
    job = lab.worker()
    run = client(f"process#{job.pid} per=total every=1h start{{ mark=go }} output{{jsonl =out.jsonl }} "
                 "watch start pause mark:go pause stop wait")
    run.says("watching")
    job.do("faults 1000")
    run.go_on()
    run.until(lambda: pick(lab.lines(), type="mark"), "the mark")
    job.do("faults 77")
    run.go_on()
    assert total(run.wait().lines("row")) == 77


@counts
def test_a_script_joins_declared_watches_and_prints_no_table(lab, client):
    job = lab.worker()
    script = lab.rules(watch(name="lua", process=job.pid, output=None,
                             metrics={"twice": Code("function(s) return 2 * s.page_faults end")}))
    run = client(f"name=c process#{job.pid} watch load:{script} start wait")
    run.says("watching")
    job.do("faults 50")
    job.kill()
    rows = run.wait().lines("row")
    assert (total(rows, watch="c"), total(rows, "twice", watch="lua")) == (50, 100)
    assert all(re.match("(row|log)\t", line) for line in run.stdout.splitlines()) and not run.stderr


def test_event_sets_are_those_of_lua(lab, client):
    names = re.search("it has (.*)", lab.run("local _ = pmu.events.qqqqqq", status=2).stderr)[1].split(", ")
    script = lab.rules("".join(watch(name=name, per="total", events=Code(f"pmu.events.{name}"), output=None)
                               for name in names))
    in_lua = subprocess.run([PMULUA, "check", "--json", script], cwd=lab.folder, capture_output=True)
    declarations = "".join(f"name={name} per=total every=10ms set:{name} watch " for name in names)
    run = client(declarations + "check").wait()
    assert len(names) > 5 and json.loads(run.lines("report")[0]["text"]) == json.loads(in_lua.stdout)


@pytest.mark.parametrize("steps, code, message", [
    ("evry=1s watch", errno.EINVAL, 'unknown key "evry"; did you mean "every"?'),
    ("MaxSeries#1 watch", errno.EINVAL, 'did you mean "max_series"?'),
    ("every#nan watch", errno.EINVAL, "every: "),
    ("every=1s every=2s watch", errno.EINVAL, "every: expected a duration"),
    ("on_row=f watch", errno.EINVAL, "on_row: expected a function"),
    ("output{cvs =x } watch", errno.EINVAL, "not pmu.cvs"),
    ("set:none watch", errno.EINVAL, "events: the text is NULL"),
    ("events{ " + "{ " * 20 + "=cs watch", errno.E2BIG, "tables nest more than 16 deep"),
    ("name=a watch name=a watch", errno.EINVAL, 'the watch at position 1 is named "a" too'),
    ("evry=1s watch metric=cs alert", errno.EINVAL, 'unknown key "evry"'),
    ("watch metric=cs above=1/s alert", errno.EINVAL, 'the watch has no "cs"'),
    ("start", errno.EINVAL, "a watch was added"),
    ("watch load:none.lua start", errno.EINVAL, "a script has loaded"),
    ("process=x watch check watch", errno.EINVAL, "it is too late to declare"),
    ("process=x watch check load:none.lua", errno.EINVAL, "before it starts"),
    ("process=x stop{ alert=x } watch start", errno.EINVAL, 'no watch has an alert named "x"'),
])
def test_errors(client, steps, code, message):
    error = client(steps).wait().lines("error")[-1]
    assert error["code"] == code and message in error["text"]


@pytest.mark.unsanitized("the program replaces malloc")
def test_every_failed_allocation_is_an_error_and_leaks_nothing(lab, tmp_path):
    refusals = output(build(SOURCE / "tests/tools/starve.c", tmp_path), cwd=lab.folder)
    assert re.fullmatch(r"\d+\n", refusals) and int(refusals) > 50, refusals
