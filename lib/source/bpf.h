/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The only user of libbpf. BPF makes the cpu engine cheaper and nothing else, so a build, a kernel
 * or a user without it is told nothing: the programs just never become ready.
 */
#ifndef PL_SOURCE_BPF_H
#define PL_SOURCE_BPF_H

#include <stdbool.h>
#include <stddef.h>

enum pl_bpf_kind {
    PL_BPF_MUTE,
    PL_BPF_DOZE
};

struct pl_bpf;

/* Loads it in a thread, since that takes tens of milliseconds, and attaches it to its tracepoints.
 */
struct pl_bpf *pl_bpf_begin(enum pl_bpf_kind kind, size_t outputs_per_cpu);
void pl_bpf_free(struct pl_bpf *bpf);
/* Its `table`, in memory that the kernel shares; NULL until it is ready. Takes NULL. */
void *pl_bpf_table(struct pl_bpf *bpf);

/* These need it to be ready. */
bool pl_bpf_set_output(struct pl_bpf *bpf, int cpu, size_t output, int perf_fd);
/* The descriptor of its program for perf events. */
int pl_bpf_program(const struct pl_bpf *bpf);

#endif
