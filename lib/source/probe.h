/* SPDX-License-Identifier: GPL-2.0-only */
/* What this machine and this user can count, found by trying, and why not. */
#ifndef PL_SOURCE_PROBE_H
#define PL_SOURCE_PROBE_H

#include "base/units.h"
#include "event/event.h"
#include "source/libperf.h"

/* Each level includes those before it. */
enum pl_access {
    PL_ACCESS_NONE,
    PL_ACCESS_USER,   /* one's own processes, in user mode */
    PL_ACCESS_KERNEL, /* in the kernel too */
    PL_ACCESS_CPUS,   /* whole CPUs, and so every process */
};

enum pl_access pl_probe_access(void);
/* Touches only that CPU. With -1 it tries none, and so gives at most PL_ACCESS_KERNEL. */
enum pl_access pl_probe_access_on(int cpu);
/* Says why `needed` is refused, and how to get it. */
void pl_probe_explain_access(enum pl_access needed, struct pl_error *error);
int pl_probe_paranoid(void);
/* A plain software event. */
struct perf_event_attr pl_software_attr(uint64_t config);

/*
 * Opens the event once, on `cpu` or (-1) this thread, and changes its attr to the form that works.
 * If none does, fails with the cause and the remedy. The caller closes *opened.
 */
int pl_probe_event(struct pl_event *event, enum pl_access access, int cpu, struct pl_group **opened,
                   struct pl_error *error);
/* Whether all of them can be counted, each where its PMU is. If not, says why. */
int pl_probe_events(struct pl_event_list *events, enum pl_access access, struct pl_error *error);
/* Whether /proc has this reading, of processes or of the machine. If not, says why. */
int pl_probe_reading(enum pl_os_kind kind, bool of_machine, struct pl_error *error);
/*
 * Whether these can be on the PMU at once. That they open proves nothing, so they are run: on `cpu`
 * or (-1) this thread, which meanwhile moves to one of `cores` if that list is not NULL. It pins
 * the first attr.
 */
bool pl_probe_fits(struct perf_event_attr *attrs, size_t count, int cpu, const char *cores);
/* Says why the kernel refused to open an event, which may be NULL, with this errno. */
void pl_probe_explain(const struct pl_event *event, int code, struct pl_error *error);

/* Replaces the contents of `cpus`. */
int pl_probe_online_cpus(struct pl_ids *cpus, struct pl_error *error);

#endif
