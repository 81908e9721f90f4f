/* SPDX-License-Identifier: GPL-2.0-only */
/* perf script --dlfilter pmulua.so --dlarg SCRIPT: gives a perf.data's tracepoints to a script. */
#include <stdio.h>
#include <stdlib.h>

#pragma GCC visibility push(default)
#include <perf/perf_dlfilter.h>
struct perf_dlfilter_fns perf_dlfilter_fns; /* perf fills it in */
#pragma GCC visibility pop

#include "data.h"
#include "relay.h"

enum {
    DROP = 1, /* perf prints no line for the sample */
    FAILURE = 1,
    BAD_USAGE = 2,
    LONGEST_NAME = 63,
    MOST_DATA = 1 << 16
};

/* One of the file's events. */
struct event {
    const struct pl_tracepoint *tracepoint;
    const struct pl_route *route; /* NULL if it is left out */
    bool has_cpu;
};

struct plugin {
    struct pmulua_session *session;
    struct pl_perf_data data;
    struct pl_relay relay;
    bool prompt;          /* the input may be a live pipe, so no sample waits for others */
    struct pl_map events; /* by the address of perf's attr */
    const struct perf_event_attr *last_attr;
    const struct event *last_event;
    bool told_of_tracefs, told_of_names;
    struct {
        struct pl_relayed head;
        char parts[MOST_DATA + 2 * (LONGEST_NAME + 1)];
    } current;
};

static void write_log(void *context, enum pmulua_level level, const char *line)
{
    (void)context;
    fflush(stdout);
    fprintf(stderr, "pmulua: %s%s\n", level == PMULUA_WARNING ? "warning: " : "", line);
}

/* perf ignores what `stop` returns, and would print its own guess at any other failure. */
static _Noreturn void fail(struct pmulua_session *session, int status)
{
    pl_log(&session->log, PMULUA_ERROR, "%s", session->error.text);
    exit(status);
}

static void check(struct pmulua_session *session, int result)
{
    if (result)
        fail(session, FAILURE);
}

/* The second line of a format is its id. */
static bool has_id(const struct pl_perf_format *format, uint64_t id)
{
    const char *line = memchr(format->text.at, '\n', format->text.size);
    char wanted[32];
    size_t size = (size_t)snprintf(wanted, sizeof(wanted), "\nID: %llu\n", (unsigned long long)id);

    return line && (size_t)(format->text.at + format->text.size - line) >= size &&
           !memcmp(line, wanted, size);
}

static int from_file(const struct pl_perf_data *data, uint64_t id, const char *name,
                     struct pl_tracepoint **tracepoint, struct pl_error *error)
{
    for (size_t i = 0; i < data->format_count; i++) {
        const struct pl_perf_format *format = &data->formats[i];

        if (has_id(format, id))
            return pl_tracepoint_parse(format->system, format->text.at, format->text.size,
                                       tracepoint, error);
    }
    return pl_fail(error, EINVAL, "the file lacks the format of %s; record it again", name);
}

static int from_tracefs(struct plugin *plugin, uint64_t id, const char *name,
                        struct pl_tracepoint **tracepoint, struct pl_error *error)
{
    int result = pl_tracepoint_load(id, name, tracepoint, error);
    size_t length = result ? 0 : strlen((*tracepoint)->name);

    if (!result && (strncmp(name, (*tracepoint)->name, length) || !strchr(":/", name[length]))) {
        result =
            pl_fail(error, EINVAL, "the id of %s is here that of %s", name, (*tracepoint)->name);
        pl_tracepoint_free(*tracepoint);
    }
    if (result)
        pl_error_prefix(error, "save perf's input and give it with -i, since the formats in it are "
                               "out of reach and this kernel's will not do: ");
    else if (!plugin->told_of_tracefs)
        pl_log(&plugin->session->log, PMULUA_WARNING,
               "the formats in perf's input are out of reach, so fields are read as this kernel "
               "lays them out; if it was recorded on another, save it and give it with -i");
    plugin->told_of_tracefs = true;
    return result;
}

