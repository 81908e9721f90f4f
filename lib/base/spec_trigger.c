/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys of `start` and `stop`, and the names of marks. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/spec.h"
#include "base/view.h"

int pl_mark_check(const char *name, struct pl_error *error)
{
    if (!name[0] || strlen(name) >= PL_MARK_SIZE || strchr(name, '\n'))
        return pl_fail(error, EINVAL,
                       "a mark's name is one line of 1 to %d bytes, unlike \"%.60s\"",
                       PL_MARK_SIZE - 1, name);
    return 0;
}

static int set_mark(void *field, const struct pl_value *value, struct pl_error *error)
{
    int result = pl_set_string(field, value, error);

    return result ? result : pl_mark_check(value->string, error);
}

/* The others end the run, reopen files, or cannot be caught. */
static int set_signal(void *field, const struct pl_value *value, struct pl_error *error)
{
    static const int allowed[] = {SIGUSR1, SIGUSR2, SIGQUIT, SIGALRM, SIGCONT, SIGWINCH};
    bool known = !pl_set_signal(field, value, error);

    for (size_t i = 0; known && i < PL_COUNT(allowed); i++) {
        if (*(int *)field == allowed[i])
            return 0;
    }
    return pl_value_expected(value, "USR1, USR2, QUIT, ALRM, CONT or WINCH", error);
}

static int set_time(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_quantity seconds = {0};

    /* Text too, because script arguments are. The bounds catch durations and milliseconds. */
    if (pl_set_quantity(&seconds, value, error) || seconds.is_rate ||
        !(seconds.value >= 1e9 && seconds.value < 1e10))
        return pl_value_expected(value, "a Unix time in seconds, such as os.time() + 60", error);
    *(uint64_t *)field = (uint64_t)(seconds.value * PL_SECOND);
    return 0;
}

#define AT(field) offsetof(struct pl_trigger_spec, field)
static const struct pl_key trigger_keys[] = {
    {"signal", set_signal, AT(signal)},
    {"mark", set_mark, AT(mark)},
    {"at", set_time, AT(unix_ns)},
    {"alert", pl_set_string, AT(alert)},
    {0},
};

int pl_set_trigger(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_trigger_spec *trigger = field;

    trigger->given = true;
    if (value->kind && !strcmp(value->kind, "alert") && value->count)
        return pl_value_whole(&value->items[0], 1, UINT32_MAX, &trigger->alert_id, error);
    if (value->type != PL_TABLE || value->kind || !value->count)
        return pl_value_expected(value,
                                 "{ signal = \"USR1\" }, { mark = \"go\" }, { at = UNIX_TIME }, "
                                 "{ alert = \"NAME\" } or what watch:alert returned",
                                 error);
    return pl_keys_apply(trigger_keys, trigger, value, error);
}

void pl_trigger_spec_clear(struct pl_trigger_spec *trigger)
{
    free(trigger->mark);
    free(trigger->alert);
}
