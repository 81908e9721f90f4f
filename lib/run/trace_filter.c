/* SPDX-License-Identifier: GPL-2.0-only */
/* A trace's filter. The kernel parses it, but says no more of a bad one than EINVAL. */
#include <ctype.h>
#include <sys/ioctl.h>

#include "run/trace.h"
#include "trace/bundle.h"

enum {
    LONGEST_FILTER = 4095, /* the kernel's */
    LONGEST_LIST = 600
};

static bool is_word(const char *name, const char *word, size_t size)
{
    return strlen(name) == size && !strncmp(name, word, size);
}

static bool has_field(const struct pl_tracepoint *tracepoint, const char *word, size_t size)
{
    static const char *const generic[] = {"CPU",  "cpu",  "common_cpu",
                                          "COMM", "comm", "common_comm"};
    bool found = false;

    for (size_t i = 0; i < PL_COUNT(generic); i++)
        found |= is_word(generic[i], word, size);
    for (size_t i = 0; i < tracepoint->count_with_common; i++)
        found |= is_word(tracepoint->fields[i].name, word, size);
    return found;
}

/* The first field that the filter names and the tracepoint lacks, or NULL. Each begins a test. */
static const char *find_lack(const char *at, const struct pl_tracepoint *tracepoint, size_t *size)
{
    for (bool begins = true; *at;) {
        const char *closing = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;

        for (*size = 0; isalnum((unsigned char)at[*size]) || at[*size] == '_';)
            ++*size;
        if (*size && begins && !has_field(tracepoint, at, *size))
            return at;
        bool joins = !strncmp(at, "&&", 2) || !strncmp(at, "||", 2);
        begins = joins || (begins && strchr("(! \t\r\n", *at));
        at = closing ? closing + 1 : at + (joins ? 2 : *size ? *size : 1);
    }
    return NULL;
}

/* Ends the message with the fields. */
static int list_fields(const struct pl_tracepoint *tracepoint, struct pl_error *error)
{
    struct pl_error start = *error;
    struct pl_buf names = {0};

    for (size_t i = 0; i < tracepoint->count && names.size < LONGEST_LIST; i++)
        pl_buf_printf(&names, "%s%s, ", tracepoint->fields[i].name,
                      tracepoint->fields[i].type == PL_TRACE_TEXT ? " (text)" : "");
    pl_error_set(error, "%s; the fields of %s are %scommon_pid", start.text, tracepoint->name,
                 pl_buf_text(&names) ? names.data : "");
    pl_buf_free(&names);
    return -EINVAL;
}

/* What one text names. A filter that fits none of it is a mistake. */
static int choose(struct pl_trace *trace, const char *text, const struct pl_event_list *events,
                  struct pl_strings *chosen, struct pl_error *error)
{
    struct pl_strings kept = {0};
    int result = 0;

    for (size_t i = 0; !result && i < events->count; i++) {
        const struct pl_event *event = &events->items[i];
        struct pl_tracepoint *tracepoint = NULL;
        size_t size = 0;

        if (event->attr.type == PERF_TYPE_TRACEPOINT)
            result = pl_tracepoint_load(event->attr.config, event->name, &tracepoint, error);
        const char *lack = tracepoint ? find_lack(trace->filter, tracepoint, &size) : NULL;
        if (pl_strings_add(lack ? &trace->left_out : &kept, event->name))
            result = pl_no_memory(error);
        if (lack && !result && !kept.count && i + 1 == events->count) {
            if (i)
                pl_error_set(error,
                             "filter: no event of \"%.100s\" has all its fields, such as \"%.*s\"",
                             text, (int)size, lack);
            else
                pl_error_set(error, "filter: there is no field \"%.*s\"", (int)size, lack);
            result = list_fields(tracepoint, error);
        }
        pl_tracepoint_free(tracepoint);
    }
    if (!result && kept.count == events->count && pl_strings_add(chosen, text))
        result = pl_no_memory(error);
    for (size_t i = 0; !result && kept.count < events->count && i < kept.count; i++)
        result = pl_strings_add(chosen, kept.items[i]) ? pl_no_memory(error) : 0;
    pl_strings_clear(&kept);
    return result;
}

int pl_trace_filter_choose(struct pl_trace *trace, const struct pl_event_names *names,
                           struct pl_error *error)
{
    struct pl_strings chosen = {0};
    int result = 0;

    if (strlen(trace->filter) > LONGEST_FILTER)
        return pl_fail(error, E2BIG, "filter: the kernel's limit is %d bytes", LONGEST_FILTER);
    for (size_t i = 0; !result && i < trace->texts.count; i++) {
        struct pl_event_list events = {0};

        result = pl_event_parse(&events, trace->texts.items[i], names, error);
        if (!result)
            result = choose(trace, trace->texts.items[i], &events, &chosen, error);
        pl_event_list_clear(&events);
    }
    pl_strings_clear(&trace->texts);
    trace->texts = chosen;
    return result;
}

int pl_trace_filter_set(void *context, size_t reading, int fd, struct pl_error *error)
{
    const struct pl_trace *trace = context;

    if (pl_bundle_carries(trace->bundle, reading)) {
        struct pl_buf calls = {0};

        /* It only saves work: what it would hold back has no route. */
        pl_bundle_filter(trace->bundle, reading, &calls);
        if (pl_buf_text(&calls))
            ioctl(fd, PERF_EVENT_IOC_SET_FILTER, calls.data);
        pl_buf_free(&calls);
    }
    if (!trace->filter || !ioctl(fd, PERF_EVENT_IOC_SET_FILTER, trace->filter))
        return 0;
    /* For a stray quote or bracket, the kernel's parser gives -1, -2 or -3 in place of an errno. */
    if (errno != EINVAL && errno != EPERM && errno != ENOENT && errno != ESRCH)
        return pl_fail(error, EINVAL, "filter: the kernel cannot set it: %s", strerror(errno));
    pl_error_set(error,
                 "filter: the kernel refuses \"%.150s\"; compare a number by == != < <= > >= &, or "
                 "text by == != ~, join tests by && or ||, and pair its brackets and quotes",
                 trace->filter);
    return list_fields(trace->events[reading].tracepoint, error);
}
