/* SPDX-License-Identifier: GPL-2.0-only */
/* Folded stacks, as flame graph tools read them: "process;outer;inner EVENTS". */
#include <stdlib.h>

#include "base/escape.h"
#include "cli.h"
#include "export.h"
#include "hot.h"

struct line {
    uint64_t weight;
    char text[];
};

struct folder {
    struct export_job *job;
    struct pl_map lines; /* by text */
    struct pl_map known; /* the same, by process and stack, for the present tape */
    struct pl_buf key, text, name;
};

static const char *event_of(const struct pl_track *track)
{
    return track->schema.columns[0].name;
}

static int begin(struct export_job *job, struct pl_error *error)
{
    const struct pl_track *first = NULL;

    for (size_t t = 0; t < job->tape_count; t++) {
        for (size_t i = 0; i < job->tapes[t]->track_count; i++) {
            const struct pl_track *track = job->tapes[t]->tracks[i];

            if (!track->profile.is_profile || !export_is_named(job, track) ||
                (track->end_ns && !cli_selection_meets(&job->selection, track)))
                continue;
            first = first ? first : track;
            if (strcmp(event_of(first), event_of(track)) || strcmp(first->name, track->name))
                return pl_fail(error, EINVAL,
                               "folded stacks hold one profile, and here are %.100s of %.100s and "
                               "%.100s of %.100s; choose with --watch, or by time",
                               first->name, event_of(first), track->name, event_of(track));
        }
    }
    if (!first)
        return pl_fail(error, EINVAL,
                       "the format folded needs samples, and there are only counts here; record "
                       "with pmu.profile, or use csv, jsonl or perfetto");
    if (job->every_ns)
        return pl_fail(error, EINVAL, "folded stacks have no times, so leave out --every");
    return 0;
}

static void add_name(struct folder *folder, const char *name)
{
    pl_buf_clear(&folder->name);
    pl_escape_terminal(&folder->name, name);
    folder->text.failed |= folder->name.failed;
    for (size_t i = 0; i < folder->name.size; i++) {
        if (folder->name.data[i] == ';')
            pl_buf_str(&folder->text, "\\x3b");
        else
            pl_buf_char(&folder->text, folder->name.data[i]);
    }
}

static void add_function(struct folder *folder, const struct symbols_function *function)
{
    const char *module = basename(function->module->path);
    bool bracket = !function->known && *module != '[';

    pl_buf_str(&folder->text, bracket ? ";[" : ";");
    add_name(folder, function->known ? function->name : module);
    pl_buf_str(&folder->text, bracket ? "]" : "");
}

static struct line *line_of(struct folder *folder, const struct hot_sample *sample)
{
    struct pl_buf *text = &folder->text;

    pl_buf_clear(text);
    add_name(folder, *sample->hit->process ? sample->hit->process : "[unknown]");
    for (size_t i = sample->stack->depth; i--;)
        add_function(folder, sample->stack->lines[i]->function);
    if (!pl_buf_text(text))
        return NULL;
    struct line *line = pl_map_find_text(&folder->lines, text->data);
    if (line || !(line = calloc(1, sizeof(*line) + text->size + 1)))
        return line;
    memcpy(line->text, text->data, text->size);
    if (!pl_map_add_text(&folder->lines, line->text, line))
        return line;
    free(line);
    return NULL;
}

static bool take(void *context, const struct hot_profile *profile, const struct hot_sample *sample)
{
    struct folder *folder = context;
    struct pl_buf *key = &folder->key;

    if (!sample->stack || !export_is_named(folder->job, profile->track))
        return true;
    pl_buf_clear(key);
    pl_buf_add(key, &sample->hit->stack, sizeof(sample->hit->stack));
    pl_buf_str(key, sample->hit->process);
    if (key->failed)
        return false;
    struct line *line = pl_map_find(&folder->known, key->data, key->size);
    if (!line && (!(line = line_of(folder, sample)) ||
                  pl_map_add(&folder->known, key->data, key->size, line)))
        return false;
    line->weight += sample->hit->weight;
    return true;
}

static void warn(void *context, const char *topic, const char *text)
{
    (void)context;
    (void)topic;
    cli_error("warning: %s", text);
}

static int fold_tape(struct folder *folder, struct pl_tape *tape, struct pl_error *error)
{
    struct hot hot = {0};
    int result = hot_read(&hot, tape, &folder->job->selection, take, folder, error);

    for (size_t i = 0; !result && i < hot.count; i++) {
        const struct hot_profile *profile = &hot.profiles[i];

        if (export_is_named(folder->job, profile->track) &&
            !(hot_tell_losses(profile, warn, NULL) && hot_tell_files(profile, warn, NULL)))
            result = pl_no_memory(error);
    }
    pl_map_clear(&folder->known, NULL);
    hot_clear(&hot);
    return result;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp((*(struct line *const *)a)->text, (*(struct line *const *)b)->text);
}

static int write_lines(struct folder *folder, struct pl_error *error)
{
    struct line *line, **lines = calloc(pl_map_count(&folder->lines) + 1, sizeof(*lines));
    struct pl_buf *text = &folder->text;
    size_t count = 0;

    if (!lines)
        return pl_no_memory(error);
    PL_MAP_EACH(line, &folder->lines)
        lines[count++] = line;
    qsort(lines, count, sizeof(*lines), compare_lines);
    for (size_t i = 0; i < count; i++) {
        pl_buf_clear(text);
        pl_buf_printf(text, "%s %llu\n", lines[i]->text, (unsigned long long)lines[i]->weight);
        if (text->failed || !cli_outfile_write(&folder->job->out, text->data, text->size))
            break;
    }
    free(lines);
    if (!count)
        cli_error("warning: there are no stacks, because no sample is of that time and process");
    return text->failed ? pl_no_memory(error) : 0;
}

static int write_all(struct export_job *job, struct pl_error *error)
{
    struct folder folder = {.job = job};
    int result = 0;

    for (size_t i = 0; !result && i < job->tape_count; i++)
        result = fold_tape(&folder, job->tapes[i], error);
    if (!result)
        result = write_lines(&folder, error);
    pl_map_clear(&folder.lines, free);
    pl_buf_free(&folder.key);
    pl_buf_free(&folder.text);
    pl_buf_free(&folder.name);
    return result;
}

static void clear(struct export_job *job)
{
    (void)job;
}

const struct export_format export_folded = {"folded", begin, .clear = clear, .all = write_all};
