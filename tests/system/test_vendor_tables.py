# SPDX-License-Identifier: GPL-2.0-only
"""The built-in tables, whole: against perf, and against the JSON that they were made from."""

import collections
import os
import re
import shutil
import subprocess

import pytest

import sysfs
import tables

PERF = os.environ.get("PMULUA_PERF", "perf")
# Of a type that no real PMU has, so that perf prints each event and opens none.
COMPARED = {
    "skylake": lambda root: sysfs.intel(root, sysfs.SKYLAKE, type=None),
    "skylakex": lambda root: sysfs.intel(root, sysfs.SKYLAKE_SERVER, type=None),
    "icelakex": lambda root: sysfs.intel(root, sysfs.ICELAKE_SERVER, type=None),
    "sapphirerapids": lambda root: sysfs.intel(root, sysfs.SAPPHIRE_RAPIDS, type=None),
    "alderlake": lambda root: sysfs.hybrid(root, types=(None, None)),
    "amdzen2": lambda root: sysfs.amd(root, sysfs.ZEN2, type=None),
    "amdzen3": lambda root: sysfs.amd(root, sysfs.ZEN3, type=None),
}


def perf(machine, *arguments):
    done = subprocess.run([PERF, *arguments], env={**os.environ, **machine.env, "LC_ALL": "C"},
                          capture_output=True, text=True, timeout=120)
    return done.stdout + done.stderr


def perf_table(machine, pmus):
    """The terms that perf's own table has for each name."""
    listing = perf(machine, "list", "--details", "--deprecated", "pmu")
    found = {}
    for name, text in re.findall(r"^  (\S+) *\n((?:       .*\n)+)", listing, re.M):
        pmu, terms = re.findall(r"^ +(\w+)/(\S+)/ *$", text, re.M)[-1]
        pmu = "cpu" if pmu == "default_core" else pmu
        if pmu in pmus:
            found[name, pmu] = {term: value for term, value in tables.split_terms(terms).items()
                                if value and term != "period"}
    return found


def perf_codes(machine, events):
    """For (PMU, terms) in one run. config2 numbers them, as perf may reorder or retry."""
    options = [f"-e{pmu}/{terms},config2={index + 1}/u" for index, (pmu, terms) in enumerate(events)]
    output, found = perf(machine, "stat", "-vv", *options, "true") if events else "", {}
    for block in re.findall(r"^perf_event_attr:\n((?:  .*\n)+)", output, re.M):
        attr = {key: int(value, 0) for key, value in re.findall(r"(\w+)(?: })? +(0x\w+|\d+)\b", block)}
        found[attr.get("config2")] = [attr["type"], attr.get("config", 0), attr.get("config1", 0), 0]
    assert set(found) >= set(range(1, len(events) + 1)), output[-2000:]
    return [found[index + 1] for index in range(len(events))]


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("model", COMPARED)
def test_every_core_event_against_perf(model, tmp_path):
    """perf may have the tables of another kernel. Only these two things excuse a difference:

    - its table lacks the name;
    - its table has other values in the fields than the JSON here has.

    Either way, perf must then make the same code as pmulua of that JSON's fields, written out as terms.
    """
    if not shutil.which(PERF):
        pytest.skip("perf is not installed")
    machine = COMPARED[model](tmp_path)
    pmus = [pmu for pmu in machine.types if pmu.startswith("cpu")]
    source = {(name, unit or "cpu"): tables.terms(entry) for (name, unit), entry
              in tables.by_name(tables.entries(f"x86/{model}")).items() if (unit or "cpu") in pmus}
    table = perf_table(machine, pmus)
    answers = tables.encode_each(machine, [f"{pmu}/{name.upper()}/" for name, pmu in source])
    ours = {key: [part["code"] for part in answer["events"]] for key, answer in zip(source, answers)}

    shared = [key for key in source if key in table]
    theirs = dict(zip(shared, perf_codes(machine, [(pmu, name) for name, pmu in shared])))
    different = [key for key in source if ours[key] != [theirs.get(key)]]
    assert [key for key in different if table.get(key) == source[key]] == []
    spelled = [(key[1], ",".join(f"{term}={value:#x}" for term, value in source[key].items()) or "event=0")
               for key in different]
    assert {key: ours[key] for key in different} == {
        key: [code] for key, code in zip(different, perf_codes(machine, spelled))}

    # What only perf has is gone from the JSON, and must not be given a code by accident.
    gone = [key for key in table if key not in source]
    for answer in tables.encode_each(machine, [f"{pmu}/{name}/" for name, pmu in gone]):
        assert answer["error"] or answer["events"][0]["unavailable"]
    changed = [name for name, pmu in different if (name, pmu) in table]
    print(f"{model}: {len(source) - len(different)} the same, {len(different) - len(changed)} new, "
          f"{len(gone)} gone, {len(changed)} changed: {' '.join(changed)}")
    assert len(different) < len(source) / 2, "too few were compared by name"


