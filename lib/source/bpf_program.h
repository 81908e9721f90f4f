/* SPDX-License-Identifier: GPL-2.0-only */
/* What each BPF program begins with. They count nothing: they only decide when a group is sampled.
 */
#ifndef PL_SOURCE_BPF_PROGRAM_H
#define PL_SOURCE_BPF_PROGRAM_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "source/bpf_shared.h"

char licence[] SEC("license") = "GPL";

/* A member of each group. What is written to it comes with the values of the whole group. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} outputs SEC(".maps");

static __always_inline void ask_for_sample(void *context, __u32 output, __u32 why)
{
    bpf_perf_event_output(context, &outputs, output, &why, sizeof(why));
}

#endif
