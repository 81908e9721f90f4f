/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Declares a watch and an alert with the installed library, failing the Nth allocation, for every
 * N. Each try must succeed in full or give an error, and free all that it took.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmulua.h>

/* glibc's own, behind the replacements below. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

static long countdown, live;

static bool starves(void)
{
    if (!countdown || --countdown)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return starves() ? NULL : (live++, __libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return starves() ? NULL : (live++, __libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    return starves() ? NULL : (live += !block, __libc_realloc(block, size));
}

void free(void *block)
{
    live -= block != NULL;
    __libc_free(block);
}

/* Gives what pmulua_session_check() says of them, or NULL. */
static char *declare(void)
{
    struct pmulua_session *session = pmulua_session_new(PMULUA_HOST_COMMAND);
    struct pmulua_keys *keys = pmulua_keys_new(), *limit = pmulua_keys_new();
    struct pmulua_watch *watch;
    char *report = NULL;

    pmulua_keys_add_text(keys, "command", "true");
    pmulua_keys_add_text(keys, "events", "mine");
    pmulua_keys_add_text(pmulua_keys_add_table(keys, "events"), "alias", "minor-faults");
    pmulua_keys_add_text(pmulua_keys_add_kind(keys, "output", "csv"), NULL, "out.csv");
    pmulua_keys_add_text(limit, "metric", "alias");
    pmulua_keys_add_text(limit, "above", "5/s");
    if (session && !pmulua_session_define(session, "mine", "page-faults") &&
        !pmulua_session_add_watch(session, keys, &watch) && !pmulua_watch_add_alert(watch, limit)) {
        long left = countdown;

        countdown = 0;
        pmulua_session_check(session, true, &report);
        countdown = left;
    }
    pmulua_keys_free(keys);
    pmulua_keys_free(limit);
    pmulua_session_free(session);
    return report;
}

int main(void)
{
    char *whole = declare();
    long nth = 0, refused = 0;

    while (whole && !countdown) {
        long before = live;

        countdown = ++nth;
        char *report = declare();
        bool differs = report && strcmp(report, whole);
        refused += !report;
        free(report);
        if (differs || live != before) {
            countdown = 0;
            printf("without allocation %ld it %s\n", nth, differs ? "lost a key" : "leaked");
            refused = -1;
            break;
        }
    }
    countdown = 0;
    printf("%ld\n", refused);
    free(whole);
    return 0;
}
