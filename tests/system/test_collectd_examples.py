# SPDX-License-Identifier: GPL-2.0-only
"""The configurations in examples/collectd, with only their paths, names and addresses changed."""

import pytest

from carbon import Carbon, needs_carbon
from collectd import Collectd, needs_collectd, needs_plugins, subject
from lab import SOURCE, STAGE, Lab, machine
from network import Network

pytestmark = [needs_collectd, pytest.mark.needs("root", "all_processes")]
EXAMPLES = SOURCE / "examples/collectd"


def example(name, changes=None):
    text = (EXAMPLES / name).read_text().replace("/usr/local/lib", f"{STAGE}/lib")
    for old, new in (changes or {}).items():
        assert old in text
        text = text.replace(old, str(new))
    return text


def test_each_has_a_test_and_is_in_the_manual():
    for path in EXAMPLES.iterdir():
        assert f'example("{path.name}"' in (SOURCE / "tests/system/test_collectd_examples.py").read_text()
        assert path.name in (SOURCE / "docs/collectd.md").read_text()


@needs_plugins("rrdtool")
def test_services(lab):
    path, directory = lab.cgroup(".service")
    job = lab.worker()
    (directory / "cgroup.procs").write_text(str(job.pid))
    daemon = Collectd(lab, example("services.conf", {
        "/var/lib/collectd": lab.folder, "/system.slice/": f"/pmulua-{lab.tag}"}), interval=1)
    job.do("faults 123")
    identifier = f"pmulua-services_{subject(path)}/derive-page-faults"
    daemon.until(lambda: 123 in daemon.series(identifier), "the count")
    daemon.until((lab.folder / f"rrd/host/{identifier}.rrd").exists, "its file")
    assert not daemon.complaints


@needs_plugins("exec")
def test_paging(lab):
    page = lab.write("page", f"#!/bin/sh\ngrep '^alert: ' >>{lab.folder}/paged\n", 0o755)
    job = lab.worker()
    daemon = Collectd(lab, example("paging.conf", {
        "/usr/local/bin/page": page, "postgres*": job.name, '"30s"': '"200ms"'}))
    job.do("faults 100000")
    daemon.until(lambda: "alert: fault-storm" in lab.read("paged"), "a page")
    job.kill()
    daemon.until(lambda: "alert: gone" in lab.read("paged"), "another page")


@needs_carbon
@needs_plugins("network")
def test_fleet(lab):
    address = {"hub.example.org": "10.0.0.1"}
    with Network() as network, Lab() as other:
        network.ip("address add 10.0.0.1/32 dev lo")
        job, carbon = other.worker(), Carbon(lab).start()
        hub = Collectd(lab, example("fleet-hub.conf", {**address, "2003": carbon.port}), host="hub")
        agent = Collectd(other, example("fleet-agent.conf", address), interval=1)
        identifier = f"pmulua-programs_{job.name}/derive-page-faults"
        agent.until(lambda: agent.series(identifier), "a first value")
        job.do("faults 4567")
        hub.host = agent.host
        hub.until(lambda: 4567 in hub.series(identifier), "the count")
        hub.stop()
    metric = "host." + identifier.replace("/", ".")
    carbon.until(lambda: sum(carbon.fetch(metric)) == pytest.approx(4567), "the rates")
    assert not hub.complaints


def test_intel_pmu(lab):
    job = lab.worker()
    daemon = Collectd(lab, example("intel-pmu.conf"))
    job.do("faults 1000")
    daemon.until(lambda: sum(max(daemon.series(f"pmulua-pmu_cpu{cpu}/derive-page-faults"), default=0)
                             for cpu in range(machine()["cpus"])) >= 1000, "the count")
    assert all("cannot count" in line and "[warning]" in line for line in daemon.complaints)
