// SPDX-License-Identifier: GPL-2.0-only
// One watch: its legend, its charts and its table.

// Further charts wait until they are scrolled near.
const EAGER_CHARTS = 12;

/** @type {Record<string, string | undefined>} */
const READING_TITLES = {
  rss: "Memory", "read-bytes": "Disk reads", "write-bytes": "Disk writes",
  "net-rx-bytes": "Network received", "net-tx-bytes": "Network sent",
};
/** @type {Record<string, string | undefined>} */
const SCOPE_TEXTS = {
  system: "the whole system", process: "chosen processes", cgroup: "chosen cgroups", command: "a command",
};

/** @param {Choice} choice @param {Column} column */
function chartFor(choice, column) {
  const name = legible(column.name), title = READING_TITLES[column.reading];
  const kind =
    { count: "per second", clock: "percent of one CPU", level: "", metric: "metric", script: "the script's metric" };
  return new Chart(choice, title ?? name, title ? name : kind[column.kind], chartUnit(column));
}

/** @param {Column} column */
function problemOf(column) {
  if (column.problem) return legible(column.problem);
  return isEvent(column) && !column.countable ? "could not be counted on that machine" : "";
}

class WatchView {
  /** @param {Choice} choice @param {TrackInfo} info */
  constructor(choice, info) {
    this.choice = choice;
    this.track = new Track(info);
    this.cast = new Cast();
    this.legend = make("div", "legend");
    this.flags = make("div", "flags");
    this.stack = stackedColumn(info) < 0 ? undefined :
      new Chart(choice, "CPU share", "stacked, in percent of one CPU", "%");
    this.columns = info.columns.map((column) => chartFor(choice, column));
    this.charts = this.stack ? [this.stack, ...this.columns] : this.columns;
    this.table = new RangeTable(choice, this.track, this.cast);
    /** @type {Set<Element>} */
    this.near = new Set();
    this.observer = new IntersectionObserver((changes) => {
      for (const { target, isIntersecting } of changes) this.near[isIntersecting ? "add" : "delete"](target);
      this.draw();
    }, { rootMargin: "600px" });
    for (const chart of this.charts.slice(EAGER_CHARTS)) this.observer.observe(chart.element);

    // A file of perf's names no watch, and does not say what was watched.
    const facts = [info.name && SCOPE_TEXTS[info.scope], info.per === "total" ? "in total" : `by ${info.per}`,
                   `every ${lengthText(info.every)}`];
    const body = info.intervals ?
      [this.legend, this.flags, ...this.charts.map((it) => it.element), this.table.element] :
      [make("p", "empty", "This watch has no intervals here.")];
    this.element = make("section", "card watch",
      make("h2", "", legible(info.name) || "Counts", make("small", "", facts.filter(Boolean).join(", "))), ...body);
  }

  /** @param {Plots} plots */
  showLegend({ bins, stack }) {
    const { cast, choice, track: { info } } = this;
    /** @param {boolean} applies @param {string} tone @param {string} text */
    const key = (applies, tone, text) => (applies ? [make("span", `key ${tone}`, swatch(tone), text)] : []);
    const grain = bins.some((it) => it.count > 1) ? "Lines are peaks; bands reach to lows" : "Each step is one row";
    const nothing = choice.filter ? "Nothing here matches the filter" : "No rows here";
    keepingFocus(this.legend, () => this.legend.replaceChildren(
      ...[...cast.tones].map(([series, tone]) => identityButton(choice, info.series[series], tone)),
      ...key(cast.others > 0, "others", counted(cast.others, "other")),
      ...stack.flatMap(({ tone, label }) => key(tone === "idle" || tone === "filtered", tone, label)),
      ...key(bins.some((it) => it.coverage < LOW_COVERAGE && !(it.flags & LOST)), "thin",
        `coverage below ${100 * LOW_COVERAGE}%`),
      ...key(bins.some((it) => it.flags & LOST), "lost", "records lost"),
      make("span", "key grain", cast.tones.size ? grain : nothing)));
  }

  /** @param {Moment[]} all */
  show(all) {
    const { choice, choice: { span }, track, track: { info } } = this;
    if (!info.intervals) return;
    const wanted = info.series.map(choice.matches), totals = totalsOf(track, span);
    const pixels = Math.max(100, this.legend.clientWidth - AXIS_WIDTH - RIGHT_GAP);
    const moments = all.filter(({ alert }) => !alert || alert.track === info.id);
    this.cast.choose(totals, wanted);
    const plots = plotsOf(track, span, this.cast, wanted, pixels), { bins } = plots;
    this.showLegend(plots);
    this.flags.replaceChildren(...flagsOf(moments, span, pixels));
    for (const kind of ["mark", "alert"])
      this.flags.classList.toggle(`${kind}s`, moments.some((it) => it.kind === kind));
    this.stack?.show({ span, bins, lines: plots.stack, stacked: true, moments, thresholds: [] }, "");
    this.columns.forEach((chart, i) => chart.show({
      span, bins, lines: plots.lines[i], stacked: false, thresholds: thresholdsOf(info, i),
      moments: moments.filter(({ alert }) => !alert || alert.column === i || alert.column < 0),
    }, problemOf(info.columns[i])));
    this.draw();
    this.table.show(totals, wanted);
  }

  draw() {
    this.charts.forEach((chart, i) => (i < EAGER_CHARTS || this.near.has(chart.element)) && chart.draw());
  }

  close() {
    this.observer.disconnect();
    for (const chart of this.charts) chart.graph?.destroy();
  }
}
