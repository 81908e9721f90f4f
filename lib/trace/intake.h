/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the rings' records into the target's samples, and counts those in bins. */
#ifndef PL_TRACE_INTAKE_H
#define PL_TRACE_INTAKE_H

#include "source/ledger.h"
#include "trace/rings.h"

struct pl_intake {
    /* The owner fills these in, and zeroes the rest. */
    struct pl_rings *rings;
    struct pl_bins *bins;
    /* It sets these once the rings are running. */
    struct pl_ledger *ledger; /* which the intake frees */
    uint64_t from_ns;         /* earlier events are left out */

    struct pl_buf samples;
    struct pl_map own;  /* by pid: what we have started, and its offspring */
    uint64_t lost;      /* the samples that the kernel is known to have lost */
    bool lost_is_fresh; /* it has been read in this drain */
    int self;
    bool in_namespace;
};

int pl_intake_open(struct pl_intake *intake, struct pl_error *error);
void pl_intake_close(struct pl_intake *intake);
void pl_intake_drain(struct pl_intake *intake, uint64_t until);
/* Flags the open bins up to `time`, and adds a PL_SAMPLE_LOST. */
void pl_intake_lose(struct pl_intake *intake, int cpu, uint64_t time, uint64_t count);
/* Hands over the samples. If that fails, the bins up to `time` are flagged. */
void pl_intake_deliver(struct pl_intake *intake, uint64_t time);

#endif
