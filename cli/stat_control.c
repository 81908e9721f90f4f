/* SPDX-License-Identifier: GPL-2.0-only */
/* --control: another program switches the counting on and off, in perf's words. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escape.h"
#include "stat.h"

static int open_fifo(const char *path)
{
    /* For writing too, so that it neither waits for the other end nor hangs up with it. */
    int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    struct stat info;

    if (fd >= 0 && !fstat(fd, &info) && S_ISFIFO(info.st_mode))
        return fd;
    cli_error("--control: cannot use \"%s\": %s; make it with mkfifo", path,
              fd < 0 ? strerror(errno) : "it is not a FIFO");
    if (fd >= 0)
        close(fd);
    return -1;
}

static int take_descriptor(const char *text)
{
    char *end;
    long fd = strtol(text, &end, 0);

    if (end > text && !*end && fd >= 0 && fd <= INT_MAX && fcntl((int)fd, F_GETFD) >= 0)
        return (int)fd;
    cli_error("--control: \"%.60s\" is not an open descriptor; open it, as with 3<>FIFO", text);
    return -1;
}

bool stat_control_open(struct stat_control *control, const char *text)
{
    char ends[2 * PATH_MAX], *ack = ends;

    *control = (struct stat_control){.fd = -1, .ack_fd = -1};
    if (!text)
        return true;
    if (strncmp(text, "fd:", 3) && strncmp(text, "fifo:", 5)) {
        cli_error("--control takes fifo:CTL[,ACK] or fd:CTL[,ACK], not \"%.60s\"", text);
        return false;
    }
    int (*take)(const char *end) = text[1] == 'd' ? take_descriptor : open_fifo;
    snprintf(ends, sizeof(ends), "%s", strchr(text, ':') + 1);
    control->fd = take(strsep(&ack, ","));
    return control->fd >= 0 && (!ack || !*ack || (control->ack_fd = take(ack)) >= 0);
}

static void say(const char *before, const char *name, const char *after)
{
    struct pl_buf safe = {0};

    pl_escape_terminal(&safe, name);
    fprintf(stderr, "%s%s%s\n", before, pl_buf_text(&safe) ? safe.data : "", after);
    pl_buf_free(&safe);
}

static void toggle(struct pl_watch *watch, const char *event, bool on)
{
    int column = *event ? pl_schema_find(&watch->schema, event) : -1;

    if (!*event) {
        say("Events ", on ? "enabled" : "disabled", "");
        pl_hosted_switch(watch, NULL, on);
    } else if (column >= 0 && (size_t)column < watch->schema.events) {
        say("Event ", event, on ? " enabled" : " disabled");
        pl_hosted_switch(watch, &watch->schema.columns[column], on);
    } else {
        say("failed: can't find '", event, "' event");
    }
}

static void list_events(const struct pl_schema *schema)
{
    for (size_t i = 0; i < schema->events; i++) {
        if (strcmp(schema->columns[i].name, PL_STAT_FILLER))
            say("", schema->columns[i].name, "");
    }
}

/* As in perf stat, "stop" is only acknowledged, and what it does not know is not. */
static void obey(struct stat_control *control, struct pl_watch *watch)
{
    static const char ack[] = "ack\n"; /* perf sends the NUL too */
    char *rest = control->line;
    const char *word = strsep(&rest, " \r");

    if (!strcmp(word, "enable") || !strcmp(word, "disable"))
        toggle(watch, rest ? rest + strspn(rest, " ") : "", word[0] == 'e');
    else if (!strcmp(word, "evlist"))
        list_events(&watch->schema);
    else if (strcmp(word, "ping") && strcmp(word, "stop"))
        return;
    if (control->ack_fd >= 0 && write(control->ack_fd, ack, sizeof(ack)) < 0)
        cli_error("--control: cannot acknowledge \"%s\": %s", word, strerror(errno));
}

void stat_control_serve(struct stat_control *control, struct pl_watch *watch)
{
    char bytes[PIPE_BUF];
    ssize_t got = read(control->fd, bytes, sizeof(bytes));

    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    if (got <= 0)
        control->fd = -1;
    /* A write needs no line end, so the end of what has come is one too. */
    for (ssize_t i = 0; i < got + (got < (ssize_t)sizeof(bytes)); i++) {
        if (i < got && bytes[i] && bytes[i] != '\n') {
            if (control->size + 1 < sizeof(control->line))
                control->line[control->size++] = bytes[i];
        } else if (control->size) {
            control->line[control->size] = '\0';
            control->size = 0;
            obey(control, watch);
        }
    }
}
