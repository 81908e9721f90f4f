/* SPDX-License-Identifier: GPL-2.0-only */
#include "trace/fields_filter.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

enum {
    DEEPEST = 64,
    LONGEST_TEXT = 255, /* the kernel's limit too */
    LONGEST_VALUE = 4096
};

enum comparison {
    EQUAL,
    UNEQUAL,
    AT_MOST,
    AT_LEAST,
    BELOW,
    ABOVE,
    SHARES_BITS,
    MATCHES,
    COMPARISONS
};
static const char *const signs[COMPARISONS] = {"==", "!=", "<=", ">=", "<", ">", "&", "~"};

struct test {
    const char *at;
    const struct pl_tracepoint *tracepoint;
    const struct pl_sample *sample;
    int depth;
    bool lacks_field;
    const char *expected, *where; /* of the first thing that is wrong */
};

static bool any_of(struct test *test);

static bool expect(struct test *test, const char *what)
{
    if (!test->expected) {
        test->expected = what;
        test->where = test->at;
    }
    return false;
}

static bool accept(struct test *test, const char *word)
{
    while (isspace((unsigned char)*test->at))
        test->at++;
    if (test->expected || strncmp(test->at, word, strlen(word)))
        return false;
    test->at += strlen(word);
    return true;
}

static bool compare_text(struct test *test, enum comparison how, const char *at, size_t length)
{
    char wanted[LONGEST_TEXT + 1], value[LONGEST_VALUE + 1];
    const char *end =
        *test->at == '"' || *test->at == '\'' ? strchr(test->at + 1, *test->at) : NULL;
    const char *start = test->at + (end != NULL);
    size_t size = end ? (size_t)(end - start) : strcspn(start, " \t\n&|()\"'");

    if ((!end && !size) || size > LONGEST_TEXT || (how > UNEQUAL && how != MATCHES))
        return expect(test, "a text in quotes, after ==, != or ~");
    test->at = start + size + (end != NULL);
    if (how != MATCHES)
        return (size == length && !memcmp(start, at, size)) == (how == EQUAL);
    *(char *)mempcpy(wanted, start, size) = '\0';
    *(char *)mempcpy(value, at, length < LONGEST_VALUE ? length : LONGEST_VALUE) = '\0';
    bool negated = *wanted == '!';
    return !fnmatch(wanted + negated, value, 0) != negated;
}

static bool compare_number(struct test *test, enum comparison how, struct pl_trace_field field,
                           const char *at)
{
    /* The kernel compares all 8 bytes of a system call's argument, as unsigned. */
    field.is_signed &= !field.is_widened;
    field.is_widened = false;
    char *end;
    uint64_t bits = strtoull(test->at, &end, 0);
    if (end == test->at || how == MATCHES || (*test->at == '-' && !field.is_signed))
        return expect(test, field.is_signed ? "a number" : "a number without a sign");
    test->at = end;
    /* With both moved to the top of 64 bits, the constant is cut to the field's size. */
    unsigned shift = (64 - 8 * field.width) % 64;
    uint64_t sign = field.is_signed ? (uint64_t)INT64_MIN : 0, wanted = bits << shift;
    uint64_t value = at ? (uint64_t)pl_trace_field_integer(&field, at) << shift : 0;
    bool below = (value ^ sign) < (wanted ^ sign), equal = value == wanted;
    const bool results[] = {equal, !equal,           below || equal,       !below,
                            below, !below && !equal, (value & wanted) != 0};
    return results[how];
}

static bool is_word(const char *at, size_t length, const char *word)
{
    return !strncmp(at, word, length) && !word[length];
}

static bool compare(struct test *test)
{
    const struct pl_sample *sample = test->sample;
    struct pl_trace_field field = {0};
    const char *name = test->at, *at = NULL;
    size_t length = 0, size = 0;
    int how = 0;

    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    for (size_t i = 0; !field.name && i < test->tracepoint->count_with_common; i++) {
        if (is_word(name, length, test->tracepoint->fields[i].name))
            field = test->tracepoint->fields[i];
    }
    if (field.name && field.type != PL_TRACE_ARRAY) {
        if (sample)
            at = pl_trace_field_find(&field, pl_sample_part(sample, sample->data_at),
                                     sample->data_size, &size);
    } else if (is_word(name, length, "comm") || is_word(name, length, "COMM") ||
               is_word(name, length, "common_comm")) {
        field.type = PL_TRACE_TEXT;
        at = sample ? pl_sample_part(sample, sample->thread_at) : NULL;
        size = at ? strlen(at) : 0;
    } else if (is_word(name, length, "cpu") || is_word(name, length, "CPU") ||
               is_word(name, length, "common_cpu")) {
        field = (struct pl_trace_field){.width = sizeof(int), .is_signed = true};
        at = sample ? (const char *)&sample->cpu : NULL;
    } else {
        test->lacks_field |= length && !field.name && !test->expected;
        return expect(test, "a field that is a number or a text");
    }
    test->at += length;
    while (how < COMPARISONS && !accept(test, signs[how]))
        how++;
    if (how == COMPARISONS)
        return expect(test, "one of == != < <= > >= & ~");
    accept(test, "");
    return field.type == PL_TRACE_TEXT ? compare_text(test, how, at ? at : "", size)
                                       : compare_number(test, how, field, at);
}

static bool one(struct test *test)
{
    bool negated = false;

    while (accept(test, "!"))
        negated = !negated;
    if (!accept(test, "("))
        return compare(test) != negated;
    if (++test->depth > DEEPEST)
        return expect(test, "fewer brackets");
    bool passes = any_of(test);
    test->depth--;
    return accept(test, ")") ? passes != negated : expect(test, "a closing bracket");
}

static bool all_of(struct test *test)
{
    bool passes = one(test);

    while (accept(test, "&&"))
        passes &= one(test);
    return passes;
}

static bool any_of(struct test *test)
{
    bool passes = all_of(test);

    while (accept(test, "||"))
        passes |= all_of(test);
    return passes;
}

int pl_filter_test(const char *filter, const struct pl_tracepoint *tracepoint,
                   const struct pl_sample *sample, struct pl_error *error)
{
    struct test test = {filter, tracepoint, .sample = sample};
    bool passes = any_of(&test);

    if (*test.at)
        expect(&test, "&& or ||");
    if (test.lacks_field)
        return pl_fail(error, ENOENT, "filter: %s lacks the field at \"%.40s\"", tracepoint->name,
                       test.where);
    if (test.expected)
        return pl_fail(error, EINVAL,
                       "filter: for %s, expected %s at \"%.40s\"; test it in the handler instead",
                       tracepoint->name, test.expected, test.where);
    return passes;
}
