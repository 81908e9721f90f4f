# SPDX-License-Identifier: GPL-2.0-only
"""Made-up machines, which pmulua and perf both take for real through SYSFS_PATH and PERF_CPUID.

    machine = sysfs.intel(tmp_path, sockets=2).imc(2).power().msr()
    subprocess.run(argv, env={**os.environ, **machine.env})

The fields and aliases are those that the kernel's drivers export.
"""

from pathlib import Path

SKYLAKE = "GenuineIntel-6-5E-3"
SKYLAKE_SERVER = "GenuineIntel-6-55-4"
ICELAKE_SERVER = "GenuineIntel-6-6A-6"
SAPPHIRE_RAPIDS = "GenuineIntel-6-8F-8"
ALDER_LAKE = "GenuineIntel-6-97-2"
ZEN2 = "AuthenticAMD-23-31-0"
ZEN3 = "AuthenticAMD-25-1-1"
ZEN4 = "AuthenticAMD-25-11-1"
CORTEX_A53 = "0x00000000410fd034"
CORTEX_A72 = "0x00000000410fd083"
NEOVERSE_N1 = "0x00000000413fd0c1"
NEOVERSE_N2 = "0x00000000410fd490"
UNKNOWN = "Nobody-0-0-0"

SOFTWARE, RAW = 1, 4

X86_FIELDS = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
              "cmask": "config:24-31"}
INTEL_FIELDS = {**X86_FIELDS, "pc": "config:19", "any": "config:21", "offcore_rsp": "config1:0-63",
                "ldlat": "config1:0-15", "frontend": "config1:0-23"}
AMD_FIELDS = {**X86_FIELDS, "event": "config:0-7,32-35"}
ARM_FIELDS = {"event": "config:0-15", "long": "config1:0"}
BOX_FIELDS = {"event": "config:0-7", "umask": "config:8-15,32-63", "edge": "config:18",
              "tid_en": "config:19", "inv": "config:23", "thresh": "config:24-31"}

INTEL_EVENTS = {
    "cpu-cycles": "event=0x3c", "instructions": "event=0xc0", "ref-cycles": "event=0x00,umask=0x03",
    "cache-references": "event=0x2e,umask=0x4f", "cache-misses": "event=0x2e,umask=0x41",
    "branch-instructions": "event=0xc4", "branch-misses": "event=0xc5",
    "mem-loads": "event=0xcd,umask=0x1,ldlat=3",
}
# Since Ice Lake; the last four since Sapphire Rapids.
TOPDOWN_EVENTS = {"slots": "event=0x00,umask=0x4", **{
    f"topdown-{name}": f"event=0x00,umask={0x80 + index:#x}" for index, name in enumerate(
        "retiring bad-spec fe-bound be-bound heavy-ops br-mispredict fetch-lat mem-bound".split())}}
ATOM_TOPDOWN_EVENTS = {
    "topdown-retiring": "event=0xc2,umask=0x0", "topdown-bad-spec": "event=0x73,umask=0x0",
    "topdown-fe-bound": "event=0x71,umask=0x0", "topdown-be-bound": "event=0x74,umask=0x0",
}
AMD_EVENTS = {"cpu-cycles": "event=0x76", "instructions": "event=0xc0",
              "branch-instructions": "event=0xc2", "branch-misses": "event=0xc3"}
ARM_EVENTS = {"cpu_cycles": "event=0x0011", "inst_retired": "event=0x0008", "sw_incr": "event=0x0000"}


def cpu_list(cpus):
    """As the kernel prints one: 0-3,8."""
    runs = []
    for cpu in sorted(cpus):
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in runs)


def measured(name, terms, scale, unit):
    return {name: terms, f"{name}.scale": scale, f"{name}.unit": unit}


