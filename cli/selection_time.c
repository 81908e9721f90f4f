/* SPDX-License-Identifier: GPL-2.0-only */
#include "selection_time.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"

#define DIGITS "0123456789"
enum {
    UNIX_DIGITS = 10, /* of seconds, from 2001 to 2286 */
    NO_ZONE = 1       /* no zone is one second off */
};
#define LAST_SECOND ((time_t)(INT64_MAX / PL_SECOND))

static bool take_char(const char **at, const char *any_of)
{
    if (!**at || !strchr(any_of, **at))
        return false;
    ++*at;
    return true;
}

static bool take_digits(const char **at, size_t count, int *value)
{
    if (strspn(*at, DIGITS) < count)
        return false;
    for (*value = 0; count--; ++*at)
        *value = *value * 10 + (**at - '0');
    return true;
}

/* Digits past the nanosecond are dropped. */
static uint64_t take_fraction(const char **at, uint64_t unit_ns)
{
    uint64_t ns = 0;

    if (!**at || !strspn(*at + 1, DIGITS) || !take_char(at, ".,"))
        return 0;
    for (int digit; take_digits(at, 1, &digit);)
        ns += (uint64_t)digit * (unit_ns /= 10);
    return ns;
}

/* Seconds, or by their number of digits milli-, micro- or nanoseconds. After @, always seconds. */
static int parse_unix(const char *text, uint64_t *ns, struct pl_error *error)
{
    const char *at = text;
    bool forced = take_char(&at, "@");
    size_t digits = strspn(at, DIGITS);
    uint64_t unit = PL_SECOND, whole = 0;

    for (size_t left = digits; !forced && left >= UNIX_DIGITS + 3 && unit > 1; left -= 3)
        unit /= 1000;
    for (int digit; take_digits(&at, 1, &digit);)
        whole = whole > INT64_MAX / 10 ? INT64_MAX : whole * 10 + (uint64_t)digit;
    *ns = whole * unit + take_fraction(&at, unit);
    if (!digits || *at)
        return 0;
    if (!forced && digits < UNIX_DIGITS)
        return pl_fail(error, EINVAL, "it has no unit; write %ss for seconds from the start", text);
    if (whole >= (uint64_t)LAST_SECOND * (PL_SECOND / unit))
        return pl_fail(error, EINVAL, "it is too large for a Unix time");
    return 1;
}

static bool take_zone(const char **at, long *east)
{
    int hours, minutes = 0;

    *east = NO_ZONE;
    take_char(at, " ");
    if (!**at)
        return true;
    if (!strcmp(*at, "Z") || !strcmp(*at, "z") || !strcmp(*at, "UTC")) {
        *east = 0;
        return true;
    }
    long sign = **at == '-' ? -1 : 1;
    if (!take_char(at, "+-") || !take_digits(at, 2, &hours) ||
        ((take_char(at, ":") || **at) && !take_digits(at, 2, &minutes)))
        return false;
    *east = sign * (hours * 3600 + minutes * 60);
    return !**at && hours < 24 && minutes < 60;
}

static bool take_clock(const char **at, struct tm *when, uint64_t *fraction)
{
    if (!take_digits(at, strspn(*at, DIGITS) == 1 ? 1 : 2, &when->tm_hour) || !take_char(at, ":") ||
        !take_digits(at, 2, &when->tm_min))
        return false;
    if (!take_char(at, ":"))
        return true;
    if (!take_digits(at, 2, &when->tm_sec))
        return false;
    *fraction = take_fraction(at, PL_SECOND);
    return true;
}

static bool same_reading(const struct tm *a, const struct tm *b)
{
    return a->tm_year == b->tm_year && a->tm_mon == b->tm_mon && a->tm_mday == b->tm_mday &&
           a->tm_hour == b->tm_hour && a->tm_min == b->tm_min && a->tm_sec == b->tm_sec;
}

/* mktime would guess where the clocks change, so the zone of each day beside it is tried. */
static int to_seconds(const struct tm *when, long east, time_t *seconds, struct pl_error *error)
{
    struct tm seen = *when;
    time_t as_utc = timegm(&seen);
    int found = 0;

    if (!same_reading(when, &seen))
        return pl_fail(error, EINVAL, "there is no such date or time of day");
    *seconds = as_utc - east;
    for (time_t near = as_utc - 86400; east == NO_ZONE && near <= as_utc + 86400; near += 86400) {
        time_t guess = as_utc - (localtime_r(&near, &seen) ? seen.tm_gmtoff : 0);

        if (localtime_r(&guess, &seen) && same_reading(when, &seen) &&
            (!found || guess != *seconds)) {
            *seconds = guess;
            found++;
        }
    }
    if (east == NO_ZONE && found != 1)
        return pl_fail(error, EINVAL, "local clocks %s that time; add a zone, such as Z or +01:00",
                       found ? "went back, and twice showed" : "went forward, and skipped");
    if (*seconds < 0 || *seconds >= LAST_SECOND)
        return pl_fail(error, EINVAL, "it is not between the years 1970 and 2262");
    return 0;
}

