// SPDX-License-Identifier: GPL-2.0-only
// What is being looked at: a run, a range of its time, and some processes. Every view follows this
// one object, and changes it only through its methods.

// Samples have their own times, however long the rows are.
const NARROWEST_OF_SAMPLES = 1e5;

class Choice {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.run = 0;
    /** @type {Span} */
    this.whole = { from: 0, to: 0 };
    this.span = this.whole;
    this.narrowest = 0;
    this.filter = "";
    this.matches = matcherOf("");
    /** The moment under the pointer or NaN, and where a drag began or NaN. */
    this.cursor = { at: NaN, anchor: NaN };
    /** @type {Record<"run" | "change" | "cursor", (() => void)[]>} */
    this.listeners = { run: [], change: [], cursor: [] };
  }

  /** @param {"run" | "change" | "cursor"} kind @param {() => void} listener */
  on(kind, listener) {
    this.listeners[kind].push(listener);
  }

  /** @param {"run" | "change" | "cursor"} kind */
  tell(kind) {
    for (const listener of this.listeners[kind]) listener();
  }

  get tracks() {
    return this.recording.tracks.filter((it) => it.run === this.run);
  }

  get length() {
    return this.span.to - this.span.from;
  }

  get isZoomed() {
    return this.span.from > this.whole.from || this.span.to < this.whole.to;
  }

  /** @param {number} run */
  setRun(run) {
    this.run = run;
    const tracks = this.tracks.filter((it) => it.intervals);
    const sampled = this.recording.profiles.flatMap((it) => (it.run === run && it.span ? [it.span] : []));
    const spans = [...tracks, ...sampled], from = spans.length ? Math.min(...spans.map((it) => it.start)) : 0;
    this.span = this.whole = { from, to: Math.max(from, ...spans.map((it) => it.end)) };
    this.narrowest = Math.min(this.length, sampled.length ? NARROWEST_OF_SAMPLES : Infinity,
      ...tracks.map((it) => it.every / 2));
    this.tell("run");
    this.tell("change");
  }

  /**
   * What sticks out of the run is cut off.
   * @param {number} from @param {number} to
   */
  setSpan(from, to) {
    const { whole } = this;
    from = Math.max(whole.from, Math.round(from));
    to = Math.min(whole.to, Math.round(to));
    const length = Math.max(to - from, this.narrowest);
    from = Math.max(whole.from, Math.min(whole.to - length, Math.round((from + to - length) / 2)));
    this.span = { from, to: from + length };
    this.tell("change");
    this.tell("cursor");
  }

  /**
   * The same, but it slides back into the run.
   * @param {number} from @param {number} length
   */
  place(from, length) {
    from = Math.max(this.whole.from, Math.min(from, this.whole.to - length));
    this.setSpan(from, from + length);
  }

  /**
   * About the cursor, if there is one.
   * @param {number} factor of the length
   */
  zoom(factor) {
    const share = (this.cursor.at - this.span.from) / this.length, kept = share >= 0 && share <= 1 ? share : 0.5;
    this.place(this.span.from + this.length * kept * (1 - factor), this.length * factor);
  }

  /** @param {number} share of the length */
  pan(share) {
    this.place(this.span.from + this.length * share, this.length);
  }

  reset() {
    this.setSpan(this.whole.from, this.whole.to);
  }

  /** @param {string} filter */
  setFilter(filter) {
    this.filter = filter;
    this.matches = matcherOf(filter);
    this.tell("change");
  }

  /**
   * Picks this one alone, or lets go of it.
   * @param {Identity} who
   */
  toggle(who) {
    this.setFilter(this.filter === filterFor(who) ? "" : filterFor(who));
  }

  /** @param {number} at @param {number} anchor */
  setCursor(at, anchor = NaN) {
    this.cursor = { at, anchor };
    this.tell("cursor");
  }
}
