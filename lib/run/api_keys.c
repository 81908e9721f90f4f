/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/api_keys.h"

#include <stdlib.h>

#include "base/buf.h"
#include "pmulua_daemon.h"

enum {
    DEEPEST = 16,
    MOST_VALUES = 100000
};

/* One value. Each has its own allocation, because callers keep pointers to tables. */
struct pmulua_keys {
    struct pmulua_keys *root;
    struct pl_value value;      /* without its items; the key is as it was given */
    struct pmulua_keys **items; /* in the order that they were added */
    size_t count, position;
    int depth;
    bool is_block; /* its keys match loosely */

    /* The root's. */
    size_t values;
    int failure;
    struct pl_error *why; /* NULL if there was no memory */
};

struct pmulua_keys *pmulua_keys_new(void)
{
    struct pmulua_keys *keys = calloc(1, sizeof(*keys));

    if (keys)
        *keys = (struct pmulua_keys){keys, {.type = PL_TABLE}, .depth = 0};
    return keys;
}

struct pmulua_keys *pmulua_keys_new_block(void)
{
    struct pmulua_keys *keys = pmulua_keys_new();

    if (keys)
        keys->is_block = true;
    return keys;
}

static void free_node(struct pmulua_keys *node)
{
    for (size_t i = 0; i < node->count; i++)
        free_node(node->items[i]);
    pl_value_clear(&node->value);
    free(node->items);
    free(node->why);
    free(node);
}

void pmulua_keys_free(struct pmulua_keys *keys)
{
    if (keys && keys == keys->root)
        free_node(keys);
}

/* Keeps the first failure. */
static void refuse(struct pmulua_keys *keys, int code, const char *key, const char *why)
{
    struct pmulua_keys *root = keys->root;

    if (root->failure)
        return;
    root->failure = code;
    root->why = why ? malloc(sizeof(*root->why)) : NULL;
    if (root->why)
        pl_error_set(root->why, "%.60s: %s", key ? key : "a listed item", why);
}

static bool copy_text(char **copy, const char *text)
{
    return !text || (*copy = strdup(text));
}

static struct pmulua_keys *add(struct pmulua_keys *keys, const char *key, struct pl_value value,
                               const char *text)
{
    if (!keys)
        return NULL;
    if (keys->depth == DEEPEST)
        refuse(keys, E2BIG, key, "tables nest more than 16 deep");
    if (++keys->root->values > MOST_VALUES)
        refuse(keys, E2BIG, key, "the limit is 100000 values in one declaration");
    if (key && !key[0])
        refuse(keys, EINVAL, "\"\"", "a key needs a name; pass NULL for a listed item");
    if (keys->root->failure)
        return NULL;
    struct pmulua_keys *node = malloc(sizeof(*node));
    struct pmulua_keys **slot = node ? PL_PUSH(keys->items, keys->count) : NULL;
    if (!slot) {
        free(node);
        refuse(keys, ENOMEM, key, NULL);
        return NULL;
    }
    *node = (struct pmulua_keys){keys->root, value, .position = keys->count,
                                 .depth = keys->depth + 1, .is_block = keys->is_block};
    *slot = node;
    if (!copy_text(&node->value.key, key) ||
        !copy_text(value.type == PL_TABLE ? &node->value.kind : &node->value.string, text))
        refuse(keys, ENOMEM, key, NULL);
    return node;
}

void pmulua_keys_add_text(struct pmulua_keys *keys, const char *key, const char *text)
{
    if (keys && !text)
        refuse(keys, EINVAL, key, "the text is NULL; give some, or leave the key out");
    add(keys, key, (struct pl_value){.type = PL_STRING}, text);
}

void pmulua_keys_add_number(struct pmulua_keys *keys, const char *key, double number)
{
    add(keys, key, (struct pl_value){PL_NUMBER, .number = number}, NULL);
}

