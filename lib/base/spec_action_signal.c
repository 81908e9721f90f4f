/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys of pmu.signal. */
#include <signal.h>
#include <stdlib.h>
#include <strings.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/spec_action.h"
#include "base/suggest.h"

/* A script's arguments are text, and "1234" is meant as the number. */
static struct pl_value as_number(const struct pl_value *value)
{
    char *end = NULL;
    long number = value->type == PL_STRING ? strtol(value->string, &end, 10) : 0;

    if (!end || end == value->string || *end)
        return *value;
    return (struct pl_value){.type = PL_NUMBER, .number = (double)number};
}

static int find_signal(const char *text, int *number, struct pl_error *error)
{
    char name[16] = "";
    const char *bare = text + (strncasecmp(text, "SIG", 3) ? 0 : 3);
    struct pl_suggest suggest = {.word = name};

    /* Not toupper, which in a Turkish locale leaves "kill" with its i. */
    for (size_t i = 0; bare[i] && i < sizeof(name) - 1; i++)
        name[i] = (char)(bare[i] >= 'a' && bare[i] <= 'z' ? bare[i] - 'a' + 'A' : bare[i]);
    for (int signal = 1; signal < NSIG; signal++) {
        const char *known = sigabbrev_np(signal);

        /* The C library calls it POLL, and kill -l calls it IO. */
        if (known && (!strcmp(known, name) || (signal == SIGIO && !strcmp(name, "IO")))) {
            *number = signal;
            return 0;
        }
        if (known)
            pl_suggest_offer(&suggest, known);
    }
    return pl_fail(error, EINVAL, "unknown signal \"%.60s\"; %s", text,
                   pl_suggest_hint(&suggest, "give a name such as \"STOP\", or a number"));
}

int pl_set_signal(void *field, const struct pl_value *given, struct pl_error *error)
{
    struct pl_value value = as_number(given);
    int *number = field;
    unsigned whole = 0;

    if (*number)
        return pl_fail(error, EINVAL,
                       "it takes one signal; write a pid as in { \"STOP\", to = 1234 }");
    if (value.type == PL_STRING)
        return find_signal(value.string, number, error);
    int result = pl_value_whole(&value, 1, SIGRTMAX, &whole, error);
    *number = (int)whole;
    return result;
}

static int set_to(void *field, const struct pl_value *given, struct pl_error *error)
{
    struct pl_value value = as_number(given);
    struct pl_signal_spec *signal = field;

    if (value.type == PL_STRING)
        return pl_set_string(&signal->pidfile, &value, error);
    if (value.type != PL_NUMBER)
        return pl_value_expected(&value, "a pid, or the path of a pidfile", error);
    if (value.number <= 1)
        return pl_fail(error, EINVAL,
                       "pid 0, pid 1 and process groups are never signalled; give a pid above 1");
    signal->named_boot_ns = pl_clock(CLOCK_BOOTTIME);
    return pl_value_whole(&value, 2, INT32_MAX, &signal->pid, error);
}

const struct pl_key pl_signal_keys[] = {
    {"", pl_set_signal, offsetof(struct pl_action_spec, signal.number)},
    {"signal", pl_set_signal, offsetof(struct pl_action_spec, signal.number)},
    {"to", set_to, offsetof(struct pl_action_spec, signal)},
    {0},
};
