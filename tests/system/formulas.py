# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's metric tables as Python reads them, a made-up machine for each, and watches on those."""

import csv
import functools
import json
import os
import re
import subprocess
import zlib

import sysfs
from lab import BUILD

TABLES = BUILD / "libperf/tools/perf/pmu-events/arch"
SECOND = 10**9
SLOTS, BOXES = 5, 2

UNIT_PMUS = {"CBO": "uncore_cbox", "SBO": "uncore_sbox", "QPI LL": "uncore_qpi", "UPI LL": "uncore_upi",
             "iMPH-U": "uncore_arb", "NCU": "uncore_clock", "L3PMC": "amd_l3", "DFPMC": "amd_df",
             "UMCPMC": "amd_umc"}
BOX_FIELDS = {**sysfs.BOX_FIELDS, "event": "config:0-7,20-22,28-31", "cmask": "config:24-27",
              "thresh": "config:24-27", "ch_mask": "config1:0-11", "fc_mask": "config1:12-14",
              "filter_opc": "config1:16-25", "filter_tid": "config1:26-35", "rdwrmask": "config1:36-37",
              "filter_state": "config1:38-47", "enallcores": "config1:48", "enallslices": "config1:49",
              "sliceid": "config1:50-52", "threadmask": "config1:53-54", "occ_sel": "config:14-15"}


def example_of(pattern):
    """A CPU id that a line of mapfile.csv is the first to match."""
    text = re.sub(r"\(([^|]*)\|.*\)", r"\1", pattern)
    text = text.replace("[[:xdigit:]]+", "31").replace("[[:xdigit:]]", "1")
    text = re.sub(r"\[(.)[^]]*\]", r"\1", text)
    return text + "-0" * (text.count("-") == 2)


class Model:
    def __init__(self, arch, folder, cpuid):
        self.arch, self.folder, self.cpuid, self.name = arch, TABLES / arch / folder, cpuid, folder

    @functools.cached_property
    def entries(self):
        def read(folder):
            return [entry for path in sorted(folder.glob("*.json")) if path.stem != "metricgroups"
                    for entry in json.loads(path.read_bytes())]

        standard = {entry.get("MetricName", entry.get("EventName")).lower(): entry
                    for entry in read(TABLES / self.arch)}
        return [{**standard.get(entry.get("ArchStdEvent", "").lower(), {}), **entry}
                for entry in read(self.folder)]

    @functools.cached_property
    def metrics(self):
        """By kind of core, or None, and name."""
        found = {}
        for entry in self.entries:
            if "MetricName" in entry:
                kind = entry["Unit"] if entry.get("Unit", "").startswith("cpu_") else None
                found.setdefault((kind, entry["MetricName"].split(";")[-1]), entry)
        return found

    def machine(self, root, boxes=BOXES, **shape):
        """It has every PMU that the model's tables name."""
        if self.arch == "arm64":
            # HiSilicon's table leaves these to the driver.
            return sysfs.arm64(root, self.cpuid, slots=SLOTS).pmu("armv8_pmuv3_0", 8, events={
                "inst_spec": "event=0x1b", "br_mis_pred": "event=0x10", "l2i_cache": "event=0x27",
                "l2i_cache_refill": "event=0x28", "l2i_tlb": "event=0x30", "l2i_tlb_refill": "event=0x2e"})
        texts = " ".join(entry["MetricExpr"] for entry in self.metrics.values())
        units = {entry.get("Unit", "cpu") for entry in self.entries if "EventName" in entry}
        if "cpu_atom" in units:
            machine = sysfs.hybrid(root, self.cpuid)
        elif "AMD" in self.cpuid:
            machine = sysfs.amd(root, self.cpuid, **shape)
        else:
            machine = sysfs.intel(root, self.cpuid, topdown="topdown\\-" in texts, **shape)
        for unit in sorted(unit for unit in units if not unit.startswith("cpu")):
            family = UNIT_PMUS.get(unit, "uncore_" + unit.lower())
            machine.boxes(family, boxes if family in ("uncore_cha", "uncore_cbox") else BOXES, BOX_FIELDS)
        if "cas_count" in texts:
            machine.imc(BOXES)
        for pmu in "cstate_core", "cstate_module", "cstate_pkg":
            machine.uncore(pmu, {"event": "config:0-63"},
                           {f"c{state}-residency": f"event={state}" for state in range(1, 11)})
        return machine.msr()


