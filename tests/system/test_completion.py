# SPDX-License-Identifier: GPL-2.0-only
"""The installed completion, as an interactive bash loads and runs it."""

import os
import subprocess
from pathlib import Path

import pytest

from lab import PATIENCE, PMULUA, STAGE
from usage import options_of, subcommands

FRAMEWORK = Path("/usr/share/bash-completion/bash_completion")
pytestmark = pytest.mark.skipif(not FRAMEWORK.exists(), reason="bash-completion is not installed")
# Readline's keys to insert every completion, and to go to the start of the line.
INSERT_ALL, HOME = "\x1b*", "\x01"
FILES = {"rules.lua", "run.db", "script"}


def complete(lab, *lines):
    """What the last word of each line becomes."""
    for name in FILES:
        lab.write(name, "")
    keys = "".join(f"{line}{INSERT_ALL}{HOME}echo \n" for line in lines)
    done = subprocess.run(
        ["bash", "--norc", "-i"], input=f". {FRAMEWORK}\n{keys}", capture_output=True, text=True,
        cwd=lab.folder, timeout=PATIENCE, start_new_session=True,
        env={"PATH": f"{PMULUA.parent}:{os.environ['PATH']}", "XDG_DATA_DIRS": f"{STAGE}/share:/usr/share",
             "INPUTRC": os.devnull, "HISTFILE": os.devnull, "TERM": "dumb"})
    answers = done.stdout.splitlines()
    assert len(answers) == len(lines), done.stderr
    return [set(answer.split()[line.count(" "):]) for line, answer in zip(lines, answers)]


def test_subcommands_and_scripts(lab):
    assert len(subcommands()) > 5
    assert complete(lab, "pmulua ", "pmulua re", "pmulua -q ") == [
        {*subcommands(), "rules.lua"}, {"report", "replay"}, {"rules.lua"}]


def test_options_keep_up_with_the_help(lab):
    names = ["", *subcommands()]
    lines = [f"pmulua {name} --".replace("  ", " ") for name in names]
    for name, offered in zip(names, complete(lab, *lines)):
        assert options_of(name) and options_of(name) <= offered, name
        for option in offered - options_of(name):
            done = subprocess.run([PMULUA, *name.split(), option], capture_output=True, text=True)
            assert "unknown option" not in done.stderr


def test_values_and_operands(lab):
    expected = {
        "pmulua stat -e page-f": {"page-faults"},
        "pmulua stat --event=major-f": {"--event=major-faults"},
        "pmulua top -e cycles,proc/rs": {"cycles,proc/rss/"},
        "pmulua stat -e cpu-perc": {"cpu-perc"},
        "pmulua stat -M cpu-perc": {"cpu-percent"},
        "pmulua list cpu-perc": {"cpu-percent"},
        "pmulua export --format ": {"csv", "jsonl", "perfetto", "folded"},
        "pmulua export --every ": set(),
        "pmulua top -u roo": {"root"},
        "pmulua list --event-file ": FILES,
        "pmulua stat -a -o ": FILES,
        "pmulua mark ": set(),
        "pmulua report ": FILES,
        "pmulua check -d 1s ": {"rules.lua"},
        "pmulua replay --actions ": {"rules.lua"},
        "pmulua replay rules.lua ": FILES,
        "pmulua rules.lua ": FILES,
        "pmulua rules.lua -- sha512s": {"sha512sum"},
        "pmulua stat -e cs:u sha512s": {"sha512sum"},
        "pmulua stat -e cs:u -- pmulua to": {"top"},
    }
    assert dict(zip(expected, complete(lab, *expected))) == expected
    assert f"1,{os.getpid()}" in complete(lab, f"pmulua -p 1,{os.getpid() // 10}")[0]


@pytest.mark.needs("tracepoints")
def test_tracepoints_keep_their_colon(lab):
    assert complete(lab, "pmulua stat -e sched:sched_swit") == [{"sched:sched_switch"}]
