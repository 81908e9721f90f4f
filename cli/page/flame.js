// SPDX-License-Identifier: GPL-2.0-only
// The tree of calls, with callers above what they call. A box is as wide as its share.

const FLAME_ROW = 21;
const NARROWEST_BOX = 0.002;
/** @type {Record<string, string>} */
const CODE_KINDS = {
  "series-0": "program", "series-3": "library", "series-1": "kernel", "series-2": "JIT", others: "no name",
};
const FLAME_HINT = "Point at a box for its figures, and click to widen it.";

class FlameGraph {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    /** The node that fills the width, or -1 for all. */
    this.focus = -1;
    /** Of node n at n + 1. */
    this.children = Array.from({ length: profile.nodes.length / 2 + 1 }, () => /** @type {number[]} */ ([]));
    for (let node = 0; 2 * node < profile.nodes.length; node++) this.children[profile.nodes[2 * node] + 1].push(node);
    for (const nodes of this.children) nodes.sort((a, b) => byText(this.codeOf(a).name, this.codeOf(b).name));
    this.boxes = make("div", "boxes");
    this.legend = make("span", "remarks");
    this.detail = make("p", "detail");
    this.boxes.addEventListener("pointerleave", () => (this.detail.textContent = FLAME_HINT));
    this.element = make("figure", "flame",
      make("figcaption", "", make("h3", "", "Flame graph"),
        make("span", "subtitle", "callers above, in order of name"), this.legend),
      this.detail, make("div", "well", this.boxes));
  }

  /** @param {number} node */
  codeOf(node) {
    return this.profile.functions[this.profile.nodes[2 * node + 1]];
  }

  /** @param {Harvest} harvest @param {number} node @param {number} depth @param {number} left @param {number} width */
  box(harvest, node, depth, left, width) {
    const code = node < 0 ? undefined : this.codeOf(node), sum = harvest.nodes[node] ?? harvest.whole;
    const name = !code ? "all" : code.known ? briefName(code.name) : lastPartOf(code.module);
    const share = shareOf(sum, harvest.whole);
    const figures = `${percentText(share.value)} (${intervalText(share)}), ${counted(sum.samples, "sample")}`;
    const element = button("box", () => ((this.focus = node), this.show(harvest)), width > 0.028 ? name : "");
    element.setAttribute("aria-label", `${name}: ${figures}`);
    for (const kind of ["pointerenter", "focus"])
      element.addEventListener(kind, () => this.detail.replaceChildren(
        make("b", "", figures), make("bdi", "", name), make("small", "", code ? legible(code.module) : "")));
    element.style.setProperty("--tone", `var(--${code ? toneOfCode(code) : "filtered"})`);
    Object.assign(element.style, { top: `${depth * FLAME_ROW}px`, left: `${100 * left}%`, width: `${100 * width}%` });
    return element;
  }

  /** @param {Harvest} harvest */
  show(harvest) {
    if (!harvest.nodes[this.focus]) this.focus = -1;
    const path = [this.focus], full = (harvest.nodes[this.focus] ?? harvest.whole).weight || 1;
    while (path[0] >= 0) path.unshift(this.profile.nodes[2 * path[0]]);
    const boxes = document.createDocumentFragment(), tones = new Set();
    boxes.append(...path.map((node, depth) => this.box(harvest, node, depth, 0, 1)));
    for (const node of path.slice(1)) tones.add(toneOfCode(this.codeOf(node)));
    let rows = path.length;
    /** @param {number} parent @param {number} depth @param {number} left */
    const descend = (parent, depth, left) => {
      for (const node of this.children[parent + 1]) {
        const width = (harvest.nodes[node]?.weight ?? 0) / full;
        if (width >= NARROWEST_BOX) {
          boxes.append(this.box(harvest, node, depth, left, width));
          tones.add(toneOfCode(this.codeOf(node)));
          rows = Math.max(rows, depth + 1);
          descend(node, depth + 1, left);
        }
        left += width;
      }
    };
    descend(this.focus, path.length, 0);
    keepingFocus(this.boxes, () => this.boxes.replaceChildren(boxes));
    this.boxes.style.height = `${rows * FLAME_ROW}px`;
    this.legend.replaceChildren(...Object.entries(CODE_KINDS).flatMap(([tone, text]) =>
      (tones.has(tone) ? [make("span", "key", swatch(tone), text)] : [])));
    this.detail.textContent = FLAME_HINT;
  }
}
