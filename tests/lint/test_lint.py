# SPDX-License-Identifier: GPL-2.0-only
"""The linters on all code, the type checkers on the source, and the direction of includes."""

import os
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import BUILD, SOURCE

FOLDERS = "bench cli examples include lib packaging plugins scripts tests .ci".split()
FILES = sorted(path.relative_to(SOURCE) for folder in FOLDERS
               for path in (SOURCE / folder).rglob("*") if path.is_file())

# What each part of the library may include, besides itself and base.
LAYERS = {
    "base": [], "event": [], "target": [], "rule": [],
    "action": ["target"],
    "record": ["rule"],
    "output": ["record"],
    "import": ["record"],
    "metric": ["event", "rule"],
    "source": ["event", "target"],
    "trace": ["event", "target", "source"],
    "run": ["event", "metric", "target", "source", "trace", "rule", "record", "action", "output"],
    "script": ["run", "rule"],
}


def files(*suffixes):
    return [path for path in FILES if path.suffix in suffixes]


def complaints(*argv, cwd=SOURCE):
    done = subprocess.run(argv, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, errors="replace")
    return f"{done.stdout}(status {done.returncode})\n" if done.returncode else ""


def passes(*argv):
    if text := complaints(*argv):
        pytest.fail(text, pytrace=False)


def make_variable(name):
    return shlex.split(subprocess.check_output(
        ["make", "-s", "--no-print-directory", "--eval", f"show: ; $(info $({name}))", "show"],
        cwd=BUILD, text=True))


def test_clang_format():
    passes("clang-format", "--dry-run", "-Werror", *files(".c", ".h"))


def test_clang_tidy():
    special = {"lib/source/libperf.c": make_variable("libshim_la_CPPFLAGS"),
               **{str(path): make_variable("BPF_CPPFLAGS") for path in files(".c")
                  if path.stem.endswith(".bpf")},
               **{str(path): make_variable("COLLECTD_CPPFLAGS") for path in files(".c")
                  if path.parent.name == "collectd"}}
    itt = make_variable("ITT_INCLUDE")[0]
    usual = ["-I.", *make_variable("AM_CPPFLAGS"), "-idirafter", itt]

    def tidy(path):
        if path.parent.name == "itt" and not os.path.exists(f"{itt}/ittnotify.h"):
            return ""
        return complaints("clang-tidy", "--quiet", SOURCE / path, "--", "-std=gnu11",
                          *special.get(str(path), usual), cwd=BUILD)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        if text := "".join(pool.map(tidy, files(".c"))):
            pytest.fail(text, pytrace=False)


def test_luacheck():
    passes("luacheck", "--quiet", "--no-color", *files(".lua"))


def test_shellcheck():
    scripts = [path for path in FILES if not path.suffix and
               re.match(rb"#!/bin/(ba)?sh", (SOURCE / path).read_bytes())]
    passes("shellcheck", "-x", "autogen.sh", *scripts, *files(".sh"))


def test_flake8():
    passes("flake8", *files(".py"))


def test_python_types():
    passes("mypy", *(path for path in files(".py") if path.parts[0] != "tests"))


def test_javascript_types():
    passes("tsc", "--project", "cli/page")


@pytest.mark.skipif(not shutil.which("lua-language-server"),
                    reason="lua-language-server is not installed, and Debian has no package of it")
def test_lua_types(tmp_path):
    passes("lua-language-server", "--check", SOURCE, "--checklevel=Warning",
           f"--logpath={tmp_path}", f"--metapath={tmp_path}")


def test_includes_point_one_way():
    wrong = []
    for path in files(".c", ".h"):
        included = re.findall(r'^#include ["<](.*)[">]', (SOURCE / path).read_text(), re.MULTILINE)
        layer = path.parts[1] if path.parts[0] == "lib" else None
        for name in included:
            folder = name.split("/")[0]
            if (layer and folder in LAYERS and folder not in (layer, "base", *LAYERS[layer])
                    or name in ("lua.h", "lauxlib.h", "lualib.h") and layer != "script"
                    or name == "run/parts.h" and layer != "run" and path.parts[0] != "tests"
                    or path.parent.name == "collectd" and folder in LAYERS and folder != "base"
                    or folder in ("perf", "internal") and path.name not in ("libperf.c", "dlfilter.c")):
                wrong.append(f"{path} includes {name}")
    assert wrong == []
