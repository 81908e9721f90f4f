/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/record.h"

#include <sys/param.h>

struct task_ids {
    int32_t pid, tid;
};

/* What ends every record but a sample. */
struct trailer {
    struct task_ids task;
    uint64_t time, id;
};

static bool decode_sample(const char *body, size_t size, bool with_cgroup, struct pl_record *record)
{
    struct {
        uint64_t id;
        struct task_ids task;
        uint64_t time, count, enabled, running;
    } head;
    struct {
        uint64_t value, id;
    } member;
    struct {
        uint32_t size, why;
    } raw = {0};

    if (size < sizeof(head))
        return false;
    memcpy(&head, body, sizeof(head));
    if (head.count > PL_COUNT(record->values))
        return false;
    size_t values_end = sizeof(head) + head.count * sizeof(member);
    size_t plain_size = values_end + with_cgroup * sizeof(uint64_t);
    if (size == plain_size + sizeof(raw))
        memcpy(&raw, body + values_end, sizeof(raw));
    if (size != plain_size && raw.size != sizeof(raw.why))
        return false;
    record->asked = raw.why;
    record->type = PL_RECORD_SAMPLE;
    record->id = head.id;
    record->pid = head.task.pid;
    record->tid = head.task.tid;
    record->time = head.time;
    record->count = head.count;
    record->enabled = head.enabled;
    record->running = head.running;
    for (size_t i = 0; i < head.count; i++) {
        memcpy(&member, body + sizeof(head) + i * sizeof(member), sizeof(member));
        record->values[i] = member.value;
        if (i == 0)
            record->leader_id = member.id;
    }
    record->cgroup = 0;
    if (with_cgroup)
        memcpy(&record->cgroup, body + size - sizeof(uint64_t), sizeof(uint64_t));
    return true;
}

static void copy_text(struct pl_record *record, const char *text, size_t size)
{
    size = strnlen(text, MIN(size, sizeof(record->text) - 1));
    memcpy(record->text, text, size);
    record->text[size] = '\0';
}

bool pl_record_decode(const struct perf_event_header *header, bool with_cgroup,
                      struct pl_record *record)
{
    const char *body = (const char *)(header + 1);
    struct trailer trailer;
    int32_t ids[4];

    /* Every body here has at least 16 bytes. */
    if (header->size < sizeof(*header) + sizeof(ids) + sizeof(trailer))
        return false;
    size_t size = header->size - sizeof(*header);
    if (header->type == PERF_RECORD_SAMPLE)
        return decode_sample(body, size, with_cgroup, record);
    size -= sizeof(trailer);
    memcpy(&trailer, body + size, sizeof(trailer));
    memcpy(ids, body, sizeof(ids));
    record->time = trailer.time;

    switch (header->type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->type = header->type == PERF_RECORD_FORK ? PL_RECORD_FORK : PL_RECORD_EXIT;
        record->pid = ids[0];
        record->ppid = ids[1];
        record->tid = ids[2];
        record->ptid = ids[3];
        return true;
    case PERF_RECORD_COMM:
        record->type = PL_RECORD_COMM;
        record->pid = ids[0];
        record->tid = ids[1];
        record->exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
        copy_text(record, body + 8, size - 8);
        return true;
    case PERF_RECORD_CGROUP:
        record->type = PL_RECORD_CGROUP;
        memcpy(&record->cgroup, body, sizeof(record->cgroup));
        copy_text(record, body + 8, size - 8);
        return true;
    case PERF_RECORD_LOST:
        record->type = PL_RECORD_LOST;
        return true;
    case PERF_RECORD_THROTTLE:
        record->type = PL_RECORD_THROTTLE;
        return true;
    default:
        return false;
    }
}
