# SPDX-License-Identifier: GPL-2.0-only
"""Vendors' names as users write them. The codes are those in the vendors' manuals."""

import json
import os
import re
from pathlib import Path

import pytest

import sysfs
import tables
from lab import watch
from tables import codes, parts, reason, refusal

CBOX_FIELDS = {**sysfs.BOX_FIELDS, "filter_opc": "config1:52-60"}
HASWELL_SERVER = "GenuineIntel-6-3F-2"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return sysfs.intel(tmp_path_factory.mktemp("sysfs"), sockets=2).boxes("uncore_cha", 2).imc()


@pytest.mark.parametrize("text, code", [
    ("INST_RETIRED.ANY", 0xc0),
    ("inst_retired.any", 0xc0),
    ("Inst_Retired.Any", 0xc0),
    ("CPU_CLK_UNHALTED.THREAD", 0x3c),
    ("CPU_CLK_UNHALTED.REF_TSC", 0x300),
    ("TOPDOWN.SLOTS", 0x400),
    ("MEM_LOAD_RETIRED.L1_MISS", 0x8d1),
    ("MEM_LOAD_RETIRED.L1_MISS/cmask=1/", 0x10008d1),
    ("cpu/MEM_LOAD_RETIRED.L1_MISS,cmask=2,edge,inv/k", 0x28408d1),
    ("cpu/cmask=1,mem_load_retired.l1_miss/", 0x10008d1),
    ("cpu/event=MEM_LOAD_RETIRED.L1_MISS/", 0x8d1),
    ("OCR.DEMAND_DATA_RD.ANY_RESPONSE", (0x12a, 0x10001)),
    ("MEM_TRANS_RETIRED.LOAD_LATENCY_GT_128", (0x1cd, 128)),
    ("FRONTEND_RETIRED.DSB_MISS", (0x1c6, 0x11)),
])
def test_core_events(server, text, code):
    assert codes(server, text) == {"cpu": code}


def test_modifiers_groups_and_definitions(server):
    done = tables.run(server, "INST_RETIRED.ANY:u,{mine,cpu_clk_unhalted.thread/name=c/}:k",
                      "mine=MEM_LOAD_RETIRED.L1_MISS")
    assert [(event["name"], event["group"], event["attr"]["exclude_user"], event["attr"]["exclude_kernel"])
            for event in json.loads(done.stdout)] == [
        ("INST_RETIRED.ANY:u", 0, 0, 1), ("mine:k", 1, 1, 0), ("c", 1, 1, 0)]


@pytest.mark.parametrize("text", ["UNC_CHA_TOR_INSERTS.IA_MISS", "cha/UNC_CHA_TOR_INSERTS.IA_MISS/",
                                  "uncore_cha/unc_cha_tor_inserts.ia_miss/"])
def test_an_uncore_event_has_a_part_for_each_box(server, text):
    assert codes(server, text) == dict.fromkeys(["uncore_cha_0", "uncore_cha_1"], 0xc001fe00000135)
    assert {(event["name"], event["class"], event["cpus"])
            for event in json.loads(tables.run(server, text).stdout)} == {(text, "uncore", "0-1")}


def test_filters_scales_and_one_box(tmp_path):
    machine = sysfs.intel(tmp_path, HASWELL_SERVER).boxes("uncore_cbox", 2, CBOX_FIELDS)
    assert codes(machine, "cbox_1/LLC_MISSES.DATA_READ/") == {"uncore_cbox_1": (0x335, 0x182 << 52)}
    assert [(part["scale"], part["unit"]) for part in parts(machine, "LLC_MISSES.DATA_READ")] == [
        (64, "Bytes")] * 2
    assert codes(machine, "UNC_C_TOR_OCCUPANCY.MISS_OPCODE/filter_opc=0x182,thresh=1/")["uncore_cbox_0"] == (
        0x1000336, 0x182 << 52)


def test_hybrid_cores(tmp_path):
    machine = sysfs.hybrid(tmp_path)
    assert codes(machine, "INST_RETIRED.ANY") == {"cpu_core": 0xc0, "cpu_atom": 0xc0}
    assert codes(machine, "DTLB_LOAD_MISSES.WALK_COMPLETED") == {"cpu_core": 0xe12, "cpu_atom": 0xe08}
    assert codes(machine, "cpu_atom/DTLB_LOAD_MISSES.WALK_COMPLETED/") == {"cpu_atom": 0xe08}
    assert codes(machine, "MEM_LOAD_RETIRED.L1_MISS") == {"cpu_core": 0x8d1}
    assert 'PMU "cpu_atom" have no such event' in reason(machine, "cpu_atom/MEM_LOAD_RETIRED.L1_MISS/")


def test_amds_wide_codes_and_its_l3(tmp_path):
    machine = sysfs.amd(tmp_path).uncore("amd_l3")
    assert codes(machine, "ic_tag_hit_miss.instruction_cache_miss") == {"cpu": 0x10000188e}
    assert codes(machine, "l3_lookup_state.all_l3_req_typs") == {"amd_l3": 0xff04}


@pytest.mark.parametrize("cpu, model", [
    ("GenuineIntel-6-55-4", "skylakex"), ("GenuineIntel-6-55-7", "cascadelakex"),
    ("GenuineIntel-6-8F", "sapphirerapids"), ("AuthenticAMD-23-1-2", "amdzen1"),
    ("AuthenticAMD-23-31-0", "amdzen2"), ("0x00000000410fd034", "cortex-a53"),
    ("0x411FD401", "neoverse-v1"), ("GenuineIntel-6-55", None), ("GenuineIntel-6-8FF-0", None),
    ("GenuineIntel-16-8F-0", None), ("0x00000000420fd034", None), ("(", None),
])
def test_the_cpu_id_chooses_the_table(tmp_path, cpu, model):
    why = reason(sysfs.intel(tmp_path, cpu), "UNC_E_EDC_ACCESS.HIT_CLEAN")  # of Knights Landing alone
    assert (f"this one ({model}, {cpu})" if model else f"no table is built in for this one ({cpu})") in why


