/* SPDX-License-Identifier: GPL-2.0-only */
#include "trace/bundle.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>

/* On these, a record of raw_syscalls is laid out as the call's own, and new numbers are shared. */
#if defined(__LP64__) && (defined(__x86_64__) || defined(__AARCH64EL__))
#define IS_POSSIBLE true
#else
#define IS_POSSIBLE false
#endif

enum {
    MOST_UNBUNDLED = 16,
    NUMBERS = 1024,
    NUMBER_AT = 8
};

static const struct {
    const char *name;
    int number;
} calls[] = {
#include "trace/syscalls.inc"
    /* Newer than some C libraries. A call that is not here is opened by itself. */
    {"cachestat", 451},         {"fchmodat2", 452},        {"map_shadow_stack", 453},
    {"futex_wake", 454},        {"futex_wait", 455},       {"futex_requeue", 456},
    {"statmount", 457},         {"listmount", 458},        {"lsm_get_self_attr", 459},
    {"lsm_set_self_attr", 460}, {"lsm_list_modules", 461}, {"mseal", 462},
    {"setxattrat", 463},        {"getxattrat", 464},       {"listxattrat", 465},
    {"removexattrat", 466},     {"open_tree_attr", 467},   {"file_getattr", 468},
    {"file_setattr", 469},
};

/* A tracepoint is named after the kernel's function, which is not always the call's name. */
static const char *const aliases[][2] = {
    {"newstat", "stat"},           {"newlstat", "lstat"},      {"newfstat", "fstat"},
    {"newuname", "uname"},         {"sendfile64", "sendfile"}, {"umount", "umount2"},
    {"fadvise64_64", "fadvise64"},
};

static const char *const prefixes[] = {"syscalls:sys_enter_", "syscalls:sys_exit_"};
static const char *const carriers[] = {"raw_syscalls:sys_enter", "raw_syscalls:sys_exit"};

struct pl_bundle {
    struct side {
        size_t carrier; /* SIZE_MAX if there is none */
        struct route {
            uint16_t reading;
            uint16_t size; /* 0 if the call is not wanted */
        } routes[NUMBERS];
    } sides[PL_COUNT(prefixes)];
    bool carried[PL_EVENT_MAX_LIST];
};

static int number_of(const char *event, const char *prefix)
{
    if (strncmp(event, prefix, strlen(prefix)))
        return -1;
    const char *name = event + strlen(prefix);
    for (size_t i = 0; i < PL_COUNT(aliases); i++)
        name = strcmp(name, aliases[i][0]) ? name : aliases[i][1];
    for (size_t i = 0; i < PL_COUNT(calls); i++) {
        if (!strcmp(name, calls[i].name))
            return calls[i].number < NUMBERS ? calls[i].number : -1;
    }
    return -1;
}

static void make_side(struct pl_bundle *bundle, size_t index, struct pl_event_list *events,
                      const uint32_t *sizes)
{
    struct side *side = &bundle->sides[index];
    struct pl_event_list raw = {0};
    struct pl_error ignored;
    size_t count = 0;

    side->carrier = SIZE_MAX;
    for (size_t i = 0; i < events->count; i++) {
        int number = number_of(events->items[i].name, prefixes[index]);

        if (number < 0 || !sizes[i] || side->routes[number].size)
            continue;
        side->routes[number] = (struct route){(uint16_t)i, (uint16_t)sizes[i]};
        count++;
    }
    bool worth = count > MOST_UNBUNDLED && !pl_event_parse(&raw, carriers[index], NULL, &ignored) &&
                 !raw.items[0].unavailable;
    for (size_t number = 0; worth && number < NUMBERS; number++) {
        size_t reading = side->routes[number].reading;

        if (!side->routes[number].size)
            continue;
        events->items[reading].attr.config = raw.items[0].attr.config;
        if (side->carrier == SIZE_MAX)
            side->carrier = reading;
        else
            bundle->carried[reading] = true;
    }
    pl_event_list_clear(&raw);
}

int pl_bundle_new(struct pl_event_list *events, const uint32_t *sizes, struct pl_bundle **out,
                  struct pl_error *error)
{
    if (!IS_POSSIBLE || events->count <= MOST_UNBUNDLED)
        return 0;
    struct pl_bundle *bundle = calloc(1, sizeof(*bundle));
    if (!bundle)
        return pl_no_memory(error);
    for (size_t i = 0; i < PL_COUNT(prefixes); i++)
        make_side(bundle, i, events, sizes);
    if (bundle->sides[0].carrier == SIZE_MAX && bundle->sides[1].carrier == SIZE_MAX)
        free(bundle);
    else
        *out = bundle;
    return 0;
}

bool pl_bundle_carries(const struct pl_bundle *bundle, size_t reading)
{
    return bundle && (bundle->sides[0].carrier == reading || bundle->sides[1].carrier == reading);
}

bool pl_bundle_is_carried(const struct pl_bundle *bundle, size_t reading)
{
    return bundle && bundle->carried[reading];
}

static const struct route *routes_of(const struct pl_bundle *bundle, size_t carrier)
{
    return bundle->sides[bundle->sides[1].carrier == carrier].routes;
}

void pl_bundle_filter(const struct pl_bundle *bundle, size_t reading, struct pl_buf *out)
{
    const struct route *routes = routes_of(bundle, reading);
    const char *joint = "";

    for (int first = 0, end; first < NUMBERS; first = end + 1) {
        for (end = first; end < NUMBERS && routes[end].size;)
            end++;
        if (end == first)
            continue;
        pl_buf_printf(out, "%s(id>=%d&&id<%d)", joint, first, end);
        joint = "||";
    }
}

bool pl_bundle_route(const struct pl_bundle *bundle, struct pl_sample *sample, const void *data)
{
    uint64_t number;

    if (sample->data_size < NUMBER_AT + sizeof(number))
        return false;
    memcpy(&number, (const char *)data + NUMBER_AT, sizeof(number));
    if (number >= NUMBERS)
        return false;
    struct route route = routes_of(bundle, sample->reading)[number];
    sample->reading = route.reading;
    sample->data_size = MIN(sample->data_size, route.size);
    return route.size;
}
