/* SPDX-License-Identifier: GPL-2.0-only */
/* A datagram on a socket of our own. Its mark goes on through JSON Lines, and back in a replay. */
#include <jansson.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/escape.h"
#include "base/spec.h"
#include "harness.h"
#include "import/import.h"
#include "run/control.h"

static struct pl_control *control;
static int sender;

void fuzz_set_up(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", fuzz_path("marks"));
    CHECK(SUCCEEDS(pl_control_open(address.sun_path, &control, &fuzz_error)));
    sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    CHECK(!connect(sender, (struct sockaddr *)&address, sizeof(address)));
}

static void check_for_terminal(const char *name)
{
    struct pl_buf shown = {0};

    pl_escape_terminal(&shown, name);
    CHECK(pl_is_utf8(pl_buf_text(&shown)));
    for (const char *at = pl_buf_text(&shown); *at; at++)
        CHECK((unsigned char)*at >= ' ' && *at != 0x7f);
    pl_buf_free(&shown);
}

static void check_json(const char *name, const char *quoted)
{
    json_t *string = json_loads(quoted, JSON_DECODE_ANY, NULL), *plain = json_string(name);

    CHECK(string && pl_is_utf8(name) == (plain != NULL));
    CHECK(!plain || json_equal(string, plain));
    json_decref(string);
    json_decref(plain);
}

static void check_replay(const char *name, const char *quoted)
{
    struct pl_buf file = {0};
    struct pl_tape *tape;
    struct pl_entry entry;

    pl_buf_str(&file, "{\"type\":\"mark\",\"time\":1.5,\"mono_ns\":1500,\"name\":");
    pl_buf_str(&file, quoted);
    pl_buf_str(&file, "}\n{\"type\":\"row\",\"watch\":\"w\",\"time\":1.5,\"mono_ns\":2000,"
                      "\"duration_ns\":1000,\"cs\":1}\n");
    CHECK(SUCCEEDS(pl_tape_open(fuzz_file(file.data, file.size), NULL, &tape, &fuzz_error)));
    CHECK(tape->ops->next(tape, &entry, &fuzz_error) == 1 && entry.kind == PL_ENTRY_MARK);
    /* A name that spells out \xNN cannot be told from one that has that byte. */
    CHECK(strstr(name, "\\x") || !strcmp(entry.mark->name, name));
    pl_tape_close(tape);
    pl_buf_free(&file);
}

/* The sender's time is taken if it is within the last minute, and nothing else is. */
static void check_time(const char *line, uint64_t taken)
{
    char *end;
    uint64_t sent = strtoull(line, &end, 10);
    bool is_recent = sent <= FUZZ_NOW && sent > FUZZ_NOW - 60 * PL_SECOND;

    if (end - line <= 20)
        CHECK(taken == (is_recent ? sent : FUZZ_NOW));
    CHECK(taken <= FUZZ_NOW && taken > FUZZ_NOW - 60 * PL_SECOND);
}

void fuzz_one(char *text, size_t size)
{
    struct pl_buf quoted = {0};
    struct pl_mark mark, none;

    CHECK(send(sender, text, size, 0) == (ssize_t)size);
    CHECK(pl_control_receive(control, &mark) && !pl_control_receive(control, &none));
    pl_control_answer(control);
    const char *name = strsep(&text, "\n");
    if (!SUCCEEDS(pl_mark_check(name, &fuzz_error))) {
        CHECK(!mark.name[0]);
        return;
    }
    CHECK(!strcmp(mark.name, name));
    check_time(text ? text : "", mark.mono_ns);
    check_for_terminal(name);
    pl_escape_json(&quoted, name);
    check_json(name, pl_buf_text(&quoted));
    check_replay(name, pl_buf_text(&quoted));
    pl_buf_free(&quoted);
}
