"""How long the HTML report of a large recording takes to open, and whether each row can be reached.

Few machines can run 50 processes in every millisecond, so the rows are made up. Their counts are
as long as a busy core's, and follow a formula against which the page is checked.
"""

import contextlib
import sqlite3
import statistics
import subprocess
import time
from pathlib import Path

from browser import CHROMIUM, PAINTED, Browser
from common import Bench

PROCESSES, INTERVALS = 50, 60_000
ROUNDS = 5
MOST_SECONDS = 2
MS = 1_000_000
RAN = 16
# In SQL and in Python alike: n numbers the intervals and p the processes, each from 1.
COUNTS = ("500000 + (n * 7919 + p * 104729) % 500000", "(n * 15485863 + p * 32452843) % 3000000",
          "(n * 49979687 + p * 67867967) % 9000000")
SEED = """local pmu = require "pmulua"
pmu.watch { name = "load", per = "process", events = "task-clock,page-faults,minor-faults", every = "1ms",
            output = pmu.record(arg[1]) }"""


def refill(path: Path, processes: int, intervals: int, counts: tuple[str, ...]) -> None:
    """Replaces the rows of a recording's only watch. Process p is job-p, and has the pid 1000 + p."""
    def numbers(name: str, most: int) -> str:
        return (f"WITH RECURSIVE c({name}) AS (SELECT 1 UNION ALL SELECT {name} + 1 FROM c "
                f"WHERE {name} < {most})")

    with contextlib.closing(sqlite3.connect(path)) as db:
        (mono, unix), = db.execute(f"SELECT mono_ns / {MS} * {MS}, realtime_ns FROM clocks")
        db.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            DELETE FROM rows_1; DELETE FROM intervals; DELETE FROM identities; DELETE FROM alerts;
            {numbers("p", processes)} INSERT INTO identities
                SELECT p, 1, 100 + p, 1000 + p, NULL, NULL, 'job-' || p, NULL, 0 FROM c;
            {numbers("n", intervals)} INSERT INTO intervals
                SELECT n, 1, {unix} + n * {MS}, {mono} + n * {MS}, {MS}, n, 1, 1, 0, 0 FROM c;
            INSERT INTO rows_1 (interval, identity, flags, coverage, enabled_ns,
                                {", ".join(f"v{i}" for i in range(len(counts)))})
                SELECT n, p, {RAN}, 1, {MS}, {", ".join(counts)}
                FROM (SELECT id AS n FROM intervals) CROSS JOIN (SELECT id AS p FROM identities);""")


def timed(browser: Browser, label: str, selector: str, text: str) -> None:
    began = time.perf_counter()
    browser.enter(selector, text)
    browser.run(PAINTED)
    print(f"  {label:46}{time.perf_counter() - began:8.2f} s")


def is_all_there(browser: Browser, recording: Path) -> bool:
    """The saved CSV has each row of the recording, and the table shows one from deep inside."""
    began = time.perf_counter()
    saved = browser.download(".save")
    print(f"  {'saving every row as CSV':46}{time.perf_counter() - began:8.2f} s")
    with saved.open() as file, contextlib.closing(sqlite3.connect(recording)) as db:
        next(file)
        wanted = db.execute("SELECT mono_ns, 1000 + identity, v0, v1, v2 FROM rows_1 "
                            "CROSS JOIN intervals ON id = interval")
        for row in wanted:
            cells = next(file, ",0,,,,0,,0,0,0").split(",")
            if tuple(int(cells[i]) for i in (1, 5, 7, 8, 9)) != row:
                return False
        if file.read():
            return False
    timed(browser, "zooming to a tenth", "#from", "54")
    timed(browser, "zooming to one interval", "#to", "54.001")
    browser.click("button.rows")
    (counts,) = sqlite3.connect(":memory:").execute(f"SELECT {', '.join(COUNTS)} FROM (SELECT 54001 n, 1 p)")
    return browser.table(".numbers tbody tr")[0][4:] == ["1001", "job-1", *(f"{it:,}" for it in counts)]


def run(bench: Bench) -> list[str]:
    if not CHROMIUM:
        return ["the report was not timed, for that needs the package chromium"]
    script, recording, page = (bench.folder / f"page.{suffix}" for suffix in ("lua", "db", "html"))
    script.write_text(SEED)
    subprocess.run([bench.pmulua, script, recording, "--", "true"], check=True, stderr=subprocess.DEVNULL)
    refill(recording, PROCESSES, INTERVALS, COUNTS)
    began = time.perf_counter()
    subprocess.run([bench.pmulua, "report", recording, "-o", page], check=True)
    print(f"the report of {PROCESSES * INTERVALS:,} rows, {page.stat().st_size / 1e6:.0f} MB")
    print(f"  {'writing it':46}{time.perf_counter() - began:8.2f} s")
    with Browser(bench.folder) as browser:
        times = []
        for _ in range(ROUNDS):
            browser.call("Page.navigate", url="about:blank")
            browser.run(PAINTED)
            browser.open(page)
            times.append(browser.run("performance.now()") / 1000)
        median = statistics.median(times)
        print(f"  {f'opening it: median of {ROUNDS}; the slowest {max(times):.2f} s':46}{median:8.2f} s")
        whole = is_all_there(browser, recording) and not browser.complaints()
    return ([f"the report takes over {MOST_SECONDS} s to open"] * (median > MOST_SECONDS)
            + ["not every row of the report can be reached"] * (not whole))
