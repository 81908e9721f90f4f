/* SPDX-License-Identifier: GPL-2.0-only */
/* The only user of libperf. Every counter is opened and every ring is mapped here. */
#ifndef PL_SOURCE_LIBPERF_H
#define PL_SOURCE_LIBPERF_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * One counter group on one thread (cpu -1) or one CPU (tid -1). With both, the tid is the
 * descriptor of a cgroup, whose tasks it counts on that CPU.
 */
struct pl_group;

/* What a read or a sample of a group holds, less the ids that PERF_FORMAT_ID adds. */
struct pl_group_values {
    uint64_t count, enabled, running;
    uint64_t values[];
};

/*
 * The first attr leads. The group starts disabled, and takes `pinned` and `exclusive` from any
 * member. On failure *failed, if it is not NULL, is the member that the kernel refused.
 */
int pl_group_open(struct pl_group **group, const struct perf_event_attr *attrs, size_t count,
                  int tid, int cpu, size_t *failed);
/* One event on one thread, while that is on one CPU. Only such an event can be inherited and
 * mapped. */
int pl_group_open_pair(struct pl_group **group, const struct perf_event_attr *attr, int tid,
                       int cpu);
void pl_group_close(struct pl_group *group);
int pl_group_enable(struct pl_group *group);
/* NULL with errno set if the kernel gave less than the whole group. Valid until the next read. */
const struct pl_group_values *pl_group_read(struct pl_group *group);
int pl_group_fd(const struct pl_group *group);
int pl_group_member_fd(const struct pl_group *group, size_t member);
/* The id that a member's samples carry. */
uint64_t pl_group_id(const struct pl_group *group, size_t member);
/* Restarts a member's period from now. */
int pl_group_set_period(struct pl_group *group, size_t member, uint64_t period);
int pl_group_disable_member(struct pl_group *group, size_t member);
/* The BPF program runs at the end of each of the leader's periods. */
int pl_group_set_program(struct pl_group *group, int program_fd);

/* Maps a ring of `bytes`, a power of two, on the group's leader. */
int pl_ring_map(struct pl_group *ring, size_t bytes);
/* Sends a member's samples to the ring. */
int pl_ring_attach(struct pl_group *ring, struct pl_group *group, size_t member);
void pl_ring_begin(struct pl_group *ring);
/* The next record, or NULL. Valid until the next call. */
const struct perf_event_header *pl_ring_next(struct pl_group *ring);
/* Gives the kernel back the room of what was read. True if it had run out of room. */
bool pl_ring_end(struct pl_group *ring);

/* libperf is compiled to call this in place of syscall(2). */
long pl_libperf_syscall(long number, ...);

#endif
