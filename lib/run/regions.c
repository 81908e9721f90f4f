/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/regions.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/extreme.h"
#include "run/parts.h"
#include "trace/region_probes.h"
#include "trace/region_source.h"

#define ITT_COLLECTOR PL_LIBEXECDIR "/pmulua-itt.so"

struct state {
    struct pl_board board;
    struct pl_strings variables;
};

struct keys {
    struct pl_watch_spec spec;
    struct pl_strings functions;
};

static int add_counter(struct pl_board *board, struct perf_event_attr attr)
{
    _Static_assert(sizeof(attr) <= sizeof(board->shared->attrs[0]), "an attr fits the board");
    attr.size = sizeof(attr);
    attr.read_format =
        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.disabled = !board->counters;
    attr.pinned &= !board->counters;
    memcpy(board->shared->attrs[board->counters], &attr, sizeof(attr));
    return (int)board->counters++;
}

/* One group, so that one read gives all. The hardware's come first, as a leader may have to. */
static int choose_counters(struct pl_watch *watch, struct pl_board *board, struct pl_error *error)
{
    const struct pl_plan *plan = &watch->plan;
    const struct pl_event *events = watch->events.items;
    /* A thread that moved to another kind of core as it read a counter's register would crash. */
    bool direct = plan->group_count == 2 && !plan->groups[1].led && plan->core_kinds < 2;
    bool any = false;

    if (plan->group_count > 2)
        return pl_fail(error, E2BIG,
                       "events: a region's events are counted as one group, and these need %zu; "
                       "name fewer, without braces, and all of one PMU, as in cpu_core/cycles/",
                       plan->group_count - 1);
    for (size_t g = plan->group_count; g-- > 0;) {
        for (size_t i = 0; i < plan->groups[g].count; i++) {
            size_t at = plan->groups[g].columns[i];

            if (at < board->calls)
                board->events[at].value = add_counter(board, events[at].attr);
        }
    }
    if (!board->counters) { /* a clock is the time for which the group was enabled */
        struct perf_event_attr attr = pl_software_attr(PERF_COUNT_SW_DUMMY);

        attr.exclude_kernel = attr.exclude_hv = 1;
        add_counter(board, attr);
    }
    for (size_t i = 0; i < board->calls; i++) {
        const struct pl_plan_column *column = &plan->columns[i];

        if (column->origin == PL_FROM_CLOCK)
            board->events[i].value = (int)board->counters;
        else if (column->origin == PL_FROM_TWIN)
            board->events[i].value = board->events[column->twin].value;
        any |= board->events[i].value >= 0;
        direct &= board->events[i].value < 0 || events[i].on_core;
    }
    board->shared->counters = (uint32_t)board->counters;
    board->shared->direct = direct;
    return any ? 0
               : pl_fail(error, ENODEV, "nothing is left to count: cannot count \"%s\": %s",
                         events[0].name, plan->columns[0].problem);
}

/* An event that cannot be counted has no least and no most. */
static int share_problems(struct pl_watch *watch, const struct pl_board *board,
                          struct pl_error *error)
{
    struct pl_plan_column *columns = watch->plan.columns;
    bool any = false;

    for (size_t i = 0; i < board->calls; i++) {
        size_t least = board->events[i].least;

        for (size_t at = least; least && columns[i].problem && at < least + 2; at++) {
            free(columns[at].problem);
            if (!(columns[at].problem = strdup(columns[i].problem)))
                return pl_no_memory(error);
            any = true;
        }
    }
    return any ? pl_columns_apply_plan(watch, error) : 0;
}

static int open_regions(struct pl_watch *watch, struct pl_source_config *config,
                        struct pl_error *error)
{
    struct state *state = watch->sampling_state;
    int result = choose_counters(watch, &state->board, error);

    config->ops = &pl_region_source;
    config->board = &state->board;
    return result ? result : share_problems(watch, &state->board, error);
}

static int check(struct pl_watch *watch, size_t *descriptors, struct pl_error *error)
{
    struct pl_board board = ((struct state *)watch->sampling_state)->board;
    struct pl_source_config config = {.spec = &watch->spec, .board = &board};

    board.shared = NULL;
    board.counters = 0;
    *descriptors = pl_region_source.descriptors(&watch->spec, &watch->plan);
    int result = pl_board_open(&board, error);
    if (!result)
        result = choose_counters(watch, &board, error);
    if (!result)
        result = share_problems(watch, &board, error);
    if (!result && board.functions.count)
        result = pl_probes_check(&config, descriptors, error);
    board.functions = (struct pl_strings){0}; /* they were borrowed */
    pl_board_close(&board);
    return result;
}

