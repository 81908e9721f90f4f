/* SPDX-License-Identifier: GPL-2.0-only */
/* A digit that picks a made-up machine, event text, and after an empty line perhaps a JSON file. */
#include <fcntl.h>

#include "../unit/machines.h"
#include "event/vendor.h"
#include "harness.h"

enum {
    EVENTS_OF_A_FILE = 4
};

static const struct {
    const char *folder, *cpu;
} machines[] = {
    {"server", "AuthenticAMD-23-1-1"},
    {"hybrid", "GenuineIntel-6-97-2"},
    {"bare", "0x410fd030"},
    {"server", "GenuineIntel-6-8F-8"},
};
static int root_fd;

static void clean_up(void)
{
    remove_machines(NULL);
}

void fuzz_set_up(void)
{
    CHECK(!make_machines(NULL) && !atexit(clean_up));
    root_fd = open(root, O_PATH | O_CLOEXEC);
}

/* Not by the folder's random name, which libFuzzer would see compared and mix into its inputs. */
static void pick_machine(size_t number)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", root_fd, machines[number].folder);
    setenv("SYSFS_PATH", path, 1);
    setenv("PERF_CPUID", machines[number].cpu, 1);
}

static bool add(struct pl_event_list *events, const char *text)
{
    size_t before = events->count;
    unsigned groups = events->groups;

    if (!SUCCEEDS(pl_event_parse(events, text, &names, &fuzz_error))) {
        CHECK(events->count == before && events->groups == groups);
        return false;
    }
    CHECK(events->count > before && events->count <= PL_EVENT_MAX_LIST);
    CHECK(!events->items[before].continues);
    for (size_t i = before; i < events->count; i++) {
        const struct pl_event *event = &events->items[i];

        CHECK(event->name[0] && event->group <= events->groups);
        CHECK(isfinite(event->scale) && event->scale > 0);
        CHECK(!event->unavailable || event->unavailable[0]);
        CHECK(event->attr.type != PL_EVENT_NO_TYPE || event->unavailable ||
              pl_event_reading(event));
        CHECK(!event->continues || !strcmp(event->name, event[-1].name));
    }
    return true;
}

static bool counts_the_same(const struct pl_event *a, const struct pl_event *b)
{
    struct pl_event alike = *b;

    /* As in perf, this depends on whether a modifier was the group's or the member's. */
    if (a->group)
        alike.attr.exclude_guest = a->attr.exclude_guest;
    return a->unavailable ? b->unavailable != NULL : pl_event_same(a, &alike);
}

/* A column's name is text for that same event. */
static void check_column(const struct pl_event *event)
{
    struct pl_event_list again = {0};
    bool found = false;

    CHECK(add(&again, event->name));
    for (size_t i = 0; i < again.count; i++)
        found |= counts_the_same(event, &again.items[i]);
    CHECK(found);
    pl_event_list_clear(&again);
}

/* A defined name stands for its text. */
static void check_definition(const char *text, const struct pl_event *events, size_t count)
{
    struct pl_event_list again = {0};

    CHECK(SUCCEEDS(pl_event_define(&names, "the_input", text, &fuzz_error)));
    CHECK(add(&again, "the_input") && again.count == count);
    for (size_t i = 0; i < count; i++)
        CHECK(counts_the_same(&events[i], &again.items[i]));
    pl_event_list_clear(&again);
}

/* The file's events come first. */
static int try_from_file(void *context, const struct pl_vendor_event *event)
{
    struct pl_event_list events = {0};
    int *tried = context;

    if (!event->file || ++*tried > EVENTS_OF_A_FILE)
        return 1;
    add(&events, event->name);
    pl_event_list_clear(&events);
    return 0;
}

static void load(const char *json, size_t size)
{
    int tried = 0;

    if (SUCCEEDS(pl_vendor_load(&names, fuzz_file(json, size), false, &fuzz_error)))
        CHECK(SUCCEEDS(pl_vendor_each_event(&names, try_from_file, &tried, &fuzz_error)));
    else
        CHECK(!names.file_count);
}

void fuzz_one(char *text, size_t size)
{
    char *json = strstr(text, "\n\n");

    if (!text[0] || json == text)
        return;
    pick_machine((unsigned char)text[0] % PL_COUNT(machines));
    CHECK(SUCCEEDS(pl_event_define(&names, "one", "faults:u", &fuzz_error)));
    CHECK(SUCCEEDS(pl_event_define(&names, "two", "{cs,one}", &fuzz_error)));
    if (json) {
        *json = '\0';
        load(json + 2, size - (size_t)(json + 2 - text));
    }
    CHECK(add(&list, "dummy"));
    if (add(&list, ++text)) {
        if (!strstr(text, "name"))
            check_column(&list.items[list.count - 1]);
        check_definition(text, list.items + 1, list.count - 1);
    }
    tear_down(NULL);
}
