/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/replay_rows.h"

#include <math.h>
#include <stdlib.h>

/* One of the watch's identities. */
struct series {
    struct pl_identity *who;
    size_t members;
    struct pl_buf key;
    bool has_levels;
    uint64_t levels[]; /* by reading: the sum of its members' latest */
};

/* The threads of one process. */
struct family {
    int pid;
    struct pl_identity *first; /* its main thread, or else any */
    size_t members;
};

/* One of the track's identities. */
struct member {
    struct pl_identity *who, *named_by; /* as they were when it was last placed */
    struct family *family;
    struct series *series; /* NULL if it is left out */
    uint64_t levels[];
};

static bool is_task(const struct pl_sieve *sieve, const struct series *series)
{
    return series->who->key >= PL_KEY_FIRST &&
           (sieve->spec->per == PL_PER_PROCESS || sieve->spec->per == PL_PER_THREAD);
}

static void free_series(void *value)
{
    struct series *series = value;

    pl_identity_drop(series->who);
    pl_buf_free(&series->key);
    free(series);
}

/* Takes the key and the identity. */
static struct series *add_series(struct pl_sieve *sieve, struct pl_buf *key,
                                 struct pl_identity *who)
{
    struct series *series =
        calloc(1, sizeof(*series) + sieve->wiring->readings * sizeof(*series->levels));

    if (series && who && !key->failed &&
        !pl_map_add(&sieve->series, key->data, key->size, series)) {
        series->who = who;
        series->key = *key;
        sieve->live += who->key >= PL_KEY_FIRST;
        return series;
    }
    pl_identity_drop(who);
    pl_buf_free(key);
    free(series);
    return NULL;
}

static struct series *special(struct pl_sieve *sieve, uint64_t which)
{
    char mark = (char)which;
    struct series *series = pl_map_find(&sieve->series, &mark, 1);
    struct pl_buf key = {0};

    if (series)
        return series;
    pl_buf_char(&key, mark);
    return add_series(sieve, &key, pl_identity_special(which));
}

/* Those that end in this batch may have made room before the newcomer was born. */
static bool is_full(struct pl_sieve *sieve, const struct pl_batch *batch)
{
    size_t ending = 0;

    if (sieve->live < sieve->most || sieve->spec->per == PL_PER_CPU)
        return false;
    for (size_t i = 0; sieve->per == sieve->spec->per && i < batch->count; i++)
        ending += (pl_batch_at(batch, i)->flags & PL_GONE) != 0;
    sieve->overflowed |= sieve->live >= sieve->most + ending;
    return sieve->live >= sieve->most + ending;
}

/* The identity that the member has in the watch. With `key` 0 it gets a new one. */
static struct pl_identity *describe(struct pl_sieve *sieve, const struct member *member,
                                    const char *name, uint64_t key)
{
    const struct pl_identity *from = member->who;
    unsigned fields = pl_per_fields(sieve->spec->per);

    if (!key && sieve->keyed && sieve->per == sieve->spec->per)
        key = sieve->first_key + from->key;
    else if (!key)
        key = sieve->first_key + PL_KEY_FIRST + sieve->keys++;
    struct pl_identity *who =
        pl_identity_new(key, fields & PL_HAS_PID ? from->pid : -1,
                        fields & PL_HAS_TID ? from->tid : -1, from->cpu, name);
    if (who)
        who->made_boot_ns = sieve->keyed ? from->made_boot_ns : 0;
    return who;
}

static struct series *series_for(struct pl_sieve *sieve, const struct member *member,
                                 const char *name, const struct pl_batch *batch)
{
    const struct pl_identity *who = member->who;
    enum pl_per per = sieve->spec->per;
    unsigned fields = pl_per_fields(per);
    struct pl_buf key = {0};

    if (per == PL_PER_TOTAL || who->key < PL_KEY_FIRST)
        return special(sieve, per == PL_PER_TOTAL ? PL_KEY_TOTAL : who->key);
    /* A text file's keys are its own, so there a task is known by its ids. */
    int64_t ids[] = {fields & PL_HAS_PID ? who->pid : 0, fields & PL_HAS_TID ? who->tid : who->cpu,
                     fields & PL_HAS_PID && sieve->keyed && per == sieve->per ? (int64_t)who->key
                                                                              : 0};
    pl_buf_add(&key, ids, sizeof(ids));
    pl_buf_str(&key, fields & PL_HAS_PID ? "" : name);
    struct series *series = key.failed ? NULL : pl_map_find(&sieve->series, key.data, key.size);
    if (!series && !is_full(sieve, batch))
        return add_series(sieve, &key, describe(sieve, member, name, 0));
    pl_buf_free(&key);
    struct pl_identity *renamed = series && strcmp(series->who->name, name)
                                      ? describe(sieve, member, name, series->who->key)
                                      : NULL;
    if (renamed) {
        pl_identity_drop(series->who);
        series->who = renamed;
    }
    return series ? series : special(sieve, PL_KEY_OTHER);
}

