// SPDX-License-Identifier: GPL-2.0-only
// One chart. dygraphs puts its labels in as markup, so it is given numbers and fixed units only.

Dygraph.PLUGINS.splice(0, Infinity, Dygraph.Plugins.Axes, Dygraph.Plugins.Grid);

// These match the margins of .flags in page.css.
const AXIS_WIDTH = 66, RIGHT_GAP = 8;
const LEAST_DRAG = 4;

/**
 * 1, 2 or 5 times a power of ten.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((it) => it * power >= least) ?? 10);
}

/** @param {number} from @param {number} to @param {number} step @param {(value: number) => string} write */
function ticksOf(from, to, step, write) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step).map(
    (v) => ({ v, label: write(v) }));
}

/**
 * It holds 0, and any threshold that would not flatten the lines.
 * @param {Scene} scene
 */
function heightOf({ bins, lines, stacked, thresholds }) {
  const sums = () => bins.map((_, i) => lines.reduce((sum, line) => sum + (line.mean[i] || 0), 0));
  const values = stacked ? sums() : lines.flatMap((line) => [line.low.reduce(lower, 0), line.high.reduce(higher, 0)]);
  const size = values.reduce((most, it) => Math.max(most, Math.abs(it)), 0);
  values.push(...thresholds.map((it) => it.level).filter((level) => Math.abs(level) <= (5 * size || Infinity)));
  const low = values.reduce(lower, 0), high = values.reduce(higher, 0);
  return [low * 1.08, high > low ? high * 1.08 : 1];
}

/**
 * Steps, with the first line last so that it lies on top. NaN is a gap.
 * @param {Scene} scene
 */
function pointsOf({ span, bins, lines, stacked }) {
  const drawn = stacked ? [] : [...lines].reverse(), none = drawn.map(() => NaN);
  const points = bins.flatMap(({ start, end }, i) => {
    const step = [start / 1e9, NaN, ...drawn.map((line) => line.high[i])];
    return bins[i + 1]?.start === end ? [step] : [step, [end / 1e9, NaN, ...none]];
  });
  return { drawn, points: points.length ? points : [[span.from / 1e9, NaN, ...none]] };
}

class Chart {
  /** @param {Choice} choice @param {string} title @param {string} subtitle @param {string} unit */
  constructor(choice, title, subtitle, unit) {
    this.choice = choice;
    this.unit = unit;
    this.remarks = make("span", "remarks");
    this.holder = make("div", "graph");
    this.rule = make("div", "rule");
    this.tip = make("div", "tip");
    this.plot = make("div", "plot", this.holder, this.rule, this.tip);
    this.element = make("figure", "chart", make(
      "figcaption", "", make("h3", "", title), make("span", "subtitle", subtitle), this.remarks), this.plot);
    this.rule.hidden = this.tip.hidden = true;
    this.tip.setAttribute("role", "status");
    this.plot.tabIndex = 0;
    this.plot.setAttribute("role", "group");
    this.plot.setAttribute("aria-label", `Chart of ${title}. The arrow keys read its values.`);
    /** @type {Dygraph | undefined} */
    this.graph = undefined;
    /** @type {Scene | undefined} */
    this.scene = undefined;
    this.stale = this.pointedAt = false;
    this.listen();
  }

  /** @param {PointerEvent} event */
  timeOf(event) {
    const { from, to } = this.choice.span, x = event.clientX - this.holder.getBoundingClientRect().left;
    return this.graph ? Math.max(from, Math.min(to, this.graph.toDataXCoord(x) * 1e9)) : NaN;
  }

