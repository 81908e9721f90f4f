# SPDX-License-Identifier: GPL-2.0-only
"""The plugin, inside the real daemon."""

import subprocess

import pytest

from collectd import LOAD, Collectd, needs_collectd
from lab import BREAKPOINT, NOBODY, STAGE, Code, both_engines, machine, total, watch

pytestmark = [needs_collectd, pytest.mark.needs("own_processes")]


def fnv1a(data):
    value = 0x811c9dc5
    for byte in data:
        value = (value ^ byte) * 0x01000193 & 0xffffffff
    return value


def test_the_plugin_exports_nothing_but_its_entry():
    symbols = subprocess.check_output(
        ["nm", "-D", "--defined-only", "-j", STAGE / "lib/collectd/pmulua.so"], text=True)
    assert symbols.split() == ["module_register"]


@both_engines
def test_a_watch_is_dispatched_under_its_identifiers(lab, engine):
    job = lab.worker()
    daemon = Collectd.with_scripts(lab, watch(
        name="db", process=job.name, every="1ms", engine=engine,
        metrics=["cpu-percent", {"twice": Code("function(s) return 2 * s.page_faults end")}]))
    job.do("faults 12345")
    instance = f"pmulua-db_{job.name}"
    daemon.reaches(f"{instance}/derive-page-faults", 12345)
    daemon.stop()
    assert daemon.identifiers() == {f"host/{instance}/{name}" for name in (
        "derive-page-faults", "derive-task-clock", "gauge-page-faults_peak",
        "gauge-task-clock_peak", "gauge-cpu-percent", "gauge-twice", "gauge-coverage")} | {
        f"host/pmulua/derive-{name}"
        for name in ("lost", "late", "failed_actions", "script_errors", "cpu_ns")}
    assert sum(daemon.series(f"{instance}/gauge-twice")) == 2 * 12345
    assert set(daemon.series(f"{instance}/gauge-coverage")) == {1}
    # The script's own file has the same counts, and the row that made the peak.
    assert total(lab.rows()) == 12345
    assert max(daemon.series(f"{instance}/gauge-page-faults_peak")) == pytest.approx(
        max(row["page-faults"] * 1e9 / row["duration_ns"] for row in lab.rows()))
    assert "[error]" not in daemon.log and "too old" not in daemon.log


@pytest.mark.needs("all_processes", "breakpoints")
def test_restarts_make_no_new_series_and_totals_never_fall(lab):
    daemon = Collectd.with_scripts(lab, watch(name="db", process=lab.name("job"), output=None,
                                              events={"writes": BREAKPOINT}))
    identifier = f"pmulua-db_{lab.name('job')}/derive-writes"
    for life in 1, 2, 3:
        job = lab.worker()
        job.do("work 100")
        job.kill()
        daemon.reaches(identifier, 100 * life)
    assert daemon.series(identifier) == sorted(daemon.series(identifier))
    assert len({name.split("/")[1] for name in daemon.identifiers()} - {"pmulua-db_unattributed"}) == 2


@pytest.mark.needs("all_processes")
def test_totals_cpus_and_odd_names(lab):
    job = lab.worker()
    job.do("name a.b/c")
    daemon = Collectd.with_scripts(lab, "".join(
        watch(name=per, process=job.pid, per=per, output=None) for per in ("total", "cpu", "name")))
    job.do("faults 10")
    daemon.reaches("pmulua-total/derive-page-faults", 10)
    daemon.reaches(f"pmulua-name_a_b_c-{fnv1a(b'a.b/c'):08x}/derive-page-faults", 10)
    assert sum(daemon.series(f"pmulua-cpu_cpu{cpu}/derive-page-faults")[-1]
               for cpu in range(machine()["cpus"])) == 10


@pytest.mark.needs("root")
def test_an_alert_is_a_notification_and_a_script_runs_as_nobody(lab):
    job = lab.worker()
    daemon = Collectd.with_scripts(lab, watch(name="db", process=job.pid, output=None) + '''
        w:alert { name = "busy", metric = "page-faults", above = 9, window = "1m" }
        w:alert { metric = "page-faults", above = 9, window = "1m",
                  action = pmu.exec { "sh", "-c", "echo $(id -u) $PMULUA_VALUE >paged" } }''')
    job.do("faults 10")
    daemon.logs(f"severity = WARNING, host = host, plugin = pmulua, plugin_instance = db_{job.name}")
    assert daemon.until(lambda: lab.read("paged"), "the script") == f"{NOBODY} 10\n"
    job.kill()
    daemon.logs("severity = OKAY")


@pytest.mark.parametrize("script, message", [
    ('pmu.watch { name = "x", evry = "1s" }', 'rules0.lua:1: unknown key "evry"'),
    ("pmu.watch {}", "the watch has no name"),
    ('pmu.watch { name = "x", command = "true" }', "a daemon launches no commands"),
    ("os.exit(1)", "os.exit is not allowed inside a daemon"),
    ('os.execute "true"', "os.execute is not allowed"),
    ('io.popen "true"', "io.popen is not allowed"),
    ('pmu.watch { name = "x", process = "x", events = "cs:u" }', "nothing is left to count"),
])
def test_a_bad_script_is_logged_and_spares_the_others(lab, script, message):
    job = lab.worker()
    daemon = Collectd.with_scripts(lab, script, watch(name="db", process=job.pid, per="total"))
    job.do("faults 10")
    daemon.reaches("pmulua-db/derive-page-faults", 10)
    assert message in daemon.log


def test_a_watch_that_cannot_open_spares_the_rest_of_its_script(lab):
    job = lab.worker()
    daemon = Collectd.with_scripts(lab, watch(name="bad", process=4194304, output=None) +
                                   watch(name="db", process=job.pid, per="total"))
    job.do("faults 10")
    daemon.reaches("pmulua-db/derive-page-faults", 10)
    assert "[error] pmulua: rules0.lua:1: bad: there is no process 4194304" in daemon.log


def test_a_script_that_others_can_write_is_refused(lab):
    lab.write("open.lua", "print 'it ran'", 0o666)
    daemon = Collectd(lab, LOAD + '<Plugin pmulua>\nScript "open.lua"\n</Plugin>')
    assert "chmod" in daemon.log and "it ran" not in daemon.log


def test_arguments_and_print(lab):
    lab.rules('print("got", ...)' + watch(name="db", process="x"))
    daemon = Collectd(lab, LOAD + '<Plugin pmulua>\nscript "rules.lua" "one" "two"\n</Plugin>')
    assert "pmulua: got one two\n" in daemon.log


def test_files_are_not_truncated_and_get_the_last_interval(lab):
    job = lab.worker()
    for count in 10, 200:
        daemon = Collectd.with_scripts(lab, watch(name="db", process=job.pid, every="1h"))
        job.do(f"faults {count}")
        daemon.stop()
        (lab.folder / "collectd.log").unlink()
    assert [row["page-faults"] for row in lab.rows()] == [10, 200]
