/* SPDX-License-Identifier: GPL-2.0-only */
/* encode TEXT [NAME=TEXT...]: prints the events of TEXT as JSON, after defining the names. */
#include <locale.h>
#include <stdio.h>

#include "base/buf.h"
#include "event/event.h"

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

static int print(const struct pl_event_list *list, struct pl_error *error)
{
    struct pl_buf out = {0};

    for (size_t i = 0; i < list->count; i++) {
        pl_buf_str(&out, i ? ",\n " : "[");
        add_event(&out, &list->items[i]);
    }
    const char *text = pl_buf_text(&out);
    int status = text ? printf("%s]\n", text) : pl_no_memory(error);
    pl_buf_free(&out);
    return status;
}

int main(int argc, char **argv)
{
    struct pl_error error = {"usage: encode TEXT [NAME=TEXT...]"};
    struct pl_event_names names = {0};
    struct pl_event_list list = {0};
    int status = argc < 2 ? -EINVAL : 0;

    setlocale(LC_ALL, ""); /* as collectd does */
    for (int i = 2; status == 0 && i < argc; i++) {
        char *text = argv[i], *name = strsep(&text, "=");

        status = pl_event_define(&names, name, text ? text : "", &error);
    }
    if (status == 0)
        status = pl_event_parse(&list, argv[1], &names, &error);
    if (status == 0)
        status = print(&list, &error);
    if (status < 0)
        fprintf(stderr, "%s\n", error.text);
    pl_event_list_clear(&list);
    pl_event_names_clear(&names);
    return status < 0 ? 2 : 0;
}
