// SPDX-License-Identifier: GPL-2.0-only
// The selected range in numbers: totals by process, or the rows themselves.

const PAGE_SIZE = 20;

/** @typedef {(first: number, count: number) => HTMLElement[][]} CellMaker */

class PagedTable {
  constructor() {
    this.table = make("table");
    this.status = make("span", "status");
    this.number = make("input", "page");
    this.number.type = "number";
    this.number.setAttribute("aria-label", "Page");
    this.number.addEventListener("change", () => this.turnTo(Math.floor(this.number.valueAsNumber || 1) - 1));
    this.back = [button("", () => this.turnTo(0), "First"), button("", () => this.turnTo(this.page - 1), "Previous")];
    this.on = [button("", () => this.turnTo(this.page + 1), "Next"),
               button("last", () => this.turnTo(Infinity), "Last")];
    this.pager = make("div", "pager", this.status, make("span", "buttons", ...this.back, this.number, ...this.on));
    this.element = make("div", "", make("div", "scroller", this.table), this.pager);
    this.page = this.count = 0;
    /** @type {HTMLElement[]} */
    this.head = [];
    /** @type {HTMLElement[]} */
    this.foot = [];
    /** @type {CellMaker} */
    this.cellsOf = () => [];
  }

  /** @param {HTMLElement[]} head @param {number} count @param {CellMaker} cellsOf @param {HTMLElement[]} foot */
  show(head, count, cellsOf, foot = []) {
    Object.assign(this, { head, count, cellsOf, foot });
    this.turnTo(0);
  }

  /** @param {number} page */
  turnTo(page) {
    const last = Math.max(0, Math.ceil(this.count / PAGE_SIZE) - 1);
    this.page = Math.max(0, Math.min(page, last));
    const first = this.page * PAGE_SIZE, rows = this.cellsOf(first, PAGE_SIZE);
    keepingFocus(this.table, () => this.table.replaceChildren(
      make("thead", "", make("tr", "", ...this.head)),
      make("tbody", "", ...rows.map((cells) => make("tr", "", ...cells))),
      make("tfoot", "", make("tr", "", ...this.foot))));
    this.pager.hidden = !last;
    this.status.textContent = `${inFull(first + 1)} to ${inFull(first + rows.length)} of ${inFull(this.count)}`;
    this.number.valueAsNumber = this.page + 1;
    for (const it of this.back) it.disabled = !this.page;
    for (const it of this.on) it.disabled = this.page === last;
  }
}

/** @param {Column} column @param {string} clockUnit */
function headingOf(column, clockUnit) {
  const unit = column.kind === "clock" ? clockUnit : legible(column.unit);
  return [legible(column.name), make("small", "", unit && `, ${unit}`)];
}

/** The tables of one watch. */
class RangeTable {
  /** @param {Choice} choice @param {Track} track @param {Cast} cast */
  constructor(choice, track, cast) {
    this.choice = choice;
    this.track = track;
    this.cast = cast;
    /** @type {{totals: Fold, wanted: boolean[], count: number} | undefined} */
    this.shown = undefined;
    this.showsRows = false;
    this.order = { column: 0, sign: 1 };
    this.tabs = ["Totals", "Rows"].map((name, i) => button(name.toLowerCase(), () => this.choose(i > 0), name));
    this.summary = make("span", "summary");
    this.saver = button("save", () => this.save(), "Save CSV");
    this.table = new PagedTable();
    this.element = make("div", "numbers",
      make("div", "bar", make("span", "buttons", ...this.tabs), this.summary, this.saver), this.table.element);
  }

  /** @param {boolean} rows */
  choose(rows) {
    this.showsRows = rows;
    this.tabs.forEach((tab, i) => tab.setAttribute("aria-pressed", String(rows === i > 0)));
    if (this.shown && rows) this.listRows(this.shown.wanted, this.shown.count);
    else if (this.shown) this.listTotals(this.shown.totals, this.shown.wanted);
  }

  /** @param {Fold} totals @param {boolean[]} wanted */
  show(totals, wanted) {
    const count = countRows(this.track, this.choice.span, wanted), { fold } = this.track.info;
    this.shown = { totals, wanted, count };
    this.summary.textContent = !totals.count ? "No intervals in this range" :
      `${counted(count, fold > 1 ? "folded row" : "row")} in ${counted(totals.count, "interval")}, ` +
      `from ${secondsText(totals.start)} to ${secondsText(totals.end)} s`;
    this.saver.disabled = !count;
    this.choose(this.showsRows);
  }

  /** @param {number} index */
  sorter(index) {
    const { column, sign } = this.order;
    const cell = make("th", "", button("link", () => {
      this.order = { column: index, sign: column === index ? -sign : 1 };
      this.choose(false);
    }, ...headingOf(this.track.info.columns[index], "ms")));
    if (column === index) cell.setAttribute("aria-sort", sign > 0 ? "descending" : "ascending");
    return cell;
  }