  listen() {
    const { plot, choice } = this;
    let pressedX = 0;
    const leave = () => {
      this.pointedAt = false;
      choice.setCursor(NaN);
    };
    plot.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      pressedX = event.clientX;
      plot.setPointerCapture(event.pointerId);
      choice.setCursor(this.timeOf(event), this.timeOf(event));
    });
    plot.addEventListener("pointermove", (event) => {
      this.pointedAt = true;
      choice.setCursor(this.timeOf(event), choice.cursor.anchor);
    });
    plot.addEventListener("pointerup", (event) => {
      const { anchor } = choice.cursor, at = this.timeOf(event);
      if (!Number.isNaN(anchor) && Math.abs(event.clientX - pressedX) >= LEAST_DRAG)
        choice.setSpan(Math.min(anchor, at), Math.max(anchor, at));
      choice.setCursor(this.timeOf(event));
    });
    for (const kind of ["pointerleave", "pointercancel", "blur"]) {
      plot.addEventListener(kind, () => this.pointedAt && leave());
    }
    plot.addEventListener("dblclick", () => choice.reset());
    plot.addEventListener("keydown", (event) => {
      if (event.key === "Escape") leave();
      if (event.altKey || (event.key !== "ArrowLeft" && event.key !== "ArrowRight")) return;
      event.preventDefault();
      this.step((event.key === "ArrowLeft" ? -1 : 1) * (event.shiftKey ? 20 : 1));
    });
  }

  binAtCursor() {
    const { at } = this.choice.cursor;
    return this.scene?.bins.findIndex((it) => it.start <= at && at <= it.end) ?? -1;
  }

  /** @param {number} count of bins */
  step(count) {
    const bins = this.scene?.bins ?? [], now = this.binAtCursor(), { from, to } = this.choice.span;
    const bin = bins[now < 0 ? bins.length >> 1 : Math.max(0, Math.min(bins.length - 1, now + count))];
    this.pointedAt = true;
    if (bin) this.choice.setCursor((Math.max(bin.start, from) + Math.min(bin.end, to)) / 2);
  }

  /** @param {Scene} scene @param {number} index of a bin */
  describe({ bins, lines, stacked }, index) {
    const { start, end, count, flags, coverage } = bins[index], folded = count > 1 && !stacked;
    const doubts = [flagsText(flags), coverage < 1 ? `coverage ${inShort(100 * coverage, "%")}` : ""];
    const cell = (/** @type {number} */ value) => make("td", "", inShort(value, this.unit));
    const sizeOf = (/** @type {Line} */ line) => (stacked ? line.mean : line.high)[index];
    const rows = lines.filter((line) => !Number.isNaN(sizeOf(line))).sort((a, b) => sizeOf(b) - sizeOf(a)).map(
      (line) => make("tr", "", make("td", "text", swatch(line.tone), line.leaders?.[index] || line.label),
        ...(folded ? [line.high, line.mean, line.low].map((it) => cell(it[index])) : [cell(sizeOf(line))])));
    const head = ["", "peak", "overall", "low"].map((text) => make("th", "", text));
    this.tip.replaceChildren(
      make("p", "", make("b", "", `${secondsText(end, (end - start) / 10)} s`),
        ` ends ${counted(count, "interval")}, ${lengthText(end - start)}`),
      rows.length ? make("table", "", ...(folded ? [make("tr", "", ...head)] : []), ...rows) :
        make("p", "", "No value"),
      make("p", "doubt", doubts.filter(Boolean).join(", ")));
  }

  showCursor() {
    const { graph, scene, rule, tip } = this, { cursor: { at, anchor }, span } = this.choice;
    rule.hidden = !graph || this.stale || !(at >= span.from && at <= span.to);
    const index = rule.hidden || !this.pointedAt || Math.abs(at - anchor) > 0 ? -1 : this.binAtCursor();
    tip.hidden = index < 0;
    if (!graph || !scene || rule.hidden) return;
    const x = graph.toDomXCoord(at / 1e9), other = Number.isNaN(anchor) ? x : graph.toDomXCoord(anchor / 1e9);
    rule.style.left = `${Math.min(x, other)}px`;
    rule.style.width = `${Math.abs(x - other)}px`;
    if (tip.hidden) return;
    this.describe(scene, index);
    const fits = x + 14 + tip.offsetWidth < this.plot.clientWidth;
    tip.style.left = `${Math.max(0, fits ? x + 14 : x - 14 - tip.offsetWidth)}px`;
  }

  /**
   * It is drawn by the next `draw`.
   * @param {Scene} scene @param {string} problem
   */
  show(scene, problem) {
    const peak = scene.stacked ? NaN : scene.lines.reduce((most, line) => line.high.reduce(higher, most), NaN);
    const isBlank = scene.stacked ? !scene.lines.length : Number.isNaN(peak);
    this.scene = scene;
    this.stale = true;
    this.element.classList.toggle("unknown", Boolean(problem));
    this.remarks.replaceChildren(
      ...scene.thresholds.map((it) => make("span", "threshold", it.text)),
      make("span", "peak",
        problem || (isBlank ? "no values here" : scene.stacked ? "" : `peak ${inShort(peak, this.unit)}`)));
  }

  /** @param {Scene} scene */
  axesOf(scene) {
    const { from, to } = scene.span, [low, high] = heightOf(scene);
    const step = roundStep(((to - from) * 100) / Math.max(100, this.holder.clientWidth - AXIS_WIDTH));
    const unit = ["%", "/s", "B", "B/s"].includes(this.unit) ? this.unit : "";
    const times = ticksOf(from / 1e9, to / 1e9, step / 1e9, (v) => `${secondsText(v * 1e9, step)} s`);
    const values = ticksOf(low, high, roundStep((high - low) / 4), (v) => (v ? inShort(v, unit) : "0"));
    return {
      x: { ticker: () => times, drawGrid: false, axisLabelWidth: 90 },
      y: { ticker: () => values, valueRange: [low, high], axisLabelWidth: AXIS_WIDTH - 6 },
    };
  }

  draw() {
    const { scene } = this;
    if (!scene || !this.stale || !this.holder.clientWidth) return;
    const { drawn, points } = pointsOf(scene);
    /** @param {CanvasRenderingContext2D} pen @param {unknown} _area @param {Dygraph} graph */
    const underlayCallback = (pen, _area, graph) => new Painter(pen, graph, scene).paint();
    const options = {
      labels: ["time", "none", ...drawn.map((_, i) => `line${i}`)],
      colors: ["others", ...drawn.map((line) => line.tone)].map(colourOf),
      dateWindow: [scene.span.from / 1e9, scene.span.to / 1e9],
      axes: this.axesOf(scene), gridLineColor: colourOf("grid"), gridLineWidth: 1, axisLineColor: colourOf("axis"),
      underlayCallback, stepPlot: true, strokeWidth: 1, pointSize: 1.2, axisLabelFontSize: 11, axisTickSize: 3,
      rightGap: RIGHT_GAP, interactionModel: {},
    };
    this.stale = false;
    this.graph?.resize();
    this.graph?.updateOptions({ ...options, file: points });
    this.graph ??= new Dygraph(this.holder, points, options);
  }
}
