/* SPDX-License-Identifier: GPL-2.0-only */
/* Stands in for ticks: it samples a CPU's first count in each bin, and each rename. */
#include "source/bpf_program.h"

struct bin {
    __u64 end_ns, restarts;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct bin);
} sampled SEC(".maps");

struct pl_doze_table table;

SEC("perf_event")
int at_count(void *context)
{
    __u32 only = 0;
    struct bin *last = bpf_map_lookup_elem(&sampled, &only);
    __u64 now = bpf_ktime_get_ns() + table.clock_offset_ns;

    if (!last || (now <= last->end_ns && last->restarts == table.restarts))
        return 0;
    last->end_ns = (now + table.bin_ns - 1) / table.bin_ns * table.bin_ns;
    last->restarts = table.restarts;
    ask_for_sample(context, bpf_get_smp_processor_id(), PL_ASKED_AT_COUNT);
    return 0; /* the event itself writes no sample */
}

/* A slice goes by the name that it ends with, so a long one must end here. Exec renames too. */
SEC("raw_tp/task_rename")
int at_rename(void *context)
{
    ask_for_sample(context, bpf_get_smp_processor_id(), PL_ASKED_AT_RENAME);
    return 0;
}
