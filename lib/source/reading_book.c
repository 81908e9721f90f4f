/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/reading_book.h"

#include "base/clock.h"
#include "target/series.h"

/* Between two batches that have every level: any second's fold must hold one. */
#define LONGEST_GAP (250 * PL_MS)

/* What is known of one row: a process, a name, a cgroup or the total. */
struct account {
    struct pl_identity *who; /* NULL until the engine has given it a row */
    int pid, members, unreadable[PL_OS_KINDS];
    int64_t values[PL_OS_KINDS]; /* the level, and the bytes since its last row */
    unsigned flags;              /* for its next row */
    unsigned blind;              /* the kinds that a member could not read since its last row */
    bool seen;                   /* a note has come since its last row */
    bool found;                  /* or at any time before */
    bool due;                    /* it needs a row in the next batch */
    uint64_t written;            /* the number of the last batch that has it */
    char name[];
};

struct pl_book {
    const struct pl_source_config *config;
    enum pl_per per;
    bool has_engine; /* otherwise identities are made here */
    struct pl_series series;
    struct pl_map accounts, due; /* by pid or name; by address */
    struct account *nobody;
    uint64_t batches, levels_ns;
    int members;
    bool awaits_command; /* it is there, though no round may have seen it since its exec */
    bool levels_changed, someone_left, overflowed, starved;
};

static void free_account(void *value)
{
    struct account *account = value;

    if (account)
        pl_identity_drop(account->who);
    free(account);
}

static struct account *find(const struct pl_book *book, int pid, const char *name)
{
    return book->per == PL_PER_PROCESS ? pl_map_find_id(&book->accounts, (uint64_t)pid)
                                       : pl_map_find_text(&book->accounts, name);
}

static struct account *open_account(struct pl_book *book, int pid, const char *name)
{
    struct account *account = find(book, pid, name);
    size_t size = strlen(name) + 1;

    if (account)
        return account;
    account = calloc(1, sizeof(*account) + size);
    if (!account ||
        (book->per == PL_PER_PROCESS ? pl_map_add_id(&book->accounts, (uint64_t)pid, account)
                                     : pl_map_add_text(&book->accounts, name, account))) {
        free(account);
        book->starved = true;
        return NULL;
    }
    account->pid = pid;
    memcpy(account->name, name, size);
    return account;
}

static void set_due(struct pl_book *book, struct account *account, bool due)
{
    if (due && !account->due)
        due = !pl_map_add_id(&book->due, (uintptr_t)account, account);
    else if (!due && account->due)
        pl_map_remove_id(&book->due, (uintptr_t)account);
    account->due = due;
}

static void close_account(struct pl_book *book, struct account *account)
{
    set_due(book, account, false);
    if (book->per == PL_PER_PROCESS)
        pl_map_remove_id(&book->accounts, (uint64_t)account->pid);
    else
        pl_map_remove(&book->accounts, account->name, strlen(account->name));
    free_account(account);
}

/* False without memory. */
static bool enter(struct pl_book *book, const struct pl_note *note)
{
    bool owned = note->pid != PL_NOBODY || book->per == PL_PER_TOTAL;
    struct account *account = owned ? open_account(book, note->pid, note->name) : book->nobody;
    bool changed = false;

    if (!account)
        return false;
    if (owned && !book->has_engine && book->per == PL_PER_CGROUP)
        pl_identity_assign(&account->who, pl_series_named(&book->series, note->name));
    else if (owned && !book->has_engine)
        pl_series_assign(&book->series, &account->who, note->pid, -1, note->name);
    account->members += note->members;
    book->members += note->members;
    book->awaits_command &= !note->members;
    book->someone_left |= note->members < 0;
    for (size_t kind = 0; kind < PL_OS_KINDS; kind++) {
        account->values[kind] += note->values[kind];
        account->unreadable[kind] += note->unreadable[kind];
        if (note->members < 0 && note->unreadable[kind])
            account->blind |= 1U << kind;
        if (book->config->plan->readings & 1U << kind)
            changed |= note->values[kind] || note->unreadable[kind];
    }
    /* Only an engine knows when in the interval a process ran, or ended. */
    unsigned flags = note->flags & (book->has_engine ? PL_LATE | PL_PARTIAL : ~0U);
    account->flags |=
        (book->per == PL_PER_PROCESS ? flags : flags & ~(unsigned)PL_EXIT) | (changed ? PL_RAN : 0);
    account->seen = true;
    if (book->config->plan->readings & 1U << PL_OS_RSS)
        book->levels_changed |= note->values[PL_OS_RSS] || note->unreadable[PL_OS_RSS];
    else
        account->values[PL_OS_RSS] = 0;
    book->levels_changed |= note->members != 0;
    if (account->flags || note->members)
        set_due(book, account, true);
    return true;
}

