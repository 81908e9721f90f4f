// SPDX-License-Identifier: GPL-2.0-only
// Reads what report_page_rows.c wrote. A chunk is decoded only when its rows are wanted.

const MOST_KEPT_CELLS = 16e6;

/**
 * @typedef {object} Interval One, or a fold of several.
 * @property {number} start
 * @property {number} end
 * @property {number} offset of Unix time, less the track's
 * @property {number} flags
 * @property {number} count how many intervals it holds
 * @property {number} ns their time, without any gaps
 * @property {Float64Array} cells its rows
 */

class Bytes {
  /** @param {string} id */
  constructor(id) {
    this.text = atob(byId(id, HTMLTemplateElement).content.textContent ?? "");
    this.at = 0;
    this.scratch = new DataView(new ArrayBuffer(8));
  }

  uint() {
    let value = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = this.text.charCodeAt(this.at++);
      value += (byte & 127) * weight;
      if (!(byte & 128)) return value;
    }
  }

  difference() {
    // The sign is read from the byte, since a large number loses its last bit.
    const negative = this.text.charCodeAt(this.at) & 1;
    return negative ? -(this.uint() + 1) / 2 : this.uint() / 2;
  }

  /** @param {4 | 8} size */
  float(size) {
    for (let i = 0; i < size; i++) this.scratch.setUint8(i, this.text.charCodeAt(this.at++));
    return size === 4 ? this.scratch.getFloat32(0, true) : this.scratch.getFloat64(0, true);
  }

  number() {
    const head = this.uint();
    return head === 1 ? NaN : head === 3 ? this.float(8) : head / 2;
  }
}

/** @param {Bytes} bytes @param {Shape} shape @param {Interval} interval @param {boolean} folded */
function decodeRows(bytes, shape, { cells, flags, ns }, folded) {
  for (let at = 0, next = 0; at < cells.length; at += shape.width) {
    const head = bytes.uint();
    cells[at + SERIES] = next + (head >> 1);
    next = cells[at + SERIES] + 1;
    cells[at + FLAGS] = head & 1 ? bytes.uint() : flags | RAN | SHOWN;
    for (let i = TERMS; i < shape.peaks; i++) cells[at + i] = bytes.number();
    if (folded) {
      cells[at + ROWS] = bytes.uint();
      cells[at + LINES] = bytes.uint();
      cells[at + COVERAGE] = bytes.float(4);
      for (let i = shape.peaks; i < shape.width; i++) cells[at + i] = bytes.float(4);
      continue;
    }
    for (let i = 0; i < shape.columns.length; i++) {
      if (shape.columns[i].kind === "script") cells[at + shape.peaks + 2 * i] = bytes.number();
    }
    shape.complete(cells, at, ns);
  }
}

const NO_CELLS = new Float64Array(0);

/** @param {string} id @param {Shape} shape @param {boolean} folded */
function decode(id, shape, folded) {
  const bytes = new Bytes(id);
  /** @type {Interval[]} */
  const intervals = [];
  // An array of its own for each interval would cost more than the decoding.
  let spare = NO_CELLS;
  for (let end = 0, length = 0, offset = 0; bytes.at < bytes.text.length; ) {
    const start = end + bytes.difference();
    length += bytes.difference();
    offset += bytes.difference();
    end = start + length;
    const flags = bytes.uint(), size = bytes.uint() * shape.width;
    const count = folded ? bytes.uint() : 1, ns = folded ? bytes.uint() : length;
    if (spare.length < size) spare = new Float64Array(Math.max(size, 8192));
    const interval = { start, end, offset, flags, count, ns, cells: size ? spare.subarray(0, size) : NO_CELLS };
    if (size) spare = spare.subarray(size);
    decodeRows(bytes, shape, interval, folded);
    intervals.push(interval);
  }
  return intervals;
}

/** One watch of one run. */
class Track {
  /** @param {TrackInfo} info */
  constructor(info) {
    this.info = info;
    this.shape = new Shape(info);
    this.overview = decode(`overview-${info.id}`, this.shape, true);
    /** @type {Map<number, {intervals: Interval[], size: number}>} from the least recently used */
    this.kept = new Map();
    this.keptCells = 0;
  }

  /**
   * The finest intervals of one of the overview's.
   * @param {number} bin
   */
  detail(bin) {
    let chunk = this.kept.get(bin);
    if (!chunk) {
      const intervals = decode(`rows-${this.info.id}-${bin}`, this.shape, this.info.fold > 1);
      chunk = { intervals, size: intervals.reduce((sum, it) => sum + it.cells.length + 16, 0) };
      this.keptCells += chunk.size;
    }
    this.kept.delete(bin);
    for (const [oldest, { size }] of this.kept) {
      if (this.keptCells <= MOST_KEPT_CELLS) break;
      this.kept.delete(oldest);
      this.keptCells -= size;
    }
    this.kept.set(bin, chunk);
    return chunk.intervals;
  }
}
