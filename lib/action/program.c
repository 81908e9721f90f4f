/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.exec: a program, with the alert in its environment and on stdin. */
#include <pwd.h>
#include <unistd.h>

#include "action/action.h"
#include "base/escape.h"
#include "base/shortage.h"

static int check(const struct pl_action_spec *action, const struct pl_log *log,
                 struct pl_error *error)
{
    const char *program = action->argv.items[0];
    struct passwd entry, *found = NULL;
    char storage[4096];
    int problem = pl_program_check(program);

    if (problem)
        pl_log(log, PMULUA_WARNING, "pmu.exec: cannot run \"%s\" as things stand: %s; %s", program,
               strerror(-problem),
               strchr(program, ' ')
                   ? "there is no shell, so give each argument as an item of its own"
                   : "check its path and that it is executable");
    if (!action->user)
        return 0;
    pl_shortage_note(getpwnam_r(action->user, &entry, storage, sizeof(storage), &found));
    if (!found)
        return pl_fail(error, ENOENT, "pmu.exec: there is no user \"%.60s\"; give a login name",
                       action->user);
    if (geteuid() != 0 && found->pw_uid != geteuid())
        return pl_fail(error, EPERM,
                       "pmu.exec: only root can run a program as \"%.60s\"; leave user out",
                       action->user);
    return 0;
}

static void add_bytes(struct pl_buf *out, const char *text)
{
    pl_buf_str(out, text);
}

static void add_variable(struct pl_buf *out, const struct pl_field *field)
{
    pl_buf_str(out, "PMULUA_");
    for (const char *at = field->name; *at; at++)
        pl_buf_char(out, (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at));
    pl_buf_char(out, '=');
    pl_field_write(out, field, add_bytes);
    pl_buf_char(out, '\0');
}

/* Each ends in NUL. Returns how many there are. */
static size_t add_variables(struct pl_buf *out, const struct pl_notice *notice)
{
    struct pl_field fields[PL_NOTICE_FIELDS];
    size_t count = pl_notice_fields(notice, fields);
    struct pl_buf sentence = {0};

    for (size_t i = 0; i < count; i++)
        add_variable(out, &fields[i]);
    pl_notice_sentence(&sentence, notice);
    pl_buf_str(out, "PMULUA_SUMMARY=");
    pl_escape_terminal(out, pl_buf_text(&sentence) ? sentence.data : notice->alert);
    pl_buf_free(&sentence);
    return count + 1;
}

static int run(const struct pl_action_spec *action, const struct pl_notice *notice,
               struct pl_exec *exec, struct pl_error *error)
{
    const char *variables[PL_NOTICE_FIELDS + 2] = {0};
    struct pl_buf json = {0}, environment = {0};
    size_t count = add_variables(&environment, notice);
    const char *at = pl_buf_text(&environment);
    struct pl_error label;

    for (size_t i = 0; at && i < count; i++, at += strlen(at) + 1)
        variables[i] = at;
    pl_notice_json(&json, notice);
    pl_error_set(&label, "pmu.exec: %.500s", action->argv.items[0]);
    struct pl_exec_job job = {.label = label.text,
                              .user = action->user,
                              .input = pl_buf_text(&json),
                              .argv = (const char *const *)action->argv.items,
                              .variables = variables,
                              .notice = notice,
                              .timeout_ns = action->timeout_ns};
    int result = at && job.input ? pl_exec_run(exec, &job, error) : pl_no_memory(error);
    pl_buf_free(&json);
    pl_buf_free(&environment);
    return result;
}

static void describe(const struct pl_action_spec *action, const struct pl_notice *notice,
                     struct pl_buf *out)
{
    (void)notice;
    pl_buf_str(out, "run");
    for (size_t i = 0; i < action->argv.count; i++)
        pl_buf_printf(out, " %s", action->argv.items[i]);
}

const struct pl_action_kind pl_program_action = {"exec", true, check, run, describe};
