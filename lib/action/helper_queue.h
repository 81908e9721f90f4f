/* SPDX-License-Identifier: GPL-2.0-only */
/* Which jobs the spawn helper keeps in a storm, and when each has its turn. */
#ifndef PL_ACTION_HELPER_QUEUE_H
#define PL_ACTION_HELPER_QUEUE_H

#include "action/helper_job.h"

struct queue {
    TAILQ_HEAD(job_list, job) jobs; /* running or waiting, oldest first */
    LIST_HEAD(, lane) lanes;
    size_t count, running, bytes;
    bool patient;           /* a request has said so */
    uint64_t last_start_ns; /* jobs that still wait then are given up */
};

void queue_init(struct queue *queue);
/* False while a patient sender should be left waiting. */
bool queue_has_room(const struct queue *queue);
/* Takes the job, and may report and drop it or an older one. */
void queue_add(struct queue *queue, struct job *job);
/* Reaps, kills and starts jobs. Returns when the next timeout falls. */
uint64_t queue_supervise(struct queue *queue);

#endif