void pl_book_enter(struct pl_book *book, struct pl_notes *notes, uint64_t time)
{
    for (struct pl_note *note; (note = STAILQ_FIRST(notes)) && note->time_ns <= time;) {
        if (!enter(book, note))
            return; /* a level is the sum of its notes, so none may be dropped */
        STAILQ_REMOVE_HEAD(notes, link);
        free(note);
    }
}

static bool is_named(const struct pl_identity *who)
{
    return who->key >= PL_KEY_FIRST || who->key == PL_KEY_TOTAL;
}

bool pl_book_awaits_exit(const struct pl_book *book, const struct pl_batch *batch)
{
    if (book->per != PL_PER_PROCESS || !(book->config->plan->readings & PL_DISK_READINGS))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);
        const struct account *account = row->flags & PL_EXIT ? find(book, row->who->pid, "") : NULL;

        if (account && account->members)
            return true;
    }
    return false;
}

static void enter_last_notes(struct pl_book *book, struct pl_notes *later, int pid)
{
    struct pl_note *note;

    STAILQ_FOREACH(note, later, link)
    {
        bool last = note->members < 0;

        if (note->pid != pid)
            continue;
        if (!enter(book, note))
            return;
        /* It stays in the list, as a note of nothing. */
        *note = (struct pl_note){.link = note->link, .time_ns = note->time_ns, .pid = PL_NOBODY};
        if (last)
            return;
    }
}

/* Learns the engine's identities. */
static void adopt(struct pl_book *book, struct pl_batch *batch, struct pl_notes *later)
{
    for (size_t r = 0; r < batch->count; r++) {
        struct pl_row *row = pl_batch_at(batch, r);
        struct account *account =
            is_named(row->who) ? open_account(book, row->who->pid, row->who->name) : NULL;

        book->overflowed |= row->who->key == PL_KEY_OTHER;
        book->levels_changed |= row->who->key == PL_KEY_OTHER;
        if (!account)
            continue;
        if ((row->flags & PL_EXIT) && (account->members || !account->seen))
            enter_last_notes(book, later, account->pid);
        if (!account->who || (row->flags & PL_GONE))
            book->levels_changed |= account->members > 0;
        pl_identity_assign(&account->who, row->who);
    }
}

/* Whether the engine has counted a process that no round has found. */
static bool is_unseen(const struct pl_book *book, const struct account *account,
                      const struct pl_row *row, enum pl_os_kind kind)
{
    if (!book->has_engine || account == book->nobody || account->members || account->seen)
        return false;
    if (book->per == PL_PER_NAME)
        return kind != PL_OS_RSS && (row->flags & PL_RAN);
    return book->per == PL_PER_PROCESS && !account->found;
}

static struct pl_reading reading_of(const struct pl_book *book, const struct account *account,
                                    const struct pl_row *row, enum pl_os_kind kind)
{
    struct pl_reading reading =
        pl_reading_of((uint64_t)account->values[kind], 0, PL_FROM_OS | book->levels_ns);
    int unreadable = account->unreadable[kind];
    bool unseen = is_unseen(book, account, row, kind);
    bool blind = unreadable || (kind != PL_OS_RSS && (account->blind & 1U << kind));

    if (kind == PL_OS_RSS)
        reading.enabled = PL_OS_LEVEL | (book->levels_changed ? 0 : PL_OS_REPEAT);
    if (kind == PL_OS_RSS && (row->flags & PL_GONE))
        return pl_reading_of(0, reading.enabled | PL_OS_KNOWN, reading.running);
    if (unseen || blind || (kind != PL_OS_RSS && (account->flags & PL_PARTIAL)))
        reading.enabled |= PL_OS_UNKNOWN;
    if (!unseen && (!blind || unreadable < account->members || reading.count))
        reading.enabled |= PL_OS_KNOWN;
    return reading;
}

static void write_row(struct pl_book *book, const struct pl_batch *batch, struct pl_row *row,
                      struct account *account)
{
    const struct pl_plan *plan = book->config->plan;
    /* Where records were lost, a row with no counts must not come to say that they were 0. */
    bool uncounted = ((batch->flags | row->flags) & PL_LOST) && !(row->flags & PL_RAN) &&
                     (account->flags & PL_RAN);

    if (!book->has_engine && pl_series_is_task(row->who) && !account->members)
        row->flags |= PL_GONE;
    for (size_t i = 0; i < batch->events; i++) {
        if (plan->columns[i].origin == PL_FROM_PROC) {
            struct pl_reading reading =
                reading_of(book, account, row, (enum pl_os_kind)plan->events->items[i].attr.config);

            pl_reading_add_os(&row->readings[i], &reading);
        } else if (uncounted) {
            row->readings[i].enabled = 1;
        }
    }
    row->flags |= account->flags & (pl_series_is_task(row->who) ? ~0U : ~(unsigned)PL_EXIT);
    for (size_t kind = PL_OS_RSS + 1; kind < PL_OS_KINDS; kind++)
        account->values[kind] = 0;
    account->flags = account->blind = 0;
    account->found |= account->seen;
    account->seen = false;
    account->written = book->batches;
    set_due(book, account, false);
}