void pmulua_keys_add_boolean(struct pmulua_keys *keys, const char *key, bool value)
{
    add(keys, key, (struct pl_value){PL_BOOLEAN, .boolean = value}, NULL);
}

struct pmulua_keys *pmulua_keys_add_table(struct pmulua_keys *keys, const char *key)
{
    return add(keys, key, (struct pl_value){.type = PL_TABLE}, NULL);
}

struct pmulua_keys *pmulua_keys_add_names(struct pmulua_keys *keys, const char *key)
{
    struct pmulua_keys *names = pmulua_keys_add_table(keys, key);

    if (names)
        names->is_block = false;
    return names;
}

struct pmulua_keys *pmulua_keys_add_kind(struct pmulua_keys *keys, const char *key,
                                         const char *kind)
{
    if (keys && !kind)
        refuse(keys, EINVAL, key, "the kind is NULL; name one, such as \"csv\" or \"exec\"");
    return add(keys, key, (struct pl_value){.type = PL_TABLE}, kind);
}

/* An item on its way into a table. */
struct entry {
    char *key;
    const struct pmulua_keys *node;
};

/* In ASCII, whatever the locale. */
static void loosen(char *key)
{
    char *to = key;

    for (; *key; key++) {
        if (*key != '_')
            *to++ = (char)(*key >= 'A' && *key <= 'Z' ? *key - 'A' + 'a' : *key);
    }
    *to = 0;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = a->key && b->key ? strcmp(a->key, b->key) : !b->key - !a->key;

    return order ? order : a->node->position < b->node->position ? -1 : 1;
}

static bool convert(const struct pmulua_keys *node, struct pl_value *value);

/* The values of one key. */
static bool convert_run(const struct entry *entries, size_t count, struct pl_value *value)
{
    if (count == 1)
        return convert(entries->node, value);
    value->type = PL_TABLE;
    for (size_t i = 0; i < count; i++) {
        struct pl_value *item = PL_PUSH(value->items, value->count);

        if (!item || !convert(entries[i].node, item))
            return false;
    }
    return true;
}

static bool convert_entries(const struct pmulua_keys *table, struct entry *entries,
                            struct pl_value *value)
{
    for (size_t i = 0; i < table->count; i++) {
        entries[i].node = table->items[i];
        if (!copy_text(&entries[i].key, table->items[i]->value.key))
            return false;
        if (entries[i].key && table->is_block)
            loosen(entries[i].key);
    }
    qsort(entries, table->count, sizeof(*entries), compare_entries);
    for (size_t i = 0, end = 1; i < table->count; i = end++) {
        struct pl_value *item = PL_PUSH(value->items, value->count);

        while (entries[i].key && end < table->count && entries[end].key &&
               !strcmp(entries[i].key, entries[end].key))
            end++;
        if (!item || !copy_text(&item->key, entries[i].key) ||
            !convert_run(entries + i, end - i, item))
            return false;
        item->spelling = table->is_block ? entries[i].node->value.key : NULL;
    }
    return true;
}

static bool convert(const struct pmulua_keys *node, struct pl_value *value)
{
    value->type = node->value.type;
    value->boolean = node->value.boolean;
    value->number = node->value.number;
    if (!copy_text(&value->string, node->value.string) ||
        !copy_text(&value->kind, node->value.kind))
        return false;
    if (!node->count)
        return true;
    struct entry *entries = calloc(node->count, sizeof(*entries));
    bool converted = entries && convert_entries(node, entries, value);
    for (size_t i = 0; entries && i < node->count; i++)
        free(entries[i].key);
    free(entries);
    return converted;
}

int pl_keys_convert(const struct pmulua_keys *keys, struct pl_value *value, struct pl_error *error)
{
    if (keys && keys->root->why)
        return pl_fail(error, keys->root->failure, "%s", keys->root->why->text);
    return keys && !keys->root->failure && convert(keys, value) ? 0 : pl_no_memory(error);
}
