# SPDX-License-Identifier: GPL-2.0-only
"""The installed definitions for lua-language-server, against what the command really takes."""

import json
import re
import shutil
import subprocess

import pytest

from lab import SOURCE, STAGE, watch

LIBRARY = STAGE / "share/pmulua/luals"
# Where each class of keys goes.
USES = {
    "WatchKeys": "pmu.watch(KEYS)",
    "RegionKeys": "pmu.regions(KEYS)",
    "ProfileKeys": "pmu.profile(KEYS)",
    "TraceKeys": "pmu.trace(KEYS)",
    "AlertKeys": "w:alert(KEYS)",
    "ProcessKeys": "pmu.watch { process = KEYS }",
    "Trigger": "pmu.watch { start = KEYS }",
}


def definitions():
    return (LIBRARY / "pmulua.lua").read_text()


def fields(name):
    parent, body = re.search(rf"^---@class pmulua\.{name}\b(?:: pmulua\.(\w+))?.*\n((?:---@field.*\n)*)",
                             definitions(), re.MULTILINE).groups()
    return set(re.findall(r"@field (\w+)", body)) | (fields(parent) if parent else set())


def named_in_errors(lab, uses):
    """A name that is like no other is answered with all that there are."""
    script = watch(events="proc/rss/") + "local KEYS = { zzzzzzzzzz = 1 }\n"
    for use in uses:
        attempt = f"print(select(2, pcall(function() {use} end)))"
        script += f"pmu.on_exit(function() {attempt} end)\n" if "emit" in use else f"{attempt}\n"
    lines = lab.run(script, "--", "true").stdout.splitlines()
    assert len(lines) == len(uses)
    return [set(re.search(r"(?:the keys are|it has) ([\w, ]+)", line)[1].split(", ")) for line in lines]


def test_they_have_every_key_and_no_other(lab):
    makers = re.findall(r'pmulua\.(\w+Keys)\): pmulua\.(\w+)\n +(\w+) = constructor', definitions())
    holder = {"Output": "pmu.watch { output = pmu.%s(KEYS) }", "Action": "w:alert { action = pmu.%s(KEYS) }"}
    uses = [*USES.items(), *((name, holder[kind] % maker) for name, kind, maker in makers),
            ("EmitKeys", "pmu.emit(KEYS)")]  # last, as it needs a run
    assert {name for name, _ in uses} >= set(re.findall(r"@class pmulua\.(\w+Keys)", definitions()))
    for (name, use), keys in zip(uses, named_in_errors(lab, [use for _, use in uses])):
        assert fields(name) == keys, use


def test_they_have_every_function_and_method(lab):
    members, methods = named_in_errors(lab, ["return pmu.zzzzzzzzzz", "return w.zzzzzzzzzz"])
    typed = set(re.findall(r"---@type fun.*\n +(\w+) =", definitions()))
    assert members - {"events"} <= typed | fields("Core") and methods == fields("Watch")


WRONG = """local pmu = require "pmulua"
local w = pmu.watch { process = "db", every = "1ms", output = pmu.csv "db.csv" }
pmu.watch { per = "proces" }
pmu.watch { every = 10 }
pmu.wach {}
w:alert { metric = "cs", above = 1, severity = "fatal" }
w:alert { action = function(a) print(a.stat) end }
pmu.watch { output = pmu.csv { "db.csv", append = "yes" } }
pmu.trace { filter = "pid > 1" }
"""


@pytest.mark.skipif(not shutil.which("lua-language-server"),
                    reason="lua-language-server is not installed, and Debian has no package of it")
def test_an_editor_flags_each_mistake_and_nothing_else(lab, tmp_path):
    settings = re.search(r'^ +(\{ "runtime.*)', (SOURCE / "docs/install.md").read_text(), re.MULTILINE)[1]
    lab.write(".luarc.json", settings.replace("/usr", str(STAGE)))
    lab.write("wrong.lua", WRONG)
    lab.copy(SOURCE / "examples/service.lua", "right.lua")
    subprocess.run(["lua-language-server", "--check", lab.folder, "--checklevel=Warning",
                    "--check_format=json", f"--logpath={tmp_path}", f"--metapath={tmp_path}"],
                   capture_output=True)
    found = json.loads((tmp_path / "check.json").read_text())
    assert {(file.rpartition("/")[2], problem["range"]["start"]["line"] + 1)
            for file, problems in found.items() for problem in problems} == {
                ("wrong.lua", line) for line in range(3, 10)}
