/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * From a block to the keys that Lua would give. The library's key tables judge them, so a new key
 * needs nothing here. Only the keys whose Lua values are not plain data have a form of their own.
 */
#include "parts.h"

#include "base/suggest.h"

bool block_key_is(const oconfig_item_t *item, const char *key)
{
    for (const char *at = item->key; *at; at++) {
        /* The library matches in the same way. */
        if (*at != '_' && (!*key || (*at | 0x20) != (*key++ | 0x20)))
            return false;
    }
    return !*key;
}

static const char *first_text(const oconfig_item_t *item)
{
    return item->values_num && item->values[0].type == OCONFIG_TYPE_STRING
               ? item->values[0].value.string
               : NULL;
}

void block_label(const oconfig_item_t *block, const char *kind, size_t number,
                 struct pl_error *label)
{
    const char *name = first_text(block);

    for (int i = 0; !name && i < block->children_num; i++) {
        if (block_key_is(&block->children[i], "Name"))
            name = first_text(&block->children[i]);
    }
    if (name)
        pl_error_set(label, "<%s \"%.100s\">", kind, name);
    else
        pl_error_set(label, "<%s> number %zu", kind, number);
}

static void add_values(struct pmulua_keys *keys, const char *key, const oconfig_item_t *item,
                       int first)
{
    for (int i = first; i < item->values_num; i++) {
        const oconfig_value_t *value = &item->values[i];

        if (value->type == OCONFIG_TYPE_NUMBER)
            pmulua_keys_add_number(keys, key, value->value.number);
        else if (value->type == OCONFIG_TYPE_BOOLEAN)
            pmulua_keys_add_boolean(keys, key, value->value.boolean);
        else
            pmulua_keys_add_text(keys, key, value->value.string);
    }
}

static int add_event_sets(struct pmulua_keys *keys, const oconfig_item_t *item,
                          struct pl_error *error)
{
    if (!item->values_num || item->children_num)
        return pl_fail(error, EINVAL, "EventSet takes names on one line, as in EventSet \"cache\"");
    for (int i = 0; i < item->values_num; i++) {
        bool is_text = item->values[i].type == OCONFIG_TYPE_STRING;
        struct pl_suggest suggest = {.word = is_text ? item->values[i].value.string : ""};
        struct pl_error known = {""};

        if (pmulua_event_set(suggest.word)) {
            pmulua_keys_add_text(keys, "Events", pmulua_event_set(suggest.word));
            continue;
        }
        for (unsigned set = 0; pmulua_event_set_name(set); set++) {
            pl_suggest_offer(&suggest, pmulua_event_set_name(set));
            pl_error_prefix(&known, "\"%s\"%s", pmulua_event_set_name(set), set ? ", " : "");
        }
        pl_error_prefix(&known, "the sets are ");
        return pl_fail(error, EINVAL, "EventSet: there is no set \"%.60s\"; %s", suggest.word,
                       pl_suggest_hint(&suggest, known.text));
    }
    return 0;
}

/* The values on a block's first line are the table's listed items, and its lines are the keys. */
static void fill_table(struct pmulua_keys *table, const oconfig_item_t *block, int first);

static void add_plain(struct pmulua_keys *keys, const oconfig_item_t *item)
{
    if (item->values_num && !item->children_num)
        add_values(keys, item->key, item, 0);
    else if (block_key_is(item, "Events") || block_key_is(item, "Metrics") ||
             block_key_is(item, "Headers"))
        fill_table(pmulua_keys_add_names(keys, item->key), item, 0);
    else
        fill_table(pmulua_keys_add_table(keys, item->key), item, 0);
}

static void fill_table(struct pmulua_keys *table, const oconfig_item_t *block, int first)
{
    add_values(table, NULL, block, first);
    for (int i = 0; table && i < block->children_num; i++)
        add_plain(table, &block->children[i]);
}

static int add_item(struct pmulua_keys *keys, const oconfig_item_t *item, struct pl_error *error)
{
    bool is_output = block_key_is(item, "Output");

    if (is_output || block_key_is(item, "Action") || block_key_is(item, "OnClear")) {
        /* Not a path or a URL, which may be a secret and must stay out of the log. */
        if (!first_text(item) || strpbrk(first_text(item), "./:"))
            return pl_fail(error, EINVAL, "%s needs its kind first, as in %s %s", item->key,
                           item->key, is_output ? "\"csv\" \"out.csv\"" : "\"exec\" \"./page.sh\"");
        fill_table(pmulua_keys_add_kind(keys, item->key, first_text(item)), item, 1);
    } else {
        add_plain(keys, item);
    }
    return 0;
}

struct pmulua_keys *block_keys(const oconfig_item_t *block, struct pl_error *error)
{
    struct pmulua_keys *keys = pmulua_keys_new_block();
    bool is_watch = block_key_is(block, "Watch");
    int result = keys ? 0 : pl_no_memory(error);

    if (!result && !block->children_num && !is_watch)
        result = pl_fail(error, EINVAL, "it has no keys; put Metric and a limit inside the block");
    add_values(keys, "Name", block, 0);
    for (int i = 0; !result && i < block->children_num; i++) {
        const oconfig_item_t *item = &block->children[i];

        if (is_watch && block_key_is(item, "EventSet"))
            result = add_event_sets(keys, item, error);
        else if (is_watch && (block_key_is(item, "Define") || block_key_is(item, "EventList")))
            result =
                pl_fail(error, EINVAL, "%s is for all blocks; move it out of this one", item->key);
        else if (!is_watch || !block_key_is(item, "Alert"))
            result = add_item(keys, item, error);
    }
    if (!result)
        return keys;
    pmulua_keys_free(keys);
    return NULL;
}
