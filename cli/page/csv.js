// SPDX-License-Identifier: GPL-2.0-only
// The selected rows as pmu.csv writes them, digit for digit.

const LINES_AT_ONCE = 20000;

/**
 * With a ' before what a spreadsheet would run as a formula.
 * @param {string} text
 */
function csvText(text) {
  const guarded = /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[,"\r\n]/.test(text) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

/**
 * As printf's %g.
 * @param {number} value @param {number} digits
 */
function csvScientific(value, digits) {
  const [mantissa, exponent] = value.toExponential(digits - 1).split("e"), power = Number(exponent);
  if (power >= -4 && power < digits) return rounded(value, digits);
  return `${mantissa.replace(/\.?0+$/, "")}e${exponent[0]}${exponent.slice(1).padStart(2, "0")}`;
}

/** @param {number} value @returns {string} */
function csvNumber(value) {
  if (Number.isNaN(value)) return "";
  if (value < 0) return `-${csvNumber(-value)}`;
  if (Number.isInteger(value) && value < 2 ** 64) return String(value < 2 ** 53 ? value : BigInt(value));
  if (value < 1e-3 || value >= 1e6) return csvScientific(value, value < 1 ? 9 : 15);
  return String(Math.round(value * 1e9) / 1e9);
}

/** @param {TrackInfo} info @param {Identity} who @param {(text: string) => string} write */
function fieldsOf(info, who, write) {
  return info.fields.map((field) =>
    field === "name" || field === "cgroup" ? write(who.name) : who[field] < 0 ? "" : String(who[field]));
}

/** @param {Track} track @param {Row} row */
function valuesOf({ shape, info }, { interval, at }) {
  return info.columns.map((_, i) => shape.value(interval.cells, at, i, interval.ns, info.fold === 1));
}

/** @param {Run} run @param {TrackInfo} info @param {Interval} interval */
function csvTimes(run, info, { end, offset, ns }) {
  const mono = BigInt(run.origin) + BigInt(end), unix = mono + BigInt(info.unixOffset) + BigInt(offset);
  return `${unix / 1000000000n}.${String((unix / 1000n) % 1000000n).padStart(6, "0")},${mono},${ns}`;
}

/**
 * It pauses now and then, so that the page stays alive.
 * @param {Run} run @param {Track} track @param {Iterable<Row>} rows @param {(done: number) => void} tell
 */
async function csvOf(run, track, rows, tell) {
  const { info, shape } = track, identities = info.series.map((who) => fieldsOf(info, who, csvText));
  const header = ["time,mono_ns,duration_ns,coverage,flags",
                  ...info.fields, ...info.columns.map((it) => csvText(it.name))];
  const parts = [];
  let lines = [`${header.join()}\n`], times = "", last;
  for (const row of rows) {
    const { interval, interval: { cells }, at } = row;
    if (interval !== last) times = csvTimes(run, info, (last = interval));
    lines.push(`${[times, csvNumber(shape.coverage(cells, at)), flagsText(cells[at + FLAGS]),
                   ...identities[cells[at + SERIES]], ...valuesOf(track, row).map(csvNumber)].join()}\n`);
    if (lines.length < LINES_AT_ONCE) continue;
    parts.push(new Blob([lines.join("")]));
    lines = [];
    tell(parts.length * LINES_AT_ONCE);
    await new Promise((resume) => setTimeout(resume));
  }
  return new Blob([...parts, lines.join("")], { type: "text/csv" });
}

/** @param {Blob} blob @param {string} name */
function offerFile(blob, name) {
  const link = make("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
