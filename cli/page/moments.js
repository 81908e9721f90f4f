// SPDX-License-Identifier: GPL-2.0-only
// Marks, alerts and their limits: as they lie on the time axis, and as a list.

/**
 * @typedef {object} Moment
 * @property {"mark" | "alert"} kind
 * @property {string} name
 * @property {number} at
 * @property {number} until when an alert cleared, or Infinity; a mark's is its `at`
 * @property {string} text
 * @property {Alert} [alert]
 *
 * @typedef {{level: number, text: string}} Threshold `level` is in its chart's unit, or NaN
 */

/**
 * Those of the chosen run and processes, in order.
 * @param {Choice} choice
 */
function momentsOf({ recording, run, tracks, matches }) {
  /** @type {Moment[]} */
  const moments = recording.marks.filter((it) => it.run === run).map(
    ({ name, at }) => ({ kind: "mark", name: legible(name), at, until: at, text: "" }));
  /** @type {Map<string, Moment>} */
  const firing = new Map();
  for (const alert of recording.alerts) {
    if (!tracks.some((it) => it.id === alert.track) || !matches(alert.who)) continue;
    const { pid, tid, cpu, name } = alert.who;
    const key = JSON.stringify([alert.track, alert.name, pid, tid, cpu, pid > 0 || name]), open = firing.get(key);
    // One that fires again was a single notice, as pmu.emit's are.
    if (open) open.until = alert.firing ? open.at : alert.at;
    firing.delete(key);
    if (open && !alert.firing) continue;
    /** @type {Moment} */
    const moment =
      { kind: "alert", name: legible(alert.name), at: alert.at, until: alert.at, text: legible(alert.text), alert };
    moments.push(moment);
    const declared =
      tracks.some((it) => it.id === alert.track && it.limits.some((limit) => limit.alert === alert.name));
    if (alert.firing && declared) moment.until = Infinity;
    if (alert.firing) firing.set(key, moment);
  }
  return moments.sort((a, b) => a.at - b.at);
}

/** @param {TrackInfo} info @param {number} index @returns {Threshold[]} */
function thresholdsOf(info, index) {
  const column = info.columns[index];
  const limits = info.limits.filter((it) => it.column === index);
  return limits.flatMap(({ alert, kind, value, isRate, window, sustained }) => {
    if (value === null || kind === "absent" || kind === "when") return [];
    if (kind === "budget") {
      const amount = column.kind === "clock" ? lengthText(value) : inShort(value, plainUnit(column));
      return [{ level: NaN, text: `${legible(alert)}: a budget of ${amount}` }];
    }
    const level = charted(column, value, isRate ? 1e9 : window || info.every);
    const terms = (window > info.every ? ` over ${lengthText(window)}` : "") +
      (sustained ? ` for ${lengthText(sustained)}` : "");
    return [{ level, text: `${legible(alert)}: ${kind} ${inShort(level, chartUnit(column))}${terms}` }];
  });
}

/**
 * Names above the charts, as many as there is room for.
 * @param {Moment[]} moments @param {Span} span @param {number} pixels
 */
function flagsOf(moments, { from, to }, pixels) {
  const free = { mark: -Infinity, alert: -Infinity };
  return moments.filter((it) => it.until >= from && it.at <= to).flatMap(({ kind, name, at, text }) => {
    const left = (Math.max(0, at - from) / (to - from)) * pixels, width = Math.min(7 * name.length + 14, 180);
    const flipped = left + width > pixels;
    if ((flipped ? left - width : left) < free[kind]) return [];
    free[kind] = flipped ? left : left + width;
    const flag = make("span", `flag ${kind}${flipped ? " flipped" : ""}`, name);
    flag.style.left = `${left}px`;
    flag.title = text || name;
    return [flag];
  });
}

class MomentList {
  /** @param {Choice} choice */
  constructor(choice) {
    this.choice = choice;
    this.table = new PagedTable();
    this.element = make("section", "card moments", make("h2", "", "Marks and alerts"), this.table.element);
  }

  /** @param {Moment} moment */
  zoomTo({ at, until }) {
    const { choice } = this, length = Number.isFinite(until) ? until - at : 0;
    const margin = Math.max(length / 2, 100 * choice.narrowest);
    choice.place(at - margin, length + 2 * margin);
    document.querySelector(".watch")?.scrollIntoView();
  }

  /** @param {Moment[]} moments */
  show(moments) {
    this.element.hidden = !moments.length;
    const head = ["time, s", "", "name", "lasted", ""].map((text) => make("th", "text", text));
    this.table.show(head, moments.length, (first, count) => moments.slice(first, first + count).map((it) => [
      make("td", "text", button("link", () => this.zoomTo(it), secondsText(it.at))),
      make("td", "text", make("span", `tag ${it.kind}`, it.kind)),
      make("td", "text name", it.name),
      make("td", "text", it.until === Infinity ? "to the end" : it.until > it.at ? lengthText(it.until - it.at) : ""),
      make("td", "text wide", it.text),
    ]));
  }
}
