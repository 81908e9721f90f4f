/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Vendors' names that no PMU here can count. They are known events and not mistakes, because one
 * set of rules may serve machines of many kinds.
 */
#include <string.h>

#include "event/shelf.h"

enum {
    ALIKE_FOR_TYPO = 40, /* per cent; below it, edits are not worth counting */
    ALIKE_FOR_KIN = 60,
    PAIR_BITS = 1024,
};

/* The pairs of neighbouring letters in a name, whatever their case. */
struct pairs {
    uint64_t bits[PAIR_BITS / 64];
};

struct search {
    struct pl_suggest *suggest;
    struct pairs wanted;
    unsigned likeness;
    const char *likest;
};

static struct pairs pairs_of(const char *name)
{
    struct pairs pairs = {0};

    for (unsigned last = 0; *name; last = (unsigned)*name++ & 31) {
        unsigned pair = last << 5 | ((unsigned)*name & 31);

        pairs.bits[pair / 64] |= UINT64_C(1) << pair % 64;
    }
    return pairs;
}

/* In per cent. */
static unsigned likeness(const struct pairs *a, const struct pairs *b)
{
    int shared = 0, all = 0;

    for (size_t i = 0; i < PL_COUNT(a->bits); i++) {
        shared += __builtin_popcountll(a->bits[i] & b->bits[i]);
        all += __builtin_popcountll(a->bits[i]) + __builtin_popcountll(b->bits[i]);
    }
    return all ? (unsigned)(200 * shared / all) : 0;
}

static void search_table(struct search *search, const struct pl_table *table)
{
    const struct pl_rows *rows = &table->rows[PL_ROW_EVENT];

    for (size_t i = 0; i < rows->count; i++) {
        const char *name = pl_table_text(table, rows->items[i].name);
        struct pairs pairs = pairs_of(name);
        unsigned score = likeness(&search->wanted, &pairs);

        if (score < ALIKE_FOR_TYPO || pl_name_compare(name, search->suggest->word) == 0)
            continue;
        pl_suggest_offer(search->suggest, name);
        if (score > search->likeness) {
            search->likeness = score;
            search->likest = name;
        }
    }
}

/* Names change by whole words from one CPU to the next, which is more than any typo. */
void pl_shelf_offer(const struct pl_shelf *shelf, struct pl_suggest *suggest)
{
    struct search search = {.suggest = suggest, .wanted = pairs_of(suggest->word)};

    /* The last table is mostly of other machines' PMUs, and sysfs names those that are here. */
    for (size_t i = 0; i + 1 < shelf->count; i++)
        search_table(&search, &shelf->items[i].table);
    if (!suggest->best[0] && search.likeness >= ALIKE_FOR_KIN &&
        strlen(search.likest) < sizeof(suggest->best)) {
        memcpy(suggest->best, search.likest, strlen(search.likest) + 1);
        suggest->distance = SIZE_MAX;
    }
}

void pl_vendor_offer(const struct pl_event_parser *parser, struct pl_suggest *suggest)
{
    if (parser->shelf)
        pl_shelf_offer(parser->shelf, suggest);
}

void pl_elsewhere_offer(struct pl_suggest *suggest)
{
    struct search search = {.suggest = suggest, .wanted = pairs_of(suggest->word)};

    for (size_t i = PL_TABLE_MODELS; i < pl_builtin_count() && !suggest->best[0]; i++) {
        struct pl_table table = pl_builtin_table(i);

        search_table(&search, &table);
    }
}

/* This machine's tables have the name, but it has no PMU for it, or `pmu` is not the one. */
static int explain_pmu(const struct pl_shelf *shelf, struct pl_table_entry entry, const char *pmu,
                       struct pl_error *reason)
{
    struct pl_pmu_name needed = pl_unit_pmu(entry);
    const char *compatible = pl_entry_field(entry, "Compat");
    bool is_core = pl_unit_is_core(entry);

