/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/packing.h"

#include "base/buf.h"
#include "source/topdown.h"

struct packer {
    struct pl_plan *plan;
    const struct pl_event *events;
    pl_fits_fn *fits;
    void *context;
    struct pl_error *error;
    bool placed[PL_EVENT_MAX_LIST];
    bool is_share[PL_EVENT_MAX_LIST]; /* of top-down slots */
    bool lent[PL_EVENT_MAX_LIST];
};

/* Columns that are to be counted at the same times. */
struct unit {
    size_t columns[PL_EVENT_MAX_LIST], count;
    bool led;
};

const char *pl_packing_cpus(const struct pl_plan *plan, const struct pl_event *event)
{
    return event->on_core && plan->core_kinds < 2 ? NULL : event->cpus;
}

static bool same_place(const struct pl_plan *plan, const struct pl_event *a,
                       const struct pl_event *b)
{
    const char *x = pl_packing_cpus(plan, a), *y = pl_packing_cpus(plan, b);

    if (a->class != b->class || (a->class == PL_EVENT_UNCORE && a->attr.type != b->attr.type))
        return false;
    return x && y ? !strcmp(x, y) : x == y;
}

static bool is_pinned(const struct packer *packer, const size_t *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (packer->events[columns[i]].attr.pinned)
            return true;
    }
    return false;
}

static bool may_join(const struct packer *packer, const struct pl_plan_group *group,
                     const struct unit *unit)
{
    const struct pl_event *first = &packer->events[unit->columns[0]];

    if (!group->count)
        return true;
    const struct pl_event *leader = &packer->events[group->columns[0]];
    return same_place(packer->plan, leader, first) && !leader->attr.exclusive &&
           !first->attr.exclusive && (!unit->led || (group->led && pl_event_same(leader, first))) &&
           group->pinned == is_pinned(packer, unit->columns, unit->count);
}

/*
 * The member whose counter will do for `column`, or SIZE_MAX. What users name twice is counted
 * twice, so a spare stands in for only one of them, and `lent` tells which do already.
 */
static size_t find_twin(const struct packer *packer, bool *lent, const size_t *members,
                        size_t count, size_t column)
{
    const struct pl_event *event = &packer->events[column];
    /* The PMU has each top-down share and its slots only once. */
    bool once = packer->is_share[column] || pl_topdown_is_slots_of(event, event);

    for (size_t i = 0; i < count; i++) {
        const struct pl_event *member = &packer->events[members[i]];

        if ((once || event->spare || (member->spare && !lent[members[i]])) &&
            pl_event_same(member, event)) {
            lent[members[i]] |= !event->spare;
            return members[i];
        }
    }
    return SIZE_MAX;
}

/* Whether a group of these columns would run beside the pinned groups. It appends theirs. */
static bool runs(const struct packer *packer, size_t *members, size_t count)
{
    const struct pl_plan *plan = packer->plan;
    bool pinned = is_pinned(packer, members, count);

    for (size_t g = 1; !pinned && g < plan->group_count; g++) {
        const struct pl_plan_group *group = &plan->groups[g];

        if (!group->pinned || group->led ||
            !same_place(plan, &packer->events[group->columns[0]], &packer->events[members[0]]))
            continue;
        memcpy(members + count, group->columns, group->count * sizeof(*members));
        count += group->count;
    }
    return packer->fits(packer->context, plan, members, count);
}

/* How many counters the unit would add to the group. SIZE_MAX unless it runs, and is `below`. */
static size_t cost_in(const struct packer *packer, const struct pl_plan_group *group,
                      const struct unit *unit, size_t below)
{
    size_t members[PL_EVENT_MAX_LIST], count = group->count;
    bool lent[PL_EVENT_MAX_LIST];

    if (!may_join(packer, group, unit))
        return SIZE_MAX;
    memcpy(lent, packer->lent, sizeof(lent));
    for (size_t i = 0; i < count; i++)
        members[i] = group->columns[i];
    for (size_t i = 0; i < unit->count; i++) {
        if (find_twin(packer, lent, members, count, unit->columns[i]) == SIZE_MAX)
            members[count++] = unit->columns[i];
    }
    size_t cost = count - group->count;
    if (cost >= below)
        return SIZE_MAX;
    return cost == 0 || count == 1 || runs(packer, members, count) ? cost : SIZE_MAX;
}

static int add_column(struct packer *packer, struct pl_plan_group *group, size_t column)
{
    size_t twin = find_twin(packer, packer->lent, group->columns, group->count, column);

    if (twin != SIZE_MAX) {
        packer->plan->columns[column].origin = PL_FROM_TWIN;
        packer->plan->columns[column].twin = twin;
        packer->plan->has_twins = true;
        return 0;
    }
    size_t *slot = PL_PUSH(group->columns, group->count);
    if (!slot)
        return pl_no_memory(packer->error);
    *slot = column;
    return 0;
}

static int open_group(struct packer *packer, const struct unit *unit)
{
    struct pl_plan *plan = packer->plan;
    const struct pl_event *first = &packer->events[unit->columns[0]];
    const char *cpus = pl_packing_cpus(plan, first);
    size_t turns = 1;

    for (size_t g = 1; g < plan->group_count; g++)
        turns += packer->events[plan->groups[g].columns[0]].class != PL_EVENT_UNCORE;
    if (turns >= PL_MAX_GROUPS && first->class != PL_EVENT_UNCORE)
        return pl_fail(packer->error, E2BIG,
                       "the events need more than %d turns on the PMU; count fewer at once",
                       PL_MAX_GROUPS - 1);
    struct pl_plan_group *group = &plan->groups[plan->group_count++];
    group->led = unit->led;
    group->pinned = is_pinned(packer, unit->columns, unit->count);
    group->hybrid = first->on_core && cpus;
    return cpus ? pl_parse_cpus(cpus, &group->cpus, packer->error) : 0;
}

