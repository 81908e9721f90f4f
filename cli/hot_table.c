/* SPDX-License-Identifier: GPL-2.0-only */
/* The hot functions as text, and what a reader must know to trust them. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/escape.h"
#include "hot.h"
#include "report_summary_grid.h"

enum {
    LEFT_OUT_KERNEL = 2,
    WIDEST_NAME = 60,
    TEXT_WIDTH = 98,
    TOPIC_WIDTH = 12
};

struct tally {
    const struct symbols_function *function;
    struct hot_sum own;
    double with_callees;
    const struct hot_stack *last; /* so that recursion counts once */
    struct pl_map lines;          /* of line_tally */
    struct hot_share share;
};

struct line_tally {
    const struct symbols_line *line;
    double weight;
};

static void *find_or_add(struct pl_map *map, const void *key, size_t size)
{
    void *value = pl_map_find_id(map, (uintptr_t)key);

    if (value || !(value = calloc(1, size)) || !pl_map_add_id(map, (uintptr_t)key, value))
        return value;
    free(value);
    return NULL;
}

static bool say_all(struct pl_buf *text, const char *topic, hot_say_fn *say, void *context)
{
    bool whole = pl_buf_text(text);

    if (whole)
        say(context, topic, text->data);
    pl_buf_free(text);
    return whole;
}

static const char *skid_text(const struct hot_profile *profile)
{
    const struct pl_profile *how = &profile->track->profile;

    if (how->skid == PL_SKID_NONE)
        return "The kernel raises this event in the code that causes it, so there is no skid.";
    if (how->skid == PL_SKID_TIMER)
        return "A timer finds where the CPU is, so functions and lines hold; but code that runs "
               "with interrupts off is charged to what follows it.";
    if (profile->exact && profile->exact == profile->sum.samples)
        return "The hardware vouches for every address, so there is no skid.";
    return "A sample may skid some instructions past its cause: trust large functions, and doubt "
           "lines and short functions. The intervals do not allow for that.";
}

bool hot_tell_method(const struct hot_profile *profile, hot_say_fn *say, void *context)
{
    const struct pl_track *track = profile->track;
    const struct pl_profile *how = &track->profile;
    struct pl_buf text = {0};

    if (how->period == 1)
        pl_buf_str(&text, "One sample for each event");
    else if (how->period)
        pl_buf_printf(&text, "One sample for every %s %s", summary_exact((double)how->period).text,
                      track->schema.columns[0].is_clock ? "ns" : "events");
    else
        pl_buf_printf(&text, "About %s samples a second, each weighted by its events",
                      summary_exact((double)how->frequency).text);
    pl_buf_str(&text, how->stacks ? ", with stacks." : ", without stacks.");
    double mean = profile->sum.weight / fmax(1, (double)profile->sum.samples);
    if (how->skid == PL_SKID_TIMER && how->period && mean > 1.1 * (double)how->period)
        pl_buf_printf(&text, " The timer often came late, so a sample stands for %s ns on average.",
                      summary_exact(round(mean)).text);
    if (track->codings && (track->codings[0].left_out & LEFT_OUT_KERNEL))
        pl_buf_str(&text, " The kernel was not sampled.");
    if (!say_all(&text, "sampling", say, context))
        return false;
    pl_buf_printf(&text, "Precise level %u", how->precise);
    if (how->precise_asked > how->precise)
        pl_buf_printf(&text, " (%u was asked for)", how->precise_asked);
    if (profile->exact && profile->exact < profile->sum.samples)
        pl_buf_printf(&text, "; %s of %s addresses are exact",
                      summary_exact((double)profile->exact).text,
                      summary_exact((double)profile->sum.samples).text);
    pl_buf_printf(&text, ". %s", skid_text(profile));
    return say_all(&text, "precision", say, context);
}

bool hot_tell_losses(const struct hot_profile *profile, hot_say_fn *say, void *context)
{
    struct pl_buf text = {0};

    if (profile->gaps) {
        pl_buf_printf(&text,
                      "%s samples were lost. Code that ran then has too small a share, which the "
                      "intervals do not allow for; sample less often.",
                      profile->lost ? summary_exact((double)profile->lost).text : "Some");
        if (!say_all(&text, "lost", say, context))
            return false;
    }
    if (!profile->throttles)
        return true;
    pl_buf_printf(&text,
                  "The kernel throttled sampling %s time%s. Code with the most events has too "
                  "small a share, which the intervals do not allow for; sample less often.",
                  summary_exact((double)profile->throttles).text,
                  profile->throttles == 1 ? "" : "s");
    return say_all(&text, "throttled", say, context);
}

