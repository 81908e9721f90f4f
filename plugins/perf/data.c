/* SPDX-License-Identifier: GPL-2.0-only */
/* The layout is in the kernel's tools/perf/Documentation/perf.data-file-format.txt. */
#include "data.h"

#include <dirent.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIPE_HEADER = 16,
    FEATURE_TRACING_DATA = 1,
    FEATURE_CLOCK_DATA = 29,
    RECORD_TRACING_DATA = 66,
    RECORD_AUXTRACE = 71,
    MOST_ANCESTORS = 64
};
#define MAGIC 0x32454c4946524550ULL /* PERFILE2 */

struct section {
    uint64_t offset, size;
};

struct header {
    uint64_t magic, size, attr_size;
    struct section attrs, data, types;
    uint64_t features[4];
};

struct life {
    struct change {
        uint64_t time;
        const char *name; /* NULL for a fork */
        int parent;
    } * changes;
    size_t count;
};

/* Once one of these has run out of bytes, `at` is NULL, and all give zeroes. */
static struct pl_bytes cut(struct pl_bytes *from, uint64_t size)
{
    if (!from->at || size > from->size)
        return *from = (struct pl_bytes){0};
    struct pl_bytes part = {from->at, size};
    from->at += size;
    from->size -= size;
    return part;
}

static void copy(struct pl_bytes *from, void *to, size_t size)
{
    const char *at = cut(from, size).at;

    if (at)
        memcpy(to, at, size);
    else
        memset(to, 0, size);
}

static uint32_t read32(struct pl_bytes *from)
{
    uint32_t value;

    copy(from, &value, sizeof(value));
    return value;
}

static uint64_t read64(struct pl_bytes *from)
{
    uint64_t value;

    copy(from, &value, sizeof(value));
    return value;
}

static const char *read_text(struct pl_bytes *from)
{
    return cut(from, from->at ? strnlen(from->at, from->size) + 1 : 0).at;
}

static struct pl_bytes section_of(const struct pl_perf_data *data, struct section section)
{
    struct pl_bytes rest = data->file;

    cut(&rest, section.offset);
    return cut(&rest, section.size);
}

/* Gives the record's type, or 0 at the end. The body of two kinds lies after the record. */
static uint32_t next_record(struct pl_bytes *records, struct pl_bytes *body)
{
    struct perf_event_header header;

    copy(records, &header, sizeof(header));
    if (header.size < sizeof(header))
        return 0;
    *body = cut(records, header.size - sizeof(header));
    if (header.type == RECORD_TRACING_DATA || header.type == RECORD_AUXTRACE)
        *body = cut(records, header.type == RECORD_AUXTRACE ? read64(body) : read32(body));
    return body->at ? header.type : 0;
}

static int read_system(struct pl_perf_data *data, struct pl_bytes *from, const char *system)
{
    for (uint32_t count = read32(from); count && from->at; count--) {
        struct pl_perf_format *format = PL_PUSH(data->formats, data->format_count);

        if (!format)
            return -ENOMEM;
        *format = (struct pl_perf_format){system, cut(from, read64(from))};
    }
    return 0;
}

static int read_formats(struct pl_perf_data *data, struct pl_bytes from, struct pl_error *error)
{
    static const char magic[] = "\027\010Dtracing";
    const char *start = cut(&from, strlen(magic)).at;
    unsigned char big_endian, long_size;

    read_text(&from); /* its version */
    copy(&from, &big_endian, 1);
    copy(&from, &long_size, 1);
    read32(&from);                /* the size of a page */
    for (int i = 0; i < 2; i++) { /* header_page and header_event */
        read_text(&from);
        cut(&from, read64(&from));
    }
    int result = read_system(data, &from, "ftrace");
    for (uint32_t systems = read32(&from); !result && systems && from.at; systems--)
        result = read_system(data, &from, read_text(&from));
    if (result)
        return pl_no_memory(error);
    if (!from.at || !start || memcmp(start, magic, strlen(magic)))
        return pl_fail(error, EINVAL, "the file's tracing data is damaged; record it again");
    if (long_size != sizeof(long))
        return pl_fail(error, EINVAL, "the file is from a %d-bit machine; read it on one",
                       long_size * 8);
    return 0;
}

static struct pl_bytes feature_of(const struct pl_perf_data *data, const struct header *header,
                                  unsigned feature)
{
    uint64_t before = (uint64_t)__builtin_popcountll(header->features[0] & ((1ULL << feature) - 1));
    struct section section = {header->data.offset + header->data.size + before * sizeof(section),
                              sizeof(section)};
    struct pl_bytes entry = section_of(data, section);

    copy(&entry, &section, sizeof(section));
    return section_of(data, section);
}

