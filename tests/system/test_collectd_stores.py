# SPDX-License-Identifier: GPL-2.0-only
"""Known counts, through collectd's own writers into the real stores."""

import math
import re
import shutil
import subprocess
import time
from contextlib import ExitStack

import pytest

from carbon import Carbon, needs_carbon
from collectd import Collectd, needs_collectd, needs_plugins, subject, write_graphite
from lab import BREAKPOINT, PATIENCE, Lab, pick, watch
from network import Network

pytestmark = [needs_collectd, pytest.mark.needs("all_processes")]
needs_rrdtool = pytest.mark.skipif(not shutil.which("rrdtool"), reason="rrdtool is not installed")
RRDTOOL = 'LoadPlugin rrdtool\n<Plugin rrdtool>\nDataDir "rrd"\n</Plugin>\n'
PROMETHEUS = 'LoadPlugin write_prometheus\n<Plugin write_prometheus>\nHost "127.0.0.1"\nPort 9103\n</Plugin>'


def rrd_fetch(lab, identifier, function="AVERAGE"):
    """The known values of the last two minutes, one a second."""
    text = subprocess.check_output(
        ["rrdtool", "fetch", lab.folder / f"rrd/host/{identifier}.rrd", function, "-r", "1",
         "-s", str(int(time.time()) - 120)], text=True, env={"PATH": "/usr/bin:/bin"})
    values = [float(value) for value in re.findall(r"^\d+: (\S+)$", text, re.MULTILINE)]
    return [value for value in values if not math.isnan(value)]


@needs_rrdtool
@needs_plugins("rrdtool")
@pytest.mark.needs("breakpoints")
def test_rrd_has_the_count_and_a_burst_of_5_ms(lab):
    job = lab.worker()
    daemon = Collectd.with_scripts(
        lab, watch(name="db", process=lab.name("*"), every="1ms", engine="cpu") +
        watch(name="slow", process=job.pid, every="1s", per="total", engine="task", output=None) +
        watch(name="brief", process=lab.name("once"), events={"writes": BREAKPOINT}, output=None),
        more=RRDTOOL, interval=1)
    instance = f"pmulua-db_{job.name}"
    for first in instance, "pmulua-slow":
        daemon.until(lambda: daemon.series(f"{first}/derive-page-faults"), "a first value")
    count = job.do("busy 5")
    # All of its life is in its series' first interval.
    assert lab.spawn([lab.program("once"), "work", "321"]).wait(PATIENCE) == 0
    brief = f"pmulua-brief_{lab.name('once')}"
    daemon.reaches(f"{instance}/derive-page-faults", count)
    daemon.reaches("pmulua-slow/derive-page-faults", count)
    daemon.reaches(f"{brief}/derive-writes", 321)
    daemon.stop()

    rates = rrd_fetch(lab, f"{instance}/derive-page-faults")
    assert sum(rates) == pytest.approx(count)
    assert sum(rrd_fetch(lab, "pmulua-slow/derive-page-faults")) == pytest.approx(count)
    assert sum(rrd_fetch(lab, f"{brief}/derive-writes")) == pytest.approx(321)
    assert max(rrd_fetch(lab, f"{brief}/gauge-writes_peak", "MAX")) > 321
    peak = max(rrd_fetch(lab, f"{instance}/gauge-page-faults_peak", "MAX"))
    assert peak == pytest.approx(1000 * max(row["page-faults"] for row in pick(lab.rows(), pid=job.pid)))
    assert peak > 20 * max(rates)
    assert not daemon.complaints


@needs_carbon
def test_carbon_has_the_count_as_a_total_and_as_rates(monkeypatch, lab):
    # With two nodes collectd itself leaks a name, in a stack that no suppression could tell from ours.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    job, carbon = lab.worker(), Carbon(lab).start()
    daemon = Collectd.with_scripts(
        lab, watch(name="db", process=job.name, every="1ms", engine="cpu", output=None), interval=1,
        more=write_graphite(carbon) + write_graphite(carbon, rates=True))
    identifier = f"pmulua-db_{job.name}/derive-page-faults"
    daemon.until(lambda: daemon.series(identifier), "a first value")
    job.do("faults 54321")
    daemon.reaches(identifier, 54321)
    daemon.stop()  # which makes write_graphite send what it holds
    metric = "host." + identifier.replace("/", ".")
    carbon.reaches(metric, 54321)
    carbon.until(lambda: sum(carbon.fetch(f"rates.{metric}")) == pytest.approx(54321), "the rates")
    assert not daemon.complaints


