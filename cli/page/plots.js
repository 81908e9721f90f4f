// SPDX-License-Identifier: GPL-2.0-only
// What a watch's charts draw: its range folded into about one bin for each pixel, keeping peaks.

const TONES = 8;
const LOW_COVERAGE = 0.9;
// Up to about this many rows are quickly drawn from the detail.
const FEW_ROWS = 300000;

/**
 * @typedef {object} Line Each array has a number for each bin.
 * @property {string} label
 * @property {string} tone
 * @property {number[]} low
 * @property {number[]} high
 * @property {number[]} mean from the bin's counts
 * @property {string[]} [leaders] for a line of several series, whose each high is
 *
 * @typedef {object} Bin
 * @property {number} start
 * @property {number} end
 * @property {number} count of intervals
 * @property {number} flags
 * @property {number} coverage the least
 *
 * @typedef {object} Plots
 * @property {Bin[]} bins
 * @property {Line[][]} lines for each column
 * @property {Line[]} stack the shares of CPU time, in `mean`, from the bottom up
 */

/**
 * The column that a watch's CPU time can be stacked by, or -1.
 * @param {TrackInfo} info
 */
function stackedColumn(info) {
  // The clock of a total or a CPU cannot be told from idle time.
  if (info.per === "total" || info.per === "cpu") return -1;
  return info.columns.findIndex((it) => it.kind === "clock" && it.countable);
}

/**
 * Those with the largest part in any event come first.
 * @param {Fold} totals @param {number[]} members
 */
function ranked(totals, members) {
  const scores = new Map(members.map((series) => [series, 0]));
  totals.info.columns.forEach((column, index) => {
    if (!isEvent(column)) return;
    // A peak counts too, or the process of a lone spike would have no name.
    for (const sizes of [members.map((it) => totals.value(it, index) || 0),
                         members.map((it) => totals.high(it, index) || 0)]) {
      const sum = sizes.reduce((a, b) => a + b, 0);
      members.forEach((it, i) => scores.set(it, Math.max(scores.get(it) ?? 0, sizes[i] / sum || 0)));
    }
  });
  return [...members].sort((a, b) => (scores.get(b) ?? 0) - (scores.get(a) ?? 0));
}

/** Which series have a colour. Each keeps its own for as long as it is among them. */
class Cast {
  constructor() {
    /** @type {Map<number, string>} from the largest in the first column */
    this.tones = new Map();
    /** @type {Map<number, string>} */
    this.remembered = new Map();
    this.others = 0;
  }

  /** @param {Fold} totals @param {boolean[]} wanted */
  choose(totals, wanted) {
    const present = [...totals.members].filter((it) => wanted[it]);
    // Idle time would dwarf the rest, so it has a line only by itself.
    const busy = present.filter((it) => totals.info.series[it].special !== IDLE);
    const members = ranked(totals, busy.length ? busy : present), stars = members.slice(0, TONES);
    stars.sort((a, b) => (totals.value(b, 0) || 0) - (totals.value(a, 0) || 0));
    const free = new Set(Array.from({ length: TONES }, (_, i) => `series-${i}`));
    const kept = stars.map((it) => this.remembered.get(it) ?? "").map((tone) => (free.delete(tone) ? tone : ""));
    const spare = [...free];
    this.tones = new Map(stars.map((series, i) => [series, kept[i] || (spare.shift() ?? "")]));
    for (const [series, tone] of this.tones) this.remembered.set(series, tone);
    this.others = members.length - stars.length;
  }
}

/** @param {string} label @param {string} tone @returns {Line} */
function newLine(label, tone) {
  return { label, tone, low: [], high: [], mean: [] };
}

/** @param {Line} line @param {Fold} fold @param {number} series @param {number} column */
function extendLine(line, fold, series, column) {
  const there = fold.members.has(series);
  line.low.push(there ? fold.low(series, column) : NaN);
  line.high.push(there ? fold.high(series, column) : NaN);
  line.mean.push(there ? charted(fold.info.columns[column], fold.value(series, column), fold.ns) : NaN);
}

