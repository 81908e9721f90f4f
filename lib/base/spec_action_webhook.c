/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys of pmu.webhook. Unlike other errors, these never quote the value. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/buf.h"
#include "base/spec_action.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
enum {
    MOST_RETRIES = 10,
    LONGEST_TEXT = 8192,
    MOST_HEADERS = 32
};

/* A line break would begin another header, or another of curl's options. */
static int check_text(const char *text, const char *what, struct pl_error *error)
{
    if (strlen(text) > LONGEST_TEXT)
        return pl_fail(error, E2BIG, "the limit for %s is %d bytes", what, LONGEST_TEXT);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            return pl_fail(error, EINVAL,
                           "%s holds a line break or another control character; remove it", what);
    }
    return 0;
}

static int find_origin(struct pl_webhook_spec *webhook, const char *url, struct pl_error *error)
{
    int scheme = !strncasecmp(url, "http://", 7) ? 7 : !strncasecmp(url, "https://", 8) ? 8 : 0;
    const char *host = url + scheme, *end = host + strcspn(host, "/?#");
    const char *at = memrchr(host, '@', (size_t)(end - host));

    if (!scheme)
        return pl_fail(error, EINVAL, "the URL must begin with http:// or https://");
    if (strchr(url, ' '))
        return pl_fail(error, EINVAL, "the URL holds a space; write it as %%20");
    host = at ? at + 1 : host;
    if (host == end || *host == ':')
        return pl_fail(error, EINVAL, "the URL has no host; write one like https://example.org/");
    /* With an @ further on, what looks like the host may be the start of a password. */
    if (strchr(end, '@'))
        snprintf(webhook->origin, sizeof(webhook->origin), "%.*s...", scheme, url);
    else
        snprintf(webhook->origin, sizeof(webhook->origin), "%.*s%.*s", scheme, url,
                 (int)(end - host), host);
    return 0;
}

static int set_url(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_webhook_spec *webhook = field;

    if (value->type != PL_STRING)
        return pl_value_expected(value, "a URL", error);
    if (webhook->url)
        return pl_fail(error, EINVAL, "it takes one URL; make an action for each");
    if (check_text(value->string, "the URL", error) || find_origin(webhook, value->string, error))
        return -EINVAL;
    webhook->url = strdup(value->string);
    return webhook->url ? 0 : pl_no_memory(error);
}

static int add_header(struct pl_strings *headers, const char *line, struct pl_error *error)
{
    size_t name = strspn(line, ALPHANUMERIC "!#$%&'*+-.^_`|~");

    if (!name || line[name] != ':')
        return pl_fail(error, EINVAL,
                       "header %zu has no valid name; write \"Name: value\" or Name = \"value\"",
                       headers->count + 1);
    if (headers->count >= MOST_HEADERS)
        return pl_fail(error, E2BIG, "the limit is %d headers", MOST_HEADERS);
    if (check_text(line, "a header", error))
        return -EINVAL;
    return pl_strings_add(headers, line) ? pl_no_memory(error) : 0;
}

static int set_headers(void *field, const struct pl_value *value, struct pl_error *error)
{
    int result = 0;

    if (value->type == PL_STRING)
        return add_header(field, value->string, error);
    if (value->type != PL_TABLE)
        return pl_fail(error, EINVAL, "expected text, as in { Authorization = \"Bearer ...\" }");
    for (size_t i = 0; !result && i < value->count; i++) {
        const struct pl_value *item = &value->items[i];
        struct pl_buf line = {0};

        if (item->key && item->type == PL_STRING) {
            pl_buf_printf(&line, "%s: %s", item->key, item->string);
            result = pl_buf_text(&line) ? add_header(field, line.data, error) : pl_no_memory(error);
        } else {
            result = set_headers(field, item, error);
        }
        pl_buf_free(&line);
    }
    return result;
}

static int set_retries(void *field, const struct pl_value *value, struct pl_error *error)
{
    return pl_value_whole(value, 0, MOST_RETRIES, field, error);
}

const struct pl_key pl_webhook_keys[] = {
    {"", set_url, offsetof(struct pl_action_spec, webhook)},
    {"url", set_url, offsetof(struct pl_action_spec, webhook)},
    {"timeout", pl_set_duration, offsetof(struct pl_action_spec, timeout_ns)},
    {"retries", set_retries, offsetof(struct pl_action_spec, webhook.retries)},
    {"headers", set_headers, offsetof(struct pl_action_spec, webhook.headers)},
    {0},
};
