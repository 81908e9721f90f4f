# SPDX-License-Identifier: GPL-2.0-only
"""The page of `pmulua report -o`, in headless Chromium."""

import contextlib
import sqlite3
import subprocess
import sys

import pytest

import hot
from lab import MS, SOURCE, WORKLOAD, Code, Lab, Worker, alert, parse_csv, watch

sys.path.append(str(SOURCE / "bench"))
from browser import CHROMIUM, PAINTED, Browser  # noqa: E402
from page import refill  # noqa: E402

pytestmark = [pytest.mark.needs("own_processes"),
              pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")]
RECORD = Code('pmu.record "run.db"')
MARKUP = "<img onerror=x>"
LOST = 2


@pytest.fixture(scope="module")
def chromium():
    with Lab() as lab, Browser(lab.folder) as made:
        yield made


@pytest.fixture
def browser(chromium):
    chromium.resize(1280, 1000)
    chromium.prefer("light")
    yield chromium
    assert chromium.complaints() == []


def show(lab, browser, *options):
    lab.launch("report", "run.db", "-o", "run.html", *options).wait()
    browser.open(lab.folder / "run.html")


def forge(lab, processes, intervals, counts, sql="", alerts="", **keys):
    """A recording whose rows follow formulas, and are then changed by `sql`."""
    keys = {"events": "task-clock,page-faults", "every": "1ms", "per": "process", "output": RECORD, **keys}
    lab.run(watch(**keys) + alerts, "--", "true")
    refill(lab.folder / "run.db", processes, intervals, counts)
    with contextlib.closing(sqlite3.connect(lab.folder / "run.db")) as db:
        db.executescript(sql)


def number(text):
    return None if text == "–" else float(text.replace(",", ""))


def totals(browser, watch=1):
    return {name: [number(cell) for cell in cells] for name, *cells in
            browser.table(f".watch:nth-child({watch}) tbody tr, .watch:nth-child({watch}) tfoot tr:has(td)")}


def chart(n):
    return f".chart:nth-of-type({n})"


def x_of(browser, n, share):
    """Where that share of the chart's time is, and the height of its middle."""
    box = browser.box(f"{chart(n)} .plot")
    return box["x"] + 66 + share * (box["width"] - 66 - 8), box["y"] + box["height"] / 2


def tip(browser, n, share):
    browser.mouse("Moved", *x_of(browser, n, share))
    return {name: cells for name, *cells in browser.run(
        f"[...document.querySelectorAll('{chart(n)} .tip:not([hidden]) tr')].map("
        "row => [...row.cells].map(it => it.textContent))")}


def inked(browser, n, height, test):
    """The shares of the time at which a pixel, at that share of the height from the top, passes."""
    return browser.run(f"""{{
        const canvas = document.querySelector("{chart(n)} canvas"), width = canvas.width - 66 - 8;
        const copy = new OffscreenCanvas(width, 1).getContext("2d");
        copy.drawImage(canvas, -66, -Math.floor({height} * (canvas.height - 17)));
        const {{data}} = copy.getImageData(0, 0, width, 1);
        [...Array(width).keys()].slice(2).filter(x => {{
            const [r, g, b, a] = data.slice(4 * x); return a > 20 && ({test}) }}).map(x => x / width) }}""")


@pytest.mark.needs("all_processes")
def test_a_real_run_is_saved_as_pmu_csv_wrote_it_and_names_stay_text(lab, browser):
    names = [MARKUP, '=1+1,"x"', "<!--<script>"]
    workers = [Worker(lab.spawn([lab.copy(WORKLOAD, name)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                bufsize=0), name) for name in names]
    pers = ["process", "thread", "name", "cgroup", "cpu", "total"]
    script = "".join(watch(
        name=per, per=per, process=[it.pid for it in workers], engine="cpu", zeros=per == "name",
        events="task-clock,page-faults" + ",proc/rss/,proc/write-bytes/" * (per not in ("thread", "cpu")),
        metrics=Code('{ "cpu-percent", tiny = function(s) return s.page_faults / 7e6 end }'),
        output=Code(f'{{ {RECORD}, pmu.csv "{per}.csv" }}')) for per in reversed(pers))
    monitor = lab.start(script + alert(name="storm", above="1k/s"))
    for i, worker in enumerate(workers):
        worker.do(f"faults {1000 * (i + 1)}")
    lab.launch("mark", f"</script>{MARKUP}").wait()
    workers[1].do("name renamed + nap 30")
    workers[2].kill()
    monitor.writes(lambda rows: any("exit" in row["flags"] for row in rows), "process.csv")
    monitor.stop()
    show(lab, browser)

    for n, per in enumerate(reversed(pers), 1):
        saved = browser.download(f".watch:nth-child({n}) .save").read_text()
        assert sorted(saved.splitlines()) == sorted(lab.read(f"{per}.csv").splitlines())
    assert '"\'=1+1,""x"""' in saved
    assert totals(browser, 6)[f"{MARKUP}{workers[0].pid}"][1] == 1000
    assert {"CPU share", "Memory", "Disk writes", "cpu-percent", "tiny"} < set(browser.texts("h3"))
    assert f"</script>{MARKUP}" in browser.texts(".flag.mark")
    assert any(f"for {MARKUP} (pid {workers[0].pid})" in text for text in browser.texts(".moments td"))
    browser.enter("#filter", "<img")
    assert list(totals(browser, 6)) == [f"{MARKUP}{workers[0].pid}"]
    browser.click(".watch:nth-child(6) button.rows")
    browser.click(".watch:nth-child(6) .plot")
    assert MARKUP in browser.texts(".watch:nth-child(6) .tip")[0]
    assert browser.run("document.images.length") == 0


def test_a_spike_of_one_row_is_seen_and_dragged_down_to(lab, browser):
    """There are enough rows for the first charts to come from the overview."""
    forge(lab, 20, 16000, ("10000 * p", "(n + p) % 7"), metrics="cpu-percent",
          sql="UPDATE rows_1 SET v1 = 900 WHERE interval = 12001 AND identity = 3",
          alerts=alert(name="high", above=4000, window="10ms"))
    show(lab, browser)
    assert browser.texts(f"{chart(3)} .remarks span") == ["high: above 400k/s over 10 ms", "peak 900k/s"]
    assert {round(at, 2) for at in inked(browser, 3, 0.15, "a > 100")} == {0.75}
    dashes = [inked(browser, 3, 1 - 400 / 972 + off / 111, "r > 2 * g") for off in (0, 1)]
    assert max(map(len, dashes)) > 400

    def check(first, last):
        faults = sum((n + 3) % 7 for n in range(first, last + 1)) + 900 - 12004 % 7
        assert totals(browser)["job-31003"] == [(last - first + 1) * 3 / 100, faults, 3]

    def span():
        words = browser.texts(".summary")[0].split()
        return round(float(words[-4]) * 1000) + 1, round(float(words[-2]) * 1000)

    check(1, 16000)
    assert totals(browser)["All 20"][::2] == [33600, 210]
    for _ in range(3):
        first, last = (browser.run(f"document.getElementById('{end}').valueAsNumber")
                       for end in ("from", "to"))
        share = (12.0005 - first) / (last - first)
        (left, y), (right, _) = x_of(browser, 1, share - 0.04), x_of(browser, 1, share + 0.04)
        browser.drag(left, right, y)
        check(*span())
    assert 8 <= span()[1] - span()[0] + 1 <= 10
    assert browser.texts(".grain") == ["Each step is one row"]
    assert tip(browser, 3, 0.5)["job-3 1003"] == ["900k/s"]
    assert len({tuple(browser.texts(f"{chart(n)} .dygraph-axis-label-x")) for n in range(1, 5)}) == 1

    browser.enter("#filter", "1003, job-2?")
    first, last = span()
    assert [(row["pid"], row["page-faults"]) for row in parse_csv(browser.download(".save").read_text())] == [
        (1000 + p, 900 if (n, p) == (12001, 3) else (n + p) % 7) for n in range(first, last + 1)
        for p in (3, 20)]
    browser.click(f"{chart(2)} .plot", clicks=2)
    assert span() == (1, 16000)
    browser.click("button.rows")
    browser.enter("input.page", "1201")
    assert browser.table(".numbers tbody tr")[0] == [
        "12.001000", "1.000", "1", "", "1003", "job-3", "30,000", "900", "3"]
    browser.click("button.last")
    assert browser.texts(".numbers .status") == ["31,981 to 32,000 of 32,000"]
    browser.press("+", "]")
    assert span() == (8001, 16000)
    browser.press("0")
    assert span() == (1, 16000)


def test_sleep_is_zero_and_what_is_unknown_is_a_shaded_gap(lab, browser):
    """In tenths of the time: it sleeps in the third, is lost in the fifth, and takes turns in the
    seventh and eighth, with no turn in the eighth."""
    forge(lab, 1, 10, ("500000", "10", "0"), events="task-clock,page-faults,proc/rss/", sql=f"""
        UPDATE rows_1 SET raw = '[[2,' || (interval * 1000) || ',5,-' || interval || ']' || CASE interval
            WHEN 7 THEN ',[1,30,{MS},{MS // 4}]' WHEN 8 THEN ',[1,0,{MS},0]' ELSE '' END || ']';
        DELETE FROM rows_1 WHERE interval IN (3, 5);
        UPDATE intervals SET flags = {LOST} WHERE id = 5""")
    show(lab, browser)
    faults, memory = ([tip(browser, n, (i + 0.5) / 10).get("job-1 1001", [None])[0] for i in range(10)]
                      for n in (3, 4))
    assert faults == ["10k/s", "10k/s", "0/s", "10k/s", None, "10k/s", "120k/s", None, "10k/s", "10k/s"]
    assert memory == [f"{it} kB" for it in (1, 2, 2, 4, 4, 6, 7, 8, 9, 10)]

    def tenths(test):
        return {int(at * 10) for at in inked(browser, 3, 0.03, test) if 0.1 < at * 10 % 1 < 0.9}

    assert tenths("r > 2 * g") == {4}
    assert tenths("g > 2 * b && r < 2 * g") == {6, 7}
    assert browser.texts(".key.thin, .key.lost") == ["coverage below 90%", "records lost"]
    assert "lost in 1 interval" in browser.texts("#notes")[0]
    # 90 were counted in 6.25 of the 8 ms in which it ran.
    assert totals(browser) == {"job-11001": [4, round(90 * 8 / 6.25), 10000]}
    browser.enter("#from", "0.002")
    browser.enter("#to", "0.003")
    assert totals(browser) == {"job-11001": [0, 0, 2000]}


def test_shares_stack_up_to_the_machine(lab, browser):
    forge(lab, 12, 4, ("iif(p = 12, 1340000, 10000 * p)", "0"),
          "UPDATE identities SET key = 2, pid = 0, name = 'idle' WHERE id = 12")
    show(lab, browser)
    assert tip(browser, 1, 0.4) == {"idle": ["134%"], "3 others": ["6%"],
                                    **{f"job-{p} {1000 + p}": [f"{p}%"] for p in range(4, 12)}}
    browser.click(".legend button")
    assert tip(browser, 1, 0.4) == {"idle": ["134%"], "filtered out": ["55%"], "job-11 1011": ["11%"]}
    browser.prefer("dark")
    browser.resize(360, 700)
    browser.run(PAINTED)
    browser.run(PAINTED)
    assert browser.run("document.documentElement.scrollWidth") <= 360
    assert len(inked(browser, 1, 0.3, "r < 60")) > 200


def test_past_the_limit_rows_are_folded_and_the_page_says_so(lab, browser):
    """The intervals of a long sleep take room too, and are the quickest way there."""
    forge(lab, 2, 41, ("1000", "iif(n = 6 AND p = 1, 500, 1)"), f"""
        UPDATE intervals SET repeats = 100000, slots = 100000, duration_ns = 100000 * {MS},
            mono_ns = mono_ns + 99999 * {MS} WHERE id = 41;
        WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 40)
            INSERT INTO intervals SELECT id + n, watch, unix_ns, mono_ns + n * duration_ns, duration_ns,
                slot + n * slots, slots, repeats, 0, 0 FROM c, intervals WHERE id = 41;
        DELETE FROM rows_1 WHERE interval = 41""")
    show(lab, browser)
    assert "folded, 2 intervals (2 ms) at a time" in (note := browser.texts("#notes")[0]) and "--from" in note
    assert browser.texts(f"{chart(3)} .peak") == ["peak 500k/s"]
    assert totals(browser)["job-11001"] == [0.04, 539]
    assert browser.texts(".summary")[0].startswith("40 folded rows")
    browser.enter("#to", "0.006")
    assert tip(browser, 3, 0.9)["job-1 1001"] == ["500k/s", "251k/s", "1k/s"]
    assert [(row["duration_ns"], row["page-faults"]) for row in parse_csv(
        browser.download(".save").read_text()) if row["pid"] == 1001] == [(2 * MS, it) for it in (2, 2, 501)]


def test_identities_past_the_limit_are_summed(lab, browser):
    forge(lab, 20005, 2, ("0", "p"))
    show(lab, browser)
    assert "too many identities" in browser.texts("#notes")[0]
    assert totals(browser)["All 20,001"] == [0, 20005 * 20006]
    browser.enter("#filter", "other")
    assert totals(browser) == {"other": [0, 2 * sum(range(20001, 20006))]}


def test_runs_options_and_empty_recordings(lab, browser):
    for faults, name in (1000, "first"), (2000, "second"):
        lab.run(watch(name=name, per="process", output=Code('pmu.record { "run.db", append = true }')),
                "--", lab.copy(WORKLOAD, name), "faults", faults)
    show(lab, browser)
    for faults, name in (1000, "first"), (2000, "second"):
        assert browser.texts(".watch h2")[0].startswith(name)
        counted = sum(cells[0] for who, cells in totals(browser).items() if who.startswith(name))
        assert faults < counted < faults + 500
        browser.run("{ const it = document.getElementById('run'); it.selectedIndex = 1;"
                    "it.dispatchEvent(new Event('change')) }")
    show(lab, browser, "--process", "absent")
    assert browser.texts("#notes li, .grain") == [
        "This is part of the recording: --process absent", "No rows here"]
    for sql, text in (("DELETE FROM intervals", "This watch has no intervals here."),
                      ("DELETE FROM watches; DELETE FROM runs", "Nothing was recorded.")):
        assert browser.complaints() == []
        with contextlib.closing(sqlite3.connect(lab.folder / "run.db")) as db:
            db.executescript(sql)
        show(lab, browser)
        assert browser.texts(".empty") == [text]


def test_hot_functions_follow_the_selection_with_the_summarys_figures(lab, browser):
    def check(*options):
        shown = {name: cells for name, *cells in browser.table(".hot tbody tr")}
        ties = dict(zip(shown, browser.texts(".hot td .tie")))
        rows = hot.report(lab, *options)[1]
        assert (names := rows.keys() & known) == shown.keys() & known
        for name in names:
            row = rows[name]
            assert ties[name] == "~" * row.tie
            assert shown[name] == [f"{row.share}%", "", f"{row.low}–{row.high}%",
                                   f"{row.samples:,}", f"{row.callees}%", row.module,
                                   row.line.replace("-", "–")]
        assert names == set(browser.texts(".flame .box")) & known
        return names

    known = {"heavy", "light", "shared", MARKUP}
    hot.build(lab)
    # The first pause takes the page faults of printing.
    work = "pause 0 heavy 1800 pause 100 light 690 name later shared 300 jit"
    _, middle, _ = hot.record(lab, *work.split(), MARKUP, per="total")
    hot.change(lab, "UPDATE samples SET weight = 1 + rowid % 5")
    show(lab, browser)
    assert check() == known and browser.texts(".hot img") == []
    browser.enter("#filter", "later")
    assert check("--process", "later") == {"shared", MARKUP}
    show(lab, browser, "--process", "*")  # which leaves no rows, since they are totals
    origin = browser.run("JSON.parse(document.getElementById('recording').text).runs[0].unixMs") / 1000
    browser.enter("#from", f"{float(middle) - origin:.4f}")
    assert check("--from", middle) == known - {"heavy"}
    browser.click(".box[aria-label^='shared:']")
    assert set(browser.texts(".flame .box")) & known == {"shared"}


def test_past_the_limit_samples_are_drawn_at_random_and_the_page_says_so(lab, browser):
    hot.build(lab)
    hot.record(lab, "heavy", 9000, "light", 1000, stacks=False)
    hot.change(lab, """CREATE TABLE old AS SELECT * FROM samples; DELETE FROM samples;
                       INSERT INTO samples SELECT old.* FROM old, (SELECT 1 FROM old LIMIT 21)
                       ORDER BY mono_ns""")
    show(lab, browser)
    light, shown = hot.report(lab)[1]["light"], browser.table(".hot tbody tr")[1]
    assert shown[0] == "light" and float(shown[1][:-1]) == pytest.approx(light.share, abs=0.5)
    assert number(shown[4]) == pytest.approx(light.samples / 2, rel=0.05)
    assert "drawn at random" in browser.texts(".doubts")[0]
