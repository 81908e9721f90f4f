# SPDX-License-Identifier: GPL-2.0-only
"""pmu.socket: its subscribers, and its file."""

import json
import os
import re
import signal
import socket
import stat
import threading
from pathlib import Path

import pytest

from lab import NOBODY, PATIENCE, Code, both_engines, pick, total, watch
from sanitizers import KIND as SANITIZED

pytestmark = pytest.mark.needs("own_processes")
SOCKET = Code('pmu.socket "live.sock"')
BOTH = [SOCKET, Code('pmu.jsonl "out.jsonl"')]
WIDE = ["page-faults", {f"{'x' * 100}{i}": "faults" for i in range(20)}]


class Subscriber:
    """It has read the start line, and so will miss nothing that follows."""

    def __init__(self, lab):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE)
            connection.connect(str(lab.folder / "live.sock"))
            self.connection, self.file = connection.dup(), connection.makefile("rb")
        self.lines = []
        self.start = json.loads(self.file.readline())

    def until(self, condition):
        while not condition(self.lines):
            self.lines.append(json.loads(self.file.readline()))

    def rest(self):
        text = self.file.read()
        self.close()
        assert text[-1:] in (b"", b"\n")
        self.lines += map(json.loads, text.splitlines())
        return self.lines

    def close(self):
        self.file.close()
        self.connection.close()


def rows(lines):
    return pick(lines, type="row")


def since_first_row(subscribed, written):
    return written[written.index(subscribed[0]):]


@both_engines
def test_each_subscriber_gets_rows_alerts_and_marks_as_the_file_does(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, engine=engine, output=BOTH) + '''
        w:alert { metric = "page-faults", budget = 500, action = function() pmu.mark "seen" end }''')
    subscribers = [Subscriber(lab) for _ in range(20)]
    job.do("faults 1234")
    for subscriber in subscribers:  # while the run goes on
        subscriber.until(lambda lines: total(rows(lines)) == 1234 and pick(lines, type="mark"))
    monitor.stop()
    start, *written = lab.lines()
    for subscriber in subscribers:
        assert list(subscriber.start) == list(start) and subscriber.start["mono_ns"] > start["mono_ns"]
        assert subscriber.rest() == since_first_row(subscriber.lines, written)
        assert len(pick(subscriber.lines, type="alert", state="firing")) == 1
    assert not (lab.folder / "live.sock").exists()


def test_watches_and_actions_share_a_socket(lab):
    job = lab.worker()
    alert = 'w:alert { metric = "page-faults", budget = 5, action = pmu.socket "./live.sock" }\n'
    monitor = lab.start(watch(name="a", process=job.pid, output=SOCKET) + alert +
                        watch(name="b", process=job.pid, output=None) + alert +
                        watch(name="c", process=job.pid, every="1ms",
                              output=Code('pmu.socket { "live.sock", every = "1h" }')))
    subscriber = Subscriber(lab)
    job.do("faults 20 + nap 30 + faults 30")
    monitor.stop()
    lines = subscriber.rest()
    assert sorted(line["watch"] for line in pick(lines, type="alert", state="firing")) == ["a", "b"]
    assert [total(rows(lines), watch=name) for name in "abc"] == [50, 0, 50]
    assert len(pick(lines, watch="c")) <= 2


def count_sockets(monitor):
    return sum(fd.is_socket() for fd in Path(f"/proc/{monitor.pid}/fd").iterdir())


def test_subscribers_come_and_go(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, per="total", output=SOCKET))
    before = count_sockets(monitor)
    for count in range(1, 300, 10):
        subscriber = Subscriber(lab)
        subscriber.connection.sendall(b"what it says is ignored\n")
        subscriber.connection.shutdown(socket.SHUT_WR)
        job.do(f"faults {count}")
        subscriber.until(lambda lines: total(lines) >= count)
        assert total(subscriber.lines) == count
        subscriber.close()
    last = Subscriber(lab)
    last.connection.sendall(b"and causes no reset\n")
    assert count_sockets(monitor) == before + 1
    assert "subscriber" not in monitor.stop().stderr
    assert total(last.rest()) == 0


def test_past_the_limit_a_subscriber_is_told_and_refused(lab):
    monitor = lab.start(watch(process=lab.worker().pid, output=SOCKET))
    admitted, refused = [Subscriber(lab) for _ in range(256)], Subscriber(lab)
    assert refused.start == {"type": "refused", "reason": "the limit is 256 subscribers"}
    assert refused.rest() == []
    admitted.pop().close()
    admitted.append(Subscriber(lab))
    assert {subscriber.start["type"] for subscriber in admitted} == {"start"}
    assert "the limit is 256 subscribers" in monitor.stop().stderr
    for subscriber in admitted:
        subscriber.close()


def peak_memory(monitor):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{monitor.pid}/status").read_text())[1]) << 10


