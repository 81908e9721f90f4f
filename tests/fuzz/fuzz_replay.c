/* SPDX-License-Identifier: GPL-2.0-only */
/* A text file, which must be refused at once, or else play as import.h says, and the same twice. */
#include "harness.h"
#include "import/import.h"

/* Two rows can have any number of empty intervals between them. */
enum {
    MOST_ENTRIES = 300
};

/* How far a track has got. */
struct head {
    uint64_t end_ns, next_slot;
    bool begun;
};

static uint64_t digest;

void fuzz_set_up(void)
{
}

static void mix(uint64_t value)
{
    digest = (digest ^ value) * 1099511628211U;
}

static void check_warning(void *context, enum pmulua_level level, const char *text)
{
    (void)context, (void)level;
    CHECK(text[0] && !strpbrk(text, "\n\r\033"));
}

static void take_row(const struct pl_schema *schema, const struct pl_row *row)
{
    mix(row->who->key);
    mix(row->flags);
    mix(strlen(row->who->name));
    for (size_t i = 0; i < schema->count; i++) {
        const struct pl_column *column = &schema->columns[i];

        CHECK(column->name[0] && column->scale > 0);
        CHECK(column->parts && column->first + column->parts <= schema->readings);
        double value = pl_parts_estimate(row->readings + column->first, column->parts);
        double coverage = pl_parts_coverage(row->readings + column->first, column->parts);
        CHECK(isnan(value) || (value >= 0 && isfinite(value)));
        CHECK(coverage >= 0 && coverage <= 1);
    }
    for (size_t i = 0; i < schema->readings; i++) {
        mix(row->readings[i].count + row->readings[i].inferred);
        mix(row->readings[i].enabled);
        mix(row->readings[i].running);
    }
}

static void take_batch(struct head *head, const struct pl_track *track,
                       const struct pl_batch *batch)
{
    CHECK(track->schema.every_ns && batch->events == track->schema.readings);
    CHECK(batch->start_ns == (head->begun ? head->end_ns : track->start_ns));
    CHECK(batch->start_ns < batch->end_ns && batch->end_ns <= track->end_ns);
    CHECK(!head->begun || batch->first_slot == head->next_slot);
    CHECK(batch->first_slot <= batch->last_slot);
    *head = (struct head){batch->end_ns, batch->last_slot + 1, true};
    mix(batch->end_ns);
    mix(batch->last_slot);
    mix(batch->unix_offset_ns);
    mix(batch->flags);
    for (size_t i = 0; i < batch->count; i++)
        take_row(&track->schema, pl_batch_at(batch, i));
}

static uint64_t play(struct pl_tape *tape)
{
    struct head *heads = calloc(tape->track_count + 1, sizeof(*heads));
    struct pl_entry entry;
    int more = 1;

    digest = 0;
    for (int i = 0; more && i < MOST_ENTRIES; i++) {
        CHECK(SUCCEEDS(more = tape->ops->next(tape, &entry, &fuzz_error)));
        CHECK(tape->progress >= 0 && tape->progress <= 1);
        if (more && entry.kind == PL_ENTRY_MARK)
            mix(entry.mark->mono_ns + strlen(entry.mark->name));
        else if (more)
            take_batch(&heads[entry.track->index], entry.track, entry.batch);
    }
    for (size_t i = 0; !more && i < tape->track_count; i++)
        CHECK(heads[i].end_ns == tape->tracks[i]->end_ns);
    free(heads);
    return digest;
}

void fuzz_one(char *text, size_t size)
{
    const char *path = fuzz_file(text, size);
    struct pl_log log = {check_warning, NULL};
    struct pl_tape *tape;

    if (!SUCCEEDS(pl_tape_open(path, &log, &tape, &fuzz_error))) {
        CHECK(!tape && strstr(fuzz_error.text, path));
        return;
    }
    uint64_t first = play(tape);
    CHECK(SUCCEEDS(tape->ops->rewind(tape, &fuzz_error)));
    CHECK(play(tape) == first);
    pl_tape_close(tape);
}