    if (pmu && (is_core ? !pl_sysfs_is_core(pmu) : !pl_unit_names(entry, pmu)))
        return pl_fail(reason, EINVAL,
                       "\"%s\" is an event of PMU \"%s\", and not of \"%s\"; write it with no PMU",
                       pl_entry_name(entry), needed.text, pmu);
    if (compatible)
        pl_error_set(reason,
                     "it is an event of a PMU \"%s\" whose identifier is \"%s\", and this machine "
                     "has none; " PL_SEE_LIST,
                     needed.text, compatible);
    else if (pmu)
        pl_error_set(reason, "the cores of PMU \"%s\" have no such event; write it with no PMU",
                     pmu);
    else
        pl_absent_explain(needed.text, &shelf->pmus, reason);
    return -ENODEV;
}

static void explain_model(const struct pl_shelf *shelf, const char *word, const char *model,
                          struct pl_error *reason)
{
    struct pl_suggest suggest = {.word = word};

    if (!shelf->model) {
        pl_error_set(reason,
                     "it is an event of other CPUs, such as %s, and no table is built in for this "
                     "one (%s); load its vendor's JSON file, or use a generic name such as cycles",
                     model, shelf->cpu.text[0] ? shelf->cpu.text : "it has no id");
        return;
    }
    pl_generic_offer(NULL, &suggest);
    pl_shelf_offer(shelf, &suggest);
    pl_error_set(reason,
                 "it is an event of other CPUs, such as %s, but not of this one (%s, %s); %s",
                 model, shelf->model, shelf->cpu.text, pl_suggest_hint(&suggest, PL_SEE_LIST));
}

int pl_elsewhere_explain(const struct pl_shelf *shelf, const char *word, const char *pmu,
                         enum pl_event_class *class, struct pl_error *reason)
{
    struct pl_table_entry entry;

    if (pl_shelf_has(shelf, word, &entry)) {
        *class = pl_unit_is_core(entry) ? PL_EVENT_HARDWARE : PL_EVENT_UNCORE;
        return explain_pmu(shelf, entry, pmu, reason);
    }
    for (size_t i = PL_TABLE_MODELS; i < pl_builtin_count(); i++) {
        struct pl_table table = pl_builtin_table(i);

        entry = (struct pl_table_entry){&table, pl_table_find(&table, PL_ROW_EVENT, word).items};
        if (entry.row) {
            *class = pl_unit_is_core(entry) ? PL_EVENT_HARDWARE : PL_EVENT_UNCORE;
            explain_model(shelf, word, table.name, reason);
            return -ENODEV;
        }
    }
    return 0;
}

int pl_elsewhere_find(struct pl_event_parser *parser, const char *word,
                      const struct pl_phrase *phrase)
{
    enum pl_event_class class;
    struct pl_error reason;
    int status = pl_parser_shelve(parser);

    if (status < 0 || pl_elsewhere_explain(parser->shelf, word, NULL, &class, &reason) == 0)
        return status;
    return pl_absent_add(parser, phrase, class, reason.text);
}

static bool has_unit(const struct pl_table *table, const char *pmu)
{
    const struct pl_rows *rows = &table->rows[PL_ROW_EVENT];

    for (size_t i = 0; i < rows->count; i++) {
        struct pl_table_entry entry = {table, &rows->items[i]};

        if ((i == 0 || entry.row->common != entry.row[-1].common) && !pl_unit_is_core(entry) &&
            pl_unit_names(entry, pmu))
            return true;
    }
    return false;
}

bool pl_elsewhere_has_pmu(const struct pl_shelf *shelf, const char *pmu)
{
    for (size_t i = 0; i < shelf->count; i++)
        if (has_unit(&shelf->items[i].table, pmu))
            return true;
    for (size_t i = PL_TABLE_MODELS; i < pl_builtin_count(); i++) {
        struct pl_table table = pl_builtin_table(i);

        if (has_unit(&table, pmu))
            return true;
    }
    return false;
}