def test_the_real_cpu_id(tmp_path):
    info = dict(re.findall(r"^(\w[\w ]*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M))
    if "stepping" not in info:
        pytest.skip("this is no x86 machine")
    cpu = f"{info['vendor_id']}-{info['cpu family']}-{int(info['model']):X}-{int(info['stepping']):X}"
    assert f"{cpu})" in reason(sysfs.intel(tmp_path, None), "L1D_CACHE_REFILL")


def test_arm_models_each_on_their_own_pmu(tmp_path):
    machine = sysfs.arm64(tmp_path, sysfs.CORTEX_A53, sysfs.NEOVERSE_N2, cores=2)
    assert codes(machine, "EXT_MEM_REQ") == {"armv8_pmuv3_0": 0xc0}
    assert codes(machine, "STALL_SLOT") == {"armv8_pmuv3_1": 0x3f}
    assert codes(machine, "INST_RETIRED") == {"armv8_pmuv3_0": 8, "armv8_pmuv3_1": 8}
    assert [event["name"] for event in tables.lines(machine, "--events")].count("BUS_ACCESS_RD") == 1
    assert tables.lines(machine, "--metrics") == []


def test_an_arm_cpu_that_is_offline_has_no_id(tmp_path):
    machine = sysfs.arm64(tmp_path, sysfs.CORTEX_A53, sysfs.NEOVERSE_N2, cores=2)
    (tmp_path / "devices/system/cpu/cpu2/regs/identification/midr_el1").unlink()
    assert codes(machine, "STALL_SLOT") == {"armv8_pmuv3_1": 0x3f}


def test_a_cores_event_is_not_the_clusters(tmp_path):
    machine = sysfs.arm64(tmp_path).uncore("arm_dsu_0", events={"bus_access": "event=0x19"})
    assert codes(machine, "BUS_ACCESS") == {"armv8_pmuv3_0": 0x19}
    assert codes(machine, "arm_dsu_0/bus_access/") == {"arm_dsu_0": 0x19}


def test_a_system_pmu_is_known_by_its_identifier(tmp_path):
    machine = sysfs.arm64(tmp_path).uncore("imx8_ddr0", identifier="i.MX8MM")
    assert codes(machine, "imx8mm_ddr.read_cycles") == {"imx8_ddr0": 0x2a}
    assert 'identifier is "i.MX8MQ"' in reason(machine, "imx8mq_ddr.read_cycles")


@pytest.mark.parametrize("text, why", [
    ("MEM_LOAD_UOPS_RETIRED.L1_MISS", r'not of this one \(sapph.*did you mean "MEM_LOAD_RETIRED.L1_MISS"'),
    ("cpu/ex_ret_instr,cmask=1/u", "other CPUs, such as amdzen1"),
    ("UNC_UPI_CLOCKTICKS", 'no PMU "uncore_upi"'),
    ("upi_0/event=1/", 'no PMU "upi_0"'),
    ("cbox/UNC_C_CLOCKTICKS/", 'no PMU "cbox"'),
])
def test_what_another_machine_could_count_is_no_mistake(server, text, why):
    assert re.search(why, reason(server, text))


def test_a_term_that_the_kernel_hides(tmp_path):
    machine = sysfs.Machine(tmp_path, sysfs.SAPPHIRE_RAPIDS).pmu("cpu", fields=sysfs.X86_FIELDS)
    assert 'needs the term "offcore_rsp"' in reason(machine, "OCR.DEMAND_DATA_RD.ANY_RESPONSE")


@pytest.mark.parametrize("text, message", [
    ("INST_RETIRED.ANYY", 'did you mean "INST_RETIRED.ANY"?'),
    ("mem_load_retried.l1_miss:u", 'did you mean "MEM_LOAD_RETIRED.L1_MISS"?'),
    ("cpu/INST_RETIRD.ANY/", 'did you mean "INST_RETIRED.ANY"?'),
    ("ls_dispatch.ld_dispach", 'did you mean "ls_dispatch.ld_dispatch"?'),
    ("cpu0/event=1/", 'did you mean "cpu"?'),
    ("QQQ.ZZZ", "pmulua list"),
    ("cpu/UNC_CHA_CLOCKTICKS/", 'an event of PMU "uncore_cha"'),
    ("cha/INST_RETIRED.ANY/", 'an event of PMU "cpu"'),
    ("cpu/INST_RETIRED.ANY,TOPDOWN.SLOTS/", "two events"),
    ("INST_RETIRED.ANY/cmsk=1/", 'did you mean "cmask"?'),
    ("INST_RETIRED.ANY/cmask=256/", "the maximum is 255"),
    ("ex_ret_instr/period=9/", "sampling"),
])
def test_mistakes(server, text, message):
    assert message in refusal(server, text)


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("name, why", [("INST_RETIRED.ANY", "no hardware counters"),
                                       ("ex_ret_instr", "other CPUs")])
def test_one_warning_and_empty_cells(lab, name, why):
    machine = sysfs.Machine(lab.folder / "sys", sysfs.SAPPHIRE_RAPIDS)
    done = lab.run(f"print(pmu.supported {name!r})\n" + watch(events=["page-faults", name]), "--", "true",
                   env={**os.environ, **machine.env})
    assert done.stdout.startswith("false\t") and why in done.stdout
    assert [why in line for line in done.stderr.splitlines() if name in line] == [True]
    assert {row[name] for row in lab.rows()} == {None} and sum(row["page-faults"] for row in lab.rows()) > 0
