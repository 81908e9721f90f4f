/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads profiles and their samples. Nothing in the file is trusted to be in range. */
#include <stdlib.h>

#include "record/reader.h"

enum {
    MOST_LINKS = 200000 /* kept at hand */
};

/* A line of the table of frames. */
struct link {
    uint64_t caller;
    struct pl_frame frame;
    char symbol[];
};

struct listing {
    struct pl_reader *reader;
    struct pl_db *db;
    sqlite3_stmt *find_frame, *find_module;
    struct pl_map links, modules; /* by id */
    struct pl_frame frames[PL_DEEPEST_STACK];
};

static struct pl_track *track_of(struct pl_reader *reader, sqlite3_stmt *line)
{
    struct pl_track *track = pl_map_find_id(&reader->lane_of, pl_db_uint(line, 0));

    if (track && track->schema.events)
        return track;
    pl_db_fail(&reader->db, SQLITE_CORRUPT, "a profile or a sample belongs to no watch");
    return NULL;
}

void pl_reader_describe_profiles(struct pl_reader *reader)
{
    struct pl_db *db = &reader->db;

    if (!pl_layout_has_profiles(db))
        return;
    sqlite3_stmt *line = pl_db_prepare(
        db, "SELECT watch, stacks, period, frequency, precise_asked, precise, skid FROM profiles");
    for (struct pl_track *track; pl_db_step(db, line) && (track = track_of(reader, line));)
        track->profile = (struct pl_profile){true,
                                             sqlite3_column_int(line, 1),
                                             pl_db_uint(line, 2),
                                             pl_db_uint(line, 3),
                                             pl_db_uint(line, 4) & 3,
                                             pl_db_uint(line, 5) & 3,
                                             pl_db_choose(db, line, 6, pl_skid_names)};
    sqlite3_finalize(line);
}

static bool look_up(struct pl_db *db, sqlite3_stmt *line, uint64_t id)
{
    pl_db_bind(db, line, "u", id);
    if (!pl_db_step(db, line))
        pl_db_fail(db, SQLITE_CORRUPT, "a sample's frame or module is missing");
    return !db->status;
}

/* Zeroed memory that the map owns. */
static void *keep(struct pl_db *db, struct pl_map *map, uint64_t id, size_t size)
{
    void *memory = calloc(1, size);

    if (memory && !pl_map_add_id(map, id, memory))
        return memory;
    free(memory);
    pl_db_fail(db, SQLITE_NOMEM, NULL);
    return NULL;
}

static const struct pl_module *module_of(struct listing *listing, uint64_t id)
{
    struct pl_module *module = pl_map_find_id(&listing->modules, id);
    sqlite3_stmt *line = listing->find_module;

    if (module || !look_up(listing->db, line, id))
        return module;
    const char *path = pl_db_text(line, 1), *build_id = pl_db_text(line, 2);
    size_t path_size = strlen(path) + 1, id_size = strlen(build_id) + 1;
    if (build_id[strspn(build_id, "0123456789abcdef")])
        pl_db_fail(listing->db, SQLITE_CORRUPT, "a build id is garbled");
    if (!(module = keep(listing->db, &listing->modules, id, sizeof(*module) + path_size + id_size)))
        return NULL;
    char *texts = (char *)(module + 1);
    *module = (struct pl_module){id, pl_db_choose(listing->db, line, 0, pl_module_kind_names),
                                 memcpy(texts, path, path_size),
                                 memcpy(texts + path_size, build_id, id_size)};
    return module;
}

static const struct link *link_of(struct listing *listing, uint64_t id)
{
    struct link *link = pl_map_find_id(&listing->links, id);
    sqlite3_stmt *line = listing->find_frame;

    if (link || !look_up(listing->db, line, id))
        return link;
    const char *symbol = pl_db_text(line, 3);
    size_t size = strlen(symbol) + 1;
    if (!(link = keep(listing->db, &listing->links, id, sizeof(*link) + size)))
        return NULL;
    link->caller = pl_db_uint(line, 0);
    link->frame = (struct pl_frame){module_of(listing, pl_db_uint(line, 1)), pl_db_uint(line, 2),
                                    *symbol ? memcpy(link->symbol, symbol, size) : NULL};
    return link;
}

