# SPDX-License-Identifier: GPL-2.0-only
"""Event encodings against the attributes that `perf stat -vv` prints."""

import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

# What the event text decides. The rest of perf's attr is how `perf stat` runs its counters.
FIELDS = """type config config1 config2 bp_type sample_period pinned exclusive precise_ip
    exclude_user exclude_kernel exclude_hv exclude_idle exclude_host exclude_guest""".split()
DEVICES = "bus/event_source/devices"
HARDWARE_TYPES = (0, 3)

SOFTWARE = """cpu-clock task-clock page-faults faults minor-faults major-faults context-switches cs
    cpu-migrations migrations alignment-faults emulation-faults dummy cgroup-switches
    faults/name=f/ faults/name=f/u faults//k software/config=2/ software/r5/""".split()
HARDWARE = """cycles cpu-cycles instructions cache-references cache-misses branches
    branch-instructions branch-misses bus-cycles ref-cycles stalled-cycles-frontend
    idle-cycles-frontend stalled-cycles-backend idle-cycles-backend r0 r1a8 r1A8:u
    rffffffffffffffff cycles:ppp {cycles,instructions}:u {cycles:p,instructions}:pe""".split()
CACHE = [
    f"{cache}-{suffix}"
    for cache in ("L1-dcache", "LLC", "dTLB", "node")
    for suffix in "loads load-misses stores store-misses prefetches prefetch-misses".split()
] + """L1-icache-loads L1-icache-load-misses L1-icache-prefetches iTLB-loads iTLB-load-misses
    branch-loads branch-load-misses L1-dcache L1-dcache-misses l1-d-read l1d-write-miss L1-data-ops
    l1-i-refs l1i-speculative-read-miss L1-instruction-access L2-speculative-load d-tlb-Reference
    Data-TLB-miss i-tlb-load Instruction-TLB-misses bpu-miss btb-read bpc
    LLC-misses-load""".split()
MODIFIERS = [
    f"faults:{letters}"
    for letters in "u k h uk ku uh kh ukh I G H GH uG Gu kH p pp kp pG Gp P D e S uD kIDe".split()
]
BREAKPOINTS = """mem:0x1000 mem:4096 mem:0x1000:r mem:0x1000:w mem:0x1000:rw mem:0x1000:wr
    mem:0x1000:x mem:0x1000/1 mem:0x1000/2:w mem:0x1000/8:w:u mem:0x1000:u
    mem:0xffffffff81000000/8:w:k""".split()
# Software only: perf goes on to the members only if the leader opens.
GROUPS = """faults,cs:u,task-clock:k {faults,cs} {faults,cs}:u {faults,cs}:k {faults:k,cs}:u
    {faults:u,cs:h}:k {faults:ukh,cs}:u {faults:G,cs}:u {faults:u,cs:H}:G {faults:k,cs}:I
    {faults,cs}:D {faults,cs}:e {faults,cs}:W {faults,cs}:S {faults:D,cs} name{faults,cs}
    {faults,cs}:u,{faults,cs}:k,dummy""".split() + ["{ faults , cs }:u , dummy"]
SYSFS = """cpu/event=0x3c/ cpu/event=60,umask=010/ cpu/event=0xfff/ cpu/event=0x1c0,umask=0xff/u
    cpu/event=0xa8,umask=1,cmask=1,inv,edge/k cpu/event=1,inv=0/ cpu/config=0x1234/
    cpu/config=1,config1=2,config2=3/ cpu/umask=1,config=0x3c/ cpu/config=1,config=2/
    cpu/umask=1,umask=2/ cpu/r1a8/ cpu/r0x1a8/ cpu/r1a8,cmask=2/ cpu// cpu/event=1,name=one/
    cpu/event=1,name='a.b:c=1,d'/pp cpu/offcore_rsp=0xffffffffffffffff/ cpu/scattered=0x2b/
    cpu/mem-loads/ cpu/MEM-LOADS/ cpu/mem-loads,ldlat=30/ cpu/mem-loads,cmask=1/upp
    cpu/event=mem-loads/ cpu/read/ cpu/by-unit,umask=7/ mem-loads mem-loads:u
    {cpu/event=1,umask=2/,cpu/event=3/}:u power/energy-pkg/ energy-pkg power/event=3/
    uncore_imc_0/cas_count_read/ uncore_imc_1/event=4,umask=3/""".split()
REFUSED = """cycels cycels:u Cycles faults:uu faults:z faults:pppp L1-icache-stores iTLB-prefetches
    faults} {faults,{cs}} cpu/event=0x1000/ cpu/umask=256/ cpu/nonsense=1/ cpu/nonsense/
    cpu/event=one/ cpu/by-unit/ cpu/event=1 nonsense/event=1/ mem: mem:0x1000:ww""".split()