@needs_carbon
@pytest.mark.needs("root")
def test_names_that_a_store_would_merge_stay_apart(lab):
    carbon, jobs = Carbon(lab).start(), {}
    for name in "a.b", "a_b", "a;b", "{x}", "w/0:1":
        jobs[f"names_{subject(name)}"] = job = lab.worker()
        job.do(f"name {name}")
    pids, paths = [job.pid for job in jobs.values()], []
    for end in "12":
        path, directory = lab.cgroup("x" * 130 + end)
        jobs[f"groups_{subject(path)}"] = job = lab.worker()
        (directory / "cgroup.procs").write_text(str(job.pid))
        paths.append(path)
    assert len(jobs) == 7
    daemon = Collectd.with_scripts(
        lab, watch(name="names", process=pids, output=None) + watch(name="groups", cgroup=paths, output=None),
        more=write_graphite(carbon), interval=1)
    counts = {instance: 1000 + i for i, instance in enumerate(jobs)}
    for instance, job in jobs.items():
        job.do(f"faults {counts[instance]}")
    for instance, count in counts.items():
        daemon.reaches(f"pmulua-{instance}/derive-page-faults", count)
    daemon.stop()
    for instance, count in counts.items():
        carbon.reaches(f"host.pmulua-{instance}.derive-page-faults", count)
    assert all(re.fullmatch(r"host\.[\w-]+\.[\w-]+", metric) for metric in carbon.metrics())
    assert not daemon.complaints


@needs_plugins("write_prometheus")
@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_prometheus_scrapes_the_count(lab):
    def scrape():
        text = subprocess.run(["curl", "-qs", "--noproxy", "*", "http://127.0.0.1:9103/metrics"],
                              capture_output=True, text=True, timeout=PATIENCE).stdout
        return dict(re.findall(r"^(collectd_pmulua\S+) (\S+)", text, re.MULTILINE))

    job = lab.worker()
    # The plugin binds nothing on a machine that has no other address than 127.0.0.1.
    with Network() as network:
        network.ip("address add 10.0.0.1/32 dev lo")
        daemon = Collectd.with_scripts(
            lab, watch(name="db", process=job.name, output=None),
            more=PROMETHEUS)
        job.do("faults 2468")
        labels = f'{{pmulua="db_{job.name}",type="%s",instance="host"}}'
        daemon.until(lambda: scrape().get("collectd_pmulua_derive_total" + labels % "page-faults") == "2468",
                     "the count")
        daemon.until(lambda: scrape().get("collectd_pmulua_gauge" + labels % "coverage") == "1", "a gauge")


@needs_carbon
@needs_plugins("network")
def test_a_fleet_sends_through_one_collectd_to_carbon(lab):
    def network(lines):
        return f"\nLoadPlugin network\n<Plugin network>\n{lines}</Plugin>\n"

    centre, edges = Network(), [Network() for _ in range(3)]
    addresses = [centre.link(edge, number) for number, edge in enumerate(edges)]
    with centre:
        carbon = Carbon(lab).start()
        hub = Collectd(lab, network("".join(f'Listen "{address}"\n' for address in addresses)) +
                       write_graphite(carbon), interval=1, host="hub")
    with ExitStack() as labs:
        agents = []
        for number, edge in enumerate(edges):
            own = labs.enter_context(Lab())
            job = own.worker()
            with edge:
                agents.append(Collectd.with_scripts(
                    own, watch(name="db", process=job.pid, per="total", every="1ms", output=None),
                    more=network(f'Server "{addresses[number]}"\n'), interval=1, host=f"agent{number}"))
            job.do(f"faults {1000 + number}")
        for number, agent in enumerate(agents):
            agent.reaches("pmulua-db/derive-page-faults", 1000 + number)
        for agent in agents:
            agent.stop()  # which sends the packet that it was filling
            assert not agent.complaints
    for number in range(3):
        hub.host = f"agent{number}"
        hub.until(lambda: 1000 + number in hub.series("pmulua-db/derive-page-faults"), "its count")
    hub.stop()
    for number in range(3):
        carbon.reaches(f"agent{number}.pmulua-db.derive-page-faults", 1000 + number)
