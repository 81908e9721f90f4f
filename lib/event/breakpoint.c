/* SPDX-License-Identifier: GPL-2.0-only */
/* mem:ADDR[/LEN][:ACCESS] */
#include <linux/hw_breakpoint.h>
#include <string.h>

#include "event/parser.h"

/* The only length that the kernel takes for an instruction. */
#ifdef __aarch64__
#define INSTRUCTION_LENGTH 4
#else
#define INSTRUCTION_LENGTH sizeof(long)
#endif

static int malformed(struct pl_event_parser *parser, const struct pl_phrase *phrase,
                     const char *problem)
{
    return pl_fail(parser->error, EINVAL,
                   "event " PL_QUOTED ": %s; write mem:ADDRESS[/LENGTH][:ACCESS], as in "
                   "mem:0x601040/8:w",
                   phrase->written, problem);
}

/* 0 unless it is r, w and x, each at most once. */
static uint32_t parse_access(const char *text)
{
    uint32_t access = 0;

    for (; *text; text++) {
        uint32_t bit = *text == 'r'   ? HW_BREAKPOINT_R
                       : *text == 'w' ? HW_BREAKPOINT_W
                       : *text == 'x' ? HW_BREAKPOINT_X
                                      : 0;

        if (!bit || (access & bit))
            return 0;
        access |= bit;
    }
    return access;
}

int pl_breakpoint_add(struct pl_event_parser *parser, char *text, const struct pl_phrase *phrase,
                      char **modifiers)
{
    char *length_text = strsep(&text, ":"), *address_text = strsep(&length_text, "/");
    uint64_t address, length = 0;
    uint32_t access = HW_BREAKPOINT_RW;
    struct pl_event *event;

    if (!pl_term_number(pl_term_trim(address_text), &address))
        return malformed(parser, phrase, "the address is not a 64-bit number");
    if (length_text && (!pl_term_number(pl_term_trim(length_text), &length) || length == 0))
        return malformed(parser, phrase, "the length is not a number above 0");
    /* No modifier is r, w or x, so one letter tells which of the two comes next. */
    if (text && strspn(pl_term_trim(text), "rwx") > 0) {
        access = parse_access(pl_term_trim(strsep(&text, ":")));
        if (!access)
            return malformed(parser, phrase, "the access is not made of r, w and x, once each");
    }
    *modifiers = text;

    int status = pl_terms_apply_plain(phrase, NULL, parser->error);
    if (status < 0)
        return status;
    status = pl_event_add(parser, &event, "%s", phrase->written);
    if (status < 0)
        return status;
    if (length == 0)
        length = access == HW_BREAKPOINT_X ? INSTRUCTION_LENGTH : HW_BREAKPOINT_LEN_4;
    event->attr.type = PERF_TYPE_BREAKPOINT;
    event->attr.bp_type = access;
    event->attr.bp_addr = address;
    event->attr.bp_len = length;
    pl_event_classify(event);
    return 0;
}