static void clear(struct pl_watch *watch)
{
    struct state *state = watch->sampling_state;

    pl_board_close(&state->board);
    pl_strings_clear(&state->variables);
    free(state);
}

static const struct pl_sampling_ops ops = {
    .name = "regions", .open = open_regions, .clear = clear, .check = check};

bool pl_is_regions(const struct pl_watch *watch)
{
    return watch->sampling == &ops;
}

static int share_board(struct pl_watch *watch, struct pl_error *error)
{
    struct state *state = watch->sampling_state;
    struct pl_strings *variables = &state->variables;
    char text[100];

    if (watch->launch->variables)
        return pl_fail(error, EINVAL, "%s: another pmu.regions has this command; make them one",
                       watch->where);
    int result = pl_board_open(&state->board, error);
    if (result)
        return result;
    watch->launch->variables = variables;
    watch->launch->kept_fd = state->board.fd;
    snprintf(text, sizeof(text), PMULUA_M_VARIABLE "=%d %d %" PRIu64, getpid(), state->board.fd,
             state->board.token);
    if (pl_strings_add(variables, text) ||
        (!access(ITT_COLLECTOR, R_OK) &&
         (pl_strings_add(variables, "INTEL_LIBITTNOTIFY64=" ITT_COLLECTOR) ||
          pl_strings_add(variables, "INTEL_ITTNOTIFY_GROUPS=structure"))))
        return pl_no_memory(error);
    return 0;
}

int pl_regions_prepare(struct pmulua_session *session)
{
    int result = 0;

    for (size_t i = 0; !result && i < session->watch_count; i++) {
        if (pl_is_regions(session->watches[i]))
            result = share_board(session->watches[i], &session->error);
    }
    return result;
}

/* After the last event's column. For the plan it is an event that counts nothing. */
static int add_column(struct pl_watch *watch, struct pl_column like, unsigned char extreme,
                      struct pl_error *error)
{
    struct pl_schema *schema = &watch->schema;
    struct pl_event *event = PL_PUSH(watch->events.items, watch->events.count);
    const char *suffix = !extreme ? "" : extreme == PL_OS_LEAST ? "_min" : "_max";

    if (!event)
        return pl_no_memory(error);
    *event = (struct pl_event){.attr = pl_software_attr(PERF_COUNT_SW_DUMMY),
                               .class = PL_EVENT_SOFTWARE,
                               .scale = like.scale,
                               .levels_given = true};
    event->attr.exclude_kernel = event->attr.exclude_hv = 1;
    if (asprintf(&event->name, "%s%s", like.name, suffix) < 0)
        event->name = NULL;
    if (!event->name || !PL_PUSH(schema->columns, schema->count))
        return pl_no_memory(error);
    struct pl_column *column = &schema->columns[schema->events];
    memmove(column + 1, column, (schema->count - 1 - schema->events) * sizeof(*column));
    *column = (struct pl_column){strdup(event->name), pl_escape_field(event->name),
                                 .is_level = extreme, .extreme = extreme,
                                 .scale = like.scale, .first = schema->readings++,
                                 .parts = 1,          .unit = like.unit ? strdup(like.unit) : NULL};
    for (size_t i = schema->events + 1; i < schema->count; i++) {
        for (size_t n = 0; n < schema->columns[i].input_count; n++)
            schema->columns[i].inputs[n].value +=
                schema->columns[i].inputs[n].value >= schema->events;
    }
    schema->events++;
    if (!column->name || !column->field)
        return pl_no_memory(error);
    for (const struct pl_column *other = schema->columns; other < schema->columns + schema->count;
         other++) {
        if (other != column && !strcmp(other->field, column->field))
            return pl_fail(
                error, EINVAL,
                "the column \"%.100s\" collides with one that regions have; choose another name",
                other->name);
    }
    return 0;
}

static int add_columns(struct pl_watch *watch, struct pl_board *board, struct pl_error *error)
{
    struct pl_schema *schema = &watch->schema;
    size_t events = schema->events;

    if (schema->readings > PMULUA_M_COUNTERS)
        return pl_fail(error, E2BIG, "events: regions take up to %d; name fewer",
                       PMULUA_M_COUNTERS);
    board->calls = schema->readings;
    for (size_t i = 0; i < board->calls; i++) {
        board->events[i].value = -1;
        if (watch->events.items[i].class == PL_EVENT_READING)
            return pl_fail(
                error, EINVAL,
                "events: a thread cannot count \"%.100s\" for itself; read it in a pmu.watch",
                watch->events.items[i].name);
    }
    int result = add_column(watch, (struct pl_column){(char[]){"calls"}, .scale = 1}, 0, error);
    for (size_t i = 0; !result && i < events; i++) {
        board->events[schema->columns[i].first].least = schema->readings;
        result = add_column(watch, schema->columns[i], PL_OS_LEAST, error);
        if (!result)
            result = add_column(watch, schema->columns[i], PL_OS_MOST, error);
    }
    struct pl_batch *totals = result ? NULL : pl_batch_new(schema->readings);
    if (!result && !(totals && pl_batch_row(totals, pl_batch_at(watch->totals, 0)->who)))
        result = pl_no_memory(error);
    pl_batch_free(result ? totals : watch->totals);
    if (!result)
        watch->totals = totals;
    return result;
}

static int settle(const struct pmulua_session *session, struct pl_watch_spec *spec,
                  struct pl_error *error)
{
    if (session->sealed)
        return pl_fail(error, EINVAL,
                       "the run has begun; declare regions at the top of the script");
    if (session->replay)
        return pl_fail(
            error, EINVAL,
            "pmu.regions cannot be replayed; read its recording with pmulua report or export");
    if (session->host == PMULUA_HOST_DAEMON)
        return pl_fail(
            error, EINVAL,
            "pmu.regions launches a command, which a daemon does not do; run it with pmulua");
    if (!spec->target.command.count && (!session->command.count || session->pids.count))
        return pl_fail(error, EINVAL,
                       "pmu.regions launches its program; give it command = { \"./app\" }, or put "
                       "one after -- and leave out -p");
    if (spec->per == PL_PER_DEFAULT)
        spec->per = PL_PER_THREAD;
    if (spec->per != PL_PER_THREAD && spec->per != PL_PER_NAME)
        return pl_fail(error, EINVAL,
                       "per: regions have a row for each \"thread\" or each \"name\"");
    spec->engine = PL_ENGINE_TASK;
    return 0;
}

static int set_functions(void *field, const struct pl_value *value, struct pl_error *error)
{
    const struct pl_strings *functions = field;
    int result = pl_set_strings(field, value, error);

    if (!result && functions->count > PL_MOST_FUNCTIONS)
        return pl_fail(error, E2BIG, "the limit is %d; name fewer", PL_MOST_FUNCTIONS);
    for (size_t i = 0; !result && i < functions->count; i++) {
        const char *name = pl_function_name(functions->items[i]);

        if (strstr(functions->items[i], "::"))
            return pl_fail(error, EINVAL, "give \"%.200s\" by its mangled name, as nm lists it",
                           functions->items[i]);
        for (size_t j = 0; j < i; j++) {
            if (!strcmp(name, pl_function_name(functions->items[j])))
                return pl_fail(error, EINVAL, "\"%.200s\" is there twice; leave one out", name);
        }
    }
    return result;
}

int pl_declare_regions(struct pmulua_session *session, const struct pl_value *table,
                       const char *where, struct pl_watch **watch)
{
    static const struct pl_key own[] = {
        {"functions", set_functions, offsetof(struct keys, functions)}, {0}};
    static const char *const shared[] = {
        "name", "command", "per",        "events", "metrics", "every",       "duration", "start",
        "stop", "zeros",   "max_series", "output", "on_row",  "on_interval", NULL};
    struct pl_error *error = &session->error;
    struct keys keys = {0};
    int result = pl_watch_spec_parse_as(&keys, own, shared, table, error);

    if (!result)
        result = settle(session, &keys.spec, error);
    if (!result)
        result = pl_declare_spec(session, &keys.spec, where, watch);
    pl_watch_spec_clear(&keys.spec);
    struct state *state = result ? NULL : calloc(1, sizeof(*state));
    if (!state)
        pl_strings_clear(&keys.functions);
    if (result)
        return result;
    if (state) {
        state->board = (struct pl_board){.fd = -1, .functions = keys.functions};
        (*watch)->sampling = &ops;
        (*watch)->sampling_state = state;
    }
    result = state ? add_columns(*watch, &state->board, error) : pl_no_memory(error);
    if (result) /* a script may catch the error and go on */
        pl_watch_free(session->watches[--session->watch_count]);
    return result;
}
