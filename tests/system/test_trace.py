# SPDX-License-Identifier: GPL-2.0-only
"""pmu.trace on the real kernel, against system calls whose number is known."""

import json
import os
import re
import subprocess
import sys

import pytest

from collectd import Collectd, needs_collectd, subject
from lab import NOBODY, SOURCE, SYSCALL, Code, can_count, flags, lua, total, watch

pytestmark = pytest.mark.needs("root", "all_processes")
EXAMPLES = SOURCE / "examples"
STATS = "pmu.on_exit(function() local s = t:stats() print(n, s.events, s.lost_events) end)\n"


@pytest.fixture(autouse=True)
def tracepoints():
    if not can_count(SYSCALL):
        pytest.skip("this kernel has no tracepoints for system calls")


def trace(body="n = n + 1", **keys):
    keys = {"event": SYSCALL, "on_event": Code(f"function(e) {body} end"), **keys}
    return f"n = 0 t = pmu.trace {lua(keys)}\n"


def numbers(monitor):
    return [int(word) for word in monitor.stdout.split()]


def python(code):
    return "--", sys.executable, "-c", code


def test_each_call_is_seen_once_and_in_order_across_cpus(lab):
    jobs, cpus = [lab.worker(), lab.worker()], sorted(os.sched_getaffinity(0))
    monitor = lab.start(trace(f'''
        assert(e.name == "{jobs[0].name}" and math.abs(e.time - os.time()) < 100)
        by[e.pid], on[e.cpu] = (by[e.pid] or 0) + 1, true
        back, last = back + (e.mono_ns < last and 1 or 0), math.max(last, e.mono_ns)
        n = n + 1''', process=jobs[0].name, output=Code('pmu.csv "out.csv"')) + STATS + f'''
        by, on, back, last = {{}}, {{}}, 0, 0
        pmu.on_exit(function()
          assert(on[{cpus[0]}] and on[{cpus[-1]}])
          print(by[{jobs[0].pid}], by[{jobs[1].pid}], back, t:stats().unordered)
        end)''')
    for job, cpu in zip(jobs, (cpus[0], cpus[-1])):
        job.do(f"pin {cpu}")
    for _ in range(10):
        for job in jobs:
            job.begin("work 10000")
        for job in jobs:
            job.answer()
    assert total(monitor.finish(), SYSCALL) == 200_000
    *counts, back, unordered = numbers(monitor)
    assert counts == [200_000, 200_000, 0, 100_000, 100_000], monitor.stderr
    # A host may take a virtual CPU away between a record's time and its ring.
    assert back == unordered < 10


@pytest.mark.parametrize("more", [0, 1000])
def test_seen_and_lost_add_up(lab, more):
    monitor = lab.start(trace("n = n + 1", output=Code('pmu.csv "out.csv"')) + STATS, "--", "sh", "-c",
                        f"mkfifo go; echo >ready; read x <go; {lab.program()} pin "
                        f"{min(os.sched_getaffinity(0))} + work 200000; echo >done; read x <go; "
                        f"{lab.program()} work {more}")
    monitor.until(lambda: lab.read("ready"), "the command")
    monitor.pause()
    (lab.folder / "go").write_text("\n")
    monitor.until(lambda: lab.read("done"), "the calls")
    monitor.resume()
    monitor.says("events are being lost")
    (lab.folder / "go").write_text("\n")
    seen, events, lost = numbers(monitor.wait())
    shell = seen + lost - 200_000 - more  # it asks for its parent once, or not at all
    assert seen == events == sum(row[SYSCALL] or 0 for row in lab.rows())
    assert lost > 0 and shell in (0, 1)
    assert f"{seen} events were seen, and {lost} lost" in monitor.stderr
    assert any("lost" in row["flags"] for row in lab.rows())


def test_a_filter_leaves_out_events_that_lack_its_field(lab):
    done = lab.run(trace("print(e.event, e.fields.fd)", event="syscalls:sys_enter_fch*", filter="fd == 777"),
                   *python("import os; os.dup2(os.open('.', 0), 777); os.fchdir(777); os.fchdir(3)"))
    assert done.stdout == "syscalls:sys_enter_fchdir\t777\n"
    assert "such as syscalls:sys_enter_fchmodat, lack a field of the filter" in done.stderr


