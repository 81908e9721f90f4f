// SPDX-License-Identifier: GPL-2.0-only
// The bar at the top, and the keys that do the same.

/**
 * In UTC, since the reader's zone may not be the machine's.
 * @param {Run} run
 */
function startText(run) {
  // A file of perf's may not say when it was made.
  if (run.unixMs < 1e12) return "";
  return `${new Date(run.unixMs).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** @param {Choice} choice */
function connectRuns(choice) {
  const { runs } = choice.recording, select = byId("run", HTMLSelectElement);
  byId("runs", HTMLElement).hidden = runs.length < 2;
  runs.forEach((run, i) => select.add(new Option([i + 1, startText(run)].filter(Boolean).join(": "))));
  select.addEventListener("change", () => choice.setRun(select.selectedIndex));
  choice.on("run", () => (select.selectedIndex = choice.run));
}

/** @param {Choice} choice */
function connectSpan(choice) {
  const from = byId("from", HTMLInputElement), to = byId("to", HTMLInputElement), part = byId("part", HTMLElement);
  // An empty field is that end of the run. An end that passes the other takes the other to its own.
  from.addEventListener("change", () => {
    const time = higher(from.valueAsNumber * 1e9, choice.whole.from);
    choice.setSpan(time, time < choice.span.to ? choice.span.to : choice.whole.to);
  });
  to.addEventListener("change", () => {
    const time = lower(to.valueAsNumber * 1e9, choice.whole.to);
    choice.setSpan(time > choice.span.from ? choice.span.from : choice.whole.from, time);
  });
  choice.on("change", () => {
    const { span, whole, length } = choice, all = whole.to - whole.from || 1;
    from.value = String(Number(secondsText(span.from)));
    to.value = String(Number(secondsText(span.to)));
    byId("length", HTMLElement).textContent = choice.isZoomed ? `${lengthText(length)} of ${lengthText(all)}` : "";
    part.style.left = `${(100 * (span.from - whole.from)) / all}%`;
    part.style.width = `${(100 * length) / all}%`;
    part.hidden = !choice.isZoomed;
  });
}

/** @param {Choice} choice */
function connectControls(choice) {
  const filter = byId("filter", HTMLInputElement);
  const actions = [
    { id: "earlier", keys: "[", act: () => choice.pan(-0.5), can: () => choice.span.from > choice.whole.from },
    { id: "later", keys: "]", act: () => choice.pan(0.5), can: () => choice.span.to < choice.whole.to },
    { id: "out", keys: "-_", act: () => choice.zoom(2), can: () => choice.isZoomed },
    { id: "in", keys: "+=", act: () => choice.zoom(0.5), can: () => choice.length > choice.narrowest },
    { id: "reset", keys: "0", act: () => choice.reset(), can: () => choice.isZoomed },
  ];
  for (const { id, act, can } of actions) {
    byId(id, HTMLElement).addEventListener("click", () => can() && act());
    choice.on("change", () => byId(id, HTMLElement).setAttribute("aria-disabled", String(!can())));
  }
  document.addEventListener("keydown", (event) => {
    const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    // Some keyboards need AltGr for brackets, which may come as Ctrl and Alt.
    if (typing || event.metaKey || (event.ctrlKey && !event.altKey) || event.key.length !== 1) return;
    const action = actions.find((it) => it.keys.includes(event.key));
    if (action?.can()) action.act();
    if (event.key === "/") filter.focus();
    if (action || event.key === "/") event.preventDefault();
  });
  filter.addEventListener("input", () => choice.setFilter(filter.value));
  choice.on("change", () => filter.value !== choice.filter && (filter.value = choice.filter));
  connectRuns(choice);
  connectSpan(choice);
}
