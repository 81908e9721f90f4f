/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/value.h"

#include <math.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/suggest.h"
#include "base/units.h"

void pl_value_clear(struct pl_value *value)
{
    for (size_t i = 0; i < value->count; i++)
        pl_value_clear(&value->items[i]);
    free(value->items);
    free(value->key);
    free(value->string);
    free(value->kind);
    *value = (struct pl_value){0};
}

int pl_value_expected(const struct pl_value *value, const char *what, struct pl_error *error)
{
    static const char *const types[] = {"a boolean", "a number", "a string", "a table",
                                        "a function"};

    if (value->type == PL_STRING)
        return pl_fail(error, EINVAL, "expected %s, not \"%.60s\"", what, value->string);
    if (value->type == PL_NUMBER)
        return pl_fail(error, EINVAL, "expected %s, not %.14g", what, value->number);
    if (value->kind)
        return pl_fail(error, EINVAL, "expected %s, not pmu.%s", what, value->kind);
    return pl_fail(error, EINVAL, "expected %s, not %s", what, types[value->type]);
}

static int unknown_key(const struct pl_key *keys, const struct pl_value *item,
                       struct pl_error *error)
{
    struct pl_suggest suggest = {.word = item->key ? item->key : ""};
    struct pl_buf all = {0};

    for (; keys->set; keys++) {
        if (!keys->name[0] || (item->spelling && keys->set == pl_set_function))
            continue;
        pl_suggest_offer(&suggest, keys->name);
        pl_buf_printf(&all, "%s%s", all.size ? ", " : "the keys are ", keys->name);
    }
    const char *known = all.size && pl_buf_text(&all) ? all.data : "it takes no keys";
    if (item->key)
        pl_error_set(error, "unknown key \"%.60s\"; %s",
                     item->spelling ? item->spelling : item->key, pl_suggest_hint(&suggest, known));
    else
        pl_error_set(error, "a value has no key; write key = value, and put lists in braces (%s)",
                     known);
    pl_buf_free(&all);
    return -EINVAL;
}

static bool has_name(const struct pl_value *item, const char *name)
{
    const char *key = item->key ? item->key : "";

    for (; *name; name++) {
        if (!(item->spelling && *name == '_') && *key++ != *name)
            return false;
    }
    return !*key;
}

int pl_keys_apply(const struct pl_key *keys, void *object, const struct pl_value *table,
                  struct pl_error *error)
{
    if (table->type != PL_TABLE)
        return pl_value_expected(table, "a table of keys, as in { key = value }", error);
    for (size_t i = 0; i < table->count; i++) {
        const struct pl_value *item = &table->items[i];
        const struct pl_key *key = keys;

        while (key->set && !has_name(item, key->name))
            key++;
        if (!key->set)
            return unknown_key(keys, item, error);
        int result = key->set((char *)object + key->offset, item, error);
        if (result && item->key)
            pl_error_prefix(error, "%s: ", key->name);
        if (result)
            return result;
    }
    return 0;
}

const struct pl_kind *pl_kind_find(const struct pl_kind *kinds, const struct pl_value *value)
{
    for (; value->kind && kinds->name; kinds++) {
        if (!strcmp(kinds->name, value->kind))
            return kinds;
    }
    return NULL;
}

int pl_kind_apply(const struct pl_kind *kind, void *object, const struct pl_value *value,
                  struct pl_error *error)
{
    int result = pl_keys_apply(kind->keys, object, value, error);

    if (result)
        pl_error_prefix(error, "pmu.%s: ", kind->name);
    return result;
}

int pl_value_each(void *field, const struct pl_value *value, pl_setter *set, struct pl_error *error)
{
    /* Keyed items come last. */
    if (value->type != PL_TABLE || value->kind ||
        (value->count && value->items[value->count - 1].key))
        return set(field, value, error);
    for (size_t i = 0; i < value->count; i++) {
        int result = pl_value_each(field, &value->items[i], set, error);

        if (result)
            return result;
    }
    return 0;
}

int pl_value_choose(const struct pl_value *value, const char *const *names, int *index,
                    struct pl_error *error)
{
    struct pl_buf all = {0};