@pytest.mark.parametrize("before", [(), ("check",)])
@pytest.mark.parametrize("keys, status, said", [
    ({"filter": "fd == 1 && !(cuont > 1)"}, 2, r'no field "cuont".* are __syscall_nr, fd, buf, count'),
    ({"filter": "fd = = 1"}, 1, r"the kernel refuses .* fd, buf, count"),
    ({"filter": "(fd == 1"}, 1, r"the kernel refuses .* pair its brackets"),
    ({"event": "syscalls:sys_enter_getp[gp]id", "filter": "fd == 1"}, 2, "no event of .* has all its fields"),
    ({"event": "page-faults"}, 2, "is no tracepoint"),
    ({"event": "sched:switch"}, 2, "sched:sched_switch"),
])
def test_mistakes(lab, before, keys, status, said):
    done = lab.run(trace(**{"event": "syscalls:sys_enter_read", **keys}), before=before, status=status)
    assert re.search(said, done.stderr)


def test_a_format_of_more_than_a_page(lab):
    """That of kmalloc names every flag of an allocation."""
    if not can_count("kmem:kmalloc"):
        pytest.skip("this kernel has no kmem:kmalloc")
    done = lab.run(trace("print(e.fields.bytes_alloc, e.text)", event="kmem:kmalloc"),
                   *python("import os; os.pipe()"))
    lines = [line.split("\t") for line in done.stdout.splitlines()]
    assert lines and all(f"bytes_alloc={size} gfp_flags=" in text for size, text in lines)


def test_without_tracefs_or_privilege(lab):
    (lab.folder / "sys/kernel").mkdir(parents=True)
    done = lab.run(trace(), status=1, env={**os.environ, "SYSFS_PATH": str(lab.folder / "sys")})
    assert "mount -t tracefs" in done.stderr
    assert re.search("as root|CAP_PERFMON", lab.run(trace(), status=1, user=NOBODY).stderr)


def test_all_calls_agree_with_their_own_tracepoints(lab):
    """So many are taken through raw_syscalls, and these few are not."""
    few = [f"syscalls:sys_{side}_{name}" for side in ("enter", "exit")
           for name in ("newuname", "getppid", "openat", "lseek")]
    note = '''local words = {e.event} for key, value in pairs(e.fields) do
                if not key:find "_val$" then words[#words + 1] = key .. "=" .. value end end
              assert(e.text) print("%s", table.concat(words, " "))'''
    script = trace(note % "all", event="syscalls:sys_e*") + trace(note % "few", event=few)
    done = lab.run(script, *python("import os; os.uname(); os.getppid()"))
    lines = [line.split("\t") for line in done.stdout.splitlines()]
    own = [text for kind, text in lines if kind == "few"]
    assert own == [text for kind, text in lines if kind == "all" and text.split()[0] in few]
    assert {text.split()[0] for text in own} == set(few) and len(done.stderr.splitlines()) == 1
    checked = json.loads(lab.run(script, before=("check", "--json")).stdout)["watches"][0]
    assert checked["descriptors"] < 50 * os.cpu_count()


def test_its_own_work_is_not_traced(lab):
    job = lab.worker()
    monitor = lab.start(trace(f'''
        if e.pid == {job.pid} then os.execute "{lab.program("own")} work 9" print "job" io.flush() end
        if e.name == "{lab.name("own")}" or e.pid == self then print "own" end''',
                              event=["syscalls:sys_enter_write"], filter="fd == 1") +
                        trace(f'if e.name == "{lab.name("own")}" then print "own" end') +
                        'self = io.open "/proc/self/stat":read "n"')
    job.do("work 1")
    monitor.says("job")
    assert monitor.stop().stdout == "job\n"


def test_rows_come_while_the_handler_is_behind(lab):
    job = lab.worker()
    monitor = lab.start(trace("if not fast then for _ = 1, 2000 do end end", process=job.pid, every="10ms",
                              on_row=Code('''function(s) if s["%s"] > 0 and not fast then
                                  fast = true print(t:stats().events) io.flush() end end''' % SYSCALL)))
    calls = job.do("busy 300")
    monitor.until(lambda: monitor.stdout, "a row")
    assert numbers(monitor.stop())[0] < calls


def test_a_cpu_that_comes_online_is_followed(lab):
    """Only its own view of the list of CPUs changes."""
    online = "/sys/devices/system/cpu/online"
    if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
        pytest.skip("cannot make a mount namespace")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two CPUs")
    first, second, *_ = sorted(os.sched_getaffinity(0))
    job = lab.worker()
    lab.write("online", f"{first}\n")
    monitor = lab.start(trace(process=job.pid, every="10ms", output=Code('pmu.csv "out.csv"')), under=[
        "unshare", "-m", "sh", "-c", f'mount --bind online {online} && exec "$@"', "sh"])
    with (lab.folder / "online").open("r+") as file:
        file.write(f"{first},{second}\n")
    monitor.says(f"CPU {second} went offline or came online")
    job.do(f"pin {second} + work 77")
    rows = monitor.finish()
    assert sum(row[SYSCALL] or 0 for row in rows) == 77
    assert "lost" in flags(rows) and "partial" not in flags(rows)