static struct pl_row *row_of(const struct pl_sieve *sieve, const struct series *series,
                             struct pl_batch *out)
{
    struct pl_row *row = pl_batch_row(out, series->who);

    if (!row)
        out->flags |= PL_LOST;
    for (size_t i = 0; row && series->has_levels && i < sieve->wiring->count; i++) {
        const struct pl_wire *wire = &sieve->wiring->items[i];

        if (wire->is_level)
            row->readings[wire->to] = pl_reading_of(
                series->levels[wire->to], PL_OS_KNOWN | PL_OS_LEVEL, PL_FROM_OS | out->end_ns);
    }
    return row;
}

/* A task's rows end with its last member. `out` is NULL if only the track has ended. */
static void leave(struct pl_sieve *sieve, struct member *member, unsigned flags,
                  struct pl_batch *out)
{
    struct series *series = member->series;

    if (!series)
        return;
    for (size_t i = 0; series->has_levels && i < sieve->wiring->readings; i++) {
        series->levels[i] -= member->levels[i];
        member->levels[i] = 0;
    }
    member->series = NULL;
    sieve->matched -= member->who->key >= PL_KEY_FIRST;
    sieve->exits += (flags & PL_EXIT) != 0;
    /* A text file may not have shown the main thread, which sleeps on. */
    if (--series->members || !out || !is_task(sieve, series) ||
        (sieve->per != sieve->spec->per && member->named_by->tid != member->named_by->pid))
        return;
    struct pl_row *row = row_of(sieve, series, out);
    if (row)
        row->flags |= flags | PL_GONE;
    pl_map_remove(&sieve->series, series->key.data, series->key.size);
    sieve->live--;
    free_series(series);
}

static void place(struct pl_sieve *sieve, struct member *member, const struct pl_batch *batch,
                  struct pl_batch *out)
{
    ptrdiff_t length =
        pl_filter_sift(&sieve->filter, member->who, member->named_by, sieve->narrowed);
    const char *name =
        sieve->spec->per == PL_PER_THREAD ? member->who->name : member->named_by->name;
    char *part = length > 0 && (size_t)length < strlen(name) ? strndup(name, (size_t)length) : NULL;
    struct series *series =
        length < 0 ? NULL : series_for(sieve, member, part ? part : name, batch);

    free(part);
    sieve->narrowed |= length < 0;
    sieve->blinded |= length < 0 && member->who->key == PL_KEY_OTHER;
    if (length >= 0 && !series)
        out->flags |= PL_LOST;
    if (series == member->series)
        return;
    leave(sieve, member, 0, out);
    member->series = series;
    if (series) {
        series->members++;
        sieve->matched += member->who->key >= PL_KEY_FIRST;
    }
}

static struct family *family_of(struct pl_sieve *sieve, int pid)
{
    struct family *family = pl_map_find_id(&sieve->families, (uint64_t)pid);

    if (!family && (family = calloc(1, sizeof(*family))) &&
        pl_map_add_id(&sieve->families, (uint64_t)pid, family)) {
        free(family);
        return NULL;
    }
    if (family) {
        family->pid = pid;
        family->members++;
    }
    return family;
}

static void forget(struct pl_sieve *sieve, struct member *member, unsigned flags,
                   struct pl_batch *out)
{
    struct family *family = member->family;

    leave(sieve, member, flags, out);
    if (family && !--family->members) {
        pl_map_remove_id(&sieve->families, (uint64_t)family->pid);
        pl_identity_drop(family->first);
        free(family);
    }
    pl_map_remove_id(&sieve->members, member->who->key);
    pl_identity_drop(member->who);
    pl_identity_drop(member->named_by);
    free(member);
}

/* Placed anew whenever it or its process has been renamed. NULL without memory. */
static struct member *member_of(struct pl_sieve *sieve, struct pl_identity *who,
                                const struct pl_batch *batch, struct pl_batch *out)
{
    struct member *member = pl_map_find_id(&sieve->members, who->key);

    if (!member) {
        member = calloc(1, sizeof(*member) + sieve->wiring->readings * sizeof(*member->levels));
        if (!member || pl_map_add_id(&sieve->members, who->key, member)) {
            free(member);
            out->flags |= PL_LOST;
            return NULL;
        }
        if (sieve->per == PL_PER_THREAD && who->pid > 0)
            member->family = family_of(sieve, who->pid);
    }
    struct family *family = member->family;
    if (family && (!family->first || who->tid == who->pid))
        pl_identity_assign(&family->first, who);
    if (member->who == who && member->named_by == (family ? family->first : who))
        return member;
    pl_identity_assign(&member->who, who);
    pl_identity_assign(&member->named_by, family ? family->first : who);
    place(sieve, member, batch, out);
    return member;
}

