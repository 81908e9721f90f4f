/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording as one web page: the frame that the build made, the rows, and their description. */
#include "report_page.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/escape.h"
#include "cli/page/frame.inc"
#include "hot.h"
#include "progress.h"

struct page {
    struct pl_tape *tape;
    const struct cli_selection *selection;
    FILE *out;
    struct cli_progress progress;
    struct page_lane *lanes; /* one for each track */
    uint64_t *origins;       /* for each run: where its first interval starts */
    struct moments {
        struct pl_buf json;
        uint64_t count;
    } marks, alerts;
    struct pl_buf profiles; /* JSON */
    struct pl_buf wanted;   /* a bool for each row of the present batch */
};

static size_t number_of(const struct page *page, const struct pl_run *run)
{
    size_t number = 0;

    while (page->tape->runs[number] != run)
        number++;
    return number;
}

static int prepare(struct page *page)
{
    const struct pl_tape *tape = page->tape;
    int result = 0;

    page->lanes = calloc(tape->track_count + 1, sizeof(*page->lanes));
    page->origins = calloc(tape->run_count + 1, sizeof(*page->origins));
    if (!page->lanes || !page->origins)
        return -ENOMEM;
    for (size_t i = 0; i < tape->track_count; i++) {
        const struct pl_track *track = tape->tracks[i];
        uint64_t *origin = &page->origins[number_of(page, track->run)];

        if (track->end_ns)
            *origin = *origin ? MIN(*origin, track->start_ns) : track->start_ns;
    }
    for (size_t i = 0; i < tape->run_count; i++)
        page->origins[i] = page->origins[i] ? page->origins[i] : tape->runs[i]->clocks.mono_ns;
    for (size_t i = 0; !result && i < tape->track_count; i++)
        result = page_lane_init(&page->lanes[i], tape->tracks[i],
                                page->origins[number_of(page, tape->tracks[i]->run)]);
    return result;
}

static int take_batch(struct page *page, const struct pl_entry *entry, bool writing)
{
    struct page_lane *lane = &page->lanes[entry->track->index];
    struct pl_batch *batch = entry->batch;

    pl_buf_clear(&page->wanted);
    for (size_t i = 0; i < batch->count; i++) {
        bool wanted = cli_selection_has_identity(page->selection, pl_batch_at(batch, i)->who);

        pl_buf_add(&page->wanted, &wanted, sizeof(wanted));
    }
    if (page->wanted.failed || page_lane_gather(lane, batch, (const bool *)page->wanted.data))
        return -ENOMEM;
    if (writing)
        return page_lane_write(lane, batch, page->out);
    page_lane_count(lane, batch);
    return 0;
}

static void take_moment(struct page *page, const struct pl_entry *entry)
{
    if (entry->kind == PL_ENTRY_MARK && page->marks.count++ < PAGE_MOST_MOMENTS) {
        size_t run = number_of(page, entry->run);

        page_json_mark(&page->marks.json, entry->mark, run, page->origins[run]);
    }
    if (entry->kind == PL_ENTRY_ALERT && page->alerts.count++ < PAGE_MOST_MOMENTS)
        page_json_alert(&page->alerts.json, entry->notice, &page->lanes[entry->track->index]);
}

/* A failure to write ends it early, and is for whoever closes the file to tell. */
static int read_tape(struct page *page, bool writing, struct pl_error *error)
{
    struct pl_tape *tape = page->tape;
    struct pl_entry entry;
    int result = tape->ops->rewind(tape, error);

    while (result >= 0 && !ferror(page->out) &&
           (result = tape->ops->next(tape, &entry, error)) > 0) {
        cli_progress_show(&page->progress, (writing + tape->progress) / 2);
        if (!cli_selection_has_entry(page->selection, &entry))
            continue;
        if (entry.kind == PL_ENTRY_BATCH && take_batch(page, &entry, writing))
            return pl_no_memory(error);
        if (!writing)
            take_moment(page, &entry);
    }
    return MIN(result, 0);
}