def test_those_that_stall_are_told_what_they_lost_and_cost_the_others_nothing(lab):
    job = lab.worker()
    monitor = lab.start(
        watch(process=job.pid, per="total", events=WIDE, every="500us", output=BOTH, engine="task",
              start={"signal": "USR1"}) + 'w:alert { metric = "page-faults", budget = 50 }')
    healthy, waking, *stalled = [Subscriber(lab) for _ in range(22)]
    heard = {}
    readers = [threading.Thread(target=lambda s=s: heard.update({s: s.file.read()}))
               for s in (healthy, waking)]
    readers[0].start()
    monitor.process.send_signal(signal.SIGUSR1)
    size = (lab.folder / "out.jsonl").stat
    monitor.until(lambda: size().st_size > 1 << 20, "the sockets to fill")
    job.do("faults 100")
    monitor.until(lambda: size().st_size > 10 << 20, "the backlog to overflow")
    monitor.says(f"the subscriber with pid {os.getpid()} is not keeping up")
    assert peak_memory(monitor) < 80 << 20 or SANITIZED  # a backlog each would be twice that
    readers[1].start()
    monitor.stop()
    for reader in readers:
        reader.join()

    written = lab.read("out.jsonl").splitlines()[1:]
    assert heard[healthy].decode().splitlines() == written
    for subscriber, text in (waking, heard[waking]), (stalled[0], stalled[0].file.read()):
        assert text.endswith(b"\n")
        lines, left = text.decode().splitlines(), iter(line for line in written if '"row"' in line)
        lost = 0
        for line, parsed in zip(lines, map(json.loads, lines)):
            if parsed["type"] == "lost":  # it stands just where the gap is
                assert (parsed["alerts"], parsed["marks"]) == (0, 0)
                lost += len([next(left) for _ in range(parsed["rows"])])
            elif parsed["type"] == "row":
                assert line == next(left)
        assert lost and next(left, None) is None
        assert f"lost {lost} rows, 0 alerts and 0 marks" in monitor.stderr
        assert sum('"firing"' in line for line in lines) == 1
    for subscriber in healthy, waking, *stalled:
        subscriber.close()


def test_alerts_that_find_no_room_are_counted_too(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, output=BOTH) + '''
        for i = 1, 3000 do
          w:alert { name = "a" .. i, metric = "page-faults", budget = 5, action = {} }
        end''')
    subscriber = Subscriber(lab)
    job.do("faults 10")
    monitor.stop()
    *lines, lost = subscriber.rest()
    assert lost["alerts"] > 0
    assert len(pick(lines, type="alert")) + lost["alerts"] == len(pick(lab.lines(), type="alert")) >= 3000


def test_with_no_subscriber_no_row_is_made(lab):
    job = lab.worker()
    monitor = lab.start(
        watch(process=job.pid, per="total", output=SOCKET,
              metrics=Code("{ calls = function() calls = (calls or 0) + 1 return calls end }")) +
        'pmu.timer("10ms", function() if w:stats().intervals > 5 then print "later" return false end end)')
    monitor.says("later")
    subscriber = Subscriber(lab)
    subscriber.until(rows)
    assert subscriber.lines[0]["calls"] == 1
    subscriber.close()


def test_only_a_stale_socket_is_replaced(lab):
    path, job = lab.folder / "live.sock", lab.worker()
    script = watch(process=job.pid, output=SOCKET)
    first = lab.start(script)
    assert "another program does" in lab.run(script, status=1).stderr
    Subscriber(lab).close()

    first.process.kill()
    first.process.wait()
    assert path.is_socket()
    second = lab.start(script)
    Subscriber(lab).close()

    path.unlink()
    path.write_text("precious")
    second.stop()
    assert "it exists, and is not a socket" in lab.run(script, status=1).stderr
    assert path.read_text() == "precious"


def test_a_run_that_cannot_start_leaves_no_socket(lab):
    lab.run(watch(output=[SOCKET, Code('pmu.csv "no/such.csv"')]), "--", "true", status=1)
    assert not (lab.folder / "live.sock").exists()
    assert "cannot listen on no/live.sock: No such file or directory; make its folder first" in lab.run(
        watch(output=Code('pmu.socket "no/live.sock"')), "--", "true", status=1).stderr


@pytest.mark.parametrize("keys, umask, mode", [("", 0, 0o600), (', mode = "0660"', 0o077, 0o660)])
def test_the_mode_does_not_depend_on_the_umask(lab, keys, umask, mode):
    lab.start(watch(process=lab.worker().pid, output=Code(f'pmu.socket {{ "live.sock"{keys} }}')),
              umask=umask)
    assert stat.S_IMODE((lab.folder / "live.sock").stat().st_mode) == mode


@pytest.mark.needs("root")
def test_other_users_cannot_subscribe(lab):
    lab.start(watch(process=lab.worker().pid, output=SOCKET), umask=0)
    code = "import socket; exit(socket.socket(socket.AF_UNIX).connect_ex('live.sock'))"
    assert lab.spawn(["/usr/bin/python3", "-c", code], user=NOBODY).wait(PATIENCE) == 13


@pytest.mark.parametrize("output, message", [
    ("pmu.socket()", "pmu.socket needs a path"),
    ('pmu.socket "-"', "pmu.socket needs a path"),
    ('pmu.socket(("x"):rep(108))', "the path has 108 bytes, and the limit is 107"),
    ('pmu.socket { "s", mode = 660 }', 'such as "0660", not 660'),
    ('pmu.socket { "s", mode = "0400" }', "that let someone write"),
    ('pmu.socket { "s", rotate = "1h" }', 'unknown key "rotate"'),
    ('{ pmu.socket "s", pmu.jsonl "s" }', "its own path"),
    ('{ pmu.socket { "s", mode = "600" }, pmu.socket { "s", mode = "666" } }', 'a different "mode"'),
])
def test_mistakes(lab, output, message):
    assert message in lab.run(watch(output=Code(output)), status=2).stderr
