// SPDX-License-Identifier: GPL-2.0-only
// What report_page_json.c and hot_page.c write. Times are nanoseconds from the start of their run.

interface Recording {
  file: string;
  options: string[];
  runs: Run[];
  tracks: TrackInfo[];
  profiles: Profile[];
  marks: Mark[];
  alerts: Alert[];
  /** These also count what the page leaves out. */
  markCount: number;
  alertCount: number;
}

interface Run {
  /** On CLOCK_MONOTONIC. */
  origin: string;
  unixMs: number;
  complete: boolean;
  version: string;
  host: string;
  kernel: string;
  cpu: string;
  cpus: number;
  memory: number;
}

interface TrackInfo {
  id: number;
  run: number;
  name: string;
  per: string;
  scope: string;
  every: number;
  unixOffset: string;
  start: number;
  end: number;
  intervals: number;
  lostIntervals: number;
  rows: number;
  /** How many intervals make one of the page's finest. */
  fold: number;
  crowded: boolean;
  terms: number;
  fields: ("pid" | "tid" | "cpu" | "name" | "cgroup")[];
  readings: { term: number; multiplexed: boolean }[];
  columns: Column[];
  limits: Limit[];
  series: Identity[];
}

interface Column {
  name: string;
  kind: "count" | "clock" | "level" | "metric" | "script";
  /** For a level that is of one call of a region. */
  extreme?: "least" | "most";
  unit: string;
  /** The NAME of proc/NAME/, or empty. */
  reading: string;
  problem: string;
  countable: boolean;
  scale: number;
  first: number;
  parts: number;
  inputs: { column: number; first: number }[];
  steps: { op: string; a: number; b: number; c: number; number: number | null }[];
}

interface Limit {
  alert: string;
  kind: "above" | "below" | "budget" | "absent" | "when";
  column: number;
  value: number | null;
  isRate: boolean;
  window: number;
  sustained: number;
}

interface Identity {
  pid: number;
  tid: number;
  cpu: number;
  name: string;
  /** The key of the total, idle, other or unattributed; otherwise 0. */
  special: number;
}

interface Profile {
  run: number;
  name: string;
  event: string;
  stacks: boolean;
  /** Of its samples, if it has any. */
  span?: { start: number; end: number };
  /** This also counts the samples that the page leaves out. */
  taken: number;
  /** Sentences. */
  method: string[];
  problems: string[];
  losses: { from: number; to: number; gaps: number; lost: number; throttles: number }[];
  /** Five numbers each: the time since the last, the weight, and its process, node and line. */
  samples: number[];
  processes: (Identity & { rowName: string })[];
  functions: Code[];
  lines: string[];
  /** The tree of calls, two numbers each: the parent, which comes first, or -1; and the function. */
  nodes: number[];
}

interface Code {
  name: string;
  module: string;
  known: boolean;
}

interface Mark {
  run: number;
  at: number;
  name: string;
}

interface Alert {
  track: number;
  at: number;
  name: string;
  text: string;
  firing: boolean;
  column: number;
  who: Identity;
}

/** As much of dygraphs as the page uses. */
declare class Dygraph {
  constructor(holder: HTMLElement, data: number[][], options: object);
  static PLUGINS: unknown[];
  static Plugins: { Axes: unknown; Grid: unknown };
  updateOptions(options: object): void;
  getArea(): { x: number; y: number; w: number; h: number };
  toDomXCoord(x: number): number;
  toDomYCoord(y: number): number;
  toDataXCoord(x: number): number;
  toDataYCoord(y: number): number;
  resize(): void;
  destroy(): void;
}