static void add_moments(struct pl_buf *out, const char *key, const struct moments *moments)
{
    pl_buf_printf(out, "\"%sCount\":%llu,\"%ss\":[", key, (unsigned long long)moments->count, key);
    pl_buf_add(out, moments->json.data, moments->json.size);
    page_json_close(out, ']');
    out->failed |= moments->json.failed;
}

static void add_option(struct pl_buf *out, const char *option, const char *text)
{
    if (!text)
        return;
    pl_buf_printf(out, "\"%s\",", option);
    pl_escape_json(out, text);
    pl_buf_char(out, ',');
}

static void describe(const struct page *page, struct pl_buf *out)
{
    const struct cli_selection *selection = page->selection;
    const struct pl_tape *tape = page->tape;

    pl_buf_str(out, "{\"options\":[");
    add_option(out, "--from", selection->from.text);
    add_option(out, "--to", selection->to.text);
    for (size_t i = 0; i < selection->glob_count; i++)
        add_option(out, "--process", selection->globs[i]);
    page_json_close(out, ']');
    pl_buf_str(out, "\"runs\":[");
    for (size_t i = 0; i < tape->run_count; i++)
        page_json_run(out, tape->runs[i], page->origins[i]);
    page_json_close(out, ']');
    pl_buf_str(out, "\"tracks\":[");
    for (size_t i = 0; i < tape->track_count; i++) {
        if (cli_selection_has_track(selection, tape->tracks[i]))
            page_json_lane(out, &page->lanes[i], number_of(page, tape->tracks[i]->run));
    }
    page_json_close(out, ']');
    pl_buf_str(out, "\"profiles\":[");
    pl_buf_add(out, page->profiles.data, page->profiles.size);
    page_json_close(out, ']');
    add_moments(out, "mark", &page->marks);
    add_moments(out, "alert", &page->alerts);
    pl_buf_str(out, "\"file\":");
    pl_escape_json(out, basename(tape->path));
    pl_buf_char(out, '}');
}

static int write_end(struct page *page)
{
    struct pl_buf json = {0};
    int result = 0;

    for (size_t i = 0; !result && i < page->tape->track_count; i++)
        result = page_lane_finish(&page->lanes[i], page->out);
    describe(page, &json);
    fputs("<script type=\"application/json\" id=\"recording\">", page->out);
    /* Nothing in a name can then end the element. */
    for (size_t i = 0; i < json.size; i++) {
        if (json.data[i] == '<')
            fputs("\\u003c", page->out);
        else
            putc(json.data[i], page->out);
    }
    fputs("</script>\n", page->out);
    fputs(frame_tail, page->out);
    result = json.failed ? -ENOMEM : result;
    pl_buf_free(&json);
    return result;
}

static int write_page(struct page *page, struct pl_error *error)
{
    int result = prepare(page) ? pl_no_memory(error) : read_tape(page, false, error);
    struct pl_buf profiles = {0};

    if (!result)
        result = hot_page_write(&profiles, page->tape, page->selection, page->origins, error);
    page->profiles = profiles;
    if (result)
        return result;
    page_lanes_plan(page->lanes, page->tape->track_count);
    fputs(frame_head, page->out);
    if ((result = read_tape(page, true, error)))
        return result;
    return write_end(page) ? pl_no_memory(error) : 0;
}

int report_write_page(struct pl_tape *tape, const struct cli_selection *selection, FILE *out,
                      struct pl_error *error)
{
    struct page page = {tape, selection, .out = out};

    if (!frame_head[0])
        return pl_fail(error, ENOTSUP,
                       "this pmulua was built without dygraphs, which draws the page's charts; "
                       "install libjs-dygraphs, then run configure and make again");
    cli_progress_begin(&page.progress, "drawing", out);
    int result = write_page(&page, error);
    cli_progress_erase(&page.progress);
    for (size_t i = 0; page.lanes && i < tape->track_count; i++)
        page_lane_clear(&page.lanes[i]);
    pl_buf_free(&page.marks.json);
    pl_buf_free(&page.alerts.json);
    pl_buf_free(&page.profiles);
    pl_buf_free(&page.wanted);
    free(page.lanes);
    free(page.origins);
    return result;
}
