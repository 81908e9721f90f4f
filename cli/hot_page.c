/* SPDX-License-Identifier: GPL-2.0-only */
/* The profiles' samples for the page. page/types.d.ts has the same shapes. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/escape.h"
#include "hot.h"
#include "report_page.h"

enum {
    MOST_SAMPLES = 200000, /* of one profile */
    MOST_LOSSES = 10000    /* later ones are added to the last */
};

/* A JSON array whose items have numbers. */
struct list {
    struct pl_map numbers;
    struct pl_buf json;
};

struct kept {
    const struct hot_stack *stack;
    uint64_t mono_ns, weight;
    size_t who;
    int cpu;
};

struct loss {
    uint64_t from_ns, to_ns, gaps, lost, throttles;
};

struct sheet {
    struct kept *samples;
    size_t count;
    unsigned halvings;
    unsigned short seed[3];
    struct loss *losses;
    size_t loss_count;
    struct list processes, functions, lines, nodes;
    struct pl_buf key;
    bool failed;
};

/* True if the key is new, and its item is then for the caller to add. */
static bool enlist(struct list *list, const void *key, size_t size, size_t *number)
{
    size_t *known = pl_map_find(&list->numbers, key, size);

    *number = known ? *known : pl_map_count(&list->numbers);
    if (known)
        return false;
    if (!(known = malloc(sizeof(*known))) || pl_map_add(&list->numbers, key, size, known)) {
        free(known);
        list->json.failed = true;
        return false;
    }
    *known = *number;
    return true;
}

static size_t number_process(struct sheet *sheet, const struct hot_sample *sample, bool by_thread)
{
    const struct pl_hit *hit = sample->hit;
    struct pl_buf *key = &sheet->key;
    size_t number = 0;

    pl_buf_clear(key);
    pl_buf_printf(key, "{\"pid\":%d,\"tid\":%d,\"cpu\":-1,\"special\":0,", hit->pid,
                  by_thread ? hit->tid : -1);
    page_json_text(key, "name", hit->process);
    page_json_text(key, "rowName", sample->row_name);
    page_json_close(key, '}');
    sheet->failed |= key->failed;
    if (!key->failed && enlist(&sheet->processes, key->data, key->size, &number))
        pl_buf_add(&sheet->processes.json, key->data, key->size);
    return number;
}

/* By chance, since every other sample could keep step with a loop. */
static bool survives(struct sheet *sheet, unsigned halvings)
{
    return erand48(sheet->seed) * (double)(UINT64_C(1) << halvings) < 1;
}

static void halve(struct sheet *sheet)
{
    size_t count = 0;

    for (size_t i = 0; i < sheet->count; i++) {
        if (survives(sheet, 1))
            sheet->samples[count++] = sheet->samples[i];
    }
    sheet->count = count;
    sheet->halvings++;
}

static bool take_loss(struct sheet *sheet, const struct pl_hit *hit)
{
    if (sheet->loss_count < MOST_LOSSES && !PL_PUSH(sheet->losses, sheet->loss_count))
        return false;
    struct loss *loss = &sheet->losses[sheet->loss_count - 1];
    loss->from_ns = loss->from_ns ? loss->from_ns : hit->mono_ns;
    loss->to_ns = hit->mono_ns;
    loss->throttles += hit->kind == PL_HIT_THROTTLED;
    if (hit->kind != PL_HIT_LOST)
        return true;
    loss->gaps++;
    loss->lost += hit->weight;
    /* It began after that CPU's last sample. */
    size_t low = 0;
    for (size_t high = sheet->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (sheet->samples[middle].mono_ns < hit->mono_ns)
            low = middle + 1;
        else
            high = middle;
    }
    while (low && hit->cpu >= 0 && sheet->samples[low - 1].cpu != hit->cpu)
        low--;
    loss->from_ns = MIN(loss->from_ns, low ? sheet->samples[low - 1].mono_ns : 1);
    return true;
}

static bool take(void *context, const struct hot_profile *profile, const struct hot_sample *sample)
{
    struct sheet *sheet = (struct sheet *)context + profile->track->index;
    const struct pl_hit *hit = sample->hit;

    if (!sample->stack)
        return take_loss(sheet, hit);
    if (!sheet->samples && !(sheet->samples = calloc(MOST_SAMPLES, sizeof(*sheet->samples))))
        return false;
    if (sheet->count == MOST_SAMPLES)
        halve(sheet);
    if (survives(sheet, sheet->halvings))
        sheet->samples[sheet->count++] = (struct kept){
            sample->stack, hit->mono_ns, hit->weight,
            number_process(sheet, sample, profile->track->schema.per == PL_PER_THREAD), hit->cpu};
    return !sheet->failed;
}

static size_t number_function(struct sheet *sheet, const struct symbols_function *function)
{
    struct pl_buf *out = &sheet->functions.json;
    uintptr_t key = (uintptr_t)function;
    size_t number;

    if (enlist(&sheet->functions, &key, sizeof(key), &number)) {
        pl_buf_printf(out, "{\"known\":%s,", function->known ? "true" : "false");
        page_json_text(out, "name", function->name);
        page_json_text(out, "module", function->module->path);
        page_json_close(out, '}');
    }
    return number;
}