static struct event *add_event(struct plugin *plugin, const struct perf_event_attr *attr,
                               const char *name)
{
    struct pmulua_session *session = plugin->session;
    struct event *event = calloc(1, sizeof(*event));
    struct pl_tracepoint *tracepoint = NULL;

    check(session, pl_relay_drain(&plugin->relay));
    if (!event || pl_map_add_id(&plugin->events, (uintptr_t)attr, event))
        check(session, pl_no_memory(&session->error));
    if (attr->type != PERF_TYPE_TRACEPOINT) {
        pl_log(&session->log, PMULUA_WARNING, "%s is not a tracepoint, so its samples are left out",
               name);
        return event;
    }
    check(session, plugin->data.format_count
                       ? from_file(&plugin->data, attr->config, name, &tracepoint, &session->error)
                       : from_tracefs(plugin, attr->config, name, &tracepoint, &session->error));
    check(session, pl_perf_script_route(session, tracepoint, &event->route));
    event->tracepoint = tracepoint;
    event->has_cpu = attr->sample_type & PERF_SAMPLE_CPU;
    if (event->route && !(attr->sample_type & PERF_SAMPLE_TIME))
        check(session,
              pl_fail(&session->error, EINVAL,
                      "%s was recorded without times; record it with perf record -T", name));
    if (event->route && (attr->freq || attr->sample_period > 1))
        pl_log(
            &session->log, PMULUA_WARNING,
            "%s was sampled, so the file has only some of its events; record it without -c or -F",
            name);
    return event;
}

/* perf gives only the thread's name. */
static const char *process_name(struct plugin *plugin, const struct perf_dlfilter_sample *from,
                                const char *thread)
{
    if (from->pid == from->tid || from->pid < 0)
        return thread;
    const char *name = pl_perf_data_name(&plugin->data, from->pid, from->time);
    if (!name && !plugin->told_of_names)
        pl_log(&plugin->session->log, PMULUA_WARNING,
               "the name of process %d is out of reach, so its threads' names stand for it; give a "
               "file with -i that was recorded without -z or --threads",
               from->pid);
    plugin->told_of_names |= !name;
    return name ? name : thread;
}

/* Returns where in the sample it is. */
static uint32_t add_part(struct plugin *plugin, const void *part, size_t size, bool is_text)
{
    struct pl_sample *sample = &plugin->current.head.sample;
    uint32_t at = sample->size;
    char *end = mempcpy(plugin->current.parts + (at - sizeof(*sample)), part, size);

    if (is_text)
        *end = '\0';
    sample->size += (uint32_t)(size + is_text + 7) / 8 * 8;
    return at;
}

static void hand_on(struct plugin *plugin, const struct event *event,
                    const struct perf_dlfilter_sample *from, void *context)
{
    const struct perf_dlfilter_al *place = perf_dlfilter_fns.resolve_ip(context);
    const char *thread = !from->pid ? "idle" : place && place->comm ? place->comm : "";
    struct pl_sample *sample = &plugin->current.head.sample;
    const char *process = process_name(plugin, from, thread);

    *sample = (struct pl_sample){.size = sizeof(*sample),
                                 .unix_ns = from->time + plugin->data.unix_offset_ns,
                                 .mono_ns = from->time,
                                 .pid = from->pid,
                                 .tid = from->tid,
                                 .cpu = event->has_cpu ? from->cpu : -1,
                                 .amount = 1,
                                 .data_size = from->raw_size};
    sample->thread_at = add_part(plugin, thread, strnlen(thread, LONGEST_NAME), true);
    sample->process_at = process == thread
                             ? sample->thread_at
                             : add_part(plugin, process, strnlen(process, LONGEST_NAME), true);
    sample->data_at = add_part(plugin, from->raw_data, from->raw_size, false);
    if (plugin->prompt) {
        check(plugin->session, pl_perf_script_take(plugin->session, event->route, sample));
        return;
    }
    plugin->current.head.route = event->route;
    pl_buf_add(&plugin->relay.filling, &plugin->current,
               offsetof(struct pl_relayed, sample) + sample->size);
    check(plugin->session, pl_relay_offer(&plugin->relay));
}

