/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Text files as tapes: our CSV and JSON Lines, and perf stat's CSV, JSON and text.
 *
 * Runs and tracks
 *   - A track for each watch of JSON Lines, under its name; otherwise one for each run, named "".
 *   - `engine` is "text", or "places" where the rows are perf's cores, dies, sockets, nodes, caches
 *     or clusters. Those are PL_PER_NAME, named as in "S0-D0-C1", and are not processes.
 *   - `per` follows the identity columns. perf's -A is CPU, -G is CGROUP and --per-thread is
 *     THREAD, where the pid is not known and repeats the tid.
 *   - `scope` is PROCESS where rows name tasks, CGROUP for cgroups, and otherwise SYSTEM, whatever
 *     was watched. There are no codings, limits, machine, peeks or alerts. JSON Lines has marks and
 *     clocks. `cpus` is known only where the rows are CPUs.
 *   - `zeros` is set for perf's forms, and for no other.
 *
 * Columns
 *   - All are events, named as written, with no formulas. In our own files any of them may really
 *     be a metric, whose sums mean nothing: take only those that a watch names as events.
 *   - A column with no value at all is not `countable`. Clocks are nanoseconds.
 *   - `scale` is a power of ten that makes the file's fractions whole, and not the event's own.
 *   - proc/NAME/ has PL_FROM_OS readings, and proc/rss/ is a level. Under another name, neither a
 *     level nor one of our clocks can be recognised.
 *   - Boxes, as in "NAME [uncore_imc_4]" or cpu_core/NAME/, have a column each. A further column,
 *     NAME, has those same readings as its parts. Any other column has one reading.
 *   - An event that perf counted twice is NAME and "NAME #2".
 *
 * Batches
 *   - pl_reading_estimate gives the file's value, and sums are exact. A reading that is unknown has
 *     `enabled` and no `running`. Our files have one coverage for a row, which all its counts get.
 *   - `every_ns` is inferred. Without -I, the run is one batch of that length.
 *   - Batches and slots follow on without a gap, from the first row to the last. Intervals that the
 *     file leaves out are empty batches: PL_LOST if rows must be missing, and otherwise idle.
 *   - Slots count from 0, or are mono_ns / every_ns where the intervals lie on that grid.
 *   - perf's times start at 0. unix_offset_ns is its "# started on", in local time, or else 0.
 *   - PL_SHORT is on a first or last batch that is short, PL_LATE on one of several slots, and
 *     PL_PRESENT while an identity has been seen and has not exited.
 *   - Rows have their public flags, PL_GONE with PL_EXIT, and PL_RAN unless perf says that they
 *     slept. A process that sleeps from the start is not in our files, and so not on the tape.
 *   - In a batch that has rows, a sleeping process has one without PL_RAN to repeat its level.
 */
#ifndef PL_IMPORT_IMPORT_H
#define PL_IMPORT_IMPORT_H

#include "record/tape.h"

/*
 * Opens a recording or a text file, told apart by content; "-" is standard input. A text file is
 * read through once here, so all refusals, and all warnings about skipped lines, come before the
 * first entry. Every message names the path.
 */
int pl_tape_open(const char *path, const struct pl_log *log, struct pl_tape **tape,
                 struct pl_error *error);

#endif