MACHINE = {
    "software/type": "1",
    "cpu/type": "4",
    "cpu/format/event": "config:0-7,32-35",
    "cpu/format/umask": "config:8-15",
    "cpu/format/edge": "config:18",
    "cpu/format/inv": "config:23",
    "cpu/format/cmask": "config:24-31",
    "cpu/format/ldlat": "config1:0-15",
    "cpu/format/offcore_rsp": "config1:0-63",
    "cpu/format/scattered": "config2:1,6-9,44",
    "cpu/events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
    "cpu/events/read": "event=0x11",
    "cpu/events/by-unit": "event=0x12,umask=?",
    # No real PMU has types this high, so perf opens nothing with them.
    "power/type": "9001",
    "power/cpumask": "0",
    "power/format/event": "config:0-7",
    "power/events/energy-pkg": "event=0x02",
    "power/events/energy-pkg.scale": "2.3283064365386962890625e-10",
    "power/events/energy-pkg.unit": "Joules",
    **{
        f"uncore_imc_{number}/{file}": text
        for number in (0, 1)
        for file, text in {
            "type": f"901{number}",
            "cpumask": "0",
            "format/event": "config:0-7",
            "format/umask": "config:8-15",
            "events/cas_count_read": "event=0x04,umask=0x03",
        }.items()
    },
}


def run(argv, env=None):
    env = {**os.environ, "LC_ALL": "C", **(env or {})}
    return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=60)


def tool():
    return Path(os.environ["PMULUA_BUILD"]) / "tests/bin/encode"