static size_t unwind(struct listing *listing, uint64_t id)
{
    size_t depth = 0;

    if (pl_map_count(&listing->links) > MOST_LINKS)
        pl_map_clear(&listing->links, free);
    for (const struct link *link; id && depth < PL_DEEPEST_STACK && (link = link_of(listing, id));
         id = link->caller)
        listing->frames[depth++] = link->frame;
    if (id || !depth)
        pl_db_fail(listing->db, SQLITE_CORRUPT, "a sample's stack is empty or has no end");
    return depth;
}

static void read_sample(struct listing *listing, sqlite3_stmt *line, struct pl_hit *hit)
{
    hit->key = pl_db_uint(line, 5);
    hit->pid = pl_db_id(line, 6);
    hit->tid = pl_db_id(line, 7);
    hit->process = pl_db_text(line, 8);
    hit->thread = pl_db_text(line, 9);
    hit->exact = sqlite3_column_int(line, 10);
    hit->stack = pl_db_uint(line, 11);
    hit->frames = listing->frames;
    hit->depth = unwind(listing, hit->stack);
}

static bool list(struct listing *listing, bool samples, pl_hit_fn *take, void *context)
{
    static const char *const gap_kinds[] = {"lost", "throttled", NULL};
    struct pl_db *db = listing->db;
    sqlite3_stmt *line = pl_db_prepare(
        db, samples ? "SELECT watch, mono_ns, unix_offset_ns, weight, cpu, key, pid, tid, "
                      "ifnull(process_bytes, process), thread, exact, frame FROM samples LEFT JOIN "
                      "tasks ON tasks.id = task ORDER BY samples.rowid"
                    : "SELECT watch, mono_ns, unix_ns - mono_ns, records, cpu, kind FROM gaps "
                      "ORDER BY rowid");
    bool more = true;

    while (more && pl_db_step(db, line)) {
        const struct pl_track *track = track_of(listing->reader, line);
        struct pl_hit hit = {.unix_ns = pl_db_uint(line, 1) + pl_db_uint(line, 2),
                             .mono_ns = pl_db_uint(line, 1),
                             .weight = pl_db_uint(line, 3),
                             .pid = -1,
                             .tid = -1,
                             .cpu = pl_db_id(line, 4),
                             .process = "",
                             .thread = ""};

        if (track && !track->profile.is_profile)
            pl_db_fail(db, SQLITE_CORRUPT, "a sample belongs to no profile");
        if (samples)
            read_sample(listing, line, &hit);
        else
            hit.kind = pl_db_choose(db, line, 5, gap_kinds) ? PL_HIT_THROTTLED : PL_HIT_LOST;
        more = !db->status && take(context, track, &hit);
    }
    sqlite3_finalize(line);
    return more;
}

void pl_reader_list_hits(struct pl_reader *reader, pl_hit_fn *take, void *context)
{
    struct pl_db *db = &reader->db;
    struct listing listing = {.reader = reader, .db = db};

    if (!pl_layout_has_profiles(db))
        return;
    listing.find_frame =
        pl_db_prepare(db, "SELECT caller, module, offset, symbol FROM frames WHERE id = ?");
    listing.find_module = pl_db_prepare(
        db, "SELECT kind, ifnull(path_bytes, path), build_id FROM modules WHERE id = ?");
    if (list(&listing, true, take, context))
        list(&listing, false, take, context);
    sqlite3_finalize(listing.find_frame);
    sqlite3_finalize(listing.find_module);
    pl_map_clear(&listing.links, free);
    pl_map_clear(&listing.modules, free);
}
