/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides which row, if any, each slice of the cpu engine belongs to. */
#ifndef PL_SOURCE_LEDGER_H
#define PL_SOURCE_LEDGER_H

#include "source/bins.h"
#include "source/source.h"
#include "source/timeline.h"

struct pl_ledger;
struct pl_mute;
struct pl_processes;

bool pl_ledger_needs_cgroups(const struct pl_watch_spec *spec);
bool pl_ledger_needs_tasks(const struct pl_watch_spec *spec);

/*
 * Reads /proc, so the rings must be open already, or a birth could slip between the two. `blind`
 * says that some CPUs are not watched, so forks, renames and exits can go unreported. *ledger must
 * be freed even on failure.
 */
int pl_ledger_new(const struct pl_source_config *config, struct pl_bins *bins, bool blind,
                  struct pl_ledger **ledger, struct pl_error *error);
void pl_ledger_free(struct pl_ledger *ledger);
/* Tells it from now on which processes are not watched. It must outlive the ledger. */
void pl_ledger_use_mute(struct pl_ledger *ledger, struct pl_mute *mute);
void pl_ledger_begin(struct pl_ledger *ledger, const struct pl_ids *cpus, uint64_t now);

/* Takes a fork, a rename, an exit or a new cgroup. */
void pl_ledger_note(struct pl_ledger *ledger, const struct pl_record *record);
void pl_ledger_credit(void *context, const struct pl_slice *slice);

/* Whose a sample is. The names may be NULL, and last until the ledger's next call. */
struct pl_owner {
    struct pl_identity *who;
    const char *process, *thread;
    unsigned flags; /* for its row */
};
/* False if it is not the target's. It credits nothing. */
bool pl_ledger_find_owner(struct pl_ledger *ledger, const struct pl_runner *runner, int cpu,
                          uint64_t time, struct pl_owner *owner);
const struct pl_processes *pl_ledger_processes(const struct pl_ledger *ledger);

/* Ends the rows of the tasks that have exited and not run since `time`. */
void pl_ledger_reap(struct pl_ledger *ledger, uint64_t time);
/* Records were lost, so /proc must be read again. */
void pl_ledger_doubt(struct pl_ledger *ledger);
/* Does what is due of that, and follows pidfiles. Call it when the rings are empty. */
void pl_ledger_tend(struct pl_ledger *ledger, uint64_t now);
/* Whether anything matched during a batch that is being closed. */
bool pl_ledger_has_target(struct pl_ledger *ledger, const struct pl_batch *batch);
bool pl_ledger_over(const struct pl_ledger *ledger);

#endif