  /** @param {Fold} totals @param {number[]} members */
  sorted(totals, members) {
    const { column, sign } = this.order;
    const scripted = totals.info.columns[column].kind === "script";
    const keys = new Map(members.map((it) => [it, scripted ? totals.high(it, column) : totals.value(it, column)]));
    const keyOf = (/** @type {number} */ series) => higher(sign * (keys.get(series) ?? NaN), -Number.MAX_VALUE);
    return members.sort((a, b) => keyOf(b) - keyOf(a));
  }

  /** @param {Fold} totals @param {boolean[]} wanted */
  listTotals(totals, wanted) {
    const { info, shape } = this.track;
    const members = [...totals.members].filter(
      (it) => wanted[it] && (totals.cell(it, ROWS) || shape.levels.some((cell) => totals.cell(it, cell) > 0)));
    const idle = members.filter((it) => info.series[it].special === IDLE);
    const busy = this.sorted(totals, members.filter((it) => !idle.includes(it))), listed = [...busy, ...idle];
    /** @param {Column} column @param {number} value */
    const amount = (column, value) => (column.kind === "clock" ? inMilliseconds(value) : inFull(value));
    /** @param {number} series */
    const cellsOf = (series) => {
      const who = info.series[series];
      const tone = this.cast.tones.get(series) ?? (who.special === IDLE ? "idle" : "others");
      return [
        make("td", "text name", identityButton(this.choice, who, tone)),
        ...info.columns.map((column, i) => make("td", "", make("span", "", amount(column, totals.value(series, i))),
          make("small", "peak", inShort(totals.high(series, i), chartUnit(column))))),
      ];
    };
    const sum = totals.sum(busy), peak = () => make("small", "peak");
    const foot = busy.length < 2 ? [] : [
      make("td", "text", `All ${inFull(busy.length)}${idle.length ? ", without idle" : ""}`),
      ...info.columns.map((column, i) =>
        make("td", "", make("span", "", amount(column, shape.value(sum, 0, i, totals.ns, false))), peak()))];
    const head = info.columns.map((_, i) => this.sorter(i));
    for (const cell of head) cell.append(make("small", "peak", "peak"));
    this.table.show([make("th", "text", info.per === "total" ? "" : info.per), ...head], listed.length,
      (first, count) => listed.slice(first, first + count).map(cellsOf), foot);
  }

  /** @param {boolean[]} wanted @param {number} total */
  listRows(wanted, total) {
    const { track, track: { info, shape }, choice: { span } } = this;
    const head = [make("th", "text", "end", make("small", "", ", s")),
      make("th", "", "duration", make("small", "", ", ms")),
      make("th", "", "coverage"), ...["flags", ...info.fields].map((name) => make("th", "text", name)),
      ...info.columns.map((column) => make("th", "", ...headingOf(column, "ns")))];
    this.table.show(head, total, (first, count) => {
      const page = [];
      for (const row of rowsIn(track, span, wanted, first)) {
        const { interval: { cells, end, ns }, at } = row;
        page.push([
          make("td", "text", secondsText(end)), make("td", "", inMilliseconds(ns)),
          make("td", "", inFull(shape.coverage(cells, at))), make("td", "text", flagsText(cells[at + FLAGS])),
          ...fieldsOf(info, info.series[cells[at + SERIES]], legible).map((text) => make("td", "text name", text)),
          ...valuesOf(track, row).map((value) => make("td", "", inFull(value)))]);
        if (page.length === count) break;
      }
      return page;
    });
  }

  async save() {
    const { choice, track, shown, saver } = this, label = saver.textContent;
    if (!shown || saver.hasAttribute("aria-busy")) return;
    const name = `${choice.recording.file.replace(/\.[^.]*$/, "")}-${track.info.name || "rows"}.csv`;
    saver.setAttribute("aria-busy", "true");
    try {
      offerFile(await csvOf(choice.recording.runs[choice.run], track, rowsIn(track, choice.span, shown.wanted),
        (done) => (saver.textContent = `Saving, ${Math.floor((100 * done) / shown.count)}%`)), name);
    } finally {
      saver.removeAttribute("aria-busy");
      saver.textContent = label;
    }
  }
}

/**
 * It filters by this identity.
 * @param {Choice} choice @param {Identity} who @param {string} tone
 */
function identityButton(choice, who, tone) {
  const children = [swatch(tone), make("bdi", "", nameOf(who)), make("small", "", idOf(who))];
  if (who.special === TOTAL) return make("span", "who", ...children);
  const element = button("link who", () => choice.toggle(who), ...children);
  element.title = choice.filter === filterFor(who) ? "Show all again" : `Show only ${labelOf(who)}`;
  return element;
}
