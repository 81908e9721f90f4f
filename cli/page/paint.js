// SPDX-License-Identifier: GPL-2.0-only
// What lies under a chart's lines: shading, bands, stacks, moments and thresholds.

/**
 * @typedef {object} Scene
 * @property {Span} span
 * @property {Bin[]} bins
 * @property {Line[]} lines
 * @property {boolean} stacked
 * @property {Moment[]} moments
 * @property {Threshold[]} thresholds
 */

class Painter {
  /** @param {CanvasRenderingContext2D} pen @param {Dygraph} graph @param {Scene} scene */
  constructor(pen, graph, scene) {
    this.pen = pen;
    this.graph = graph;
    this.scene = scene;
    this.area = graph.getArea();
    this.edges = scene.bins.map(({ start, end }) => [this.x(start), this.x(end)]);
  }

  /** @param {number} ns */
  x(ns) {
    return Math.round(this.graph.toDomXCoord(ns / 1e9));
  }

  /** @param {string} tone @param {number} alpha */
  dip(tone, alpha = 1) {
    this.pen.fillStyle = this.pen.strokeStyle = colourOf(tone);
    this.pen.globalAlpha = alpha;
  }

  /** @param {number[]} low @param {number[]} high */
  band(low, high) {
    const { graph, area } = this, zero = graph.toDomYCoord(0);
    const unit = area.h / (graph.toDataYCoord(area.y) - graph.toDataYCoord(area.y + area.h));
    // One path of them all would take several times as long to fill.
    this.edges.forEach(([left, right], i) => {
      if (high[i] > low[i]) this.pen.fillRect(left, zero - high[i] * unit, right - left, (high[i] - low[i]) * unit);
    });
  }

  stack() {
    let floor = this.scene.bins.map(() => 0);
    for (const { tone, mean } of this.scene.lines) {
      const ceiling = floor.map((below, i) => below + (mean[i] || 0));
      this.dip(tone, 0.9);
      this.band(floor, ceiling);
      floor = ceiling;
    }
  }

  /**
   * However brief, it is wide enough to see.
   * @param {(bin: Bin) => boolean} applies
   */
  shade(applies) {
    const { pen, area } = this;
    pen.beginPath();
    for (const { start, end } of this.scene.bins.filter(applies)) {
      const width = this.x(end) - this.x(start);
      pen.rect(this.x(start) - (width < 3 ? 1 : 0), area.y, Math.max(width, 3), area.h);
    }
    pen.fill();
  }

  coverage() {
    // It deepens as the coverage falls.
    for (const below of [LOW_COVERAGE, 0.5, 0.25]) {
      this.dip("thin", below === LOW_COVERAGE ? 0.16 : 0.1);
      this.shade((bin) => bin.coverage < below && !(bin.flags & LOST));
    }
  }

  losses() {
    const { pen, area } = this;
    this.dip("lost", 0.2);
    this.shade((bin) => Boolean(bin.flags & LOST));
    // Stripes tell it from low coverage without colour.
    pen.save();
    pen.clip();
    pen.beginPath();
    for (let x = area.x - area.h; x < area.x + area.w; x += 7) {
      pen.moveTo(x, area.y + area.h);
      pen.lineTo(x + area.h, area.y);
    }
    pen.globalAlpha = 0.5;
    pen.stroke();
    pen.restore();
  }

  /** @param {Moment["kind"]} kind */
  moments(kind) {
    const { pen, area } = this, { from, to } = this.scene.span;
    const moments = this.scene.moments.filter((it) => it.kind === kind && it.until >= from && it.at <= to);
    this.dip(kind, 0.75);
    pen.beginPath();
    for (const { at, until } of moments) {
      const left = this.x(Math.max(at, from));
      if (at >= from) pen.rect(Math.min(left, area.x + area.w - 1), area.y, 1, area.h);
      pen.rect(left, area.y, this.x(Math.min(until, to)) - left, 3);
    }
    pen.fill();
  }

  thresholds() {
    const { pen, area } = this;
    this.dip("alert");
    pen.setLineDash([5, 4]);
    pen.beginPath();
    for (const { level } of this.scene.thresholds) {
      const y = Math.round(this.graph.toDomYCoord(level)) + 0.5;
      pen.moveTo(area.x, y);
      pen.lineTo(area.x + area.w, y);
    }
    pen.stroke();
  }

  paint() {
    const { pen, area, scene } = this;
    pen.save();
    pen.lineWidth = 1;
    pen.beginPath();
    pen.rect(area.x, area.y, area.w, area.h);
    pen.clip();
    this.coverage();
    if (scene.stacked) this.stack();
    for (const { tone, low, high } of scene.stacked ? [] : scene.lines) {
      this.dip(tone, Math.min(0.18, 0.45 / scene.lines.length));
      this.band(low, high);
    }
    this.losses();
    this.moments("mark");
    this.moments("alert");
    this.thresholds();
    pen.restore();
  }
}
