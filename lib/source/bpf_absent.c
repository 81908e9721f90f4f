/* SPDX-License-Identifier: GPL-2.0-only */
/* In place of bpf.c, in a build without libbpf or clang. */
#include "source/bpf.h"

struct pl_bpf *pl_bpf_begin(enum pl_bpf_kind kind, size_t outputs_per_cpu)
{
    (void)kind, (void)outputs_per_cpu;
    return NULL;
}

void pl_bpf_free(struct pl_bpf *bpf)
{
    (void)bpf;
}

void *pl_bpf_table(struct pl_bpf *bpf)
{
    (void)bpf;
    return NULL;
}

bool pl_bpf_set_output(struct pl_bpf *bpf, int cpu, size_t output, int perf_fd)
{
    (void)bpf, (void)cpu, (void)output, (void)perf_fd;
    return false;
}

int pl_bpf_program(const struct pl_bpf *bpf)
{
    (void)bpf;
    return -1;
}