bool hot_tell_files(const struct hot_profile *profile, hot_say_fn *say, void *context)
{
    struct pl_map told = {0};
    struct pl_buf text = {0};
    struct hot_stack *stack;
    bool whole = true;

    PL_MAP_EACH(stack, &profile->stacks) {
        for (size_t i = 0; whole && i < stack->depth; i++) {
            const struct symbols_module *module = stack->lines[i]->function->module;

            if (!module->problem[0] || pl_map_find_id(&told, (uintptr_t)module))
                continue;
            pl_buf_printf(&text, "%s %s, so its code has no names.", module->path, module->problem);
            whole = say_all(&text, "file", say, context) &&
                    !pl_map_add_id(&told, (uintptr_t)module, stack);
        }
    }
    pl_map_clear(&told, NULL);
    return whole;
}

/* Under its topic, and broken between words. */
static void add_paragraph(void *context, const char *topic, const char *text)
{
    struct pl_buf *out = context, safe = {0};
    size_t column = TOPIC_WIDTH - 1;

    pl_escape_terminal(&safe, text);
    pl_buf_printf(out, "  %-*s", TOPIC_WIDTH - 3, topic);
    for (const char *word = pl_buf_text(&safe); word && *word;) {
        size_t size = strcspn(word, " ");

        if (column >= TOPIC_WIDTH && column + size >= TEXT_WIDTH && strcmp(topic, "file")) {
            column = TOPIC_WIDTH - 1;
            pl_buf_printf(out, "\n%*s", (int)column, "");
        }
        pl_buf_printf(out, " %.*s", (int)size, word);
        column += size + 1;
        word += size + !!word[size];
    }
    pl_buf_char(out, '\n');
    out->failed |= safe.failed;
    pl_buf_free(&safe);
}

static bool add_stack(struct pl_map *tallies, const struct hot_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const struct symbols_line *line = stack->lines[i];
        struct tally *tally = find_or_add(tallies, line->function, sizeof(*tally));

        if (!tally)
            return false;
        tally->function = line->function;
        tally->with_callees += tally->last == stack ? 0 : stack->sum.weight;
        tally->last = stack;
        if (i)
            continue;
        tally->own.samples += stack->sum.samples;
        tally->own.weight += stack->sum.weight;
        tally->own.squares += stack->sum.squares;
        struct line_tally *place = find_or_add(&tally->lines, line, sizeof(*place));
        if (!place)
            return false;
        place->line = line;
        place->weight += stack->sum.weight;
    }
    return true;
}

static void free_tally(void *value)
{
    struct tally *tally = value;

    pl_map_clear(&tally->lines, free);
    free(tally);
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = *(struct tally *const *)left, *b = *(struct tally *const *)right;

    if (a->own.weight != b->own.weight)
        return a->own.weight > b->own.weight ? -1 : 1;
    return strcmp(a->function->name, b->function->name);
}

static void add_hottest_line(struct summary_grid *grid, const struct tally *tally)
{
    const struct line_tally *place, *best = NULL;

    PL_MAP_EACH(place, &tally->lines) {
        if (place->line->text[0] &&
            (!best || place->weight > best->weight ||
             (place->weight == best->weight && strcmp(place->line->text, best->line->text) < 0)))
            best = place;
    }
    if (best && tally->own.weight > 0)
        summary_grid_cell(grid, "%s (%.0f%%)", basename(best->line->text),
                          round(100 * best->weight / tally->own.weight));
    else
        summary_grid_cell(grid, "-");
}

/* A C++ name can fill a screen, so it loses its arguments first, and then its end. */
static void add_name(struct summary_grid *grid, const char *name, bool whole)
{
    char brief[WIDEST_NAME + 2] = "";
    const char *word = strstr(name, "operator");
    /* The brackets of some operators have no partners. */
    bool is_cpp = strstr(name, "::") && !(word && strspn(word + strlen("operator"), "<>-"));
    size_t size = 0, depth = 0;

    if (whole || strlen(name) <= WIDEST_NAME) {
        summary_grid_cell(grid, "%s", name);
        return;
    }
    for (; *name && size <= WIDEST_NAME; name++) {
        depth -= depth && (*name == '>' || *name == ')');
        if (!depth)
            brief[size++] = *name;
        depth += is_cpp && (*name == '<' || *name == '(');
    }
    if (size > WIDEST_NAME) {
        for (size = WIDEST_NAME - 3; size && (brief[size] & 0xc0) == 0x80;)
            size--;
    }
    summary_grid_cell(grid, "%.*s%s", (int)size, brief, brief[size] ? "..." : "");
}

