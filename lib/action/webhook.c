/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.webhook: curl takes the URL, the headers and the body on stdin, where ps cannot see them. */
#include <strings.h>
#include <sys/param.h>

#include "action/action.h"
#include "base/clock.h"

/*
 * Without "fail", curl tries again after 408, 429, 500, 502, 503 and 504 and after any error of its
 * own, but not after a refusal such as 403. The helper judges the last status.
 */
static const char fixed_options[] = "silent\n"
                                    "globoff\n"
                                    "proto = \"=http,https\"\n"
                                    "retry-all-errors\n"
                                    "write-out = \"%{stderr}%{http_code}\"\n"
                                    "user-agent = \"pmulua/" PL_VERSION "\"\n"
                                    "header = \"Expect:\"\n";

static int check(const struct pl_action_spec *action, const struct pl_log *log,
                 struct pl_error *error)
{
    (void)error;
    if (pl_program_check("curl"))
        pl_log(log, PMULUA_WARNING,
               "pmu.webhook: cannot post to %s as things stand: there is no curl in PATH; "
               "install it",
               action->webhook.origin);
    return 0;
}

static void add_option(struct pl_buf *out, const char *name, const char *text)
{
    pl_buf_printf(out, "%s = \"", name);
    for (; *text; text++) {
        if (strchr("\"\\\n", *text))
            pl_buf_char(out, '\\');
        pl_buf_char(out, (char)(*text == '\n' ? 'n' : *text));
    }
    pl_buf_str(out, "\"\n");
}

static void add_options(struct pl_buf *out, const struct pl_action_spec *action, const char *body)
{
    const struct pl_webhook_spec *webhook = &action->webhook;
    bool typed = false;

    pl_buf_str(out, fixed_options);
    pl_buf_printf(out, "retry = %u\nmax-time = ", webhook->retries);
    pl_buf_seconds(out, MAX(action->timeout_ns, 2 * PL_MS)); /* less may round to "no limit" */
    pl_buf_char(out, '\n');
    add_option(out, "url", webhook->url);
    for (size_t i = 0; i < webhook->headers.count; i++) {
        add_option(out, "header", webhook->headers.items[i]);
        typed |= !strncasecmp(webhook->headers.items[i], "Content-Type:", strlen("Content-Type:"));
    }
    if (!typed)
        add_option(out, "header", "Content-Type: application/json");
    add_option(out, "data-raw", body);
}

/* Every try, curl's pauses of 1, 2, 4... seconds between them, and time for curl to start. */
static uint64_t longest_run(const struct pl_action_spec *action)
{
    unsigned retries = action->webhook.retries;

    return (retries + 1) * MIN(action->timeout_ns, 86400 * PL_SECOND) + (PL_SECOND << retries) +
           5 * PL_SECOND;
}

static int run(const struct pl_action_spec *action, const struct pl_notice *notice,
               struct pl_exec *exec, struct pl_error *error)
{
    /* -q: no .curlrc. The locale would change how max-time is read. */
    static const char *const argv[] = {"curl", "-q", "--config", "-", NULL};
    static const char *const variables[] = {"LC_ALL=C", NULL};
    struct pl_buf json = {0}, options = {0};
    struct pl_error label;

    pl_notice_json(&json, notice);
    if (pl_buf_text(&json))
        add_options(&options, action, json.data);
    pl_error_set(&label, "pmu.webhook: the post to %s", action->webhook.origin);
    struct pl_exec_job job = {.label = label.text,
                              .input = pl_buf_text(&options),
                              .argv = argv,
                              .variables = variables,
                              .notice = notice,
                              .url = action->webhook.url,
                              .timeout_ns = longest_run(action)};
    int result = job.input && !json.failed ? pl_exec_run(exec, &job, error) : pl_no_memory(error);
    pl_buf_free(&json);
    pl_buf_free(&options);
    return result;
}

static void describe(const struct pl_action_spec *action, const struct pl_notice *notice,
                     struct pl_buf *out)
{
    (void)notice;
    pl_buf_printf(out, "post to the webhook at %s", action->webhook.origin);
}

const struct pl_action_kind pl_webhook_action = {"webhook", true, check, run, describe};