/** @param {Line} line @param {Fold} fold @param {number[]} others @param {number} column */
function extendEnvelope(line, fold, others, column) {
  let low = NaN, high = NaN, leader = -1;
  for (const series of others) {
    low = lower(low, fold.low(series, column));
    if (!Object.is(high, (high = higher(high, fold.high(series, column))))) leader = series;
  }
  line.low.push(low);
  line.high.push(high);
  line.mean.push(NaN);
  (line.leaders ??= []).push(high > 0 ? labelOf(fold.info.series[leader]) : "");
}

/** @param {Line[]} stack @param {Fold} fold @param {Cast} cast @param {boolean[]} wanted */
function extendStack(stack, fold, cast, wanted) {
  const column = stackedColumn(fold.info), stars = [...cast.tones.keys()], shares = stack.map(() => NaN);
  for (const series of fold.members) {
    const share = (100 * fold.value(series, column)) / fold.ns;
    let layer = stars.indexOf(series);
    if (layer < 0) layer = stars.length + (fold.info.series[series].special === IDLE ? 2 : wanted[series] ? 0 : 1);
    if (!Number.isNaN(share)) shares[layer] = (shares[layer] || 0) + share;
  }
  stack.forEach((line, layer) => line.mean.push(shares[layer]));
}

/**
 * The same fold again and again, with about `pixels` contents in all.
 * @param {Track} track @param {Span} span @param {number} pixels @returns {Generator<Fold>}
 */
function* foldsIn(track, span, pixels) {
  const fold = new Fold(track, span.from), pixel = (span.to - span.from) / pixels;
  let size = 0;
  for (const { count, cells } of track.overview.filter((bin) => bin.end > span.from && bin.start < span.to)) {
    size += count / track.info.fold;
    for (let at = 0; at < cells.length; at += track.shape.width) size += cells[at + LINES];
  }
  const widest = size > FEW_ROWS ? (span.to - span.from) / 128 : pixel;
  /**
   * A bin would hide the gaps in it.
   * @param {Interval} bin
   */
  const suffices = ({ start, end, ns }) => end - start <= widest && end - start - ns <= pixel;
  /** @param {number} time */
  const pixelOf = (time) => Math.floor((time - span.from) / pixel);
  for (const interval of intervalsIn(track, span, suffices)) {
    if (fold.count && pixelOf(interval.start) > pixelOf(fold.start)) {
      yield fold.settle();
      fold.reset();
    }
    fold.add(interval);
  }
  if (fold.count) yield fold.settle();
}

/**
 * @param {Track} track @param {Span} span @param {Cast} cast @param {boolean[]} wanted @param {number} pixels
 * @returns {Plots}
 */
function plotsOf(track, span, cast, wanted, pixels) {
  const { info } = track, stars = [...cast.tones.keys()], crowd = counted(cast.others, "other");
  const starLines = () => [...cast.tones].map(([series, tone]) => newLine(labelOf(info.series[series]), tone));
  const lines = info.columns.map(() => [...starLines(), ...(cast.others ? [newLine(crowd, "others")] : [])]);
  const stack = stackedColumn(info) < 0 ? [] :
    [...starLines(), newLine(crowd, "others"), newLine("filtered out", "filtered"), newLine("idle", "idle")];
  /** @type {Bin[]} */
  const bins = [];
  for (const fold of foldsIn(track, span, pixels)) {
    const members = [...fold.members].filter((it) => wanted[it]);
    const others = members.filter((it) => !cast.tones.has(it) && info.series[it].special !== IDLE);
    bins.push({
      start: fold.start, end: fold.end, count: fold.count,
      flags: members.reduce((flags, it) => flags | fold.cell(it, FLAGS), fold.flags),
      coverage: members.reduce((least, it) => Math.min(least, fold.cell(it, COVERAGE)), 1),
    });
    lines.forEach((own, column) => {
      stars.forEach((series, i) => extendLine(own[i], fold, series, column));
      if (cast.others) extendEnvelope(own[stars.length], fold, others, column);
    });
    if (stack.length) extendStack(stack, fold, cast, wanted);
  }
  return { bins, lines, stack: stack.filter((line) => line.mean.some((share) => share > 0)) };
}
