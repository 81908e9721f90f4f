/* SPDX-License-Identifier: GPL-2.0-only */
#include "action/helper_queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

enum {
    MOST_RUNNING = 32,
    MOST_RUNNING_IN_LANE = 8,
    MOST_WAITING_IN_LANE = 1024,
    /* A lost clearing leaves someone paged for good, so they get more room. */
    MOST_CLEARINGS_IN_LANE = 8192,
    MOST_PATIENT = 64,
    MOST_BYTES = 32 << 20
};

/* The jobs of one program or URL. It has limits of its own, so that it cannot starve the others. */
struct lane {
    LIST_ENTRY(lane) link;
    uint64_t id;
    size_t running, waiting[2]; /* firings, clearings */
};

static bool clears(const struct job *job)
{
    return job->request.flags & PL_SPAWN_CLEARS;
}

void queue_init(struct queue *queue)
{
    *queue = (struct queue){.last_start_ns = PL_NEVER};
    TAILQ_INIT(&queue->jobs);
    LIST_INIT(&queue->lanes);
}

static struct lane *find_lane(struct queue *queue, uint64_t id)
{
    struct lane *lane = LIST_FIRST(&queue->lanes);

    while (lane && lane->id != id)
        lane = LIST_NEXT(lane, link);
    if (!lane && (lane = calloc(1, sizeof(*lane)))) {
        lane->id = id;
        LIST_INSERT_HEAD(&queue->lanes, lane, link);
    }
    return lane;
}

static void remove_job(struct queue *queue, struct job *job)
{
    struct lane *lane = job->lane;

    TAILQ_REMOVE(&queue->jobs, job, link);
    if (job->ahead)
        job->ahead->behind = job->behind;
    if (job->behind)
        job->behind->ahead = job->ahead;
    queue->count--;
    queue->bytes -= job->size;
    if (job->pid) {
        queue->running--;
        lane->running--;
    } else {
        lane->waiting[clears(job)]--;
    }
    if (!lane->running && !lane->waiting[0] && !lane->waiting[1]) {
        LIST_REMOVE(lane, link);
        free(lane);
    }
    job_free(job);
}

static bool alike(const struct job *a, const struct job *b)
{
    return a->lane == b->lane && clears(a) == clears(b);
}

static void join_line(struct queue *queue, struct job *job)
{
    struct job *other = TAILQ_LAST(&queue->jobs, job_list);

    while (other && memcmp(other->request.line, job->request.line, sizeof(job->request.line)))
        other = TAILQ_PREV(other, job_list, link);
    job->ahead = other;
    if (other)
        other->behind = job;
    while (other && !alike(other, job))
        other = other->ahead;
    if (other)
        other->repeated = true;
    TAILQ_INSERT_TAIL(&queue->jobs, job, link);
    job->lane->waiting[clears(job)]++;
    queue->count++;
    queue->bytes += job->size;
    queue->patient |= (job->request.flags & PL_SPAWN_PATIENT) != 0;
}

bool queue_has_room(const struct queue *queue)
{
    return !queue->patient || queue->count < MOST_PATIENT;
}

void queue_add(struct queue *queue, struct job *job)
{
    job->lane = find_lane(queue, job->request.lane);
    if (!job->lane) {
        job_report(job, "was not run: out of memory");
        job_free(job);
        return;
    }
    join_line(queue, job);

    size_t waiting = job->lane->waiting[clears(job)];
    bool full = clears(job) ? waiting > MOST_CLEARINGS_IN_LANE || queue->bytes > MOST_BYTES
                            : waiting > MOST_WAITING_IN_LANE || queue->bytes > MOST_BYTES / 2;
    if (!full && waiting <= MOST_WAITING_IN_LANE)
        return;
    /* An alert that flaps gives way first, and its latest state still arrives. */
    struct job *victim = TAILQ_FIRST(&queue->jobs);
    while (victim && (victim->pid || !victim->repeated || !alike(victim, job)))
        victim = TAILQ_NEXT(victim, link);
    if (!victim && full)
        victim = job;
    if (!victim)
        return;
    job_report(victim, "was not run: too many alerts are waiting for it; add sustained or "
                       "cooldown to the alert");
    remove_job(queue, victim);
}

static void start_some(struct queue *queue)
{
    bool too_late = !queue->patient && pl_now() > queue->last_start_ns;

    for (struct job *job = TAILQ_FIRST(&queue->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->pid)
            continue;
        if (too_late) {
            job_report(job, "was not run: the run ended while it waited for its turn");
            remove_job(queue, job);
        } else if (job->ahead || queue->running >= MOST_RUNNING ||
                   job->lane->running >= MOST_RUNNING_IN_LANE) {
            continue;
        } else if (job_start(job)) {
            job->lane->waiting[clears(job)]--;
            job->lane->running++;
            queue->running++;
        } else {
            remove_job(queue, job);
        }
    }
}

uint64_t queue_supervise(struct queue *queue)
{
    uint64_t now = pl_now(), soonest = PL_NEVER;

    for (struct job *job = TAILQ_FIRST(&queue->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->pid && job_has_ended(job))
            remove_job(queue, job);
    }
    start_some(queue);
    for (struct job *job = TAILQ_FIRST(&queue->jobs); job; job = TAILQ_NEXT(job, link)) {
        if (!job->pid || job->killed)
            continue;
        if (now >= job->deadline_ns)
            job_kill(job);
        else
            soonest = MIN(soonest, job->deadline_ns);
    }
    return soonest;
}
