# SPDX-License-Identifier: GPL-2.0-only
"""Totals hold, or the loss is told, when pmulua is held up or interrupted."""

import fcntl
import os
import resource
import signal
import socket
import subprocess

import pytest

from lab import BREAKPOINT, MS, NOBODY, SOURCE, Code, both_engines, flags, machine, pick, total, watch

CPU = min(os.sched_getaffinity(0))


@both_engines
def test_a_paused_monitor(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.name, every="1ms", engine=engine))
    job.do("faults 100")
    monitor.pause()
    job.do("faults 2000 + nap 600 + faults 30000")
    monitor.resume()
    job.do("faults 4")
    rows = monitor.finish()
    assert total(rows, pid=job.pid) == 32104
    assert "lost" not in flags(rows)
    longest = max(rows, key=lambda row: row["duration_ns"])
    if engine == "task":
        assert longest["duration_ns"] > 600 * MS and "late" in longest["flags"]
    else:
        assert longest["duration_ns"] == MS


@pytest.mark.needs("all_processes", "breakpoints")
def test_an_overrun_ring_is_flagged_and_its_counts_are_unattributed(lab):
    job, sleeper = lab.worker(), lab.worker("job2")
    job.do(f"pin {CPU} + partner")
    monitor = lab.start(watch(process=lab.name("job*"), events=BREAKPOINT, zeros=True))
    job.do("work 1")
    monitor.pause()
    job.do("pingpong 100000 + work 500")
    monitor.resume()
    monitor.says("records were lost")
    job.do("nap 50 + work 30")
    rows = monitor.finish()
    assert sum(row[BREAKPOINT] or 0 for row in pick(rows, name="unattributed")) == 500
    assert sum(row[BREAKPOINT] or 0 for row in pick(rows, pid=job.pid)) == 31
    # Where records are missing, nobody can say that it slept.
    assert {("lost" in row["flags"], row[BREAKPOINT]) for row in pick(rows, pid=sleeper.pid)} == {
        (False, 0), (True, None)}
    assert "intervals lost records" in monitor.stderr


@both_engines
@pytest.mark.needs("breakpoints")
@pytest.mark.quiet
def test_an_output_that_nobody_reads_for_a_while(lab, engine):
    job = lab.worker()
    wide = {f"a_long_name_for_column_{i}": "page-faults" for i in range(40)}
    monitor = lab.start(
        watch(process=job.name, events=[BREAKPOINT, wide], every="100us", per="total",
              engine=engine, output=[Code('pmu.jsonl "-"'), Code('pmu.csv "out.csv"')]),
        stdout=subprocess.PIPE)
    done = 0
    while len(lab.read("out.csv").split("\n")) < 6000:
        done += job.do("busy 100")
    monitor.process.send_signal(signal.SIGINT)
    lab.write("out.jsonl", monitor.process.stdout.read())
    monitor.wait()
    slow = pick(lab.lines(), type="row")
    # A bin that closes before a held-up CPU's sample is unknown, and its counts come in the next.
    assert [sum(row[BREAKPOINT] or 0 for row in rows) for rows in (slow, lab.rows())] == [done, done]
    assert len(slow) < len(lab.rows()) and any("late" in row["flags"] for row in slow)


@both_engines
@pytest.mark.quiet
def test_a_script_that_cannot_keep_up(lab, engine):
    job = lab.worker()
    os.mkfifo(lab.folder / "gate")
    monitor = lab.start(watch(process=job.name, every="100us", per="total", engine=engine,
                              events=["page-faults", {f"f{i}": "faults" for i in range(100)}],
                              on_row=Code('function() gate = gate or io.open("gate") end')))
    done = job.do("busy 1500")
    (lab.folder / "gate").open("w").close()
    rows = monitor.finish()
    assert total(rows) == done
    assert any(row["duration_ns"] > 100 * MS and "late" in row["flags"] for row in rows)


@both_engines
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_writes_the_last_partial_interval(lab, engine, number):
    job = lab.worker()
    monitor = lab.start(watch(process=job.name, every="1h", engine=engine))
    job.do("faults 4321")
    monitor.process.send_signal(number)
    monitor.wait()
    assert total(lab.rows()) == 4321
    assert lab.rows()[-1]["duration_ns"] < 60_000 * MS


