# SPDX-License-Identifier: GPL-2.0-only
"""The systemd unit: its command, run as its user with its capabilities and no others."""

import configparser
import os
import shutil
import subprocess

import pytest

from lab import NOBODY, PATIENCE, PMULUA, SOURCE, STAGE, SYSCALL, Code, alert, paranoia, pick, total, watch
from test_profile import profile, stacks
from test_thrift import Pair, why_no_bpf

UNIT = STAGE / "lib/systemd/system/pmulua.service"
pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
runs = pytest.mark.needs("root", "all_processes")
not_at_3 = pytest.mark.skipif(paranoia() > 2, reason="Debian's kernels then want CAP_SYS_ADMIN")


def test_systemd_finds_nothing_wrong():
    done = subprocess.run(["systemd-analyze", "verify", UNIT], capture_output=True, text=True,
                          env={**os.environ, "MANPATH": str(STAGE / "share/man")})
    assert done.returncode == 0 and "pmulua" not in done.stdout + done.stderr, done.stderr


def serve(lab, script, *more):
    """The lab's folder stands in for each of the unit's, and for the /etc that has its user."""
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(UNIT)
    service = unit["Service"]
    assert service["AmbientCapabilities"] == service["CapabilityBoundingSet"] == "CAP_PERFMON CAP_BPF"
    (lab.folder / "etc").mkdir(exist_ok=True)
    subprocess.run(["systemd-sysusers", f"--root={lab.folder}", STAGE / "lib/sysusers.d/pmulua.conf"],
                   check=True, capture_output=True)
    name, _, uid, gid, _, home, _ = lab.read("etc/passwd").split(":")
    assert (name, home) == (service["User"], service["WorkingDirectory"])
    program, *args = (service["ExecStart"].replace(f"/run/{service['RuntimeDirectory']}/", "")
                      .replace(f"{STAGE}/etc/pmulua/", "").split())
    assert program == str(PMULUA)
    lab.rules(script, "service.lua")
    granted = *service["AmbientCapabilities"].split(), *more
    caps = "-all" + "".join(f",+{cap[4:].lower()}" for cap in granted)
    monitor = lab.launch(*args, copied=True, under=[
        "setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", "--no-new-privs",
        f"--inh-caps={caps}", f"--ambient-caps={caps}", f"--bounding-set={caps}"])
    monitor.says("pmulua: watching")
    return monitor


@runs
@not_at_3
def test_its_own_script_counts_another_users_program_and_takes_a_mark(lab):
    job = lab.worker(user=NOBODY)
    job.do("faults 1")
    monitor = serve(lab, (SOURCE / "examples/service.lua").read_text())
    job.do("faults 4321")
    lab.launch("mark", "--control", "marks", "deploy").wait()
    monitor.process.terminate()
    monitor.wait()
    assert total(lab.rows("programs.csv"), name=job.name) == 4321 and "warning" not in monitor.stderr


@runs
@not_at_3
@pytest.mark.skipif(why_no_bpf() is not None, reason=str(why_no_bpf()))
def test_it_may_load_the_bpf_programs(lab):
    job, pair = lab.worker(), Pair(lab)
    pair.until_muted(serve(lab, watch(process=job.name, every="1ms")))


@runs
@not_at_3
def test_disk_bytes_take_what_the_manual_says(lab):
    job = lab.worker()
    script = watch(process=job.pid, events=["page-faults", "proc/write-bytes/"], zeros=True)
    for more in (), ("CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH"):
        monitor = serve(lab, script, *more)
        monitor.writes(lambda rows: len(rows) > 5)
        assert pick(monitor.finish(), pid=job.pid)[3]["proc/write-bytes/"] == (0 if more else None)


@runs
@not_at_3
@pytest.mark.skipif(not os.path.ismount("/sys/kernel/tracing"), reason="tracefs is not mounted")
def test_tracepoints_take_what_the_manual_says(lab):
    job = lab.worker()
    monitor = serve(lab, watch(process=job.pid, events=SYSCALL), "CAP_DAC_READ_SEARCH")
    job.do("work 777")
    assert total(monitor.finish(), SYSCALL) == 777


@runs
@not_at_3
def test_signals_take_what_the_manual_says(lab):
    job = lab.worker(user=NOBODY)
    script = watch(process=job.pid) + alert(budget=50, action=Code('pmu.signal "KILL"'))
    monitor = serve(lab, script)
    job.do("faults 100")
    monitor.says("CAP_KILL")
    monitor.stop()
    monitor = serve(lab, script, "CAP_KILL")
    job.begin("faults 100")
    assert job.process.wait(PATIENCE) == -9


@runs
@not_at_3
def test_the_kernels_names_take_what_the_manual_says(lab):
    job = lab.worker()
    monitor = serve(lab, profile(event="cpu-clock", frequency=5000, stacks=True, process=job.pid),
                    "CAP_SYSLOG")
    job.do("busy 200")
    monitor.stop()
    assert any("handle_mm_fault" in stack for stack in stacks(lab.folder / "run.db"))