class Machine:
    """Has CPUs and the software PMU. Each method adds to it, and returns it."""

    def __init__(self, root, cpuid=UNKNOWN, sockets=1, dies=1, cores=1, threads=1):
        """`dies` in each socket, `cores` in each die, `threads` in each core."""
        self.root, self.cpuid, self.types = Path(root), cpuid, {}
        self.pmu("software", SOFTWARE)
        # As on x86, the second threads are numbered after all the first.
        self.places = [(socket, die, die * cores + core) for _ in range(threads)
                       for socket in range(sockets) for die in range(dies) for core in range(cores)]
        self.cpus = range(len(self.places))
        self.first_of_each_socket = cpu_list(socket * dies * cores for socket in range(sockets))
        self._topology(sockets, threads)

    @property
    def env(self):
        """Without a CPU id, it comes from the files or from the real CPU."""
        return {"SYSFS_PATH": str(self.root), **({"PERF_CPUID": self.cpuid} if self.cpuid else {})}

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(f"{text}\n")
        return self

    def _sharing(self, place):
        return cpu_list(cpu for cpu in self.cpus if self.places[cpu][:len(place)] == place)

    def _topology(self, sockets, threads):
        for name in "online", "possible", "present":
            self.write(f"devices/system/cpu/{name}", cpu_list(self.cpus))
        self.write("devices/system/cpu/smt/active", int(threads > 1))
        self.write("devices/system/node/online", cpu_list(range(sockets)))
        for socket in range(sockets):
            self.write(f"devices/system/node/node{socket}/cpulist", self._sharing((socket,)))
        for cpu, place in enumerate(self.places):
            socket, die, core = place
            for name, text in {
                "physical_package_id": socket, "die_id": die, "core_id": core,
                "package_cpus_list": self._sharing(place[:1]), "core_siblings_list": self._sharing(place[:1]),
                "die_cpus_list": self._sharing(place[:2]),
                "core_cpus_list": self._sharing(place), "thread_siblings_list": self._sharing(place),
            }.items():
                self.write(f"devices/system/cpu/cpu{cpu}/topology/{name}", text)
            for link, target in ((f"cpu/cpu{cpu}/node{socket}", f"../../node/node{socket}"),
                                 (f"node/node{socket}/cpu{cpu}", f"../../cpu/cpu{cpu}")):
                (self.root / "devices/system" / link).symlink_to(target)

    def pmu(self, name, type=None, fields=None, events=None, **files):
        """By default of a type that no real PMU has, so that nothing opens. With SOFTWARE, it counts."""
        self.types[name] = 9000 + len(self.types) if type is None else type
        for file, text in {"type": self.types[name], **files,
                           **{f"format/{key}": text for key, text in (fields or {}).items()},
                           **{f"events/{key}": text for key, text in (events or {}).items()}}.items():
            self.write(f"devices/{name}/{file}", text)
        link = self.root / "bus/event_source/devices" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(f"../../../devices/{name}")
        return self

    def uncore(self, name, fields=BOX_FIELDS, events=None, type=None, **files):
        return self.pmu(name, type, fields, events, **{"cpumask": self.first_of_each_socket, **files})

    def boxes(self, family, count, fields=BOX_FIELDS, events=None, type=None, **files):
        """boxes("uncore_cha", 2) makes uncore_cha_0 and uncore_cha_1."""
        for number in range(count):
            self.uncore(f"{family}_{number}", fields, events, type, **files)
        return self

    def imc(self, count=2, type=None):
        return self.boxes("uncore_imc", count, type=type, events={
            "clockticks": "event=0x01,umask=0x00",
            **measured("cas_count_read", "event=0x05,umask=0xcf", "6.103515625e-5", "MiB"),
            **measured("cas_count_write", "event=0x05,umask=0xf0", "6.103515625e-5", "MiB")})

    def power(self, type=None):
        events = {}
        for code, name in enumerate(("cores", "pkg", "ram"), 1):
            events |= measured(f"energy-{name}", f"event={code:#04x}", "2.3283064365386962890625e-10",
                               "Joules")
        return self.uncore("power", {"event": "config:0-7"}, events, type)

    def msr(self, type=None):
        return self.pmu("msr", type, {"event": "config:0-63"}, {
            "tsc": "event=0x00", "aperf": "event=0x01", "mperf": "event=0x02", "smi": "event=0x04"})


def intel(root, cpuid=SAPPHIRE_RAPIDS, topdown=True, type=RAW, **shape):
    return Machine(root, cpuid, **shape).pmu("cpu", type, INTEL_FIELDS,
                                             {**INTEL_EVENTS, **(TOPDOWN_EVENTS if topdown else {})})


def hybrid(root, cpuid=ALDER_LAKE, big=1, small=1, types=(RAW, None)):
    """The first `big` CPUs are cpu_core's, and the other `small` are cpu_atom's."""
    machine = Machine(root, cpuid, cores=big + small)
    machine.pmu("cpu_core", types[0], INTEL_FIELDS, {**INTEL_EVENTS, **TOPDOWN_EVENTS},
                cpus=cpu_list(machine.cpus[:big]))
    fields = {name: bits for name, bits in INTEL_FIELDS.items() if name != "frontend"}
    return machine.pmu("cpu_atom", types[1], fields, {**INTEL_EVENTS, **ATOM_TOPDOWN_EVENTS},
                       cpus=cpu_list(machine.cpus[big:]))


def amd(root, cpuid=ZEN3, type=RAW, **shape):
    return Machine(root, cpuid, **shape).pmu("cpu", type, AMD_FIELDS, AMD_EVENTS)


def arm64(root, *midrs, cores=1, slots=0, type=None):
    """For each MIDR, a PMU armv8_pmuv3_N with `cores` CPUs. The files give the ids, not PERF_CPUID."""
    midrs = midrs or (NEOVERSE_N1,)
    machine = Machine(root, None, cores=cores * len(midrs))
    for number, midr in enumerate(midrs):
        cpus = machine.cpus[number * cores:][:cores]
        machine.pmu(f"armv8_pmuv3_{number}", type, ARM_FIELDS, ARM_EVENTS, cpus=cpu_list(cpus),
                    **{"caps/slots": f"{slots:#010x}"})
        for cpu in cpus:
            machine.write(f"devices/system/cpu/cpu{cpu}/regs/identification/midr_el1", midr)
    return machine