@both_engines
@pytest.mark.unsanitized("it replaces eventfd_read()")
def test_a_sampler_that_is_held_up_until_the_stop_keeps_all_that_came_before(lab, engine):
    subprocess.check_call(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", lab.folder / "stall.so",
                           SOURCE / "tests/tools/stall.c"])
    job = lab.worker()
    monitor = lab.start(watch(process=job.name, engine=engine, output=Code('pmu.jsonl "out.jsonl"')),
                        before=["--control", "marks"], under=["env", "LD_PRELOAD=./stall.so"])
    monitor.says("stalled")
    job.do("faults 100")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as marker:
        marker.sendto(b"go", str(lab.folder / "marks"))
    monitor.stop()
    assert total(pick(lab.lines(), type="row")) == 100 and pick(lab.lines(), type="mark", name="go")


@both_engines
@pytest.mark.needs("breakpoints")
def test_ctrl_c_reaches_the_command_too_and_its_counts_are_kept(lab, engine):
    monitor = lab.start(watch(events=BREAKPOINT, every="1h", engine=engine), "--", "sh", "-c",
                        f"{lab.program()} work 4321; echo worked; exec sleep 600")
    monitor.says("worked")
    os.killpg(monitor.pid, signal.SIGINT)
    monitor.wait()
    assert total(lab.rows(), BREAKPOINT) == 4321


@pytest.mark.needs("own_processes")
def test_ctrl_c_that_ends_the_command_first_is_still_no_failure(lab):
    os.mkfifo(lab.folder / "gate")
    monitor = lab.start(watch() + 'pmu.on_exit(function() print "reaped" io.open "gate" end)',
                        "--", "sh", "-c", "kill -INT $$")
    monitor.says("reaped")
    monitor.process.send_signal(signal.SIGINT)
    lab.write("gate", "")
    monitor.wait()


@pytest.mark.needs("all_processes")
def test_a_process_that_is_running_at_the_end_is_credited_up_to_it(lab):
    job = lab.worker()
    job.begin("compute 900000000000")
    lab.run(watch(events="task-clock", every="1h", duration="123ms"))
    assert total(lab.rows(), "task-clock") == machine()["cpus"] * 123 * MS
    assert total(lab.rows(), "task-clock", pid=job.pid) > 0


@pytest.mark.needs("own_processes")
def test_a_closed_pipe_ends_the_run(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, per="total", output=Code('pmu.csv "-"')),
                        stdout=subprocess.PIPE)
    assert monitor.process.stdout.readline().startswith(b"time,")
    monitor.process.stdout.close()
    assert "the rest of this output is lost" in monitor.wait(1).stderr


@both_engines
def test_a_closed_pipe_spares_the_other_outputs(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, per="total", engine=engine,
                              output=[Code('pmu.csv "-"'), Code('pmu.csv "out.csv"')]),
                        stdout=subprocess.PIPE)
    job.do("faults 100")
    monitor.process.stdout.close()
    monitor.says("the rest of this output is lost")
    job.do("faults 20")
    monitor.stop(1)
    assert total(lab.rows()) == 120


@pytest.mark.needs("own_processes")
def test_a_full_disk_is_a_failure_but_spares_other_outputs(lab):
    monitor = lab.run(watch(output=[Code('pmu.csv "/dev/full"'), Code('pmu.csv "out.csv"')]),
                      "--", lab.program(), "faults", 100, status=1)
    assert "cannot write /dev/full: No space left on device" in monitor.stderr
    assert total(lab.rows()) > 100


@pytest.mark.needs("own_processes")
def test_a_second_interrupt_gives_up_on_a_stuck_output(lab):
    job, (reader, writer) = lab.worker(), os.pipe()
    os.write(writer, b"x" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    monitor = lab.start(watch(process=job.pid, output=Code('pmu.csv "-"')), stdout=writer)
    monitor.process.send_signal(signal.SIGINT)
    monitor.says("interrupt again to give up")
    monitor.stop(1)
    os.close(reader)
    os.close(writer)


@pytest.mark.needs("root", "all_processes")
def test_a_small_limit_on_locked_memory_shrinks_the_rings(lab):
    job = lab.worker()
    monitor = lab.start(
        watch(process=job.name), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)),
        under=["setpriv", "--reuid", str(NOBODY), "--inh-caps", "+perfmon", "--ambient-caps",
               "+perfmon"], copied=True)
    job.do("faults 100")
    assert total(monitor.finish()) == 100
    assert "cpu engine" in monitor.stderr and "raise ulimit -l" in monitor.stderr
