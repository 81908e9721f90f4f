# SPDX-License-Identifier: GPL-2.0-only
"""Building, installing, and the demo."""

import os
import re
import shutil
import subprocess

import pytest

from lab import NOBODY, SOURCE, Code, Lab, can_count, machine, paranoia, parse_csv, pick, watch

pytestmark = pytest.mark.unsanitized("these make plain builds of their own")
BUILD_PATIENCE = 1200
GENERATED = ("build*", ".git", "configure", "config.*", "autom4te.cache", "aclocal.m4", "Makefile",
             "Makefile.in", "libperf", "libtool", "*.o", "*.l[ao]", ".libs", ".deps", ".dirstamp")


def run(argv, **options):
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          timeout=BUILD_PATIENCE, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def copy_source(to):
    return shutil.copytree(SOURCE, to, ignore=shutil.ignore_patterns(*GENERATED))


@pytest.mark.patient
def test_the_plain_build_installs_under_its_prefix_alone(lab):
    checkout = copy_source(lab.folder / "checkout")
    prefix, root = lab.folder / "prefix", lab.folder / "root"
    run(f"./autogen.sh && ./configure --prefix={prefix} CFLAGS=-O0 && make -j$(nproc) && "
        f"make install DESTDIR={root} && make install", shell=True, cwd=checkout)
    files = {"/" + str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
    assert files == {str(path) for path in prefix.rglob("*") if not path.is_dir()}
    assert {f"{prefix}/{name}" for name in ("bin/pmulua", "lib/collectd/pmulua.so")} < files

    run(f"./configure --prefix={prefix} CFLAGS=-O0 --with-collectd-plugindir=/usr/lib/collectd && "
        f"make install-collectdLTLIBRARIES DESTDIR={root}", shell=True, cwd=checkout)
    assert (root / "usr/lib/collectd/pmulua.so").exists()

    run(f"./configure --prefix={prefix} CFLAGS=-O0 --without-dygraphs && make pmulua", shell=True,
        cwd=checkout)
    lab.run(watch(events="proc/rss/", output=Code('pmu.record "run.db"')), "--", "true")
    refused = subprocess.run([checkout / "pmulua", "report", "run.db", "-o", "run.html"], cwd=lab.folder,
                             capture_output=True, text=True)
    assert refused.returncode == 1 and "install libjs-dygraphs" in refused.stderr
    assert not (lab.folder / "run.html").exists()

    shutil.rmtree(checkout)
    if machine()["own_processes"]:
        script = lab.rules(watch() + """
            w:alert { metric = "page-faults", above = "0/s",
                      action = pmu.exec { "echo", "paged" } }""")
        assert "paged" in run([prefix / "bin/pmulua", script, "--", "true"], cwd=lab.folder)


@pytest.fixture(scope="module")
def demo():
    """A fresh checkout in which the demo has run, and what it printed."""
    with Lab() as lab:
        checkout = copy_source(lab.folder / "a checkout")
        # Unoptimised, it builds in half the time.
        yield checkout, run([checkout / "scripts/demo"], env={**os.environ, "CFLAGS": "-O0"})


def check_demo(output):
    assert ("counts cache misses." if can_count("cache-misses") else "counts page faults.") in output
    pid = re.search(r"^ALERT burst firing: pid (\d+) ", output, re.MULTILINE)[1]
    with open(re.search(r" rows in (.*)", output)[1]) as file:
        rows = pick(parse_csv(file.read()), pid=int(pid), name="bursty")
    assert sum(row["duration_ns"] < 2_000_000 for row in rows) > 20
    with open(re.search(r"open the report .*?: (.*)\n$", output)[1]) as file:
        assert f"for bursty (pid {pid})" in file.read()


@pytest.mark.needs("own_processes")
def test_the_demo(demo):
    check_demo(demo[1])


@pytest.mark.needs("root")
@pytest.mark.skipif(paranoia() > 2, reason="this kernel allows nothing without privilege")
def test_the_demo_without_privilege(lab, demo):
    output = run([demo[0] / "scripts/demo"], user=NOBODY, group=NOBODY, cwd=lab.folder,
                 env={**os.environ, "TMPDIR": str(lab.folder)})
    assert "task engine" in output or paranoia() < 1
    check_demo(output)