static int parse_iso(const char *at, uint64_t *ns, struct pl_error *error)
{
    struct tm when = {0};
    time_t seconds;
    long east;

    *ns = 0;
    if (!take_digits(&at, 4, &when.tm_year) || !take_char(&at, "-") ||
        !take_digits(&at, 2, &when.tm_mon) || !take_char(&at, "-") ||
        !take_digits(&at, 2, &when.tm_mday) ||
        (take_char(&at, "Tt ") && !take_clock(&at, &when, ns)) || !take_zone(&at, &east))
        return pl_fail(error, EINVAL,
                       "write a date as 2026-01-31T09:30:00.5, then Z, +01:00 or "
                       "nothing for local time");
    when.tm_year -= 1900;
    when.tm_mon--;
    int result = to_seconds(&when, east, &seconds, error);
    if (!result)
        *ns += (uint64_t)seconds * PL_SECOND;
    return result ? result : 1;
}

static int on_day_of(uint64_t day_ns, const char *text, uint64_t *ns, struct pl_error *error)
{
    time_t seconds = (time_t)(day_ns / PL_SECOND);
    struct tm day = {0}, when = {0};
    long east;

    *ns = 0;
    if (!take_clock(&text, &when, ns) || !take_zone(&text, &east))
        return pl_fail(error, EINVAL, "write a time of day as 09:30 or 09:30:00.5");
    if (east == NO_ZONE)
        localtime_r(&seconds, &day);
    else
        gmtime_r(&(time_t){seconds + east}, &day);
    when.tm_year = day.tm_year;
    when.tm_mon = day.tm_mon;
    when.tm_mday = day.tm_mday;
    int result = to_seconds(&when, east, &seconds, error);
    if (!result)
        *ns += (uint64_t)seconds * PL_SECOND;
    return result ? result : 1;
}

static int parse_time_of_day(const char *text, uint64_t start_ns, uint64_t end_ns, uint64_t *ns,
                             struct pl_error *error)
{
    uint64_t later;

    if (pl_minus(end_ns, start_ns) >= 86400 * PL_SECOND)
        return pl_fail(error, EINVAL, "the data spans more than a day; put the date in front");
    int result = on_day_of(start_ns, text, ns, error);
    /* Over midnight, it is on the day that puts it nearer. */
    if (result > 0 && *ns < start_ns && on_day_of(end_ns, text, &later, error) > 0 &&
        pl_minus(later, end_ns) < start_ns - *ns)
        *ns = later;
    return result;
}

int cli_time_parse(const char *text, uint64_t start_ns, uint64_t end_ns, struct cli_time *time,
                   struct pl_error *error)
{
    const char *length = text;
    bool is_signed = take_char(&length, "+-");

    tzset();
    *time = (struct cli_time){*text == '-' ? CLI_BEFORE_END : CLI_AFTER_START, 0};
    if (!strcmp(length, "0") || !pl_parse_duration(length, &time->ns, error))
        return 1;
    if (is_signed)
        return strspn(length, DIGITS ".") ? -EINVAL : 0;
    time->kind = CLI_UNIX;
    if (!fnmatch("[0-9][0-9][0-9][0-9]-[0-9]*", text, 0))
        return parse_iso(text, &time->ns, error);
    if (!fnmatch("[0-9]:[0-9]*", text, 0) || !fnmatch("[0-9][0-9]:[0-9]*", text, 0))
        return parse_time_of_day(text, start_ns, end_ns, &time->ns, error);
    return parse_unix(text, &time->ns, error);
}

struct cli_time_text cli_time_iso(uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / PL_SECOND);
    struct cli_time_text out;
    struct tm when = {0};
    char zone[8] = "";

    tzset();
    localtime_r(&seconds, &when);
    size_t size = strftime(out.text, sizeof(out.text), "%Y-%m-%d %H:%M:%S", &when);
    strftime(zone, sizeof(zone), "%z", &when);
    snprintf(out.text + size, sizeof(out.text) - size, ".%03u %s",
             (unsigned)(unix_ns % PL_SECOND / PL_MS), when.tm_gmtoff ? zone : "UTC");
    return out;
}

struct cli_time_text cli_time_length(uint64_t ns)
{
    uint64_t seconds = ns / PL_SECOND, minutes = seconds / 60, hours = minutes / 60;
    struct cli_time_text out;

    if (ns < PL_SECOND - PL_MS / 20)
        snprintf(out.text, sizeof(out.text), "%.4g ms", (double)(ns - ns % PL_US) / 1e6);
    else if (minutes < 2)
        snprintf(out.text, sizeof(out.text), "%.3f s", (double)ns / 1e9);
    else if (hours < 2)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 " min %02" PRIu64 " s", minutes,
                 seconds % 60);
    else
        snprintf(out.text, sizeof(out.text), "%" PRIu64 " h %02" PRIu64 " min", hours,
                 minutes % 60);
    return out;
}
