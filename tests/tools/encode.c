/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * encode TEXT [NAME=TEXT | @FILE]...: prints the events of TEXT as JSON, after defining the names
 * and loading the files. In place of TEXT, "-" gives a short line for each line of the input, and
 * "--events" or "--metrics" one for each that the vendors' tables have here.
 */
#include <locale.h>
#include <stdio.h>

#include "base/buf.h"
#include "event/vendor.h"

static void add_text(struct pl_buf *out, const char *key, const char *text)
{
    pl_buf_printf(out, "\"%s\":%s", key, text ? "\"" : "null,");
    if (!text)
        return;
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ')
            pl_buf_printf(out, "\\u%04x", *text);
        else
            pl_buf_char(out, *text);
    }
    pl_buf_str(out, "\",");
}

static void add_attr(struct pl_buf *out, const struct perf_event_attr *attr)
{
#define FIELD(name) pl_buf_printf(out, ",\"" #name "\":%llu", (unsigned long long)attr->name)
    pl_buf_printf(out, "\"attr\":{\"type\":%u", attr->type);
    FIELD(size);
    FIELD(config);
    FIELD(config1);
    FIELD(config2);
#ifdef PERF_ATTR_SIZE_VER8
    FIELD(config3);
#endif
    FIELD(bp_type);
    FIELD(sample_period);
    FIELD(sample_type);
    FIELD(read_format);
    FIELD(disabled);
    FIELD(inherit);
    FIELD(enable_on_exec);
    FIELD(freq);
    FIELD(pinned);
    FIELD(exclusive);
    FIELD(exclude_user);
    FIELD(exclude_kernel);
    FIELD(exclude_hv);
    FIELD(exclude_idle);
    FIELD(exclude_host);
    FIELD(exclude_guest);
    FIELD(precise_ip);
    pl_buf_char(out, '}');
#undef FIELD
}

static void add_event(struct pl_buf *out, const struct pl_event *event)
{
    static const char *const classes[] = {
        [PL_EVENT_CLOCK] = "clock",
        [PL_EVENT_SOFTWARE] = "software",
        [PL_EVENT_HARDWARE] = "hardware",
        [PL_EVENT_UNCORE] = "uncore",
    };

    pl_buf_char(out, '{');
    add_text(out, "name", event->name);
    add_text(out, "class", classes[event->class]);
    add_text(out, "unit", event->unit);
    add_text(out, "cpus", event->cpus);
    add_text(out, "unavailable", event->unavailable);
    pl_buf_printf(out, "\"group\":%u,\"kernel_only\":%s,\"levels_given\":%s,\"guest_given\":%s,",
                  event->group, event->kernel_only ? "true" : "false",
                  event->levels_given ? "true" : "false", event->guest_given ? "true" : "false");
    pl_buf_str(out, "\"scale\":");
    pl_buf_number(out, event->scale);
    pl_buf_char(out, ',');
    add_attr(out, &event->attr);
    pl_buf_char(out, '}');
}

static int add_list(struct pl_buf *out, const char *text, const struct pl_event_names *names,
                    struct pl_error *error)
{
    struct pl_event_list list = {0};
    int status = pl_event_parse(&list, text, names, error);

    for (size_t i = 0; i < list.count; i++) {
        pl_buf_str(out, i ? ",\n " : "[");
        add_event(out, &list.items[i]);
    }
    pl_buf_str(out, "]\n");
    pl_event_list_clear(&list);
    return status;
}

/* Many at once, so it prints little: name or part, type, configs, scale, unit and reason. */
static void add_briefly(struct pl_buf *out, const struct pl_event *event)
{
    pl_buf_char(out, '{');
    add_text(out, "name", event->part ? event->part : event->name);
    add_text(out, "unit", event->unit);
    add_text(out, "unavailable", event->unavailable);
    pl_buf_printf(out, "\"code\":[%u,%llu,%llu,%llu],\"scale\":", event->attr.type,
                  event->attr.config, event->attr.config1, event->attr.config2);
    pl_buf_number(out, event->scale);
    pl_buf_char(out, '}');
}

static void add_each_line(struct pl_buf *out, const struct pl_event_names *names)
{
    for (char line[PL_EVENT_MAX_TEXT]; fgets(line, sizeof(line), stdin);) {
        struct pl_event_list list = {0};
        struct pl_error error;
        int status = pl_event_parse(&list, line, names, &error);

        pl_buf_char(out, '{');
        add_text(out, "error", status < 0 ? error.text : NULL);
        pl_buf_str(out, "\"events\":[");
        for (size_t i = 0; i < list.count; i++) {
            pl_buf_str(out, i ? "," : "");
            add_briefly(out, &list.items[i]);
        }
        pl_buf_str(out, "]}\n");
        pl_event_list_clear(&list);
    }
}

static int add_vendor_event(void *out, const struct pl_vendor_event *event)
{
    pl_buf_char(out, '{');
    add_text(out, "name", event->name);
    add_text(out, "pmu", event->pmu);
    add_text(out, "description", event->description);
    add_text(out, "file", event->file);
    pl_buf_printf(out, "\"deprecated\":%s}\n", event->deprecated ? "true" : "false");
    return 0;
}

static int add_vendor_metric(void *out, const struct pl_vendor_metric *metric)
{
    pl_buf_char(out, '{');
    add_text(out, "name", metric->name);
    add_text(out, "pmu", metric->pmu);
    add_text(out, "expression", metric->expression);
    add_text(out, "groups", metric->groups);
    add_text(out, "scale_unit", metric->scale_unit);
    pl_buf_printf(out, "\"built_in\":%s}\n", metric->file ? "false" : "true");
    return 0;
}

static int answer(struct pl_buf *out, const char *text, const struct pl_event_names *names,
                  struct pl_error *error)
{
    if (strcmp(text, "--events") == 0)
        return pl_vendor_each_event(names, add_vendor_event, out, error);
    if (strcmp(text, "--metrics") == 0)
        return pl_vendor_each_metric(names, add_vendor_metric, out, error);
    if (strcmp(text, "-") != 0)
        return add_list(out, text, names, error);
    add_each_line(out, names);
    return 0;
}

int main(int argc, char **argv)
{
    struct pl_error error = {"usage: encode TEXT [NAME=TEXT | @FILE]..."};
    struct pl_event_names names = {0};
    struct pl_buf out = {0};
    int status = argc < 2 ? -EINVAL : 0;

    setlocale(LC_ALL, ""); /* as collectd does */
    for (int i = 2; status == 0 && i < argc; i++) {
        char *text = argv[i], *name = *text == '@' ? NULL : strsep(&text, "=");

        status = name ? pl_event_define(&names, name, text ? text : "", &error)
                      : pl_vendor_load(&names, text + 1, false, &error);
    }
    if (status == 0)
        status = answer(&out, argv[1], &names, &error);
    if (status == 0)
        status = pl_buf_text(&out) ? fputs(out.data, stdout) : pl_no_memory(&error);
    if (status < 0)
        fprintf(stderr, "%s\n", error.text);
    pl_buf_free(&out);
    pl_event_names_clear(&names);
    return status < 0 ? 2 : 0;
}