static int read_file(struct pl_perf_data *data, struct pl_error *error)
{
    struct pl_bytes rest = data->file, body;
    struct header header;

    if (read64(&rest) != MAGIC)
        return pl_fail(error, EINVAL,
                       "the file is from a machine of the other byte order; read it on one");
    if (read64(&rest) == PIPE_HEADER) { /* the output of perf record -o -, saved */
        data->records = rest;
        for (uint32_t type; (type = next_record(&rest, &body)) && type != PERF_RECORD_SAMPLE;) {
            if (type == RECORD_TRACING_DATA)
                return read_formats(data, body, error);
        }
        return 0;
    }
    rest = data->file;
    copy(&rest, &header, sizeof(header));
    data->records = section_of(data, header.data);
    if (header.features[0] >> FEATURE_CLOCK_DATA & 1) {
        body = feature_of(data, &header, FEATURE_CLOCK_DATA);
        read64(&body); /* its version, and which clock */
        data->unix_offset_ns = read64(&body);
        data->unix_offset_ns -= read64(&body);
        data->dated = body.at != NULL;
    }
    return header.features[0] >> FEATURE_TRACING_DATA & 1
               ? read_formats(data, feature_of(data, &header, FEATURE_TRACING_DATA), error)
               : 0;
}

/* Unlike perf's arguments, its descriptors cannot be misread. With two such files, it gives -1. */
static int find_descriptor(struct stat *found)
{
    DIR *folder = opendir("/proc/self/fd");
    int chosen = -1;

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        struct stat info;
        uint64_t magic;

        if (fstat(fd, &info) || !S_ISREG(info.st_mode) ||
            pread(fd, &magic, sizeof(magic), 0) != sizeof(magic) ||
            (magic != MAGIC && magic != __builtin_bswap64(MAGIC)))
            continue;
        if (chosen >= 0 && (info.st_dev != found->st_dev || info.st_ino != found->st_ino)) {
            chosen = -1;
            break;
        }
        chosen = fd;
        *found = info;
    }
    if (folder)
        closedir(folder);
    return chosen;
}

int pl_perf_data_open(struct pl_perf_data *data, struct pl_error *error)
{
    struct stat info = {0};
    int fd = find_descriptor(&info);

    if (fd < 0)
        return 0;
    void *file = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED)
        return pl_fail(error, EIO, "cannot map perf's file: %s", strerror(errno));
    data->file = (struct pl_bytes){file, (size_t)info.st_size};
    return read_file(data, error);
}

static void free_life(void *life)
{
    free(((struct life *)life)->changes);
    free(life);
}

void pl_perf_data_close(struct pl_perf_data *data)
{
    if (data->file.at)
        munmap((void *)data->file.at, data->file.size);
    free(data->formats);
    pl_map_clear(&data->lives, free_life);
    *data = (struct pl_perf_data){0};
}

static bool add_change(struct pl_perf_data *data, uint32_t pid, struct change change)
{
    struct life *life = pl_map_find_id(&data->lives, pid);

    if (!life && (!(life = calloc(1, sizeof(*life))) || pl_map_add_id(&data->lives, pid, life))) {
        free(life);
        return false;
    }
    struct change *slot = PL_PUSH(life->changes, life->count);
    if (slot)
        *slot = change;
    return slot != NULL;
}

static void read_lives(struct pl_perf_data *data)
{
    struct pl_bytes rest = data->records, body;
    bool whole = true;

    for (uint32_t type; whole && (type = next_record(&rest, &body));) {
        if (type != PERF_RECORD_COMM && type != PERF_RECORD_FORK)
            continue;
        uint32_t pid = read32(&body), second = read32(&body);
        if (type == PERF_RECORD_FORK) {
            read64(&body); /* the threads */
            uint64_t time = read64(&body);
            /* Those that perf makes up for what is running have no time, and a name follows. */
            if (pid != second && time)
                whole = add_change(data, pid, (struct change){time, NULL, (int)second});
            continue;
        }
        const char *name = read_text(&body);
        if (!name || pid != second)
            continue;
        cut(&body, 7 - strlen(name) % 8 + sizeof(uint64_t)); /* padding, and the sample's ids */
        whole = add_change(data, pid, (struct change){read64(&body), name, 0});
    }
    if (!whole)
        pl_map_clear(&data->lives, free_life);
    data->has_lives = true;
}

const char *pl_perf_data_name(struct pl_perf_data *data, int pid, uint64_t time)
{
    if (!data->has_lives)
        read_lives(data);
    for (int i = 0; i < MOST_ANCESTORS; i++) {
        const struct life *life = pl_map_find_id(&data->lives, (uint32_t)pid);
        const struct change *last = NULL;

        for (size_t c = 0; life && c < life->count; c++) {
            if (life->changes[c].time <= time && (!last || life->changes[c].time >= last->time))
                last = &life->changes[c];
        }
        if (!last || last->name)
            return last ? last->name : NULL;
        pid = last->parent;
        time = last->time;
    }
    return NULL;
}