/* Puts the unit where it takes the fewest new counters. Gives 1 if it is too big to run at all. */
static int place_whole(struct packer *packer, const struct unit *unit, bool anyway)
{
    struct pl_plan *plan = packer->plan;
    size_t best = plan->group_count, least = SIZE_MAX;
    int result = 0;

    for (size_t g = 1; g < plan->group_count; g++) {
        size_t cost = cost_in(packer, &plan->groups[g], unit, least);

        if (cost < least) {
            least = cost;
            best = g;
        }
    }
    if (best == plan->group_count) {
        if (!anyway && cost_in(packer, &plan->groups[best], unit, SIZE_MAX) == SIZE_MAX)
            return 1;
        result = open_group(packer, unit);
    }
    for (size_t i = 0; !result && i < unit->count; i++)
        result = add_column(packer, &plan->groups[best], unit->columns[i]);
    return result;
}

static int place(struct packer *packer, const struct unit *unit)
{
    struct unit piece = {.led = unit->led};
    int result = place_whole(packer, unit, false);

    if (result <= 0)
        return result;
    if (pl_ids_add(&packer->plan->split, packer->events[unit->columns[0]].group))
        return pl_no_memory(packer->error);
    /* The shares cannot leave their leader. */
    for (size_t i = 0; unit->led && i < unit->count; i++) {
        if (i == 0 || packer->is_share[unit->columns[i]])
            piece.columns[piece.count++] = unit->columns[i];
    }
    result = piece.count ? place_whole(packer, &piece, true) : 0;
    piece.led = false;
    piece.count = 1;
    for (size_t i = unit->led; !result && i < unit->count; i++) {
        piece.columns[0] = unit->columns[i];
        if (!unit->led || !packer->is_share[piece.columns[0]])
            result = place_whole(packer, &piece, true);
    }
    return result;
}

static bool is_waiting(const struct packer *packer, size_t column)
{
    return packer->plan->columns[column].origin == PL_FROM_GROUP && !packer->placed[column];
}

/* `first`, and the members of its {group} that are on the same PMU. */
static int place_with_fellows(struct packer *packer, size_t first, bool led)
{
    const struct pl_event *events = packer->events;
    struct unit unit = {{first}, 1, led};

    packer->placed[first] = true;
    for (size_t i = 0; events[first].group && i < packer->plan->events->count; i++) {
        if (!is_waiting(packer, i) || events[i].group != events[first].group ||
            !same_place(packer->plan, &events[first], &events[i]))
            continue;
        /* A share for other privilege levels has a leader of its own. */
        if (packer->is_share[i] ? !pl_topdown_is_slots_of(&events[first], &events[i])
                                : led && pl_topdown_is_slots_of(&events[i], &events[i]) &&
                                      !pl_event_same(&events[first], &events[i]))
            continue;
        packer->placed[i] = true;
        unit.columns[unit.count++] = i;
    }
    return place(packer, &unit);
}

static bool leads_a_share(const struct packer *packer, size_t column)
{
    const struct pl_event *event = &packer->events[column];

    for (size_t i = 0; pl_topdown_is_slots_of(event, event) && i < packer->plan->events->count;
         i++) {
        if (packer->is_share[i] && is_waiting(packer, i) &&
            pl_topdown_is_slots_of(event, &packer->events[i]))
            return true;
    }
    return false;
}

/* Those with the fewest choices go first, and lone events fill the gaps. */
enum rank {
    LED,
    PINNED,
    GROUPED,
    LONE
};

static enum rank rank_of(const struct packer *packer, size_t column)
{
    const struct pl_event *event = &packer->events[column];

    if (leads_a_share(packer, column))
        return LED;
    return event->attr.pinned ? PINNED : event->group ? GROUPED : LONE;
}

/* The event that decides whose counters a group takes: msr's and the like take none. */
static const struct pl_event *chief(const struct packer *packer, const struct pl_plan_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        if (packer->events[group->columns[i]].on_core)
            return &packer->events[group->columns[i]];
    }
    return &packer->events[group->columns[0]];
}

static void find_rivals(const struct packer *packer)
{
    struct pl_plan *plan = packer->plan;

    for (size_t g = 1; g < plan->group_count; g++) {
        const struct pl_event *own = chief(packer, &plan->groups[g]);

        for (size_t other = g; other >= 1; other--) {
            const struct pl_event *theirs = chief(packer, &plan->groups[other]);

            if (same_place(plan, own, theirs) &&
                (own->on_core ? theirs->on_core : own->attr.type == theirs->attr.type))
                plan->groups[g].pmu = other;
        }
    }
}

int pl_pack(struct pl_plan *plan, pl_fits_fn *fits, void *context, struct pl_error *error)
{
    struct packer packer = {plan, plan->events->items, fits, context, .error = error};
    size_t count = plan->events->count;
    int result = 0;

    plan->group_count = 1;
    for (size_t i = 0; !result && i < count; i++) {
        packer.is_share[i] = pl_topdown_needs_slots(&packer.events[i]);
        if (is_waiting(&packer, i) && packer.events[i].class == PL_EVENT_SOFTWARE) {
            packer.placed[i] = true;
            result = add_column(&packer, &plan->groups[0], i);
        }
    }
    for (enum rank rank = LED; rank <= LONE; rank++) {
        for (size_t i = 0; !result && i < count; i++) {
            if (is_waiting(&packer, i) && rank_of(&packer, i) <= rank)
                result = place_with_fellows(&packer, i, rank == LED);
        }
    }
    if (!result)
        find_rivals(&packer);
    return result;
}