static struct pl_reading read_wire(const struct pl_wire *wire, const struct pl_row *row,
                                   const struct pl_batch *batch)
{
    struct pl_reading reading = row->readings[wire->from];

    if (wire->looks_counted) {
        double level = pl_reading_estimate(&reading);

        reading = pl_reading_of(isnan(level) ? 0 : (uint64_t)level,
                                PL_OS_LEVEL | (isnan(level) ? PL_OS_UNKNOWN : PL_OS_KNOWN),
                                PL_FROM_OS | batch->end_ns);
    }
    reading.count *= wire->factor;
    reading.inferred *= wire->factor;
    return reading;
}

static void credit(struct pl_sieve *sieve, struct member *member, const struct pl_row *from,
                   struct pl_batch *out)
{
    const struct pl_wire *wires = sieve->wiring->items, *end = wires + sieve->wiring->count;
    struct series *series = member->series;
    /* Its members are read at different times, so their latest levels are kept. */
    bool merges = sieve->per != sieve->spec->per || series->members > 1 || series->has_levels;

    for (const struct pl_wire *wire = wires; merges && wire < end; wire++) {
        if (!wire->is_level)
            continue;
        struct pl_reading reading = read_wire(wire, from, out);
        if (!pl_reading_is_os(&reading) || !(reading.enabled & PL_OS_KNOWN))
            continue;
        series->levels[wire->to] += reading.count - member->levels[wire->to];
        member->levels[wire->to] = reading.count;
        series->has_levels = true;
    }
    struct pl_row *row = row_of(sieve, series, out);
    if (!row)
        return;
    row->flags |= merges ? from->flags & ~(unsigned)(PL_EXIT | PL_GONE) : from->flags;
    for (const struct pl_wire *wire = wires; wire < end; wire++) {
        if (!wire->is_level && wire->factor == 1) {
            pl_readings_add(&row->readings[wire->to], &from->readings[wire->from], 1);
        } else if (!wire->is_level || !series->has_levels) {
            struct pl_reading reading = read_wire(wire, from, out);

            pl_readings_add(&row->readings[wire->to], &reading, 1);
        }
    }
    if (series->who->key < PL_KEY_FIRST && member->who->key >= PL_KEY_FIRST)
        row->flags &= ~(unsigned)(PL_EXIT | PL_GONE);
}

/* A process is named by its main thread, and must not end while another has yet to be met. */
static void meet_threads(struct pl_sieve *sieve, const struct pl_batch *batch, struct pl_batch *out)
{
    for (int main = 1; main >= 0; main--) {
        for (size_t i = 0; i < batch->count; i++) {
            struct pl_identity *who = pl_batch_at(batch, i)->who;

            if ((who->tid == who->pid) == main)
                member_of(sieve, who, batch, out);
        }
    }
}

struct pl_batch *pl_sieve_pass(struct pl_sieve *sieve, const struct pl_batch *batch)
{
    struct pl_batch *out = pl_batch_new(sieve->wiring->readings), times = *batch;
    bool present = false;

    if (!out)
        return NULL;
    times.count = 0;
    pl_batch_fold(out, &times, 0);
    if (sieve->per == PL_PER_THREAD &&
        (sieve->filter.by_process || sieve->spec->per != PL_PER_THREAD))
        meet_threads(sieve, batch, out);
    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);
        struct member *member = member_of(sieve, row->who, batch, out);

        if (member && member->series)
            credit(sieve, member, row, out);
        present |= sieve->matched > 0;
        if (member && (row->flags & PL_GONE))
            forget(sieve, member, row->flags & PL_EXIT, out);
    }
    const struct series *total = sieve->spec->per == PL_PER_TOTAL && sieve->per != PL_PER_TOTAL
                                     ? special(sieve, PL_KEY_TOTAL)
                                     : NULL;
    if (total)
        row_of(sieve, total, out);
    if (sieve->narrowed && !present && !sieve->matched)
        out->flags &= ~(unsigned)PL_PRESENT;
    if (sieve->blinded)
        out->flags |= PL_BARRED;
    return out;
}

static void forget_members(struct pl_sieve *sieve)
{
    struct member *member;

    PL_MAP_EACH(member, &sieve->members)
        forget(sieve, member, 0, NULL);
}

void pl_sieve_mount(struct pl_sieve *sieve, const struct pl_track *track,
                    const struct pl_wiring *wiring)
{
    bool keyed = !pl_track_is_text(track);

    if (!keyed || !sieve->keyed || sieve->per != track->schema.per)
        forget_members(sieve);
    sieve->wiring = wiring;
    sieve->per = track->schema.per;
    sieve->keyed = keyed;
    pl_filter_aim(&sieve->filter, sieve->spec, track);
}

void pl_sieve_clear(struct pl_sieve *sieve)
{
    forget_members(sieve);
    pl_map_clear(&sieve->series, free_series);
    *sieve = (struct pl_sieve){0};
}