HANDLERS = '''
    function trace_begin() print "begin" end
    function syscalls__sys_enter_getppid() n = (n or 0) + 1 end
    function trace_unhandled(e) print(e.event) end
    function trace_end() print("end", n) end
'''


def test_perf_scripts_handlers(lab):
    command = "--", lab.program(), "work", "77"
    assert lab.run(HANDLERS, *command).stdout == "begin\nend\t77\n"
    declared = HANDLERS + f'pmu.trace {{ event = {{ "{SYSCALL}", "syscalls:sys_enter_exit_group" }} }}'
    assert lab.run(declared, *command).stdout == "begin\nsyscalls:sys_enter_exit_group\nend\t77\n"
    assert "sched:sched_switch" in lab.run("function sched__sched_swich() end", status=2).stderr


def test_a_trigger_starts_it(lab):
    job = lab.worker()
    monitor = lab.start(trace(process=job.pid, start={"mark": "go"}) + STATS)
    job.do("work 5")
    lab.launch("mark", "go").wait()
    job.do("work 7")
    assert numbers(monitor.stop()) == [7, 7, 0]


def test_a_trace_is_not_replayed(lab):
    lab.run(watch(), "--", "true")
    assert "cannot be replayed" in lab.run(trace(), "out.csv", before=("replay",), status=2).stderr


def test_values_are_bounded_and_checked(lab):
    body = '''n = n + 1 pmu.count("calls", 2, "s" .. n)
        assert(not pcall(pmu.count, "calls", -1) and not pcall(pmu.gauge, "calls", 1)
               and not pcall(pmu.count, "coverage") and not pcall(pmu.count, "calls", 1, "s1\\0x"))'''
    done = lab.run(trace(body, max_series=3) + '''pmu.on_exit(function()
        for _, v in ipairs(pmu.values()) do print(v.subject, v.value) end end)''',
                   "--", lab.program(), "work", "10")
    assert done.stdout.split()[:8] == ["s1", "2", "s2", "2", "s3", "2", "other", "14"]
    assert "error" not in done.stderr and "raise max_series" in done.stderr


@needs_collectd
def test_in_collectd(lab):
    job = lab.worker("a b")
    daemon = Collectd.with_scripts(lab, trace('''
        n = n + 1 pmu.count("calls", 1, e.name) pmu.gauge("last", n)
        if n == 1234 then pmu.emit { alert = "many", message = "enough calls" } end''',
                                              name="t", process=job.pid, every="100ms"))
    daemon.logs("pmulua: watching")
    job.do("work 1234")
    daemon.reaches(f"pmulua-t_{subject(job.name)}/derive-calls", 1234)
    daemon.reaches("pmulua-t/gauge-last", 1234)
    daemon.reaches("pmulua-t/derive-syscalls_sys_enter_getppid", 1234)
    daemon.logs("enough calls")
    daemon.stop()


@pytest.mark.parametrize("limit, status", [(100, 3), (101, 0)])
def test_a_handler_alone_can_decide_a_gate(lab, limit, status):
    script = lab.rules(trace(f'n = n + 1 if n == {limit} then pmu.emit {{ alert = "many" }} end'))
    lab.launch("--fail-on-alert", script, "--", lab.program(), "work", "100").wait(status)


def test_the_example_of_system_calls(lab):
    done = lab.launch(EXAMPLES / "syscall-counts.lua", "--", lab.program(), "work", "4321").wait()
    assert done.stdout.split()[:4] == ["4321", "getppid", "4321", "madvise"]


def test_the_example_of_latency(lab):
    job = lab.worker()
    monitor = lab.launch(EXAMPLES / "sched-latency.lua", job.name)
    monitor.says("pmulua: watching")
    for _ in range(50):
        job.do("nap 2")
    counts = [int(line.split()[1]) for line in monitor.stop().stdout.splitlines()[1:]]
    # It is woken by each command, unless that is there already, and after each nap.
    assert 25 <= sum(counts) <= 101


def test_the_example_of_network_bytes(lab):
    if not can_count("sock:sock_send_length"):
        pytest.skip("sock:sock_send_length came with Linux 6.3")
    done = lab.launch(EXAMPLES / "net-bytes.lua", *python('''if True:
        import socket as s
        a = s.socket(type=s.SOCK_DGRAM); a.bind(("127.0.0.1", 0))
        for _ in range(50):
            a.sendto(bytes(1000), a.getsockname()); a.recv(1000, s.MSG_PEEK); a.recv(600)
        b, c = s.socketpair(); b.send(b"local")''')).wait()
    assert re.findall(r"value net: (\w+) of python\S* = (\d+)", done.stderr) == [
        ("sent", "50000"), ("received", "30000")]
