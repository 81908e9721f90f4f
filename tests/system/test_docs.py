# SPDX-License-Identifier: GPL-2.0-only
"""Every example in the manual runs, and every link in it leads somewhere."""

import json
import os
import re
import subprocess
import sys

import pytest

from collectd import Collectd, needs_collectd
from lab import PATIENCE, PMULUA, SOURCE, STAGE, Code, can_count, parse_csv, watch

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
BLOCKS = [(page, language, text) for page in PAGES for language, text in
          re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)]
# These build the project: test_setup.py runs them, and this run is `scripts/test`.
BUILDS = re.compile(r"scripts/(demo|test)\b|\./autogen\.sh && \./configure\b|make bench$")


def blocks(language):
    return pytest.mark.parametrize("text", [pytest.param(text, id=page.stem)
                                            for page, kind, text in BLOCKS if kind == language])


@pytest.fixture
def checkout(lab):
    (lab.folder / "examples").symlink_to(SOURCE / "examples")
    return lab


def check_messages(status, stderr):
    lines = [line for line in stderr.splitlines() if line.startswith("pmulua: ")]
    if not can_count("cache-misses"):
        if status == 1 and len(lines) == 1 and re.search("could never fire|nothing is left", lines[0]):
            status = 0
        lines = [line for line in lines if not re.search('hardware counters|cannot count "cache-', line)]
    assert status == 0, stderr
    harmless = r"pmulua: (watching|alert|\S+: sampling|warning: \S+ (no process that|the command began no)) "
    assert all(re.match(harmless, line) for line in lines), stderr


def test_every_kind_of_example_is_checked():
    assert {language for _, language, _ in BLOCKS} == {"lua", "sh", "apacheconf", "csv", "json", "c",
                                                       "sql", "python"}


@pytest.mark.needs("all_processes")
@blocks("lua")
def test_scripts(checkout, text):
    checkout.write("example.lua", text)
    monitor = checkout.launch("-d", "300ms", "example.lua")
    check_messages(monitor.process.wait(PATIENCE), monitor.stderr)


@pytest.mark.needs("root", "all_processes")
@pytest.mark.parametrize("line", [line for _, language, text in BLOCKS if language == "sh"
                                  for line in text.splitlines() if not BUILDS.match(line)])
def test_commands(checkout, line):
    checkout.copy(PMULUA, "pmulua")  # where any user can run it
    done = subprocess.run(line, shell=True, cwd=checkout.folder, capture_output=True, text=True,
                          env={**os.environ, "PATH": f"{checkout.folder}:{os.environ['PATH']}"},
                          timeout=PATIENCE)
    check_messages(done.returncode, done.stderr)


@needs_collectd
@pytest.mark.needs("all_processes")
@blocks("apacheconf")
def test_collectd_configurations(lab, text):
    lab.write("rules.lua", next(text for page, language, text in BLOCKS
                                if page.stem == "collectd" and language == "lua"))
    daemon = Collectd(lab, text.replace("/usr/local", str(STAGE)).replace("/etc/pmulua", str(lab.folder)))
    daemon.until(lambda: daemon.series("pmulua/derive-lost"), "a value")
    assert "pmulua: watching" in daemon.log and not re.search(r"\[(error|warning)", daemon.log)


@pytest.mark.needs("own_processes")
@blocks("csv")
def test_csv_samples(lab, text):
    lab.run(watch(per="process"), "--", "true")
    assert list(parse_csv(text)[0]) == list(lab.rows()[0])


@pytest.mark.needs("own_processes")
@blocks("json")
def test_json_samples(lab, text):
    lab.run(watch(per="process", output=Code('pmu.jsonl "out.jsonl"')), "--", "true")
    real = {line["type"]: list(line) for line in lab.lines()}
    for sample in map(json.loads, text.splitlines()):
        assert list(sample) == real[sample["type"]]


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("language, argv", [("sql", ["sqlite3", "-bail", "run.db"]),
                                            ("python", [sys.executable, "-c"])])
def test_queries(lab, language, argv):
    job = lab.worker()
    monitor = lab.start(watch(name="web", process=job.pid, output=Code('pmu.record "run.db"')))
    job.do("faults 4321")
    monitor.stop()
    for text in (text for _, kind, text in BLOCKS if kind == language):
        said = subprocess.check_output([*argv, text], cwd=lab.folder, text=True)
        assert re.search(rf"{job.name}\W+4321\b", said)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / path if path else page).read_text(errors="replace")  # it may be a picture
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