def encode(text, env=None):
    result = run([tool(), text], env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@functools.cache
def perf_version():
    found = shutil.which("perf") and re.search(r"(\d+)\.(\d+)", run(["perf", "--version"]).stdout)
    if not found:
        pytest.skip("perf is not installed")
    return int(found[1]), int(found[2])


@functools.cache
def can_unshare():
    return bool(shutil.which("unshare")) and run(["unshare", "-m", "true"]).returncode == 0


def perf_stat(*arguments, env=None):
    """perf mounts tracefs when it can, so it gets a mount table of its own."""
    perf_version()
    private = ["unshare", "-m"] if can_unshare() else []
    return run([*private, "perf", "stat", *arguments], env).stderr


def perf_attrs(text, env=None):
    """One for each attempt to open. perf leaves out the fields that are 0."""
    attrs = []
    output = perf_stat("-vv", "-e", text, "true", env=env)
    for block in re.findall(r"^perf_event_attr:\n((?:  .*\n)+)", output, re.M):
        attr = dict.fromkeys(FIELDS, 0)
        # A union prints as "{ bp_addr, config1 }".
        for key, value in re.findall(r"(\w+)(?: })? +(0x[0-9a-f]+|\d+)\b", block):
            if key in attr:
                attr[key] = int(value, 0)
        attrs.append(attr)
    return attrs


def assert_same(event, theirs):
    ours = {key: event["attr"][key] for key in FIELDS}
    if perf_version() >= (6, 13) and not event["guest_given"]:
        theirs["exclude_guest"] = ours["exclude_guest"]  # no longer perf's default
    if ours["type"] in HARDWARE_TYPES and theirs["type"] in HARDWARE_TYPES:
        for attr in ours, theirs:
            attr["config"] &= 0xFFFFFFFF  # on hybrid cores, each begins with another PMU
    assert ours == theirs


def compare_first(text, env=None):
    theirs = perf_attrs(text, env)
    assert theirs, "perf refused it"
    assert_same(encode(text, env)[0], theirs[0])


def compare_all(text):
    if os.geteuid() != 0:
        pytest.skip("without root, perf retries with other attributes")
    ours, theirs = encode(text), perf_attrs(text)
    assert len(ours) == len(theirs)
    for event, attr in zip(ours, theirs):
        assert_same(event, attr)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    root = tmp_path_factory.mktemp("sysfs")
    files = {f"{DEVICES}/{name}": text for name, text in MACHINE.items()}
    for name, text in {**files, "devices/system/cpu/online": "0"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    # An unknown processor keeps perf's vendor tables out of it.
    return {"SYSFS_PATH": str(root), "PERF_CPUID": "Nobody-0-0-0"}


@pytest.fixture(scope="module")
def tracefs():
    reason = encode("sched:sched_switch")[0]["unavailable"]
    if reason:
        pytest.skip(reason)
    if run([tool(), "syscalls:sys_enter_getpid"]).returncode != 0:
        pytest.skip("this kernel has no system call tracepoints")


@pytest.mark.parametrize("text", SOFTWARE + MODIFIERS + BREAKPOINTS)
def test_software_events(text):
    compare_first(text)


@pytest.mark.parametrize("text", HARDWARE + CACHE)
def test_hardware_names_on_this_machine(text):
    several_or_arm = list(Path("/sys", DEVICES).glob("*/cpus"))
    if perf_version() > (6, 1) and several_or_arm:
        pytest.skip("newer perf turns generic names into the events of each core PMU")
    compare_first(text)


@pytest.mark.parametrize("text", HARDWARE + CACHE[:6] + SYSFS)
def test_on_a_made_up_machine(text, machine):
    compare_first(text, machine)


@pytest.mark.parametrize("text", GROUPS)
def test_every_member_of_a_list(text):
    compare_all(text)


@pytest.mark.parametrize("text", ["msr/tsc/", "msr/TSC/u", "msr/event=0/", "msr/event/", "tsc"])
def test_msr(text):
    if not Path("/sys", DEVICES, "msr/events/tsc").exists():
        pytest.skip("this machine has no msr PMU")
    if text == "msr/event/" and perf_version() > (6, 1):
        pytest.skip("newer perf takes a bare term only for a field of one bit")
    compare_first(text)


@pytest.mark.parametrize("text", ["uncore_imc/cas_count_read/", "imc/event=4/", "cas_count_read"])
def test_a_family_of_pmus(text, machine):
    ours = {(e["attr"]["type"], e["attr"]["config"]) for e in encode(text, machine)}
    theirs = {(attr["type"], attr["config"]) for attr in perf_attrs(text, machine)}
    assert len(ours) == 2
    assert theirs and theirs <= ours  # perf may give up after the first


@pytest.mark.parametrize("text", REFUSED)
def test_both_refuse(text, machine):
    result = run([tool(), text], machine)
    assert result.returncode == 2
    assert ";" in result.stderr, "no remedy"
    if text != "Cycles" or perf_version() <= (6, 12):
        assert not perf_attrs(text, machine)


@pytest.mark.parametrize("text, equal", [
    ("cpu/event=1/:u", "cpu/event=1/u"),
    ("r0x1a8", "r1a8"),
    ("cpu/cycles/", "cycles"),
    ("cpu/LLC-loads/k", "LLC-loads:k"),
    ("mem:0x1000/8:w/name=b/u", "mem:0x1000/8:w:u"),
])
def test_spellings_that_perf_6_1_lacks(text, equal, machine):
    assert_same(encode(text, machine)[0], perf_attrs(equal, machine)[0])


@pytest.mark.parametrize("text, reason", [
    ("cpu/event=1,period=1000/", "sampling"),
    ("faults/freq=99/", "sampling"),
    ("cpu/event=1,percore/", "perf tool"),
    ("{faults,cs:D}", "whole group"),
    ("cpu/mem-loads,read/", "two events"),
    ("cycles{faults,cs}", "comma"),
    ("{faults", "closing }"),
    ("duration_time", "not a counter"),
    ("faults:b", "BPF"),
])
def test_what_only_perf_takes_is_refused_with_a_reason(text, reason, machine):
    result = run([tool(), text], machine)
    assert result.returncode == 2
    assert reason in result.stderr


@pytest.mark.parametrize("text", [
    "sched:sched_switch", "sched:sched_switch:k", "syscalls:sys_enter_getpid:u",
    "{sched:sched_switch,faults}:u",
])
def test_tracepoints(text, tracefs):
    compare_first(text)


def test_a_tracepoint_glob(tracefs):
    text = "syscalls:sys_enter_getp?id"
    events = encode(text)
    assert [e["name"] for e in events] == [f"syscalls:sys_enter_getp{c}id" for c in "gp"]
    assert {e["attr"]["config"] for e in events} == {a["config"] for a in perf_attrs(text)}


@pytest.mark.parametrize("name", [
    "cs", "faults", "sched:sched_switch", "raw_syscalls:sys_enter", "syscalls:sys_enter_close",
])
def test_kernel_only_events_read_zero_in_user_mode(name, tracefs):
    if os.geteuid() != 0:
        pytest.skip("counting in the kernel needs root")
    output = perf_stat("-x,", "-e", f"{name},{name}:u", "sleep", "0.01")
    everywhere, in_user_mode = map(int, re.findall(r"^(\d+),", output, re.M))
    assert everywhere > 0
    assert encode(name)[0]["kernel_only"] == (in_user_mode == 0)


def with_private_mounts(script):
    """Runs where tracefs is unmounted. $0 is the encoder."""
    if not can_unshare():
        pytest.skip("a private mount table needs CAP_SYS_ADMIN")
    result = run(["unshare", "-m", "sh", "-c", f"umount -a -l -t tracefs; {script}", tool()])
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)[0]


def test_root_needs_no_mount_and_leaves_none(tracefs):
    event = with_private_mounts(
        "mount -t debugfs none /sys/kernel/debug; "  # its tracing/ would mount itself if entered
        '"$0" sched:sched_switch && ! grep -q tracefs /proc/mounts')
    assert event["unavailable"] is None


def test_tracefs_in_another_place(tracefs, tmp_path):
    if not shutil.which("setpriv"):
        pytest.skip("setpriv is not installed")
    unable_to_mount = 'setpriv --bounding-set=-sys_admin "$0" sched:sched_switch'
    assert "not mounted" in with_private_mounts(unable_to_mount)["unavailable"]
    event = with_private_mounts(f"mount -t tracefs none '{tmp_path}' && {unable_to_mount}")
    assert event["unavailable"] is None


def test_a_scale_is_read_in_any_locale(machine, tmp_path):
    name = "de_DE.ISO-8859-1"
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / name]
    if not shutil.which("localedef") or run(command).returncode != 0:
        pytest.skip("no locale with a decimal comma can be built; install locales")
    event = encode("energy-pkg", {**machine, "LOCPATH": str(tmp_path), "LC_ALL": name})[0]
    assert event["scale"] == pytest.approx(2**-32, rel=1e-8, abs=0)
    assert event["unit"] == "Joules"