    for (int i = 0; names[i]; i++) {
        if (!names[i][0])
            continue;
        if (value->type == PL_STRING && !strcmp(value->string, names[i])) {
            *index = i;
            pl_buf_free(&all);
            return 0;
        }
        pl_buf_printf(&all, "%s\"%s\"", !all.size ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    pl_value_expected(value, pl_buf_text(&all) ? all.data : "another word", error);
    pl_buf_free(&all);
    return -EINVAL;
}

int pl_value_whole(const struct pl_value *value, double least, double most, unsigned *whole,
                   struct pl_error *error)
{
    struct pl_error what;

    if (value->type == PL_NUMBER && value->number >= least && value->number <= most &&
        value->number == floor(value->number)) {
        *whole = (unsigned)value->number;
        return 0;
    }
    pl_error_set(&what, "a whole number from %.0f to %.0f", least, most);
    pl_value_expected(value, what.text, error);
    return -EINVAL;
}

int pl_strings_add(struct pl_strings *strings, const char *text)
{
    char **items = reallocarray(strings->items, strings->count + 2, sizeof(*items));

    if (!items)
        return -ENOMEM;
    strings->items = items;
    items[strings->count] = strdup(text);
    if (!items[strings->count])
        return -ENOMEM;
    items[++strings->count] = NULL;
    return 0;
}

bool pl_strings_has(const struct pl_strings *strings, const char *text)
{
    for (size_t i = 0; i < strings->count; i++) {
        if (!strcmp(strings->items[i], text))
            return true;
    }
    return false;
}

void pl_strings_clear(struct pl_strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (struct pl_strings){0};
}

int pl_set_boolean(void *field, const struct pl_value *value, struct pl_error *error)
{
    if (value->type != PL_BOOLEAN)
        return pl_value_expected(value, "true or false", error);
    *(bool *)field = value->boolean;
    return 0;
}

static bool is_text(const struct pl_value *value)
{
    return value->type == PL_STRING && value->string[0];
}

int pl_set_string(void *field, const struct pl_value *value, struct pl_error *error)
{
    char **string = field;

    if (!is_text(value))
        return pl_value_expected(value, "some text", error);
    if (*string)
        return pl_fail(error, EINVAL, "\"%.60s\" follows \"%.60s\", but only one is allowed",
                       value->string, *string);
    *string = strdup(value->string);
    return *string ? 0 : pl_no_memory(error);
}

static int add_string(void *field, const struct pl_value *value, struct pl_error *error)
{
    if (!is_text(value))
        return pl_value_expected(value, "some text, or a list of texts", error);
    return pl_strings_add(field, value->string) ? pl_no_memory(error) : 0;
}

static int add_argument(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_buf number = {0};
    const char *text = value->string;

    if (value->type == PL_NUMBER && isfinite(value->number)) {
        pl_buf_number(&number, value->number);
        text = pl_buf_text(&number);
    } else if (value->type != PL_STRING) {
        return pl_value_expected(value, "a program and its arguments, as in { \"ls\", \"-l\" }",
                                 error);
    }
    int result = !text || pl_strings_add(field, text) ? pl_no_memory(error) : 0;
    pl_buf_free(&number);
    return result;
}

static int set_some(struct pl_strings *strings, const struct pl_value *value, pl_setter *add,
                    struct pl_error *error)
{
    int result = pl_value_each(strings, value, add, error);

    if (!result && !strings->count)
        return pl_fail(error, EINVAL, "the list is empty; fill it or leave the key out");
    return result;
}

int pl_set_strings(void *field, const struct pl_value *value, struct pl_error *error)
{
    return set_some(field, value, add_string, error);
}

int pl_set_arguments(void *field, const struct pl_value *value, struct pl_error *error)
{
    return set_some(field, value, add_argument, error);
}

int pl_set_duration(void *field, const struct pl_value *value, struct pl_error *error)
{
    static const char positive[] = "a duration above 0, such as \"10ms\"";

    if (value->type == PL_NUMBER && !(value->number > 0))
        return pl_value_expected(value, positive, error);
    if (value->type == PL_NUMBER)
        return pl_fail(error, EINVAL, "%.14g has no unit; write \"%.14gms\" or \"%.14gs\"",
                       value->number, value->number, value->number);
    if (value->type != PL_STRING)
        return pl_value_expected(value, "a duration such as \"10ms\"", error);
    int result = pl_parse_duration(value->string, field, error);
    if (!result && *(uint64_t *)field == 0)
        return pl_value_expected(value, positive, error);
    return result;
}

int pl_set_quantity(void *field, const struct pl_value *value, struct pl_error *error)
{
    if (value->type == PL_STRING)
        return pl_parse_quantity(value->string, field, error);
    if (value->type != PL_NUMBER || !isfinite(value->number))
        return pl_value_expected(value, "a number, or a rate such as \"5M/s\"", error);
    *(struct pl_quantity *)field = (struct pl_quantity){.value = value->number, .given = true};
    return 0;
}

int pl_set_function(void *field, const struct pl_value *value, struct pl_error *error)
{
    if (value->type != PL_FUNCTION)
        return pl_value_expected(value, "a function", error);
    *(int *)field = value->function;
    return 0;
}
