// SPDX-License-Identifier: GPL-2.0-only
// One profile: the hot functions of the selected range and processes.

/**
 * The share as a bar, with its interval across the end.
 * @param {Tally} tally @param {number} full the share that fills the bar
 */
function gaugeOf({ share, code }, full) {
  const length = (/** @type {number} */ part) => `${(100 * part) / full}%`;
  const fill = make("i", "fill"), whisker = make("i", "whisker");
  Object.assign(fill.style, { width: length(share.value), background: `var(--${toneOfCode(code)})` });
  Object.assign(whisker.style, { left: length(share.low), width: length(share.high - share.low) });
  return make("span", "gauge", fill, whisker);
}

/** @param {string} text @param {string} whole what pointing at it shows */
function clippedCell(text, whole) {
  const cell = make("td", "text", make("bdi", "clipped", text));
  cell.title = legible(whole);
  return cell;
}

class HotView {
  /** @param {Choice} choice @param {Profile} profile */
  constructor(choice, profile) {
    this.choice = choice;
    this.profile = profile;
    this.count = make("small", "count");
    this.doubts = make("ul", "doubts");
    this.table = new PagedTable();
    this.ties = make("p", "subtitle ties", "~ cannot be told apart from a neighbour: their intervals overlap.");
    this.flame = profile.stacks ? new FlameGraph(profile) : undefined;
    this.body = make("div", "", this.table.element, this.ties, this.flame?.element ?? "");
    this.nothing = make("p", "empty", "No sample is of this time and process.");
    this.element = make("section", "card hot",
      make("h2", "", `Hot functions of ${legible(profile.name)}`, this.count),
      make("p", "subtitle method", legible(profile.method.join(" "))), this.doubts, this.body, this.nothing);
  }

  /** @param {Harvest} harvest */
  doubtsOf({ losses }) {
    const { problems, taken, samples } = this.profile, kept = samples.length / SAMPLE_FIELDS;
    /** @param {"gaps" | "lost" | "throttles"} key */
    const all = (key) => losses.reduce((sum, it) => sum + it[key], 0);
    const bias = "too small a share, which the intervals do not allow for.";
    const doubts = problems.map(legible);
    if (all("gaps"))
      doubts.push(`${all("lost") ? inFull(all("lost")) : "Some"} samples were lost. Code that ran then has ${bias}`);
    if (all("throttles"))
      doubts.push(`The kernel throttled sampling ${counted(all("throttles"), "time")}. ` +
        `Code with the most events has ${bias}`);
    if (kept < taken)
      doubts.push(`The page holds ${inFull(kept)} of the ${inFull(taken)} samples, drawn at random, so its intervals ` +
        "are wider. For all of them, make a report of less with --from, --to or --process.");
    return doubts;
  }

  /** @param {Harvest} harvest @param {number} rank */
  cellsOf(harvest, rank) {
    const { lines, stacks } = this.profile, tally = harvest.ranks[rank], { code, own, share } = tally;
    const [best] = [...tally.lines].filter(([line]) => lines[line])
      .sort((a, b) => b[1] - a[1] || byText(lines[a[0]], lines[b[0]]));
    return [
      clippedCell(briefName(code.name), code.name),
      make("td", "share", percentText(share.value), make("span", "tie", harvest.isTied(rank) ? "~" : "")),
      make("td", "gauged", gaugeOf(tally, harvest.highest)),
      make("td", "", intervalText(share)), make("td", "", inFull(own.samples)),
      ...(stacks ? [make("td", "", percentText(tally.withCallees / (harvest.whole.weight || 1)))] : []),
      clippedCell(lastPartOf(code.module), code.module),
      best ? clippedCell(`${lastPartOf(lines[best[0]])} (${((100 * best[1]) / (own.weight || 1)).toFixed(0)}%)`,
        lines[best[0]]) : make("td", "text", UNKNOWN)];
  }

  show() {
    const { profile } = this, harvest = new Harvest(profile, this.choice), { whole, ranks } = harvest;
    const worth = whole.effective < 0.99 * whole.samples ?
      `, as telling as ${inFull(Math.round(whole.effective))} of equal weight` : "";
    this.count.textContent = `by ${legible(profile.event)}, ${counted(whole.samples, "sample")}${worth}`;
    this.doubts.replaceChildren(...this.doubtsOf(harvest).map((text) => make("li", "", text)));
    this.body.hidden = !ranks.length;
    this.nothing.hidden = !!ranks.length;
    this.ties.hidden = !ranks.some((_, rank) => harvest.isTied(rank));
    const head = [make("th", "text", "Function"), make("th", "share", "Share", make("span", "tie")),
      ...["", "95% interval", "Samples", ...(profile.stacks ? ["With callees"] : [])].map((it) => make("th", "", it)),
      make("th", "text", "Module"), make("th", "text", "Hottest line")];
    this.table.show(head, ranks.length, (first, count) =>
      ranks.slice(first, first + count).map((_, i) => this.cellsOf(harvest, first + i)));
    this.flame?.show(harvest);
  }
}
