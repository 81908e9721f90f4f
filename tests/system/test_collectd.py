# SPDX-License-Identifier: GPL-2.0-only
"""The plugin, inside the real daemon."""

import re

import pytest

from collectd import LOAD, Collectd, Daemonised, needs_collectd, needs_plugins, subject
from lab import BREAKPOINT, NOBODY, STAGE, Code, both_engines, machine, total, watch

pytestmark = [needs_collectd, pytest.mark.needs("own_processes")]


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
    # Any task on the machine that ends unseen makes that series.
    named = {name for name in daemon.identifiers() if "_unattributed/" not in name}
    assert named == {f"host/{instance}/{name}" for name in (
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
    daemon.reaches(f"pmulua-name_{subject('a.b/c')}/derive-page-faults", 10)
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


@both_engines
def test_values_carry_multiples_of_the_interval(lab, engine):
    job = lab.worker()
    daemon = Collectd.with_scripts(lab, "".join(
        watch(name=f"every{every}", process=job.pid, per="total", engine=engine, every=every, output=None)
        for every in ("100ms", "400ms")), interval=0.2)
    job.do("faults 10")
    for every, step in ("100ms", 200), ("400ms", 400):
        daemon.reaches(f"pmulua-every{every}/derive-page-faults", 10)
        times = [round(time * 1000) for time, _ in daemon.points(f"pmulua-every{every}/gauge-coverage")]
        # A read that a busy machine holds up keeps its own time.
        assert any(time % 200 == 0 and later - time == step for time, later in zip(times, times[1:]))
        assert all(time % 100 == 0 for time in times)


def test_a_watch_that_ends_gives_its_last_counts_while_the_others_go_on(lab):
    job, other = lab.worker(), lab.worker("other")
    daemon = Collectd.with_scripts(lab, "".join(
        watch(name=name, process=worker.pid, per="total", engine="task", output=None)
        for name, worker in (("ends", job), ("stays", other))), interval=2)
    job.do("faults 10")
    job.kill()
    daemon.until(lambda: daemon.series("pmulua-ends/derive-page-faults")[-1:] == [10], "the counts")


@both_engines
def test_daemonised(lab, engine):
    job = lab.worker()
    script = watch(name="db", process=job.name, engine=engine) + """
        w:alert { metric = "page-faults", above = 9, window = "1m",
                  action = pmu.exec { "sh", "-c", "echo $PMULUA_PID >paged" } }"""
    with Daemonised.with_scripts(lab, script, wait=False) as daemon:
        daemon.logs("entering read-loop")
        job.do("faults 4321")
        daemon.reaches(f"pmulua-db_{job.name}/derive-page-faults", 4321)
        assert daemon.until(lambda: lab.read("paged"), "the action") == f"{job.pid}\n"
        daemon.stop()
    assert total(lab.rows()) == 4321 and not daemon.complaints


@pytest.mark.needs("root", "all_processes")
@pytest.mark.parametrize("capability", ["+perfmon", "-perfmon"])
def test_another_user_needs_nothing_but_cap_perfmon(lab, capability):
    job = lab.worker()
    lab.copy(STAGE / "lib/collectd/pmulua.so", "pmulua.so")  # where that user can reach it
    daemon = Collectd.with_scripts(
        lab, "".join(watch(name=engine, process=job.pid, engine=engine, output=None)
                     for engine in ("task", "cpu")),
        load=f'PluginDir "{lab.folder}"\nLoadPlugin pmulua\n',
        under=["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
               f"--inh-caps=-all,{capability}", f"--ambient-caps=-all,{capability}"])
    assert (lab.folder / "collectd.log").stat().st_uid == NOBODY
    job.do("faults 777")
    if capability == "+perfmon":
        for engine in "task", "cpu":
            daemon.reaches(f"pmulua-{engine}_{job.name}/derive-page-faults", 777)
        assert not daemon.complaints
    else:
        assert re.search(r"\[error\].* task: .*CAP_PERFMON", daemon.log)
    daemon.stop()


@needs_plugins("exec")
@pytest.mark.needs("root")
def test_an_alert_reaches_notification_exec_and_pmu_exec(lab):
    job = lab.worker()
    handler = lab.write("handler", f'#!/bin/sh\necho "$(tr "\\n" "|")" >>{lab.folder}/notified\n', 0o755)
    plugin = f'LoadPlugin exec\n<Plugin exec>\nNotificationExec "nobody" "{handler}"\n</Plugin>'
    daemon = Collectd.with_scripts(lab, watch(name="db", process=job.pid, output=None) + """
        w:alert { name = "busy", metric = "page-faults", above = 9, window = "1m", severity = "failure" }
        w:alert { metric = "page-faults", above = 9, window = "1m", action = {
                  pmu.exec { "sh", "-c", "echo $PMULUA_VALUE >paged" },
                  pmu.exec { "sh", "-c", "exit 7" } } }""", more=plugin)
    job.do("faults 10")
    headers = daemon.until(lambda: lab.read("notified"), "the notification").split("|")
    assert {"Severity: FAILURE", "Host: host", "Plugin: pmulua", f"PluginInstance: db_{job.name}",
            "TypeInstance: busy", "state: firing", f"pid: {job.pid}"} <= set(headers)
    assert daemon.until(lambda: lab.read("paged"), "the action") == "10\n"
    # The exec plugin reaps every child of the daemon, and the status must reach us all the same.
    daemon.reaches("pmulua/derive-failed_actions", 1)
    assert "status 7" in daemon.log
    job.kill()
    daemon.until(lambda: "Severity: OKAY" in lab.read("notified"), "the clearing")


@needs_plugins("threshold")
def test_the_threshold_plugin_judges_rates_and_gauges(lab):
    job = lab.worker()
    daemon = Collectd.with_scripts(lab, watch(
        name="db", process=job.pid, per="total", every="1s", output=None,
        metrics={"faults": Code("function(s) return s.page_faults end")}), interval=1, more="""
        LoadPlugin threshold
        <Plugin threshold>
          <Plugin "pmulua">
            Instance "db"
            <Type "derive">
              Instance "page-faults"
              WarningMax 10
            </Type>
            <Type "gauge">
              Instance "faults"
              FailureMax 10
            </Type>
          </Plugin>
        </Plugin>""")

    def verdicts(kind):
        return re.findall(f"severity = (WARNING|FAILURE|OKAY), .* type = {kind},", daemon.log)

    daemon.reaches("pmulua-db/derive-page-faults", 0)
    assert {*verdicts("derive"), *verdicts("gauge")} <= {"OKAY"}
    job.do("faults 500")
    for kind, verdict in ("derive", "WARNING"), ("gauge", "FAILURE"):
        daemon.until(lambda: verdicts(kind)[-2:] == [verdict, "OKAY"], f"{verdict} and then OKAY")