static _Noreturn void refuse_sample(struct plugin *plugin, const struct event *event)
{
    check(plugin->session, pl_relay_drain(&plugin->relay));
    pl_error_set(&plugin->session->error, "a sample of %s does not fit %s", event->tracepoint->name,
                 plugin->data.format_count
                     ? "its format; the file is damaged, so record it again"
                     : "this kernel's format; save perf's input and give it with -i");
    fail(plugin->session, FAILURE);
}

int start(void **data, void *context)
{
    struct plugin *plugin = calloc(1, sizeof(*plugin));
    struct pmulua_session *session = pmulua_session_new(PMULUA_HOST_COMMAND);
    int count = 0;
    char **given = perf_dlfilter_fns.args(context, &count);
    char **args = calloc((size_t)count + 1, sizeof(*args));

    if (!plugin || !session || !args) {
        write_log(NULL, PMULUA_ERROR, "out of memory");
        exit(FAILURE);
    }
    *data = plugin;
    plugin->session = session;
    pmulua_session_on_log(session, write_log, NULL);
    if (count < 1) {
        pl_error_set(&session->error, "no script is given; add --dlarg script.lua");
        fail(session, BAD_USAGE);
    }
    check(session, pl_perf_data_open(&plugin->data, &session->error));
    check(session, pl_perf_script_open(session, plugin->data.dated));
    memcpy(args, given, (size_t)count * sizeof(*args));
    int result = pmulua_session_load(session, args[0], args + 1);
    free(args);
    if (result == -ECANCELED)
        exit(pmulua_session_status(session));
    if (result)
        fail(session, BAD_USAGE);
    plugin->prompt = !plugin->data.file.at;
    check(session, pl_relay_start(&plugin->relay, session));
    pl_perf_script_start(session);
    return 0;
}

int stop(void *data, void *context)
{
    struct plugin *plugin = data;

    (void)context;
    if (!plugin) /* perf has failed before it began */
        return 0;
    check(plugin->session, pl_relay_drain(&plugin->relay));
    pl_relay_end(&plugin->relay);
    int status = pl_perf_script_end(plugin->session);
    pmulua_session_free(plugin->session);
    pl_perf_data_close(&plugin->data);
    pl_map_clear(&plugin->events, free);
    free(plugin);
    if (fflush(stdout) || ferror(stdout)) {
        write_log(NULL, PMULUA_ERROR, "some of what the script printed could not be written");
        status = FAILURE;
    }
    if (status)
        exit(status);
    return 0;
}

/* Not filter_event_early, which would pass over perf's own --time, --cpu, --pid and --comms. */
int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *context)
{
    struct plugin *plugin = data;
    struct pmulua_session *session = plugin->session;
    const struct perf_event_attr *attr = perf_dlfilter_fns.attr(context);
    const struct event *event = attr == plugin->last_attr
                                    ? plugin->last_event
                                    : pl_map_find_id(&plugin->events, (uintptr_t)attr);

    if (session->stopping) { /* a dlfilter has no other way to end perf without an error */
        stop(plugin, context);
        exit(0);
    }
    if (!event)
        event = add_event(plugin, attr, sample->event);
    plugin->last_attr = attr;
    plugin->last_event = event;
    if (!event->route)
        return DROP;
    if (sample->raw_size > MOST_DATA ||
        !pl_tracepoint_fits(event->tracepoint, sample->raw_data, sample->raw_size))
        refuse_sample(plugin, event);
    hand_on(plugin, event, sample, context);
    return DROP;
}

const char *filter_description(const char **long_description)
{
    *long_description = "The first --dlarg is a pmulua script, and the rest are its arguments.";
    return "Run a Lua script's handlers on tracepoints";
}