static size_t number_line(struct sheet *sheet, const struct symbols_line *line)
{
    uintptr_t key = (uintptr_t)line;
    size_t number;

    if (enlist(&sheet->lines, &key, sizeof(key), &number)) {
        pl_escape_json(&sheet->lines.json, line->text);
        pl_buf_char(&sheet->lines.json, ',');
    }
    return number;
}

/* Stacks share their callers, as a tree in which a parent comes before its children. */
static size_t number_node(struct sheet *sheet, const struct hot_stack *stack)
{
    size_t node = SIZE_MAX;

    for (size_t i = stack->depth; i--;) {
        const size_t key[] = {node, number_function(sheet, stack->lines[i]->function)};

        if (enlist(&sheet->nodes, key, sizeof(key), &node))
            pl_buf_printf(&sheet->nodes.json, "%zd,%zu,", (ssize_t)key[0], key[1]);
    }
    return node;
}

static void add_list(struct pl_buf *out, const char *key, const struct list *list)
{
    pl_buf_printf(out, "\"%s\":[", key);
    pl_buf_add(out, list->json.data, list->json.size);
    page_json_close(out, ']');
    out->failed |= list->json.failed;
}

static void add_sentence(void *out, const char *topic, const char *text)
{
    (void)topic;
    pl_escape_json(out, text);
    pl_buf_char(out, ',');
}

static void add_profile(struct pl_buf *out, struct sheet *sheet, const struct hot_profile *profile,
                        size_t run, uint64_t origin_ns)
{
    const struct pl_track *track = profile->track;
    uint64_t last_ns = origin_ns;

    pl_buf_printf(out, "{\"run\":%zu,\"taken\":%" PRIu64 ",\"stacks\":%s,", run,
                  profile->sum.samples, track->profile.stacks ? "true" : "false");
    if (sheet->count)
        pl_buf_printf(out, "\"span\":{\"start\":%" PRId64 ",\"end\":%" PRId64 "},",
                      (int64_t)(sheet->samples[0].mono_ns - origin_ns),
                      (int64_t)(sheet->samples[sheet->count - 1].mono_ns - origin_ns));
    page_json_text(out, "name", track->name);
    page_json_text(out, "event", track->schema.columns[0].name);
    pl_buf_str(out, "\"method\":[");
    out->failed |= !hot_tell_method(profile, add_sentence, out);
    page_json_close(out, ']');
    pl_buf_str(out, "\"problems\":[");
    out->failed |= !hot_tell_files(profile, add_sentence, out);
    page_json_close(out, ']');
    pl_buf_str(out, "\"losses\":[");
    for (const struct loss *loss = sheet->losses; loss && loss < sheet->losses + sheet->loss_count;
         loss++)
        pl_buf_printf(out,
                      "{\"from\":%" PRId64 ",\"to\":%" PRId64 ",\"gaps\":%" PRIu64
                      ",\"lost\":%" PRIu64 ",\"throttles\":%" PRIu64 "},",
                      (int64_t)(loss->from_ns - origin_ns), (int64_t)(loss->to_ns - origin_ns),
                      loss->gaps, loss->lost, loss->throttles);
    page_json_close(out, ']');
    pl_buf_str(out, "\"samples\":[");
    for (size_t i = 0; i < sheet->count; i++) {
        const struct kept *kept = &sheet->samples[i];

        pl_buf_printf(out, "%" PRId64 ",%" PRIu64 ",%zu,%zu,%zu,",
                      (int64_t)(kept->mono_ns - last_ns), kept->weight, kept->who,
                      number_node(sheet, kept->stack), number_line(sheet, kept->stack->lines[0]));
        last_ns = kept->mono_ns;
    }
    page_json_close(out, ']');
    add_list(out, "processes", &sheet->processes);
    add_list(out, "functions", &sheet->functions);
    add_list(out, "lines", &sheet->lines);
    add_list(out, "nodes", &sheet->nodes);
    page_json_close(out, '}');
}

static void clear_sheet(struct sheet *sheet)
{
    struct list *lists[] = {&sheet->processes, &sheet->functions, &sheet->lines, &sheet->nodes};

    for (size_t i = 0; i < PL_COUNT(lists); i++) {
        pl_map_clear(&lists[i]->numbers, free);
        pl_buf_free(&lists[i]->json);
    }
    pl_buf_free(&sheet->key);
    free(sheet->samples);
    free(sheet->losses);
}

int hot_page_write(struct pl_buf *out, struct pl_tape *tape, const struct cli_selection *selection,
                   const uint64_t *origins, struct pl_error *error)
{
    struct sheet *sheets = calloc(tape->track_count + 1, sizeof(*sheets));
    struct hot hot = {0};

    if (!sheets)
        return pl_no_memory(error);
    int result = hot_read(&hot, tape, selection, take, sheets, error);
    for (size_t i = 0, run = 0; i < hot.count; i++) {
        while (tape->runs[run] != tape->tracks[i]->run)
            run++;
        if (!result && tape->tracks[i]->profile.is_profile)
            add_profile(out, &sheets[i], &hot.profiles[i], run, origins[run]);
        clear_sheet(&sheets[i]);
    }
    free(sheets);
    hot_clear(&hot);
    return !result && out->failed ? pl_no_memory(error) : result;
}
