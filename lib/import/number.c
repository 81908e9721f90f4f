/* SPDX-License-Identifier: GPL-2.0-only */
#include "import/number.h"

#include <math.h>

enum {
    MOST_EXPONENT = 400,
    MOST_LENGTH = 64
};

/* The length of a mark that only ever parts thousands, or 0. */
static size_t grouping_at(struct pl_span text)
{
    /* Spaces that do not break, in UTF-8 and Latin-1, a thin one, and the Swiss apostrophes. */
    static const char *const marks[] = {" ", "\xc2\xa0",    "\xe2\x80\xaf", "\xa0", "\xe2\x80\x89",
                                        "'", "\xe2\x80\x99"};

    for (size_t i = 0; i < sizeof(marks) / sizeof(*marks); i++) {
        if (pl_span_begins(text, marks[i]))
            return strlen(marks[i]);
    }
    return 0;
}

/* Takes a run of digits, and gives its length. Those that do not fit only raise the exponent. */
static size_t take_digits(struct pl_span *text, struct pl_number *number)
{
    uint64_t digits = number->digits;
    size_t count = 0;

    for (; count < text->size && pl_is_digit(text->at[count]); count++) {
        unsigned digit = (unsigned)(text->at[count] - '0');

        if (digits < UINT64_MAX / 10 ||
            (digits == UINT64_MAX / 10 && digit <= UINT64_MAX % 10 && !number->exponent))
            digits = digits * 10 + digit;
        else
            number->exponent++;
    }
    number->digits = digits;
    *text = pl_span_from(*text, count);
    return count;
}

static bool is_mark(struct pl_span text)
{
    return text.size && (text.at[0] == '.' || text.at[0] == ',');
}

/* Takes the groups after the first: of three digits, or as in India of two before the last. */
static size_t take_groups(struct pl_span *text, struct pl_number *number)
{
    struct pl_span mark = {text->at, is_mark(*text) ? 1 : grouping_at(*text)}, rest = *text;
    struct pl_number longer = *number;
    size_t groups = 0;

    for (size_t count = 1; mark.size && pl_span_starts(rest, mark); count++) {
        rest = pl_span_from(rest, mark.size);
        size_t digits = take_digits(&rest, &longer);

        if (digits == 3) {
            *text = rest;
            *number = longer;
            groups = count;
        } else if (digits != 2 || groups) {
            break;
        }
    }
    if (groups && is_mark(mark))
        number->mark = mark.at[0] == '.' ? ',' : '.';
    return groups;
}

static bool take_exponent(struct pl_span *text, struct pl_number *number)
{
    struct pl_number power = {0};

    *text = pl_span_from(*text, 1);
    bool down = pl_span_begins(*text, "-");
    *text = pl_span_from(*text, down || pl_span_begins(*text, "+"));
    if (!take_digits(text, &power) || power.digits > MOST_EXPONENT)
        return false;
    number->exponent += down ? -(int)power.digits : (int)power.digits;
    return true;
}

bool pl_number_read(struct pl_span text, struct pl_number *number)
{
    *number = (struct pl_number){0};
    text = pl_span_trim(text);
    if (!text.size || text.size > MOST_LENGTH)
        return false;
    number->negative = text.at[0] == '-';
    text = pl_span_from(text, number->negative || text.at[0] == '+');
    size_t digits = take_digits(&text, number);
    if (!text.size)
        return digits;
    char first_mark = text.at[0];
    if (number->digits && digits <= 3 && take_groups(&text, number) == 1 && number->mark) {
        number->doubtful = first_mark;
        number->mark = 0;
    }
    if (is_mark(text)) {
        if (number->doubtful == text.at[0] || (number->mark && number->mark != text.at[0]))
            return false;
        number->mark = text.at[0];
        number->doubtful = 0;
        text = pl_span_from(text, 1);
        size_t places = take_digits(&text, number);
        if (!places)
            return false;
        number->exponent -= (int)places;
        digits += places;
    }
    if (text.size && (text.at[0] == 'e' || text.at[0] == 'E')) {
        pl_number_as_fraction(number);
        if (!take_exponent(&text, number))
            return false;
    }
    return digits && !text.size;
}

void pl_number_as_fraction(struct pl_number *number)
{
    if (!number->doubtful)
        return;
    number->mark = number->doubtful;
    number->doubtful = 0;
    number->exponent -= 3;
}

bool pl_number_scale(const struct pl_number *number, int shift, uint64_t *value)
{
    *value = number->digits;
    for (shift += number->exponent; shift > 0 && *value; shift--) {
        if (__builtin_mul_overflow(*value, 10, value))
            return false;
    }
    for (; shift < 0 && *value; shift++)
        *value = *value / 10 + (shift == -1 && *value % 10 >= 5);
    return !number->negative || !*value;
}

double pl_number_value(const struct pl_number *number)
{
    static const double tens[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    double digits = number->negative ? -(double)number->digits : (double)number->digits;

    if (number->exponent <= 0 && number->exponent >= -9)
        return digits / tens[-number->exponent];
    return number->digits ? digits * pow(10, number->exponent) : 0;
}

int pl_number_places(const struct pl_number *number)
{
    int places = -number->exponent;

    for (uint64_t digits = number->digits; places > 0 && digits % 10 == 0; digits /= 10)
        places--;
    return places > 0 ? places : 0;
}

bool pl_whole_read(struct pl_span text, uint64_t *value)
{
    struct pl_number number;

    return pl_number_read(text, &number) && !pl_number_places(&number) &&
           pl_number_scale(&number, 0, value);
}

bool pl_fraction_read(struct pl_span text, struct pl_number *number)
{
    if (!pl_number_read(text, number))
        return false;
    pl_number_as_fraction(number);
    return !number->negative;
}
