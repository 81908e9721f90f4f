/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns each line into an item, whichever form it has, and keeps what has to be said about them. */
#ifndef PL_IMPORT_PARSER_H
#define PL_IMPORT_PARSER_H

#include "base/clocks.h"
#include "base/role.h"
#include "import/fields.h"
#include "import/lines.h"
#include "import/number.h"

/* Times end here, so that their sums do not overflow. */
#define PL_LATEST_NS (UINT64_C(1) << 62)

struct pl_cell {
    struct pl_span name, unit;
    enum {
        PL_CELL_NUMBER,
        PL_CELL_SLEPT, /* a true zero */
        PL_CELL_UNKNOWN,
        PL_CELL_TEXT
    } state;
    struct pl_number number;
};

/* What a line says. It lasts until the next line is read. */
struct pl_item {
    enum pl_item_kind {
        PL_ITEM_ALIEN,   /* the line is not of the form that was tried */
        PL_ITEM_NOTHING, /* it is, and holds no counts */
        PL_ITEM_ROW,     /* one of ours */
        PL_ITEM_COUNT,   /* one of perf's */
        PL_ITEM_SHARE,   /* the coverage of the count before it */
        PL_ITEM_ELAPSED, /* `duration_ns` of the counts before it */
        PL_ITEM_TITLE,   /* totals follow */
        PL_ITEM_START,   /* a run or a file begins, at the parser's `clocks` */
        PL_ITEM_MARK,
        PL_ITEM_HOLE /* rows are missing here */
    } kind;
    uint64_t line, offset;
    bool timed, summary;
    uint64_t end_ns, duration_ns, unix_ns;
    int precision; /* end_ns is good to 10^this */
    struct pl_span watch;
    enum pl_per per; /* perf's cgroup does not bear on it */
    int pid, tid, cpu;
    struct pl_span name;
    bool in_cgroup;
    struct pl_span cgroup;
    unsigned flags;
    uint64_t hash;       /* of the line, if it has PL_EXIT */
    double coverage;     /* NaN if the line has none */
    uint64_t running_ns; /* or 0 */
    double cpus_used;    /* what perf makes of a clock, or 0 */
    size_t count;        /* of the parser's cells */
};

/* Warnings that are given once for a file. */
enum pl_topic {
    PL_ANY_TOPIC,
    PL_TOPIC_ROUNDED,
    PL_TOPIC_TIME,
    PL_TOPIC_TWICE,
    PL_TOPIC_RUNS,
    PL_TOPIC_GAP,
    PL_TOPIC_LENGTH,
    PL_TOPIC_PLACES,
    PL_TOPIC_BOXES,
    PL_TOPIC_SUMMARY,
    PL_TOPIC_ORDER,
    PL_TOPIC_MIXED,
    PL_TOPIC_UNFINISHED,
    PL_TOPICS
};

enum {
    PL_MOST_NOTES = PL_TOPICS + 10,
    /* Something was learnt that bears on earlier lines: go through the file again. */
    PL_AGAIN = -ERESTART
};

struct pl_parser;
/* Each gives an item's kind, or a negative errno. */
typedef int pl_form_fn(struct pl_parser *parser, struct pl_span line, struct pl_error *error);

struct pl_parser {
    struct pl_lines lines;
    struct pl_item item;
    struct pl_cell cells[PL_MOST_FIELDS];
    struct pl_clocks clocks;
    struct pl_line_fields fields;
    struct pl_buf name, event, cgroup, whole; /* for what is not in the line as it stands */

    /* What has been learnt of the whole file. */
    struct {
        char mark;              /* the decimal mark of its doubtful numbers, or 0 */
        bool by_unix;           /* a spreadsheet has spoilt mono_ns */
        bool in_cgroups;        /* the first of perf's counts are in no cgroup, but others are */
        uint64_t header_offset; /* if above 0, of a header that sorting has moved down */
    } known;