@functools.cache
def models():
    """Those that have metrics, by their folders' last names."""
    found = {}
    for arch in "x86", "arm64":
        for line in csv.reader((TABLES / arch / "mapfile.csv").read_text().splitlines()[1:]):
            if len(line) == 4 and not line[0].startswith("#"):
                found.setdefault(line[2].split("/")[-1], Model(arch, line[2], example_of(line[0])))
    return {name: model for name, model in found.items()
            if any(b"Metric" in path.read_bytes() for path in model.folder.glob("*.json"))}


def column_of(kind, name):
    return f"{kind}/{name}/" if kind else name


class Scripted:
    """tests/tools/scripted.c, on a made-up machine."""

    def __init__(self, lab, machine, event_file=None):
        self.process = lab.spawn([BUILD / "tests/bin/scripted", *filter(None, [event_file])], text=True,
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                 env={**os.environ, **machine.env})
        self.counters = functools.cache(self._counters)

    def ask(self, *words):
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def _counters(self, event):
        """Empty if this machine has no such event."""
        return [counter for counter in self.ask("event", event)["counters"] if not counter["unavailable"]]

    def attempt(self, *metrics, counters=99, keyed=None, **keys):
        pairs = [*(("metrics", text) for text in metrics), *keys.items(),
                 *((f"metrics.{key}", text) for key, text in (keyed or {}).items())]
        self.last = self.ask("watch", counters, *(word for pair in pairs for word in pair))
        return self.last

    def watch(self, *metrics, **options):
        assert self.attempt(*metrics, **options)["error"] is None, self.last["error"]
        return self.last

    def metrics(self):
        return {column["name"]: column for column in self.last["columns"] if column["is_metric"]}

    def opened(self):
        return [counter for counter in self.last["counters"] if counter["opened"]]

    def row(self, reading_of, ns=SECOND):
        """`reading_of(counter)` is a count, or a count with its enabled and running times."""
        readings = [reading_of(counter) if counter["opened"] else (0, 0, 0)
                    for counter in self.last["counters"]]
        return self.ask("row", ns, *(number for reading in readings for number in (
            reading if isinstance(reading, tuple) else (reading, ns, ns))))["values"]


def random_count(counter):
    """The same wherever the same thing is counted."""
    return 10**6 + zlib.crc32(str(counter["code"]).encode()) % 10**9


class Missing(Exception):
    pass


class Oracle:
    """Works a metric out by letting Python run its formula, whose syntax is nearly Python's."""

    TOKEN = re.compile(r"(source_count|has_event|strcmp_cpuid_str)\((.*?)\)|(#?(?:\\.|[\w.:@])+)")

    def __init__(self, model, scripted, literals, count_of, seconds):
        self.model, self.scripted, self.literals = model, scripted, literals
        self.count_of, self.seconds, self.run = count_of, seconds, functools.cache(self._run)

    def value(self, kind, name):
        """None if it is missing."""
        scale = re.match(r"[\d.]*([eE]-?\d+)?", self.model.metrics[kind, name].get("ScaleUnit", "1"))
        try:
            return float(scale[0]) * self.run(kind, name)
        except (Missing, ZeroDivisionError):
            return None

    def _run(self, kind, name):
        def rewrite(match):
            if match[1]:
                return f"{match[1]}({match[2]!r})"
            if re.fullmatch(r"if|else|min|max|d_ratio|[\d.]+(e\d+)?", match[3]):
                return match[3]
            return f"word({match[3]!r})"

        return eval(self.TOKEN.sub(rewrite, self.model.metrics[kind, name]["MetricExpr"]).strip(), {
            "word": lambda word: self.word(kind, word),
            "d_ratio": lambda over, under: over / under if under else 0,
            "source_count": lambda word: len(self.counters(kind, word)),
            "has_event": lambda word: bool(self.counters(kind, word)),
            "strcmp_cpuid_str": self.is_cpu})

    def is_cpu(self, midr):
        own, other, revision = int(self.model.cpuid, 16), int(midr, 16), 0xf0000f
        return own & ~revision == other & ~revision and own & revision >= other & revision

    def counters(self, kind, word):
        text = "msr/tsc/" if word == "TSC" else word.replace("\\", "").replace("@", "/")
        if kind:
            text = re.sub("^cpu/", f"{kind}/", text)
        counters = self.scripted.counters(text)
        if kind and len(counters) > 1 and counters[0]["on_core"]:
            name, _, letters = text.partition(":")
            return self.scripted.counters(f"{kind}/{name}/{letters}")
        return counters

    def word(self, kind, word):
        if word.startswith("#"):
            return self.literals[word[1:].lower()]
        if word == "duration_time":
            return self.seconds
        for key in (kind, word), (None, word):
            if key in self.model.metrics:
                return self.run(*key)
        if not self.counters(kind, word):
            raise Missing
        return sum(map(self.count_of, self.counters(kind, word)))
