# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's JSON tables that this build was made from, read apart from pmulua, and its encoder."""

import functools
import json
import os
import re
import subprocess

from lab import BUILD

ROOT = BUILD / "libperf/tools/perf/pmu-events/arch"
ENCODE = BUILD / "tests/bin/encode"

TERMS = {
    "EventCode": "event", "ConfigCode": "config", "EventidCode": "eventid", "UMask": "umask",
    "CounterMask": "cmask", "EdgeDetect": "edge", "Invert": "inv", "AnyThread": "any", "PortMask": "ch_mask",
    "FCMask": "fc_mask", "NodeType": "type", "RdWrMask": "rdwrmask", "EnAllCores": "enallcores",
    "EnAllSlices": "enallslices", "SliceId": "sliceid", "ThreadMask": "threadmask",
}
REGISTERS = {0x1a6: "offcore_rsp", 0x1a7: "offcore_rsp", 0x3f6: "ldlat", 0x3f7: "frontend"}
FIXED = {
    "inst_retired.any": {"event": 0xc0}, "inst_retired.any_p": {"event": 0xc0},
    "cpu_clk_unhalted.thread": {"event": 0x3c}, "cpu_clk_unhalted.core": {"event": 0x3c},
    "cpu_clk_unhalted.thread_any": {"event": 0x3c, "any": 1}, "cpu_clk_unhalted.ref": {"umask": 3},
}
# A key that is in no list here may be part of an encoding, and fails the tests until it is looked at.
OTHER_KEYS = re.compile(r"""ExtSel|UMaskExt|MSRIndex|MSRValue|Filter|EventName|ArchStdEvent|Unit|Compat
    |ScaleUnit|PerPkg|\w*Descri\w+|Metric\w+|Counter|CounterHTOff|CounterType|SampleAfterValue
    |Deprecated|Experimental|Errata|Data_LA|PEBS|PEBScounters|CollectPEBSRecord|PDIR_COUNTER|PRECISE_STORE
    |L1_Hit_Indication|Offcore|TakenAlone|Speculative|ELLC""", re.VERBOSE)


@functools.cache
def standard():
    return {entry[key].lower(): entry for path in ROOT.glob("*/*.json")
            for entry in json.loads(path.read_text()) for key in ("EventName", "MetricName") if key in entry}


def files(folder):
    return sorted(path for path in (ROOT / folder).glob("*.json")
                  if path.name not in ("metricgroups.json", "counter.json"))


def entries(folder):
    return [{**standard().get(entry.get("ArchStdEvent", "").lower(), {}), **entry}
            for path in files(folder) for entry in json.loads(path.read_text())]


def by_name(listed, key="EventName"):
    """By lower-case name and Unit. Of those that are there twice, the first."""
    return {(entry[key].lower(), entry.get("Unit")): entry for entry in reversed(listed) if key in entry}


def mapfile(arch):
    lines = [line.split(",") for line in (ROOT / arch / "mapfile.csv").read_text().splitlines()]
    return [(line[0], f"{arch}/{line[2]}") for line in lines
            if len(line) == 4 and not line[0].startswith(("#", "Family"))]


@functools.cache
def x86_models():
    """The folder for each CPU id that has one."""
    patterns = [(re.compile(pattern.replace("[:xdigit:]", "0-9A-F") + "(-[0-9A-F])?"), folder)
                for pattern, folder in mapfile("x86")]
    families = {"-".join(pattern.split("-")[:2]) for pattern, _ in mapfile("x86")}
    ids = [f"{family}-{model:X}-{stepping:X}" for family in sorted(families) for model in range(256)
           for stepping in (4, 5)]
    found = {cpu: next((folder for pattern, folder in patterns if pattern.fullmatch(cpu)), None)
             for cpu in ids}
    return {cpu: folder for cpu, folder in found.items() if folder}


def models():
    """A CPU id for each folder."""
    return {folder: cpu for cpu, folder in [*x86_models().items(), *mapfile("arm64")]}


def number(text):
    return int(text.split(",")[0], 0)


def split_terms(text):
    return {key: number(value) for key, value in re.findall(r"(\w+)=(\w+)", text)}


def terms(entry):
    """Those that are not 0."""
    assert [key for key in entry if key not in TERMS and not OTHER_KEYS.fullmatch(key)] == []
    if entry["EventName"].lower() in FIXED:
        return FIXED[entry["EventName"].lower()]
    found = {term: number(entry[key]) for key, term in TERMS.items() if key in entry}
    found["event"] = found.get("event", 0) | number(entry.get("ExtSel", "0")) << 8
    found["umask"] = found.get("umask", 0) | number(entry.get("UMaskExt", "0")) << 8
    if found.get("ch_mask") or found.get("fc_mask"):
        found["umask"] = found.get("umask", 0) & 0xff
    if number(entry.get("MSRIndex", "0")):
        found[REGISTERS[number(entry["MSRIndex"])]] = number(entry.get("MSRValue", "0"))
    for term, value in split_terms(entry.get("Filter", "")).items():
        found[term] = found.get(term, 0) | value
    return {term: value for term, value in found.items() if value}


def run(machine, *arguments, text=None):
    env = {key: value for key, value in os.environ.items() if key != "PERF_CPUID"}
    return subprocess.run([ENCODE, *arguments], env={**env, **machine.env}, input=text, capture_output=True,
                          text=True, errors="replace", timeout=120)


def lines(machine, *arguments, text=None):
    done = run(machine, *arguments, text=text)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def encode_each(machine, texts, *arguments):
    answers = lines(machine, "-", *arguments, text="".join(f"{text}\n" for text in texts))
    assert len(answers) == len(texts)
    return answers


def parts(machine, text, *arguments):
    answer, = encode_each(machine, [text], *arguments)
    assert answer["error"] is None
    return answer["events"]


def codes(machine, text, *arguments):
    """The configs, less those of 0 at the end, on each PMU."""
    pmus, found = {type: name for name, type in machine.types.items()}, {}
    for part in parts(machine, text, *arguments):
        assert part["unavailable"] is None
        type, config, config1, _ = part["code"]
        found[pmus[type]] = (config, config1) if config1 else config
    return found


def reason(machine, text, *arguments):
    part, = parts(machine, text, *arguments)
    assert part["unavailable"]
    return part["unavailable"]


def refusal(machine, text, *arguments):
    done = run(machine, text, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr
