/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "run/profile_maps.h"
#include "run/profile_period.h"
#include "run/replay.h"
#include "target/procfs.h"
#include "trace/stream.h"

enum {
    MOST_PRECISE = 3,
    SHORTEST_PERIOD = 10000, /* of a clock: the kernel waits so long, whatever it is asked */
    RING_BYTES = 4 << 20
};

struct keys {
    struct pl_watch_spec spec;
    char *event;
    bool stacks, is_time; /* the period was written as a duration */
    struct pl_rate rate;
    unsigned precise; /* 1 more than what was given, or 0 */
};

struct state {
    struct keys keys;
    struct pl_profile profile;
    struct pl_stream_config stream;
    unsigned char precise[PL_MAX_EVENTS]; /* for each kind of core */
    struct pl_maps maps;
    bool user_only; /* for want of privilege */
    bool warned_of_kernel, warned_of_jit;
    uint64_t throttled;
};

static int set_period(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct keys *keys = field;
    unsigned whole = 0;

    if ((keys->is_time = value->type == PL_STRING))
        return pl_set_duration(&keys->rate.period, value, error);
    int result = pl_value_whole(value, 1, 4e9, &whole, error);
    keys->rate.period = whole;
    return result;
}

static int set_frequency(void *field, const struct pl_value *value, struct pl_error *error)
{
    return pl_value_whole(value, 1, PL_MOST_FREQUENCY, field, error);
}

static int set_precise(void *field, const struct pl_value *value, struct pl_error *error)
{
    int result = pl_value_whole(value, 0, MOST_PRECISE, field, error);

    ++*(unsigned *)field;
    return result;
}

static void tune(void *context, size_t reading, struct perf_event_attr *attr)
{
    const struct state *state = context;

    attr->freq = !state->profile.period;
    attr->sample_period = attr->freq ? state->profile.frequency : state->profile.period;
    attr->precise_ip = state->precise[reading] & MOST_PRECISE;
    /* An idle CPU has no code to blame, and its ticks would get the event throttled. */
    attr->exclude_idle |= state->profile.skid == PL_SKID_TIMER;
    /* The plan leaves a clock's attr alone, since counting one opens nothing. */
    if (state->user_only)
        attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = 1;
}

/* Tried as the stream will open it, since some PMUs are precise only for whole CPUs. */
static bool opens(struct state *state, const struct pl_source_config *config, size_t reading)
{
    const struct pl_plan *plan = config->plan;
    const struct pl_ids *cpus = &plan->groups[pl_plan_group_of(plan, reading)].cpus;
    struct perf_event_attr attr = plan->events->items[reading].attr;
    struct pl_group *group = NULL;
    struct pl_ids online = {0};
    struct pl_error ignored;

    if (!cpus->count && !pl_probe_online_cpus(&online, &ignored))
        cpus = &online;
    int cpu = cpus->count ? (int)cpus->items[0] : 0;
    pl_ids_clear(&online);
    attr.sample_type = PERF_SAMPLE_IP | (state->profile.stacks ? PERF_SAMPLE_CALLCHAIN : 0);
    tune(state, reading, &attr);
    bool by_task =
        plan->access < PL_ACCESS_CPUS || (config->command_pid && !config->spec->target.cpus.count);
    int result = by_task ? pl_group_open(&group, &attr, 1, 0, -1, NULL)
                         : pl_group_open(&group, &attr, 1, -1, cpu, NULL);
    pl_group_close(group);
    return !result;
}

static void choose_precision(struct state *state, const struct pl_source_config *config)
{
    struct pl_profile *profile = &state->profile;

    profile->precise = profile->precise_asked;
    for (size_t i = 0; i < config->plan->events->count; i++) {
        if (config->plan->columns[i].origin == PL_FROM_NOWHERE)
            continue;
        state->precise[i] = (unsigned char)profile->precise_asked;
        while (state->precise[i] && !opens(state, config, i))
            state->precise[i]--;
        profile->precise = MIN(profile->precise, state->precise[i]);
    }
}

static void announce(const struct pl_watch *watch, const struct pl_event *event)
{
    const struct pl_profile *profile = &((const struct state *)watch->sampling_state)->profile;
    struct pl_error rate = {"at each event"}, skid = {""};

    if (!profile->period)
        pl_error_set(&rate, "%" PRIu64 " times a second", profile->frequency);
    else if (profile->period > 1)
        pl_error_set(&rate, "every %" PRIu64 " %s", profile->period,
                     event->class == PL_EVENT_CLOCK ? "ns" : "events");
    if (event->class == PL_EVENT_HARDWARE)
        pl_error_set(&skid, ", at precise level %u of %u asked for%s", profile->precise,
                     profile->precise_asked,
                     profile->precise < 2 ? ", so a sample may land some instructions late" : "");
    pl_log(&watch->session->log, PMULUA_INFO, "%s: sampling %s %s%s", watch->spec.name, event->name,
           rate.text, skid.text);
}

static bool is_kept(const struct pl_watch *watch)
{
    for (size_t i = 0; i < watch->feed_count; i++) {
        if (watch->feeds[i].output.format->hit)
            return true;
    }
    return false;
}

static void read_processes(struct pl_maps *maps, const struct pl_target_spec *target)
{
    struct pl_ids all = {0};

    if (!pl_target_pid_count(target) || pl_target_has_children(target)) {
        pl_proc_list(0, &all);
        for (size_t i = 0; i < all.count; i++)
            pl_maps_read(maps, (int)all.items[i]);
        pl_ids_clear(&all);
        return;
    }
    for (size_t p = 0; p < target->process_count; p++) {
        for (size_t i = 0; i < target->processes[p].pids.count; i++)
            pl_maps_read(maps, (int)target->processes[p].pids.items[i]);
    }
}

static int open_profile(struct pl_watch *watch, struct pl_source_config *config,
                        struct pl_error *error)
{
    struct state *state = watch->sampling_state;
    const struct pl_event *event = &watch->events.items[0];
    int result = pl_period_choose(&state->keys.rate, event, &state->profile, error);

    if (result)
        return result;
    state->user_only = watch->plan.access == PL_ACCESS_USER && !event->levels_given;
    choose_precision(state, config);
    state->stream = (struct pl_stream_config){.stacks = state->profile.stacks && is_kept(watch),
                                              .maps = is_kept(watch),
                                              .without_self = event->class == PL_EVENT_SOFTWARE,
                                              .ring_bytes = RING_BYTES,
                                              .period = event->class == PL_EVENT_SOFTWARE &&
                                                                state->profile.period > 1
                                                            ? state->profile.period
                                                            : 0,
                                              .tune = tune,
                                              .context = state};
    config->ops = &pl_stream_source;
    config->stream = &state->stream;
    announce(watch, event);
    if (!state->stream.maps) {
        pl_log(&watch->session->log, PMULUA_WARNING,
               "%s: only a recording keeps samples; add output = pmu.record \"run.db\"",
               watch->spec.name);
        return 0;
    }
    state->maps.blind = watch->spec.target.cpus.count ||
                        (!config->command_pid && watch->plan.access < PL_ACCESS_CPUS);
    if (!config->command_pid)
        read_processes(&state->maps, &watch->spec.target);
    return 0;
}

static const char *text_at(const struct pl_sample *sample, uint32_t at)
{
    return at ? pl_sample_part(sample, at) : "";
}

static void warn(struct pl_watch *watch, struct state *state)
{
    const struct pl_code_names *kernel = &state->maps.kernel.names;

    if (kernel->read_ns && !kernel->count && !state->warned_of_kernel) {
        state->warned_of_kernel = true;
        pl_log(&watch->session->log, PMULUA_WARNING,
               "%s: the kernel's functions get no names, since /proc/kallsyms hides their "
               "addresses; grant CAP_SYSLOG, or lower kernel.kptr_restrict",
               watch->spec.name);
    }
    if (state->maps.distrusted_pid && !state->warned_of_jit) {
        state->warned_of_jit = true;
        pl_log(&watch->session->log, PMULUA_WARNING,
               "%s: /tmp/perf-%d.map is not read, since it is no plain file of that process's "
               "user or of root; remove it, and let the process write its own",
               watch->spec.name, state->maps.distrusted_pid);
    }
}

static void take(struct pl_watch *watch, const struct pl_sample *sample)
{
    struct state *state = watch->sampling_state;
    struct pl_frame frames[PL_DEEPEST_STACK];

    if (!state->stream.maps)
        return;
    if (sample->kind >= PL_SAMPLE_MAP) {
        pl_maps_note(&state->maps, sample);
        return;
    }
    struct pl_hit hit = {.unix_ns = sample->unix_ns,
                         .mono_ns = sample->mono_ns,
                         .weight = sample->amount,
                         .key = sample->key,
                         .pid = sample->pid,
                         .tid = sample->tid,
                         .cpu = sample->cpu,
                         .process = text_at(sample, sample->process_at),
                         .thread = text_at(sample, sample->thread_at),
                         .frames = frames};
    if (sample->kind == PL_SAMPLE_EVENT) {
        hit.exact = sample->misc & PERF_RECORD_MISC_EXACT_IP;
        hit.depth = pl_maps_resolve(&state->maps, sample, frames);
        warn(watch, state);
    } else {
        hit.kind = sample->kind == PL_SAMPLE_LOST ? PL_HIT_LOST : PL_HIT_THROTTLED;
        state->throttled += hit.kind == PL_HIT_THROTTLED;
    }
    for (size_t i = 0; i < watch->feed_count; i++) {
        struct pl_output *output = &watch->feeds[i].output;

        if (output->format->hit)
            output->format->hit(output, &hit);
    }
}

static void end(struct pl_watch *watch)
{
    struct state *state = watch->sampling_state;

    if (state->throttled)
        pl_log(&watch->session->log, PMULUA_WARNING,
               "%s: the kernel held samples back %" PRIu64
               " times, so busy code has too few; ask for a longer period",
               watch->spec.name, state->throttled);
    pl_maps_clear(&state->maps);
}

static void clear(struct pl_watch *watch)
{
    struct state *state = watch->sampling_state;

    pl_maps_clear(&state->maps);
    free(state);
}

static int check(struct pl_watch *watch, size_t *descriptors, struct pl_error *error)
{
    struct state *state = watch->sampling_state;

    *descriptors = pl_stream_source.descriptors(&watch->spec, &watch->plan);
    return pl_period_choose(&state->keys.rate, watch->events.items, &state->profile, error);
}

static const struct pl_sampling_ops ops = {.name = "profile",
                                           .open = open_profile,
                                           .take = take,
                                           .end = end,
                                           .clear = clear,
                                           .check = check};

struct pl_profile pl_profile_of(const struct pl_watch *watch)
{
    return watch->sampling == &ops && !watch->head
               ? ((const struct state *)watch->sampling_state)->profile
               : (struct pl_profile){0};
}

/* Some virtual machines count cycles, but give no interrupts for them. */
static const char *usual_event(struct pmulua_session *session)
{
    struct pl_error why;

    if (session->replay)
        return pl_replay_has_event(session, "cpu-clock", &why) ? "cpu-clock" : "cycles";
    struct perf_event_attr attr = pl_software_attr(PERF_COUNT_HW_CPU_CYCLES);
    struct pl_group *group = NULL;

    attr.type = PERF_TYPE_HARDWARE;
    attr.sample_period = PL_USUAL_CYCLES;
    attr.exclude_kernel = attr.exclude_hv = 1;
    int result = pl_group_open(&group, &attr, 1, 0, -1, NULL);
    pl_group_close(group);
    return result ? "cpu-clock" : "cycles";
}

static int check_event(const struct keys *keys, const struct pl_event_list *events,
                       struct pl_error *error)
{
    const struct pl_event *event = &events->items[0];

    for (size_t i = 1; i < events->count; i++) {
        if (!events->items[i].continues)
            return pl_fail(error, EINVAL, "event: a profile samples one; declare one for each");
    }
    if (event->class == PL_EVENT_UNCORE || event->class == PL_EVENT_READING ||
        pl_event_is_dummy(event))
        return pl_fail(error, EINVAL,
                       "event: no instruction causes \"%s\", so it cannot be sampled; count it "
                       "with pmu.watch",
                       event->name);
    if (keys->is_time && event->class != PL_EVENT_CLOCK)
        return pl_fail(error, EINVAL,
                       "period: \"%s\" is no clock; give a number of events, or a frequency",
                       event->name);
    if (keys->rate.period && event->class == PL_EVENT_CLOCK &&
        (keys->rate.period < SHORTEST_PERIOD || keys->rate.period > 3600 * PL_SECOND))
        return pl_fail(error, EINVAL,
                       "period: a clock's is from \"10us\" to \"1h\", and a number is nanoseconds; "
                       "write it as in \"2ms\"");
    return 0;
}

/* Before the watch is declared, since a script may go on after an error. */
static int settle_event(struct pmulua_session *session, struct keys *keys)
{
    struct pl_column_specs *columns = &keys->spec.events;
    struct pl_error *error = &session->error;
    struct pl_event_list events = {0};

    if (keys->rate.period && keys->rate.frequency)
        return pl_fail(error, EINVAL, "period and frequency are both given; leave one out");
    if (pl_column_specs_add(columns, keys->event ? keys->event : usual_event(session), error))
        return -ENOMEM;
    if (session->replay)
        return 0;
    int result = pl_event_parse(&events, columns->items->text, &session->names, error);
    if (!result)
        result = check_event(keys, &events, error);
    pl_event_list_clear(&events);
    return result;
}

static void describe(struct state *state, struct pl_event_list *events)
{
    const struct pl_event *event = &events->items[0];
    bool is_hardware = event->class == PL_EVENT_HARDWARE;

    state->profile = (struct pl_profile){
        .is_profile = true,
        .stacks = state->keys.stacks,
        .precise_asked = !is_hardware             ? 0
                         : state->keys.precise    ? state->keys.precise - 1
                         : event->attr.precise_ip ? (unsigned)event->attr.precise_ip
                                                  : MOST_PRECISE,
        .skid = event->class == PL_EVENT_CLOCK                            ? PL_SKID_TIMER
                : is_hardware || event->attr.type == PERF_TYPE_BREAKPOINT ? PL_SKID_SOME
                                                                          : PL_SKID_NONE};
    /* The plan tries the event as a counter, which cannot be precise. */
    for (size_t i = 0; i < events->count; i++)
        events->items[i].attr.precise_ip = 0;
}

int pl_declare_profile(struct pmulua_session *session, const struct pl_value *table,
                       const char *where, struct pl_watch **watch)
{
    static const struct pl_key own[] = {
        {"event", pl_set_string, offsetof(struct keys, event)},
        {"stacks", pl_set_boolean, offsetof(struct keys, stacks)},
        {"period", set_period, 0},
        {"frequency", set_frequency, offsetof(struct keys, rate.frequency)},
        {"precise", set_precise, offsetof(struct keys, precise)},
        {0},
    };
    static const char *const shared[] = {"name",   "process",     "cgroup",     "command", "cpus",
                                         "per",    "every",       "duration",   "start",   "stop",
                                         "on_row", "on_interval", "max_series", "output",  NULL};
    struct state *state = calloc(1, sizeof(*state));

    if (!state)
        return pl_no_memory(&session->error);
    struct keys *keys = &state->keys;
    int result = pl_watch_spec_parse_as(keys, own, shared, table, &session->error);
    if (!result)
        result = settle_event(session, keys);
    keys->spec.sampled = true;
    if (!result)
        result = pl_declare_spec(session, &keys->spec, where, watch);
    pl_watch_spec_clear(&keys->spec);
    free(keys->event);
    keys->event = NULL;
    if (result) {
        free(state);
        return result;
    }
    (*watch)->sampling = &ops;
    (*watch)->sampling_state = state;
    if (!session->replay)
        describe(state, &(*watch)->events);
    return 0;
}