# The kernel's name for one PMU of each Unit that is not uncore_UNIT_0.
PMUS = {
    None: "cpu", "cpu_core": "cpu_core", "cpu_atom": "cpu_atom", "CBO": "uncore_cbox_1",
    "CBOX": "uncore_cbox_1", "cbox_0": "uncore_cbox_0", "SBO": "uncore_sbox_0", "QPI LL": "uncore_qpi_0",
    "UPI LL": "uncore_upi_0", "iMPH-U": "uncore_arb", "ARB": "uncore_arb", "NCU": "uncore_clock",
    "CLOCK": "uncore_clock", "PCU": "uncore_pcu", "HAC_CBO": "uncore_hac_cbox_0", "iMC_DCLK": "uncore_imc_0",
    "imc_free_running_0": "uncore_imc_free_running_0", "imc_free_running_1": "uncore_imc_free_running_1",
    "L3PMC": "amd_l3", "DFPMC": "amd_df", "UMCPMC": "amd_umc_0", "hisi_sccl,ddrc": "hisi_sccl1_ddrc0",
    "hisi_sccl,hha": "hisi_sccl3_hha1", "hisi_sccl,l3c": "hisi_sccl1_l3c2",
    "imx8_ddr": "imx8_ddr0", "imx9_ddr": "imx9_ddr0", "ali_drw": "ali_drw_2a000", "arm_cmn": "arm_cmn_0",
    "hisi_sicl,cpa": "hisi_sicl0_cpa0",
}


def pmu_of(unit):
    return PMUS.get(unit) or f"uncore_{unit.lower()}_0"


def lay_out(all_terms):
    """Gives each term just the bits that its values need, as (config word, lowest bit, width)."""
    widths = collections.Counter()
    for terms in all_terms:
        widths |= {term: value.bit_length() for term, value in terms.items()}
    places = {term: (int(term[6:] or 0), 0, widths.pop(term)) for term in ("config", "config1")
              if term in widths}
    used = [places.get(term, (0, 0, 0))[2] for term in ("config", "config1", "config2")]
    for term, width in widths.most_common():
        word = next(word for word in range(3) if used[word] + width <= 64)
        places[term] = word, used[word], width
        used[word] += width
    return places


def machine_for(root, cpu, events):
    """It has a PMU for each Unit. Returns it, and the code that each event must get."""
    machine, wanted = sysfs.Machine(root, cpu), {}
    for pmu in {pmu_of(unit) for _, unit in events}:
        its = {key: tables.terms(entry) for key, entry in events.items() if pmu_of(key[1]) == pmu}
        places = lay_out(its.values())
        fields = {term: f"config{word or ''}:{low}-{low + width - 1}"
                  for term, (word, low, width) in places.items() if not term.startswith("config")}
        machine.pmu(pmu, fields=fields, **{"cpus" if pmu.startswith("cpu") else "cpumask": 0})
        for key, terms in its.items():
            wanted[key] = [machine.types[pmu], 0, 0, 0]
            for term, value in terms.items():
                wanted[key][1 + places[term][0]] |= value << places[term][1]
    return machine, wanted


def check_table(machine, listed, wanted, *arguments):
    def key(entry):
        return entry["name"].lower(), entry["pmu"]

    # Linux 6.1 lists these without their codes. Of a user's file they are left out.
    codeless = [name for name, entry in tables.by_name(listed).items()
                if entry.get("CounterType") == "FREERUN"]
    wanted = {name: code for name, code in wanted.items() if name not in codeless}
    for name, _ in [] if arguments else codeless:
        assert "free-running" in tables.reason(machine, name)
    assert collections.Counter(map(key, tables.lines(machine, "--events", *arguments))) == dict.fromkeys(
        [*wanted, *([] if arguments else codeless)], 1)
    metrics = tables.lines(machine, "--metrics", *arguments)
    source = tables.by_name(listed, "MetricName")
    assert len(metrics) == len(source)
    assert {key(metric): metric["expression"] for metric in metrics} == {
        key: entry["MetricExpr"] for key, entry in source.items()}
    answers = tables.encode_each(machine, [name for name, _ in wanted], *arguments)
    assert [(key, answer) for (key, code), answer in zip(wanted.items(), answers)
            if code not in [part["code"] for part in answer["events"]]] == []


@pytest.mark.parametrize("folder, cpu", tables.models().items())
def test_every_event_and_metric_of_a_model(folder, cpu, tmp_path):
    listed = tables.entries(folder)
    machine, wanted = machine_for(tmp_path, cpu, tables.by_name(listed))
    assert wanted
    check_table(machine, listed, wanted)


@pytest.mark.parametrize("folder", sorted(str(path.relative_to(tables.ROOT))
                                          for path in tables.ROOT.glob("**/sys")))
def test_every_event_and_metric_of_a_system_pmu(folder, tmp_path):
    listed = tables.entries(folder)
    machine, wanted = machine_for(tmp_path, sysfs.UNKNOWN, tables.by_name(listed))
    assert tables.lines(machine, "--events") == []
    for unit, pattern in {(entry["Unit"], entry["Compat"]) for entry in listed}:
        machine.write(f"devices/{pmu_of(unit)}/identifier", re.sub(r"\((\w+)\|.*", r"\g<1>01", pattern))
    check_table(machine, listed, wanted)


@pytest.mark.parametrize("folder", ["x86/alderlake", "x86/amdzen3", "x86/haswellx", "arm64/arm/neoverse-n1"])
def test_the_kernels_files_mean_the_same_as_a_users(folder, tmp_path):
    listed = tables.entries(folder)
    machine, wanted = machine_for(tmp_path, sysfs.UNKNOWN, tables.by_name(listed))
    check_table(machine, listed, wanted, *(f"@{path}" for path in reversed(tables.files(folder))))


def test_no_folder_is_left_out():
    folders = {str(path.parent.relative_to(tables.ROOT)) for path in tables.ROOT.glob("*/*/**/*.json")}
    assert {folder for folder in folders if not folder.endswith("/sys")} == set(tables.models())