/* Halves go up, as in the page. */
static double percent(double share)
{
    return round(1000 * share) / 10;
}

static void add_rows(struct pl_buf *out, const struct hot_profile *profile,
                     struct tally *const *ranks, size_t count, size_t top)
{
    static const char *const heads[] = {"share",        "",         "95% interval", "samples",
                                        "with callees", "function", "module",       "hottest line"};
    bool stacks = profile->track->profile.stacks, any_tie = false;
    struct summary_grid grid = {.columns = PL_COUNT(heads) - !stacks, .left = stacks ? 0xe2 : 0x72};
    size_t shown = top ? MIN(top, count) : count;
    double rest = 0;

    for (size_t i = 0; i < PL_COUNT(heads); i++) {
        if (stacks || i != 4)
            summary_grid_cell(&grid, "%s", heads[i]);
    }
    for (size_t i = 0; i < shown; i++) {
        const struct tally *tally = ranks[i];
        struct hot_share share = tally->share;
        bool tie = (i && hot_shares_overlap(share, ranks[i - 1]->share)) ||
                   (i + 1 < count && hot_shares_overlap(share, ranks[i + 1]->share));

        any_tie |= tie;
        summary_grid_cell(&grid, "%.1f%%", percent(share.value));
        summary_grid_cell(&grid, "%s", tie ? "~" : "");
        /* Rounded outwards, so that what is printed holds the interval. */
        summary_grid_cell(&grid, "%.1f-%.1f%%", floor(1000 * share.low + 1e-9) / 10,
                          ceil(1000 * share.high - 1e-9) / 10);
        summary_grid_cell(&grid, "%s", summary_exact((double)tally->own.samples).text);
        if (stacks)
            summary_grid_cell(&grid, "%.1f%%",
                              percent(tally->with_callees / fmax(1, profile->sum.weight)));
        add_name(&grid, tally->function->name, !top);
        summary_grid_cell(&grid, "%s", basename(tally->function->module->path));
        add_hottest_line(&grid, tally);
    }
    pl_buf_char(out, '\n');
    summary_grid_write(out, &grid, NULL, 1, SIZE_MAX);
    for (size_t i = shown; i < count; i++)
        rest += ranks[i]->share.value;
    if (shown < count)
        pl_buf_printf(out, "  and %s more with %.1f%%, which --top 0 lists\n",
                      summary_exact((double)(count - shown)).text, 100 * rest);
    if (any_tie)
        pl_buf_str(out, "  ~ cannot be told apart from a neighbour: their intervals overlap\n");
}

static bool add_table(struct pl_buf *out, const struct hot_profile *profile, size_t top)
{
    struct pl_map tallies = {0};
    const struct hot_stack *stack;
    struct tally *tally, **ranks = NULL;
    size_t count = 0;
    bool whole = true;

    PL_MAP_EACH(stack, &profile->stacks)
        whole = whole && add_stack(&tallies, stack);
    if (whole && (ranks = calloc(pl_map_count(&tallies) + 1, sizeof(*ranks)))) {
        PL_MAP_EACH(tally, &tallies) {
            tally->share = hot_share_of(&tally->own, &profile->sum);
            if (tally->own.samples)
                ranks[count++] = tally;
        }
        qsort(ranks, count, sizeof(*ranks), compare_tallies);
        add_rows(out, profile, ranks, count, top);
    }
    whole = ranks;
    free(ranks);
    pl_map_clear(&tallies, free_tally);
    return whole;
}

void hot_table_write(struct pl_buf *out, const struct hot_profile *profile, size_t top)
{
    const struct pl_track *track = profile->track;
    double samples = (double)profile->sum.samples, effective = round(hot_effective(&profile->sum));

    if (!track->profile.is_profile)
        return;
    pl_buf_str(out, "\nHot functions of ");
    pl_escape_terminal(out, track->name);
    pl_buf_str(out, ", by ");
    pl_escape_terminal(out, track->schema.columns[0].name);
    pl_buf_printf(out, "\n  samples   %s", summary_exact(samples).text);
    if (effective < 0.99 * samples)
        pl_buf_printf(out, ", as telling as %s of equal weight", summary_exact(effective).text);
    pl_buf_str(out, profile->gaps || profile->throttles ? "\n" : "; none lost or throttled\n");
    if (!hot_tell_method(profile, add_paragraph, out) ||
        !hot_tell_losses(profile, add_paragraph, out) ||
        !hot_tell_files(profile, add_paragraph, out) ||
        (profile->sum.samples && !add_table(out, profile, top)))
        out->failed = true;
}
