# SPDX-License-Identifier: GPL-2.0-only
"""Building, installing, and the demo."""

import os
import re
import shutil
import subprocess

import pytest

from lab import NOBODY, SOURCE, machine, paranoia, parse_csv, pick, watch

BUILD_PATIENCE = 600
GENERATED = ("build*", ".git", "configure", "config.*", "autom4te.cache", "aclocal.m4", "Makefile",
             "Makefile.in", "libperf", "libtool", "*.o", "*.l[ao]", ".libs", ".deps", ".dirstamp")


def run(argv, **options):
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          timeout=BUILD_PATIENCE, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_plain_build_installs_under_its_prefix_alone(lab):
    checkout, prefix, root = lab.folder / "checkout", lab.folder / "prefix", lab.folder / "root"
    shutil.copytree(SOURCE, checkout, ignore=shutil.ignore_patterns(*GENERATED))
    run(f"./autogen.sh && ./configure --prefix={prefix} CFLAGS=-O0 && make -j$(nproc) && "
        f"make install DESTDIR={root} && make install", shell=True, cwd=checkout)
    files = {"/" + str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
    assert files == {str(path) for path in prefix.rglob("*") if not path.is_dir()}
    assert {f"{prefix}/{name}" for name in ("bin/pmulua", "lib/collectd/pmulua.so")} < files

    run(f"./configure --prefix={prefix} CFLAGS=-O0 --with-collectd-plugindir=/usr/lib/collectd && "
        f"make install-collectdLTLIBRARIES DESTDIR={root}", shell=True, cwd=checkout)
    assert (root / "usr/lib/collectd/pmulua.so").exists()

    shutil.rmtree(checkout)
    if machine()["own_processes"]:
        script = lab.rules(watch() + """
            w:alert { metric = "page-faults", above = "0/s", action = pmu.exec { "echo", "paged" } }""")
        assert "paged" in run([prefix / "bin/pmulua", script, "--", "true"], cwd=lab.folder)


def check_demo(output):
    assert ("counts cache misses." if machine()["hardware"] else "counts page faults.") in output
    pid = re.search(r"^ALERT burst firing: pid (\d+) ", output, re.MULTILINE)[1]
    with open(re.search(r" rows in (.*)", output)[1]) as file:
        rows = pick(parse_csv(file.read()), pid=int(pid), name="bursty")
    assert sum(row["duration_ns"] < 2_000_000 for row in rows) > 20


@pytest.mark.needs("own_processes")
def test_the_demo():
    check_demo(run([SOURCE / "scripts/demo"]))


@pytest.mark.needs("root")
@pytest.mark.skipif(paranoia() > 2, reason="this kernel allows nothing without privilege")
def test_the_demo_without_privilege(lab):
    run([SOURCE / "scripts/demo"])
    checkout = lab.folder / "checkout"
    for part in "scripts", "examples":
        shutil.copytree(SOURCE / part, checkout / part)
    for program in "pmulua", "pmulua-spawn", "examples/bursty":
        (checkout / "build/demo" / program).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SOURCE / "build/demo" / program, checkout / "build/demo" / program)
    output = run([checkout / "scripts/demo"], user=NOBODY, group=NOBODY, cwd=lab.folder,
                 env={**os.environ, "TMPDIR": str(lab.folder)})
    assert "task engine" in output or paranoia() < 1
    check_demo(output)
