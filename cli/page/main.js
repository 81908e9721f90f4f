// SPDX-License-Identifier: GPL-2.0-only
// Puts the page together.

/**
 * What a reader must know before trusting the charts.
 * @param {Choice} choice
 */
function notesOf({ recording, run, tracks }) {
  const notes = [];
  const remedy = "make a report of a shorter time with --from and --to, or of fewer processes with --process";
  if (recording.options.length) notes.push(`This is part of the recording: ${legible(recording.options.join(" "))}`);
  if (recording.runs[run]?.complete === false)
    notes.push("This run was still being recorded, or was cut off, so its last moments may be missing.");
  for (const { name, fold, rows, every, crowded, lostIntervals } of tracks) {
    const watch = legible(name) || "this file";
    if (fold > 1)
      notes.push(`The ${inFull(rows)} rows of ${watch} are too many for one page, so they were folded, ` +
        `${inFull(fold)} intervals (${lengthText(fold * every)}) at a time. Totals and peaks are kept. ` +
        `For single rows, ${remedy}.`);
    if (crowded)
      notes.push(`There are too many identities in ${watch} for one page, so the later ones are ` +
        `summed as “other”. To tell them apart, ${remedy}.`);
    if (lostIntervals)
      notes.push(`Records were lost in ${counted(lostIntervals, "interval")} of ${watch}, striped in red. ` +
        "Totals may be too low.");
  }
  for (const noun of /** @type {const} */ (["mark", "alert"])) {
    const count = recording[`${noun}Count`], kept = recording[`${noun}s`].length;
    if (count > kept)
      notes.push(`Only the first ${inFull(kept)} of ${counted(count, noun)} are here. For the rest, ${remedy}.`);
  }
  return notes;
}

/** @param {Choice} choice */
function showHeader(choice) {
  const { recording, whole } = choice, run = recording.runs[choice.run];
  const facts = !run ? [] : [
    startText(run), whole.to > whole.from && lengthText(whole.to - whole.from),
    counted(choice.tracks.reduce((sum, it) => sum + it.rows, 0), "row"), run.host, run.cpu,
    run.cpus && counted(run.cpus, "CPU"), run.memory && inShort(run.memory, "B"), run.kernel && `Linux ${run.kernel}`,
    run.version && `pmulua ${run.version}`];
  document.title = `${legible(recording.file)} – pmulua report`;
  byId("title", HTMLElement).textContent = legible(recording.file);
  byId("facts", HTMLElement).replaceChildren(...facts.flatMap((it) => (it ? [make("span", "", legible(it))] : [])));
  byId("notes", HTMLElement).replaceChildren(...notesOf(choice).map((text) => make("li", "", text)));
  byId("controls", HTMLElement).hidden = whole.to === whole.from && recording.runs.length < 2;
}

/** @param {HTMLElement} main */
function start(main) {
  const choice = new Choice(JSON.parse(byId("recording", HTMLScriptElement).text)), list = new MomentList(choice);
  /** @type {WatchView[]} */
  let watches = [];
  /** @type {HotView[]} */
  let profiles = [];
  let width = 0, listed = "";
  const show = () => {
    const moments = momentsOf(choice), subject = `${choice.run} ${choice.filter}`;
    width = main.clientWidth;
    for (const watch of watches) watch.show(moments);
    for (const profile of profiles) profile.show();
    // The list is of the whole run, and keeps its page while the range changes.
    if (listed !== subject) list.show(moments);
    listed = subject;
  };
  choice.on("run", () => {
    for (const watch of watches) watch.close();
    watches = choice.tracks.map((info) => new WatchView(choice, info));
    profiles = choice.recording.profiles.filter((it) => it.run === choice.run).map((it) => new HotView(choice, it));
    showHeader(choice);
    main.replaceChildren(...[...watches, ...profiles].map((it) => it.element), list.element);
    if (!watches.length && !profiles.length) main.prepend(make("p", "card empty", "Nothing was recorded."));
  });
  choice.on("change", show);
  choice.on("cursor", () => watches.forEach(({ charts }) => charts.forEach((chart) => chart.showCursor())));
  connectControls(choice);
  choice.setRun(Math.max(0, (choice.recording.tracks.find((it) => it.intervals) ??
    choice.recording.profiles.find((it) => it.span))?.run ?? 0));
  new ResizeObserver(() => main.clientWidth !== width && requestAnimationFrame(show)).observe(main);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
}

try {
  start(byId("main", HTMLElement));
} catch (error) {
  byId("main", HTMLElement).replaceChildren(
    make("p", "card empty", `The report cannot be shown (${error}). Make it again.`));
  throw error;
}
