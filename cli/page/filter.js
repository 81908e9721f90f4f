// SPDX-License-Identifier: GPL-2.0-only
// Which processes a filter means: pids, parts of names, globs, "whole names", and `cpu 3`.

const CPU_TERM = /^cpu (\d+)$/;

/**
 * Without a regular expression, which many stars would keep busy.
 * @param {string} glob @param {string} text
 */
function fitsGlob(glob, text) {
  let g = 0;
  for (let t = 0, star = -1, taken = 0; t < text.length; ) {
    if (glob[g] === "*") [star, taken] = [g++, t];
    else if (glob[g] === "?" || glob[g] === text[t]) [g, t] = [g + 1, t + 1];
    else if (star < 0) return false;
    else [g, t] = [star + 1, ++taken];
  }
  return /^\**$/.test(glob.slice(g));
}

/** @param {string} term @param {Identity} who */
function fitsTerm(term, who) {
  const name = nameOf(who);
  if (/^\d+$/.test(term)) return who.pid === Number(term) || who.tid === Number(term) || name === term;
  if (/^\d+\/\d+$/.test(term)) return `${who.pid}/${who.tid}` === term;
  if (/^".*"$/.test(term)) return name === term.slice(1, -1).replaceAll('""', '"');
  const [lowName, lowTerm] = [name.toLowerCase(), term.toLowerCase()];
  return lowName.includes(lowTerm) || fitsGlob(lowTerm, lowName);
}

/**
 * A total is never filtered, and CPUs only by terms that name one.
 * @param {string} filter
 */
function matcherOf(filter) {
  const terms = (filter.match(/(?:"[^"]*"|[^,])+/g) ?? []).map((it) => it.trim()).filter(Boolean);
  const cpus = terms.filter((it) => CPU_TERM.test(it)), names = terms.filter((it) => !CPU_TERM.test(it));
  return (/** @type {Identity} */ who) => {
    if (who.cpu >= 0) return !cpus.length || cpus.includes(nameOf(who));
    return who.special === TOTAL || !names.length || names.some((term) => fitsTerm(term, who));
  };
}

/**
 * The filter that picks this one.
 * @param {Identity} who
 */
function filterFor(who) {
  if (who.cpu >= 0) return nameOf(who);
  if (who.pid > 0) return who.tid > 0 ? `${who.pid}/${who.tid}` : String(who.pid);
  return `"${nameOf(who).replaceAll('"', '""')}"`;
}
