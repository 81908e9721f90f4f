# SPDX-License-Identifier: GPL-2.0-only
"""pmu.graphite, against the real carbon-cache and against servers that misbehave."""

import re
import signal
import socket
import subprocess
from contextlib import ExitStack

import pytest

from carbon import Carbon, needs_carbon, reserve_port
from collectd import Collectd, needs_collectd
from lab import MS, PATIENCE, Code, both_engines, total, watch

pytestmark = pytest.mark.needs("own_processes")


def graphite(address, keys='host = "h"'):
    return Code(f'pmu.graphite {{ "{address}", {keys} }}')


@pytest.fixture
def server():
    """A port that refuses connections until it is told to listen."""
    with reserve_port() as holder:
        holder.settimeout(PATIENCE)
        yield holder


def address_of(server):
    return f"127.0.0.1:{server.getsockname()[1]}"


def receive(server):
    """One connection's (name, value, second), to its end."""
    with server.accept()[0] as connection, connection.makefile() as file:
        text = file.read()
    assert text.endswith("\n")
    return [(name, float(value), int(second)) for name, value, second in map(str.split, text.splitlines())]


@needs_carbon
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_lost_across_a_restart(lab, number):
    job, carbon = lab.worker(), Carbon(lab).start()
    monitor = lab.start(watch(name="db", process=job.name, every="1ms", output=[
        graphite(carbon.address), Code('pmu.csv { "out.csv", every = "1s" }')], zeros=True))
    metric = f"h.pmulua-db_{job.name}.derive-page-faults"
    job.do("faults 1000")
    carbon.reaches(metric, 1000)
    if number == signal.SIGKILL:  # it dies with values that it was sent and never read
        carbon.process.send_signal(signal.SIGSTOP)
    else:
        carbon.stop()
    for so_far in 1200, 1400:
        job.do("faults 200")
        monitor.writes(lambda rows: total(rows) == so_far)
    if number == signal.SIGKILL:
        carbon.stop(number)
    monitor.says(f"cannot send to carbon at {carbon.address}")
    carbon.start()
    monitor.says("is back")
    job.do("faults 34")
    rows = monitor.finish()
    carbon.reaches(metric, 1434)
    carbon.until(lambda: len(carbon.fetch(metric)) == len(rows), "a point for each second")
    assert carbon.fetch(metric) == [total(rows[:i + 1]) for i in range(len(rows))]
    assert monitor.stderr.count("cannot send") == 1


@needs_carbon
@needs_collectd
def test_the_names_are_those_of_write_graphite(lab):
    jobs = [lab.worker(stem) for stem in ("a.b", "a_b", "a;b", "{x}", "a b")]
    carbon = Carbon(lab).start()
    daemon = Collectd.with_scripts(lab, watch(
        name="db", process=[job.pid for job in jobs], metrics="cpu-percent",
        events=["page-faults", "minor-faults:u"],
        output=graphite(carbon.address, 'host = "host", prefix = "ours."')), more=f'''
        LoadPlugin write_graphite
        <Plugin write_graphite>
          <Node "carbon">
            Host "127.0.0.1"
            Port "{carbon.port}"
            Prefix "theirs."
            StoreRates false
          </Node>
        </Plugin>''')

    def names(prefix):
        return {name[len(prefix):] for name in carbon.metrics() if name.startswith(f"{prefix}host.pmulua-")}

    for i, job in enumerate(jobs):
        job.do(f"faults {100 + i}")
    carbon.until(lambda: len(names("ours.")) >= 5 * 8 and names("ours.") == names("theirs."), "equal names")
    totals = [name for name in names("ours.") if name.endswith(".derive-page-faults")]
    for prefix in "ours.", "theirs.":
        carbon.until(lambda: sorted(value for name in totals for value in carbon.fetch(prefix + name)[-1:])
                     == [100, 101, 102, 103, 104], "the counts")
    daemon.stop()


@both_engines
def test_a_burst_shows_in_the_peak_and_each_point_has_a_second_of_its_own(lab, server, engine):
    job = lab.worker()
    server.listen()
    output = graphite(address_of(server), 'host = "web.example;1", prefix = "dc."')
    monitor = lab.start(
        watch(name="a", process=job.pid, per="total", every="1ms", engine=engine, duration="1002ms",
              output=[output, Code('pmu.csv "out.csv"')], metrics=Code("{ unknown = function() end }")) +
        watch(name="b", process=job.pid, per="total", duration="1ms", output=output))
    job.do("faults 500")
    points = receive(server)
    monitor.wait()
    root = "dc.web_example_1.pmulua-"
    assert {name for name, _, _ in points} == {
        f"{root}{w}.{name}" for w in "ab"
        for name in ("derive-page-faults", "gauge-page-faults_peak", "gauge-coverage")}
    assert len({(name, second) for name, _, second in points}) == len(points)
    rows = lab.rows()
    assert [value for name, value, _ in points if name == f"{root}a.derive-page-faults"][-1] == total(rows)
    for row in rows[0], rows[-1]:  # a sliver counts as a whole interval
        row["duration_ns"] = max(row["duration_ns"], MS)
    peaks = [value for name, value, _ in points if name == f"{root}a.gauge-page-faults_peak"]
    assert max(peaks) == pytest.approx(max(row["page-faults"] * 1e9 / row["duration_ns"] for row in rows))
    assert abs(points[-1][2] - rows[-1]["time"]) < 3