    /* What this pass has seen so far. */
    struct pl_pass {
        pl_form_fn *form;
        char separator[17];
        bool in_totals, has_times; /* of perf's text, and of its CSV */
        bool padded;               /* our header has spaces around its names, so rows have too */
        bool bracketed;            /* JSON has been laid out for reading, or made an array */
        bool points, commas;       /* as decimal marks */
        bool doubts_point, doubts_comma;
        uint64_t doubt_line, header_offset, headless;
        char doubt[24];
        uint64_t rows, damaged, shapes;
        size_t header_count;
        unsigned topics;
        size_t kept_notes, first_damage;
        uint64_t more_notes;
    } pass;
    struct pl_buf header_text;
    struct pl_span header[PL_MOST_FIELDS];
    unsigned char roles[PL_MOST_FIELDS];
    char notes[PL_MOST_NOTES][400];
    uint64_t noted_lines[40]; /* of the next ones */
};

/* Back to the first line, with nothing seen but what is `known`. */
int pl_parser_rewind(struct pl_parser *parser, struct pl_error *error);
/* Gives 1 with the next item that matters, or 0 at the end. */
int pl_parser_next(struct pl_parser *parser, struct pl_error *error);
/* After the last line: 0, PL_AGAIN or a refusal. */
int pl_parser_finish(struct pl_parser *parser, struct pl_error *error);
void pl_parser_clear(struct pl_parser *parser);

/* A warning about a line. */
void pl_parser_note(struct pl_parser *parser, uint64_t line, enum pl_topic topic,
                    const char *format, ...) PL_PRINTF(4, 5);
void pl_parser_tell(const struct pl_parser *parser, const struct pl_log *log, const char *path);
/* A refusal of the current item's line. */
#define pl_refuse(parser, error, ...)                                                              \
    (pl_error_set(error, __VA_ARGS__),                                                             \
     pl_error_prefix(error, "line %llu: ", (unsigned long long)(parser)->item.line), -EINVAL)

/* For the forms. */

/* This form is tried first from now on. */
static inline void pl_parser_use(struct pl_parser *parser, pl_form_fn *form)
{
    parser->pass.shapes += parser->pass.form != form;
    parser->pass.form = form;
}

/* Reports a row that cannot be read, and gives PL_ITEM_HOLE. */
int pl_parser_damage(struct pl_parser *parser, const char *why, struct pl_span text);
/* Notes the decimal mark that a number shows. */
void pl_parser_learn(struct pl_parser *parser, const struct pl_number *number);
/* Reads a count. Call it only once the line is known to be a row. */
void pl_parser_value(struct pl_parser *parser, struct pl_span text, struct pl_cell *cell);
/* Undoes the ' in front of a name, and \xNN for the bytes that are controls, or in `escaped`. */
struct pl_span pl_name_restore(struct pl_buf *room, struct pl_span name, bool guarded,
                               const char *escaped);

pl_form_fn pl_own_csv, pl_own_header, pl_json_line, pl_perf_csv, pl_perf_csv_sniff, pl_perf_text;
/* Of the object in the parser's fields. */
pl_form_fn pl_own_json;

/* perf.c: what its three forms share. */

bool pl_perf_is_value(struct pl_span text);
/* Whether it could be the name of an event or a unit. */
bool pl_perf_is_word(struct pl_span text);
bool pl_perf_time(struct pl_item *item, struct pl_span text);
bool pl_perf_cpu(struct pl_item *item, struct pl_span text);
/* A core, a socket or the like. */
bool pl_perf_place(struct pl_item *item, struct pl_span text);
bool pl_perf_thread(struct pl_item *item, struct pl_span text);
bool pl_perf_percent(struct pl_span text, struct pl_number *percent);
/* Ends the item, whose coverage has been set, and gives PL_ITEM_COUNT. */
int pl_perf_count(struct pl_parser *parser, struct pl_span value, struct pl_span unit,
                  struct pl_span event);
/* Comments and headings, which any of its forms may have. */
pl_form_fn pl_perf_remark;

#endif
