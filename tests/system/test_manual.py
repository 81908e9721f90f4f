# SPDX-License-Identifier: GPL-2.0-only
"""The installed man pages, as man shows them."""

import os
import re
import shutil
import subprocess

import pytest

from lab import SOURCE, STAGE
from usage import options_of, subcommands

pytestmark = pytest.mark.skipif(not (shutil.which("man") and shutil.which("lowdown")),
                                reason="man-db or lowdown is not installed")
MANPATH = STAGE / "share/man"


@pytest.fixture(scope="module")
def pages():
    def show(path):
        done = subprocess.run(["man", "--warnings", "-M", MANPATH, path.suffix[1:], path.stem], text=True,
                              capture_output=True, env={"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"})
        assert (done.returncode, done.stderr) == (0, ""), path
        return done.stdout

    names = re.findall(r"^\w\S+", (SOURCE / "packaging/pages.txt").read_text(), re.MULTILINE)
    return {name: show(MANPATH / f"man{name[-1]}" / name) for name in names}


def test_no_markdown_is_left_and_every_reference_leads_somewhere(pages):
    for name, text in pages.items():
        assert re.search(rf"^NAME\n.*{name[:-2]}.* - \w", text, re.MULTILINE)
        assert not re.search(r"\]\(\S*\.md|^ *\|-|```|\w\*\*|^ *: |\\f[A-Z]|\u2010$", text, re.M), name
        assert {f"{page}.{section}" for page, section in
                re.findall(r"([\w-]*pmulua[\w-]*)\((\d)\)", text)} <= pages.keys()


def test_every_subcommand_has_a_page_with_its_options(pages):
    for subcommand in "", *subcommands():
        text = pages[f"pmulua-{subcommand}.1" if subcommand else "pmulua.1"]
        assert re.search(rf"^SYNOPSIS\n(.+\n)* +pmulua {subcommand}", text, re.MULTILINE)
        if subcommand == "report":  # its summary is described there
            text += pages["pmulua-export.1"]
        missing = options_of(subcommand) - set(re.findall(r"--[a-z-]+", text + pages["pmulua.1"]))
        assert not missing, subcommand


def test_code_can_be_copied_from_them(pages):
    for name, source in (("pmulua-rules.5", "lua"), ("collectd-pmulua.5", "collectd"),
                         ("libpmulua.3", "library")):
        blocks = re.findall(r"^```\w+\n(.*?)^```$", (SOURCE / f"docs/{source}.md").read_text(), re.M | re.S)
        assert blocks and all(" ".join(block.split()) in " ".join(pages[name].split()) for block in blocks)
    functions = set(re.findall(r"pmulua_\w+\(", (SOURCE / "include/pmulua.h").read_text()))
    assert len(functions) > 20 and all(function in pages["libpmulua.3"] for function in functions)