def test_the_host_is_this_machine_by_default(lab, server):
    server.listen()
    monitor = lab.start(watch(output=Code(f'pmu.graphite "{address_of(server)}"')), "--", "true")
    host = re.sub(r"[^\w-]", "_", socket.gethostname())
    assert f"{host}.pmulua-watch1.derive-page-faults" in [name for name, _, _ in receive(server)]
    monitor.wait()


@pytest.mark.parametrize("silent", [False, True])
def test_a_dead_carbon_spares_the_other_outputs_and_the_loss_is_told(lab, server, silent):
    with ExitStack() as stack:
        if silent:  # a full queue drops what comes next, as a firewall would
            server.listen(0)
            stack.enter_context(socket.create_connection(server.getsockname()))
        outputs = [graphite(address_of(server)), Code('pmu.csv "out.csv"')]
        monitor = lab.run(watch(every="1h", output=outputs), "--", "true", status=1)
    assert f"3 values did not reach carbon at {address_of(server)}" in monitor.stderr
    assert total(lab.rows()) > 0


def test_a_full_backlog_loses_its_oldest_values_and_counts_them(lab, server):
    keys = {"process": lab.worker().pid, "per": "total", "every": "1h"}
    outputs = [graphite(address_of(server), f'host = "{"h" * 127}", prefix = "{i:0127}"') for i in range(100)]
    metrics = {f"{'m' * 100}{i}": Code("function() return 1 end") for i in range(61)}
    monitor = lab.start(10 * watch(**keys, output=outputs, metrics=metrics, duration="1ms") +
                        watch(**keys, output=graphite(address_of(server))))
    monitor.says("its oldest values are lost")
    server.listen()
    monitor.process.send_signal(signal.SIGINT)
    points = receive(server)
    lost = int(re.search(r"(\d+) values did not reach", monitor.wait(1).stderr)[1])
    assert len(points) + lost == 10 * 100 * 64 + 3
    assert 15 << 20 < sum(len(name) + 14 for name, _, _ in points) < 17 << 20
    assert points[-1][0] == "h.pmulua-watch11.derive-page-faults"


# Its own network and resolv.conf, where carbon.test is at 127.0.0.1 and the name server is silent.
ISLAND = '''
import socket, subprocess, sys
subprocess.run("""ip link set lo up && mount --bind hosts /etc/hosts &&
                  mount --bind resolv.conf /etc/resolv.conf""", shell=True, check=True)
names = socket.socket(type=socket.SOCK_DGRAM)
names.bind(("127.0.0.1", 53))
server = socket.create_server(("127.0.0.1", 2003))
status = subprocess.call(sys.argv[1:])
server.setblocking(False)
print(server.accept()[0].makefile().read())
exit(status)
'''


@pytest.mark.needs("root")
def test_names_are_looked_up_and_a_silent_name_server_does_not_hold_the_end(lab):
    if subprocess.run(["unshare", "-mn", "true"]).returncode:
        pytest.skip("cannot make a network namespace")
    lab.write("hosts", "::1 carbon.test\n127.0.0.1 carbon.test\n")
    lab.write("resolv.conf", "nameserver 127.0.0.1\n" * 3 + "options timeout:30 attempts:5\n")
    monitor = lab.run(watch(every="1h", output=[graphite("carbon.test"), graphite("unknown.test:2003")]),
                      "--", "true", under=["unshare", "-mn", "/usr/bin/python3", "-c", ISLAND], status=1)
    assert "h.pmulua-watch1.derive-page-faults" in monitor.stdout and "carbon.test" not in monitor.stderr
    assert "3 values did not reach carbon at unknown.test:2003" in monitor.stderr


@pytest.mark.parametrize("script, message", [
    ("output = pmu.graphite()", "pmu.graphite needs an address"),
    *[(f'output = pmu.graphite "{bad}"', "is not an address")
      for bad in ("-", ":2003", "h:", "h:0", "h:65536", "h:x", "::1", "[::1", "tcp://h:1", "a b:1")],
    ('output = pmu.graphite { "h:1", every = "500ms" }, every = "1ms"', 'write "1s" or more'),
    ('output = pmu.graphite { "h:1", prefix = "a b" }', 'such as "collectd."'),
    ('output = pmu.graphite { "h:1", append = true }', 'unknown key "append"'),
    ('}:alert { metric = "page-faults", above = "1/s", action = pmu.graphite "h:1"', "values, not alerts"),
])
def test_mistakes(lab, script, message):
    assert message in lab.launch("check", lab.rules(f"pmu.watch {{ {script} }}")).wait(2).stderr
