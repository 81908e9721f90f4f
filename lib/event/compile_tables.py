# SPDX-License-Identifier: GPL-2.0-only
"""compile_tables.py PMU_EVENTS/arch OUTPUT: packs the kernel's event tables for builtin.c.

Fields stay text, under their JSON keys: fields.c gives them meaning, as it does for users' files.
The output is 32-bit little-endian words, then strings. Each offset counts from its start.

    the number of tables
    for each: CPU id pattern, name, then an offset and a count of events, metrics and metric groups
    the rows, as struct pl_row in table.h
    the strings, each only once
"""

import csv
import json
import struct
import sys
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Tuple

Entry = Dict[str, str]
Row = Tuple[str, str, str, str]

ARCHITECTURES = ("x86", "arm64")
# Few combinations of these occur, so they are stored apart from the rest.
COMMON_KEYS = "Unit Compat Topic PerPkg Deprecated".split()
EVENT_KEYS = """EventCode ExtSel ConfigCode EventidCode UMask UMaskExt CounterMask EdgeDetect Invert
    AnyThread Equal PortMask FCMask NodeType RdWrMask EnAllCores EnAllSlices SliceId ThreadMask MSRIndex
    MSRValue CounterType Filter ScaleUnit""".split()
METRIC_KEYS = "MetricExpr MetricGroup ScaleUnit MetricConstraint".split()


class Table(NamedTuple):
    events: Tuple[Row, ...]
    metrics: Tuple[Row, ...]
    groups: Tuple[Row, ...]


def read_entries(path: Path, standard: Dict[str, Entry]) -> Iterator[Entry]:
    topic = "metrics" if path.stem.endswith("metrics") else path.stem.replace("-", " ")
    for entry in json.loads(path.read_bytes()):
        if "ArchStdEvent" in entry:
            entry = {**standard[entry["ArchStdEvent"].lower()], **entry}
        entry["Topic"] = topic
        yield entry


def fields(entry: Entry, keys: List[str]) -> str:
    return "".join([f"{key}\0{entry[key]}\0" for key in keys if entry.get(key)])


def rows(entries: List[Entry], name_key: str, keys: List[str]) -> Tuple[Row, ...]:
    """In the order of their lower-case names. A few are in the source twice."""
    unique: Dict[Tuple[str, str, str], Row] = {}
    for entry in entries:
        if name_key in entry:
            name = entry[name_key]
            description = entry.get("BriefDescription") or entry.get("PublicDescription") or ""
            unique.setdefault((name.lower(), entry.get("Unit", ""), entry.get("Compat", "")),
                              (name, description, fields(entry, keys), fields(entry, COMMON_KEYS)))
    return tuple(unique[key] for key in sorted(unique))


def read_table(paths: List[Path], standard: Dict[str, Entry]) -> Table:
    entries: List[Entry] = []
    groups: List[Entry] = []
    for path in sorted(paths):
        if path.name == "metricgroups.json":
            groups += [{"Name": name, "BriefDescription": text}
                       for name, text in json.loads(path.read_bytes()).items()]
        else:
            entries += read_entries(path, standard)
    return Table(rows(entries, "EventName", EVENT_KEYS), rows(entries, "MetricName", METRIC_KEYS),
                 rows(groups, "Name", []))


def read_tables(root: Path) -> List[Tuple[str, str, Table]]:
    """Those of PMUs that belong to no CPU model, the architected events, then each model."""
    architected = sorted(path for arch in ARCHITECTURES for path in (root / arch).glob("*.json"))
    standard = {entry[key].lower(): entry for path in architected for entry in read_entries(path, {})
                for key in ("EventName", "MetricName") if key in entry}
    of_systems = [path for arch in ARCHITECTURES for path in (root / arch).glob("**/sys/*.json")]
    tables = [("", "sys", read_table(of_systems, standard)), ("", "standard", read_table(architected, {}))]
    for arch in ARCHITECTURES:
        models: Dict[str, Table] = {}
        for line in csv.reader((root / arch / "mapfile.csv").read_text().splitlines()):
            if len(line) < 4 or line[0].startswith(("#", "Family-model")):
                continue
            pattern, folder = line[0], line[2]
            if folder not in models:
                models[folder] = read_table(list((root / arch / folder).glob("*.json")), standard)
            tables.append((pattern, Path(folder).name, models[folder]))
    return tables


def pack(tables: List[Tuple[str, str, Table]]) -> bytes:
    row_lists: Dict[Tuple[Row, ...], int] = {}
    size = 4 + 32 * len(tables)
    for _, _, table in tables:
        for row_list in table:
            if row_lists.setdefault(row_list, size) == size:
                size += 16 * len(row_list)
    strings = bytearray()
    offsets: Dict[str, int] = {}

    def place(text: str) -> int:
        if text not in offsets:
            offsets[text] = size + len(strings)
            strings.extend(text.encode() + b"\0")
        return offsets[text]

    words = [len(tables)]
    for pattern, name, table in tables:
        words += [place(pattern), place(name)]
        words += [word for row_list in table for word in (row_lists[row_list], len(row_list))]
    # Names first, so that a search touches few pages.
    for row_list in row_lists:
        for row in row_list:
            place(row[0])
    words += [place(text) for row_list in row_lists for row in row_list for text in row]
    return struct.pack(f"<{len(words)}I", *words) + strings


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(pack(read_tables(Path(sys.argv[1]))))
