/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/replay_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"

/* The modifiers that change what is counted, in the order of their bits, and all of them. */
#define MODES "ukhGHI"
#define LETTERS MODES "pPDeWSb"
#define SPACES " \t\r\n"
enum {
    USER = 1,
    KERNEL = 2,
    LONGEST = 512
};

/* An event's text, without what may differ between two spellings of it. */
struct spelling {
    char base[LONGEST], pmu[64]; /* a kind of core, or an uncore box */
    unsigned modes;
    bool is_generic;
    uint32_t type;
    uint64_t config;
};

/* Where its modifiers start, with their colon if they have one; or else its end. */
static size_t modifiers_at(const char *text)
{
    size_t size = strlen(text), at = size;

    while (at && strchr(LETTERS, text[at - 1]))
        at--;
    if (at && at < size && text[at - 1] == ':')
        return at - 1;
    return at && text[at - 1] == '/' ? at : size;
}

static void take_modifiers(struct spelling *spelling)
{
    char *letters = spelling->base + modifiers_at(spelling->base);

    for (const char *at = letters; *at; at++) {
        if (strchr(MODES, *at))
            spelling->modes |= 1U << (strchr(MODES, *at) - MODES);
    }
    *letters = '\0';
}

static void spell(struct spelling *spelling, const char *text)
{
    char word[LONGEST], pmu[sizeof(spelling->pmu)];
    int end = 0;

    *spelling = (struct spelling){0};
    snprintf(spelling->base, LONGEST, "%s", text);
    char *box = strstr(spelling->base, " [");
    if (box && sscanf(box, " [%63[^]]]", spelling->pmu) == 1)
        *box = '\0';
    take_modifiers(spelling);
    if (sscanf(spelling->base, "%63[^/]/%511[^/=,]/%n", pmu, word, &end) == 2 && end &&
        !spelling->base[end] && (!strncmp(pmu, "cpu", 3) || !strncmp(pmu, "armv", 4))) {
        snprintf(spelling->pmu, sizeof(spelling->pmu), "%s", strcmp(pmu, "cpu") ? pmu : "");
        snprintf(spelling->base, LONGEST, "%s", word);
        take_modifiers(spelling);
    }
    spelling->is_generic = pl_event_generic(spelling->base, &spelling->type, &spelling->config);
    for (char *at = spelling->base; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (!spelling->is_generic)
        spelling->is_generic = pl_event_generic(spelling->base, &spelling->type, &spelling->config);
}

/* What a column counts, whatever its alias. False unless that means the same on every machine. */
static bool decode(struct spelling *spelling, const struct pl_track *track,
                   const struct pl_column *column)
{
    const struct pl_coding *coding = track->codings ? &track->codings[column->first] : NULL;

    *spelling = (struct spelling){0};
    if (coding && coding->reading)
        return snprintf(spelling->base, LONGEST, "proc/%s/", coding->reading) > 0;
    if (!coding ||
        (coding->type != PERF_TYPE_HARDWARE && coding->type != PERF_TYPE_SOFTWARE &&
         coding->type != PERF_TYPE_HW_CACHE) ||
        (coding->config >> 32 && column->parts == 1)) /* one kind of core among several */
        return false;
    spelling->is_generic = true;
    spelling->type = coding->type;
    spelling->config = coding->config & UINT32_MAX;
    spelling->modes = coding->left_out & KERNEL ? USER : coding->left_out & USER ? KERNEL : 0;
    return true;
}

static bool same_base(const struct spelling *a, const struct spelling *b)
{
    if (a->is_generic && b->is_generic)
        return a->type == b->type && a->config == b->config;
    return !strcmp(a->base, b->base);
}

bool pl_spellings_agree(const char *a, const char *b)
{
    struct spelling one, other;

    spell(&one, a);
    spell(&other, b);
    return same_base(&one, &other) && one.modes == other.modes && !strcmp(one.pmu, other.pmu);
}

static bool take(struct pl_found *found, const struct pl_column *column, size_t first, size_t parts)
{
    found->column = found->column ? found->column : column;
    for (size_t i = 0; i < parts && found->count < PL_MAX_EVENTS; i++)
        found->readings[found->count++] = (uint16_t)(first + i);
    return true;
}

/* A script may have given the alias to another event since. */
static bool find_by_name(const struct pl_track *track, const char *name,
                         const struct spelling *event, struct pl_found *found)
{
    struct spelling coded;

    for (size_t i = 0; i < track->schema.events; i++) {
        const struct pl_column *column = &track->schema.columns[i];

        if (!strcmp(column->name, name) &&
            !(event->is_generic && decode(&coded, track, column) && !same_base(event, &coded)))
            return take(found, column, column->first, column->parts);
    }
    return false;
}

/* cpu_core/cycles/, where the file has cycles of both kinds of core. */
static bool find_part(const struct pl_track *track, const char *text, struct pl_found *found)
{
    for (size_t i = 0; track->codings && i < track->schema.events; i++) {
        const struct pl_column *column = &track->schema.columns[i];

        for (size_t at = column->first; at < column->first + column->parts; at++) {
            if (track->codings[at].part && pl_spellings_agree(track->codings[at].part, text))
                return take(found, column, at, 1);
        }
    }
    return false;
}

static bool has_reading(const struct pl_found *found, size_t reading)
{
    for (size_t i = 0; i < found->count; i++) {
        if (found->readings[i] == reading)
            return true;
    }
    return false;
}

/* One column that is the event, or else the sum of those that are its parts. */
static bool find_by_meaning(const struct pl_track *track, const struct spelling *event,
                            bool countable, struct pl_found *found)
{
    struct pl_map pmus = {0};
    struct spelling theirs;
    bool stretched = false;

    for (size_t i = 0; i < track->schema.events; i++) {
        struct pl_column *column = &track->schema.columns[i];

        if (column->countable != countable)
            continue;
        spell(&theirs, column->name);
        if (!(same_base(event, &theirs) && event->modes == theirs.modes) &&
            !(decode(&theirs, track, column) && same_base(event, &theirs) &&
              event->modes == theirs.modes))
            continue;
        if (!strcmp(event->pmu, theirs.pmu)) {
            found->column = NULL;
            found->count = 0;
            stretched = false;
            take(found, column, column->first, column->parts);
            break;
        }
        /* A file of perf's has a column for each part, and then one for their sum. */
        if (event->pmu[0] || has_reading(found, column->first) ||
            pl_map_find_text(&pmus, theirs.pmu) || pl_map_add_text(&pmus, theirs.pmu, column))
            continue;
        stretched |= column->is_stretched;
        take(found, column, column->first, column->parts);
    }
    if (stretched && pl_map_count(&pmus) > 1) {
        found->column = NULL;
        found->count = 0;
    }
    pl_map_clear(&pmus, NULL);
    return found->column;
}

bool pl_want_is_glob(const struct pl_want *want)
{
    return strpbrk(want->text, "*?[") && !strchr(want->text, '/') && !strstr(want->text, " [");
}

bool pl_track_find(const struct pl_track *track, const struct pl_want *want, struct pl_found *found)
{
    struct spelling event;

    found->column = NULL;
    found->user_only = false;
    found->count = 0;
    for (size_t i = 0; pl_want_is_glob(want) && i < track->schema.events; i++) {
        const struct pl_column *column = &track->schema.columns[i];

        if (!fnmatch(want->text, column->name, 0))
            return take(found, column, column->first, column->parts);
    }
    spell(&event, want->text);
    if (find_by_name(track, want->name, &event, found) ||
        find_by_name(track, want->text, &event, found) ||
        find_by_meaning(track, &event, true, found) || find_part(track, want->text, found))
        return true;
    struct spelling in_user_mode = event;
    in_user_mode.modes = USER;
    found->user_only = !event.modes && find_by_meaning(track, &in_user_mode, true, found);
    return found->user_only || find_by_meaning(track, &event, false, found);
}

void pl_track_list(const struct pl_track *track, struct pl_buf *out)
{
    size_t start = out->size, more = 0;

    for (size_t i = 0; i < track->schema.events; i++) {
        if (!track->schema.columns[i].countable)
            continue;
        if (out->size - start > 300)
            more++;
        else
            pl_buf_printf(out, "%s\"%.80s\"", out->size > start ? ", " : "",
                          track->schema.columns[i].name);
    }
    if (more)
        pl_buf_printf(out, " and %zu more", more);
    if (out->size == start)
        pl_buf_str(out, "no counts at all");
}

int pl_wants_push(struct pl_wants *wants, const char *name, const char *text,
                  struct pl_error *error)
{
    if (wants->count >= (size_t)2 * PL_MAX_EVENTS)
        return pl_fail(error, E2BIG, "events: the list is too long; name fewer");
    struct pl_want *want = PL_PUSH(wants->items, wants->count);
    if (want)
        *want = (struct pl_want){strdup(name), strdup(text)};
    return want && want->name && want->text ? 0 : pl_no_memory(error);
}

void pl_wants_clear(struct pl_wants *wants)
{
    for (size_t i = 0; i < wants->count; i++) {
        free(wants->items[i].name);
        free(wants->items[i].text);
    }
    free(wants->items);
    *wants = (struct pl_wants){0};
}

/* Commas between two slashes part terms, not events. */
static size_t phrase_length(const char *text)
{
    bool in_terms = false, is_breakpoint = !strncmp(text, "mem:", 4);
    size_t size = 0;

    for (char quote = 0; text[size] && (in_terms || !strchr(",{}", text[size])); size++) {
        if (quote ? text[size] == quote : in_terms && strchr("'\"", text[size]))
            quote = (char)(quote ? 0 : text[size]);
        else if (!quote && text[size] == '/' &&
                 !(is_breakpoint && !in_terms && isdigit((unsigned char)text[size + 1])))
            in_terms = !in_terms;
    }
    return size;
}

/* The value of a name= term, if there is one. */
static void read_label(const char *text, struct pl_buf *label)
{
    for (const char *at = strchr(text, '/'); at && !label->size; at = strchr(at + 1, ',')) {
        const char *value = at + 1 + strspn(at + 1, SPACES);

        if (strncmp(value, "name=", strlen("name=")))
            continue;
        value += strlen("name=");
        bool quoted = *value == '\'' || *value == '"';
        pl_buf_add(label, value + quoted,
                   strcspn(value + quoted, quoted ? (char[]){*value, 0} : ",/"));
    }
}

static int add_list(struct pl_wants *wants, const char *text, const char *letters,
                    struct pl_event_names names, struct pl_error *error);

/* A name made with pmu.define keeps its column, if it stands for one event. */
static int add_defined(struct pl_wants *wants, const char *text, struct pl_event_names names,
                       bool *added, struct pl_error *error)
{
    size_t size = modifiers_at(text), had = wants->count;

    while (names.count && !*added) {
        const char *name = names.items[--names.count].name;

        *added = strlen(name) == size && !strncmp(name, text, size);
    }
    if (!*added)
        return 0;
    int result = add_list(wants, names.items[names.count].text, text + size + (text[size] == ':'),
                          names, error);
    if (result || wants->count != had + 1 || pl_want_is_glob(&wants->items[had]))
        return result;
    free(wants->items[had].name);
    wants->items[had].name = strdup(text);
    return wants->items[had].name ? 0 : pl_no_memory(error);
}

static int add_phrase(struct pl_wants *wants, struct pl_buf *text, const char *letters,
                      struct pl_event_names names, struct pl_error *error)
{
    struct pl_buf label = {0};
    bool added = false;

    while (text->size && strchr(SPACES, text->data[text->size - 1]))
        text->size--;
    if (!pl_buf_text(text))
        return pl_no_memory(error);
    if (!text->size)
        return pl_fail(error, EINVAL, "an event name is missing; write one such as task-clock");
    if (*letters && !text->data[modifiers_at(text->data)] && text->data[text->size - 1] != '/')
        pl_buf_char(text, ':');
    pl_buf_str(text, letters);
    if (pl_buf_text(text))
        read_label(text->data, &label);
    int result = text->failed || !pl_buf_text(&label)
                     ? pl_no_memory(error)
                     : add_defined(wants, text->data, names, &added, error);
    if (!result && !added)
        result = pl_wants_push(wants, label.size ? label.data : text->data, text->data, error);
    pl_buf_free(&label);
    return result;
}

/* The modifiers after the brace that ends the group at `text`. */
static void read_group_letters(const char *text, const char *outer, char letters[32])
{
    while (text[phrase_length(text)] == ',')
        text += phrase_length(text) + 1;
    text += phrase_length(text);
    text += strspn(text, "}" SPACES);
    snprintf(letters, 32, "%.*s%s", *text == ':' ? (int)strspn(text + 1, LETTERS) : 0,
             *text ? text + 1 : "", outer);
}

static int add_list(struct pl_wants *wants, const char *text, const char *letters,
                    struct pl_event_names names, struct pl_error *error)
{
    char of_group[32] = "";
    bool in_group = false;
    int result = 0;

    for (const char *at = text; !result; at++) {
        struct pl_buf phrase = {0};

        at += strspn(at, SPACES);
        size_t size = phrase_length(at);
        if (at[size] == '{') {
            at += size;
            read_group_letters(at + 1, letters, of_group);
            in_group = true;
            continue;
        }
        pl_buf_add(&phrase, at, size);
        result = add_phrase(wants, &phrase, in_group ? of_group : letters, names, error);
        pl_buf_free(&phrase);
        in_group &= at[size] != '}';
        at += size + strcspn(at + size, ",");
        if (!*at)
            break;
    }
    if (!result && in_group)
        return pl_fail(error, EINVAL, "a closing } is missing; write {a,b}");
    return result;
}

int pl_wants_add(struct pl_wants *wants, const char *alias, const char *text,
                 const struct pl_event_names *names, struct pl_error *error)
{
    size_t had = wants->count;
    int result = add_list(wants, text, "", names ? *names : (struct pl_event_names){0}, error);

    if (result == -EINVAL)
        pl_error_prefix(error, "bad event list \"%.100s\": ", text);
    if (result || !alias)
        return result;
    if (wants->count != had + 1)
        return pl_fail(error, EINVAL,
                       "events: %.60s names %zu events, and an alias is for one; list them apart",
                       alias, wants->count - had);
    free(wants->items[had].name);
    wants->items[had].name = strdup(alias);
    return wants->items[had].name ? 0 : pl_no_memory(error);
}