/* Gives an account that the engine has no row for in this batch one, if it has an identity. */
static void add_row(struct pl_book *book, struct pl_batch *batch, struct account *account)
{
    struct pl_identity *who = account->who;
    bool lasting = book->per != PL_PER_PROCESS && who && is_named(who);
    bool ended =
        account != book->nobody && !account->members && !lasting && (!who || !book->has_engine);

    if (account->written == book->batches)
        return;
    if (!who && book->overflowed)
        who = book->series.special[PL_KEY_OTHER];
    else if (!who && ended && (account->values[PL_OS_READ] || account->values[PL_OS_WRITE]))
        who = book->series.special[PL_KEY_UNATTRIBUTED];
    struct pl_row *row = who ? pl_batch_row(batch, who) : NULL;
    if (who && !row) {
        book->starved = true;
        return;
    }
    if (row)
        write_row(book, batch, row, account);
    if (ended) {
        pl_series_release(&book->series, &account->who); /* only its own identities get here */
        close_account(book, account);
    }
}

/* A blank row says the same of it. */
static bool is_blank(const struct account *account)
{
    int unreadable = 0;

    for (size_t kind = 0; kind < PL_OS_KINDS; kind++)
        unreadable |= account->unreadable[kind];
    return !account->values[PL_OS_RSS] && !unreadable;
}

void pl_book_write(struct pl_book *book, struct pl_batch *batch, struct pl_notes *later)
{
    const struct pl_source_config *config = book->config;
    bool always = config->spec->zeros || book->per == PL_PER_TOTAL;
    struct account *account;

    book->batches++;
    adopt(book, batch, later);
    /* A roll-up starts each of its intervals empty. */
    book->levels_changed |=
        always || !book->levels_ns || (!book->has_engine && book->series.warned) ||
        batch->end_ns - book->levels_ns >= (config->announce ? PL_OS_PERIOD : LONGEST_GAP);
    if (book->levels_changed)
        book->levels_ns = batch->end_ns;
    for (size_t r = 0, count = batch->count; r < count; r++) {
        struct pl_row *row = pl_batch_at(batch, r);

        account = is_named(row->who) ? find(book, row->who->pid, row->who->name) : NULL;
        if (!account)
            continue;
        pl_identity_assign(&account->who, row->who);
        write_row(book, batch, row, account);
        if ((row->flags & PL_GONE) && !account->members)
            close_account(book, account);
        else if (row->flags & PL_GONE)
            pl_identity_assign(&account->who, NULL);
    }
    PL_MAP_EACH(account, &book->due)
        add_row(book, batch, account);
    if (book->levels_changed) {
        PL_MAP_EACH(account, &book->accounts) {
            if (always || !is_blank(account))
                add_row(book, batch, account);
        }
    }
    if (!book->has_engine && (book->members || book->someone_left || book->awaits_command))
        batch->flags |= PL_PRESENT;
    batch->flags |= book->starved ? PL_LOST : 0;
    book->levels_changed = book->starved;
    book->starved = book->someone_left = false;
}

static void forget(struct pl_book *book, struct account *account)
{
    for (size_t kind = PL_OS_RSS + 1; kind < PL_OS_KINDS; kind++)
        account->values[kind] = 0;
    account->flags &= PL_EXIT;
    if (!account->values[PL_OS_RSS])
        return;
    account->flags |= PL_RAN;
    set_due(book, account, true);
}

void pl_book_restart(struct pl_book *book)
{
    struct account *account;

    forget(book, book->nobody);
    PL_MAP_EACH(account, &book->accounts)
        forget(book, account);
    book->levels_changed = true;
}

struct pl_book *pl_book_new(const struct pl_source_config *config)
{
    struct pl_book *book = calloc(1, sizeof(*book));

    if (!book)
        return NULL;
    book->config = config;
    book->per = config->spec->per;
    book->has_engine = config->plan->method != PL_BY_PROC;
    book->awaits_command = config->command_pid && !config->spec->target.cgroups.count;
    book->nobody = calloc(1, sizeof(*book->nobody) + 1);
    bool ready = !pl_series_init(&book->series, config->spec, config->log) && book->nobody;
    struct account *total = ready && book->per == PL_PER_TOTAL ? open_account(book, 0, "") : NULL;
    if (!ready || book->starved) {
        pl_book_free(book);
        return NULL;
    }
    pl_identity_assign(&book->nobody->who, book->series.special[PL_KEY_UNATTRIBUTED]);
    if (total)
        pl_identity_assign(&total->who, book->series.special[PL_KEY_TOTAL]);
    return book;
}

void pl_book_free(struct pl_book *book)
{
    if (!book)
        return;
    pl_map_clear(&book->due, NULL);
    pl_map_clear(&book->accounts, free_account);
    free_account(book->nobody);
    pl_series_clear(&book->series);
    free(book);
}
