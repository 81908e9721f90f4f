/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.record from the inside: the messages that take rows from the rules thread to the writer. */
#ifndef PL_OUTPUT_RECORD_H
#define PL_OUTPUT_RECORD_H

#include "output/file.h"
#include "record/store.h"

struct pl_record_sink {
    struct pl_file_sink file;
    struct pl_run run;
    const struct pl_track **tracks; /* their outputs' */
    size_t track_count;
    struct pl_store *store; /* the writer's; NULL between two files */
    /* The rules thread's: where the last message is in the text, if it is an empty interval. */
    size_t empty_at, empty_end;
};

/* Each part of a message starts at a multiple of 8 bytes. */
struct pl_message {
    size_t size; /* with all its parts */
    enum {
        PL_MESSAGE_INTERVAL,
        PL_MESSAGE_ROW,
        PL_MESSAGE_MARK,
        PL_MESSAGE_HIT,
        PL_MESSAGE_NOTICE,
        PL_MESSAGE_WINDOW /* only to a capture */
    } kind;
};

struct pl_interval_message {
    struct pl_message head;
    struct pl_stored_interval interval;
};

/* The fields that end with _at count bytes from the message's start, and are 0 for no such part. */
struct pl_row_message {
    struct pl_message head;
    unsigned flags;
    uint32_t who_at, values_at, raw_at;
    double coverage;
    uint64_t enabled_ns;
};

struct pl_mark_message {
    struct pl_message head;
    struct pl_mark mark;
};

/* It needs no earlier message, so that any file can begin with it. */
struct pl_hit_message {
    struct pl_message head;
    size_t track;
    uint32_t process_at, thread_at, frames_at;
    struct pl_hit hit; /* without its pointers */
};

/* Frames that have the same path_at have the same module. */
struct pl_frame_part {
    uint64_t offset;
    enum pl_module_kind kind;
    uint32_t path_at, build_id_at, symbol_at;
};

struct pl_notice_message {
    struct pl_message head;
    size_t track;
    enum pl_per per;
    uint32_t who_at, alert_at, metric_at, reason_at, message_at;
    struct pl_notice notice; /* without its pointers */
};

void pl_message_store(struct pl_store *store, const struct pl_message *head);

#endif
