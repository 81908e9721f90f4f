/* SPDX-License-Identifier: GPL-2.0-only */
/* Samples each context switch, except those between two muted processes. */
#include "source/bpf_program.h"

#include <bpf/bpf_tracing.h>

/* libbpf finds where the running kernel has these fields. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
typedef struct {
    int counter;
} atomic_t;
struct signal_struct {
    atomic_t live;
};
struct task_struct {
    unsigned flags;
    int pid, tgid;
    struct signal_struct *signal;
};
#pragma clang attribute pop

enum {
    PF_EXITING = 4,
    MOST_GROUPS = 64
};

struct pl_mute_table table;

static __always_inline int is_muted(__u32 pid)
{
    return !pid || *pl_mute_slot(&table, pid) == pid;
}

static __always_inline void lift(__u32 pid)
{
    __u32 *slot = pl_mute_slot(&table, pid);

    if (pl_mute_pid(*slot) == pid)
        *slot = 0;
}

/* The kernel turns down a group that is off the PMU, as its own sampler would be silent. */
static __always_inline void sample_groups(void *context, __u32 why)
{
    __u32 first = bpf_get_smp_processor_id() * table.groups;

    for (__u32 g = 0; g < table.groups && g < MOST_GROUPS; g++)
        ask_for_sample(context, first + g, why);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(at_switch, int preempted, struct task_struct *from, struct task_struct *to)
{
    int exiting = (from->flags & PF_EXITING) != 0;

    (void)preempted;
    /* The pid may be another's before the engine has read of the exit. */
    if (exiting && !from->signal->live.counter)
        lift(from->tgid);
    if (exiting || !is_muted(from->tgid) || !is_muted(to->tgid))
        sample_groups(ctx, PL_ASKED_AT_SWITCH);
    return 0;
}

/* Under its new name it may be watched, so what came before is set apart. Exec renames too. */
SEC("tp_btf/task_rename")
int BPF_PROG(at_rename, struct task_struct *task)
{
    int was_muted = is_muted(task->tgid);

    if (task->pid != task->tgid)
        return 0;
    lift(task->tgid);
    if (was_muted)
        sample_groups(ctx, PL_ASKED_AT_RENAME);
    return 0;
}
