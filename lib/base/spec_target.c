/* SPDX-License-Identifier: GPL-2.0-only */
/* The `process` key, and what can be said of a target. */
#include <pwd.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/shortage.h"
#include "base/spec.h"

enum {
    HIGHEST_PID = 4194304
};

static bool is_digits(const struct pl_value *value)
{
    return value->type == PL_STRING && value->string[0] &&
           !value->string[strspn(value->string, "0123456789")];
}

/* Script arguments are strings, so digits are as good as a number. */
static int add_whole(struct pl_ids *ids, const struct pl_value *value, double least, double most,
                     struct pl_error *error)
{
    struct pl_value number = *value;
    unsigned id;

    if (is_digits(value))
        number = (struct pl_value){PL_NUMBER, .number = (double)strtoull(value->string, NULL, 10)};
    if (pl_value_whole(&number, least, most, &id, error))
        return -EINVAL;
    return pl_ids_add(ids, id) ? pl_no_memory(error) : 0;
}

static int add_pid(void *field, const struct pl_value *value, struct pl_error *error)
{
    return add_whole(field, value, 1, HIGHEST_PID, error);
}

static int add_user(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct passwd entry, *found = NULL;
    char storage[4096];

    if (value->type != PL_STRING || is_digits(value))
        return add_whole(field, value, 0, UINT32_MAX - 1, error);
    pl_shortage_note(getpwnam_r(value->string, &entry, storage, sizeof(storage), &found));
    if (!found)
        return pl_fail(error, EINVAL, "there is no user \"%.60s\"; give a login name or a uid",
                       value->string);
    return pl_ids_add(field, found->pw_uid) ? pl_no_memory(error) : 0;
}

static int set_ids(struct pl_ids *ids, const struct pl_value *value, pl_setter *add,
                   struct pl_error *error)
{
    int result = pl_value_each(ids, value, add, error);

    return result || ids->count ? result : pl_fail(error, EINVAL, "the list is empty");
}

static int set_pids(void *field, const struct pl_value *value, struct pl_error *error)
{
    return set_ids(field, value, add_pid, error);
}

static int set_users(void *field, const struct pl_value *value, struct pl_error *error)
{
    return set_ids(field, value, add_user, error);
}

static int add_name_or_pid(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_process_spec *process = field;

    if (value->type == PL_NUMBER || is_digits(value))
        return add_pid(&process->pids, value, error);
    if (value->type != PL_STRING || !value->string[0])
        return pl_value_expected(value, "a name, a pid, or a table such as { user = \"www\" }",
                                 error);
    return pl_strings_add(&process->names, value->string) ? pl_no_memory(error) : 0;
}

static const struct pl_key process_keys[] = {
    {"", add_name_or_pid, 0},
    {"name", pl_set_strings, offsetof(struct pl_process_spec, names)},
    {"cmdline", pl_set_strings, offsetof(struct pl_process_spec, cmdlines)},
    {"user", set_users, offsetof(struct pl_process_spec, uids)},
    {"pid", set_pids, offsetof(struct pl_process_spec, pids)},
    {"pidfile", pl_set_strings, offsetof(struct pl_process_spec, pidfiles)},
    {"exclude", pl_set_strings, offsetof(struct pl_process_spec, excludes)},
    {"children", pl_set_boolean, offsetof(struct pl_process_spec, children)},
    {0},
};

/* Each process is held against each filter, so a list of pids makes only one. */
static struct pl_process_spec *filter_for(struct pl_target_spec *target,
                                          const struct pl_value *value)
{
    struct pl_process_spec *last =
        target->process_count ? &target->processes[target->process_count - 1] : NULL;

    if (last && (value->type == PL_NUMBER || is_digits(value)) && last->pids.count &&
        !last->children && !last->names.count && !last->cmdlines.count && !last->uids.count &&
        !last->pidfiles.count && !last->excludes.count)
        return last;
    return PL_PUSH(target->processes, target->process_count);
}

static int add_process(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_process_spec *process = filter_for(field, value);

    if (!process)
        return pl_no_memory(error);
    if (value->type != PL_TABLE || value->kind)
        return add_name_or_pid(process, value, error);
    int result = pl_keys_apply(process_keys, process, value, error);
    if (result)
        return result;
    if (!value->items[0].key && process->names.count && process->pids.count)
        return pl_fail(error, EINVAL,
                       "names and pids that share keys need a table each, as in { { \"db\", "
                       "children = true }, { 1234, children = true } }");
    if (value->count == 1 && value->items[0].key && !strcmp(value->items[0].key, "children"))
        return pl_fail(error, EINVAL, "whose children? Add name, cmdline, user, pid or pidfile");
    return 0;
}

int pl_set_processes(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_target_spec *target = field;
    int result = pl_value_each(target, value, add_process, error);

    if (!result && !target->process_count)
        return pl_fail(error, EINVAL,
                       "the list is empty; name a process, or leave the key out for all of them");
    return result;
}

void pl_target_spec_clear(struct pl_target_spec *target)
{
    for (size_t i = 0; i < target->process_count; i++) {
        struct pl_process_spec *process = &target->processes[i];

        pl_strings_clear(&process->names);
        pl_strings_clear(&process->cmdlines);
        pl_strings_clear(&process->pidfiles);
        pl_strings_clear(&process->excludes);
        pl_ids_clear(&process->pids);
        pl_ids_clear(&process->uids);
    }
    free(target->processes);
    pl_strings_clear(&target->cgroups);
    pl_strings_clear(&target->command);
    pl_ids_clear(&target->cpus);
    pl_ids_clear(&target->pids);
    pl_ids_clear(&target->tids);
    pl_strings_clear(&target->counted_cgroups);
    *target = (struct pl_target_spec){0};
}

bool pl_target_is_system(const struct pl_target_spec *target)
{
    return !target->process_count && !target->cgroups.count && !target->command.count &&
           !target->pids.count && !target->tids.count;
}

size_t pl_target_pid_count(const struct pl_target_spec *target)
{
    size_t count = 0;

    for (size_t i = 0; i < target->process_count; i++) {
        if (!target->processes[i].pids.count)
            return 0;
        count += target->processes[i].pids.count;
    }
    return count;
}

bool pl_target_has_children(const struct pl_target_spec *target)
{
    for (size_t i = 0; i < target->process_count; i++) {
        if (target->processes[i].children)
            return true;
    }
    return target->command.count > 0;
}
