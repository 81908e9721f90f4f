/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One ELF file and its debug file. libdwfl is not used: it may ask debuginfod, and it searches
 * the whole symbol table for each address.
 */
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/shortage.h"
#include "symbols.h"

#define USUAL_ROOT "/usr/lib/debug"

/* A function, or a stretch of a compilation unit. */
struct range {
    uint64_t start, end;
    uint64_t reach; /* the highest end up to here, for ranges that lie within others */
    const char *name;
    uint64_t detail; /* the unit's offset; or how obscure the name is among its aliases */
};

struct ranges {
    struct range *items;
    size_t count;
};

struct symbols_file {
    Elf *elf, *debug;
    Dwarf *dwarf;
    struct ranges functions, units;
};

struct build_id {
    char text[2 * 64 + 1];
};

/* A recording may name anything, so a device or a pipe is not even opened. Sets errno. */
static Elf *open_elf(const char *path)
{
    struct stat status;

    if (stat(path, &status))
        return NULL;
    errno = ENOEXEC;
    int fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return NULL;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD))) {
        elf_end(elf);
        elf = NULL;
    }
    pl_shortage_note(errno);
    close(fd);
    errno = ENOEXEC;
    return elf;
}

static struct build_id id_of(Elf *elf)
{
    struct build_id id = {""};
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

    for (ssize_t i = 0; i < size && i < (ssize_t)sizeof(id.text) / 2; i++)
        snprintf(id.text + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return id;
}

static uint32_t crc_of(Elf *elf)
{
    size_t size = 0;
    const unsigned char *bytes = (const unsigned char *)elf_rawfile(elf, &size);
    uint32_t table[256], crc = UINT32_MAX;

    for (uint32_t i = 0; i < PL_COUNT(table); i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
    }
    for (size_t i = 0; bytes && i < size; i++)
        crc = crc >> 8 ^ table[(crc ^ bytes[i]) & 0xff];
    return ~crc;
}

/* Empties `path`. The link's checksum counts only where there is no build id. */
static Elf *open_debug(struct pl_buf *path, const char *id, uint32_t crc)
{
    Elf *elf = pl_buf_text(path) ? open_elf(path->data) : NULL;

    pl_buf_free(path);
    if (elf && (*id ? !strcmp(id, id_of(elf).text) : crc == crc_of(elf)))
        return elf;
    elf_end(elf);
    return NULL;
}

static const char *own_root(void)
{
    const char *root = getenv("PMULUA_DEBUG_DIR");

    return root && *root ? root : NULL;
}

static Elf *find_by_id(const char *id, const char *ending)
{
    const char *const roots[] = {own_root(), USUAL_ROOT};
    struct pl_buf name = {0};
    Elf *elf = NULL;

    for (size_t i = 0; !elf && strlen(id) > 2 && i < PL_COUNT(roots); i++) {
        if (!roots[i])
            continue;
        pl_buf_printf(&name, "%s/.build-id/%.2s/%s%s", roots[i], id, id + 2, ending);
        elf = open_debug(&name, id, 0);
    }
    return elf;
}

/* The places are those of gdb. */
static Elf *find_debug(Elf *elf, const char *path, const char *id)
{
    const char *slash = strrchr(path, '/');
    GElf_Word crc = 0;
    const char *link = dwelf_elf_gnu_debuglink(elf, &crc);
    struct pl_buf name = {0};
    Elf *debug = find_by_id(id, ".debug");

    const char *const places[][2] = {{"", "/.debug"}, {own_root(), ""}, {USUAL_ROOT, ""}, {"", ""}};
    for (size_t i = 0; !debug && link && slash && i < PL_COUNT(places); i++) {
        if (!places[i][0])
            continue;
        pl_buf_printf(&name, "%s%.*s%s/%s", places[i][0], (int)(slash - path), path, places[i][1],
                      link);
        debug = open_debug(&name, id, crc);
    }
    return debug;
}

static bool add_range(struct ranges *ranges, struct range range)
{
    struct range *slot = PL_PUSH(ranges->items, ranges->count);

    if (slot)
        *slot = range;
    return slot;
}

/* Of those with one start, the best comes last. */
static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->detail != b->detail)
        return a->detail > b->detail ? -1 : 1;
    return a->name && b->name ? strcmp(b->name, a->name) : 0;
}

static void sort_ranges(struct ranges *ranges)
{
    uint64_t reach = 0;

    if (ranges->count)
        qsort(ranges->items, ranges->count, sizeof(*ranges->items), compare_ranges);
    for (size_t i = 0; i < ranges->count; i++)
        ranges->items[i].reach = reach = MAX(reach, ranges->items[i].end);
}

/* Never the nearest before: in a stripped file that would be another function's name. */
static const struct range *find_range(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0;

    for (size_t high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- && ranges->items[low].reach > address) {
        if (ranges->items[low].end > address)
            return &ranges->items[low];
    }
    return NULL;
}

static bool add_table(struct ranges *ranges, Elf *elf, Elf_Data *data, size_t strings)
{
    GElf_Ehdr header;
    GElf_Sym symbol;
    /* The lowest bit of a Thumb function says only that it is one. */
    uint64_t mask = gelf_getehdr(elf, &header) && header.e_machine == EM_ARM ? ~1ULL : ~0ULL;

    for (int i = 0; data && i < INT_MAX && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        int type = GELF_ST_TYPE(symbol.st_info);
        uint64_t start = symbol.st_value & mask;

        if (!name || !*name || !symbol.st_size || symbol.st_shndx == SHN_UNDEF ||
            (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
            continue;
        uint64_t obscurity = (uint64_t)(GELF_ST_BIND(symbol.st_info) == STB_LOCAL) << 48 |
                             (uint64_t)strspn(name, "_") << 32 | strlen(name);
        if (!add_range(ranges, (struct range){start, start + symbol.st_size, 0, name, obscurity}))
            return false;
    }
    return true;
}

static bool add_functions(struct ranges *ranges, Elf *elf)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
            !add_table(ranges, elf, elf_getdata(section, NULL), header.sh_link))
            return false;
    }
    return true;
}

/* dwarf_addrdie needs .debug_aranges, which clang leaves out. */
static bool add_units(struct ranges *ranges, Dwarf *dwarf)
{
    Dwarf_Die unit;

    for (Dwarf_CU *at = NULL; dwarf && !dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL);) {
        Dwarf_Addr base, start, end;

        for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;) {
            /* The linker leaves code that it dropped at 0. */
            if (start &&
                !add_range(ranges, (struct range){start, end, .detail = dwarf_dieoffset(&unit)}))
                return false;
        }
    }
    return true;
}

static bool load(struct symbols_file *file, const char *path, const char *id)
{
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    pl_shortage_note(errno); /* before the search for a debug file writes over it */
    if (!add_units(&file->units, file->dwarf))
        return false;
    pl_shortage_note(errno);
    if (!file->units.count && (file->debug = find_debug(file->elf, path, id))) {
        dwarf_end(file->dwarf);
        file->dwarf = dwarf_begin_elf(file->debug, DWARF_C_READ, NULL);
        if (!add_units(&file->units, file->dwarf))
            return false;
    }
    if (!add_functions(&file->functions, file->elf) ||
        !add_functions(&file->functions, file->debug))
        return false;
    sort_ranges(&file->functions);
    sort_ranges(&file->units);
    return true;
}

static Elf *open_same(const char *path, const char *build_id, char *problem, size_t size)
{
    Elf *elf = open_elf(path);

    /* The kernel keeps 20 bytes of an id. */
    if (elf && (!*build_id || !strncmp(build_id, id_of(elf).text, 40)))
        return elf;
    if (elf)
        snprintf(problem, size, "has another build id than the file that ran");
    else if (errno == ENOENT)
        snprintf(problem, size, "is missing");
    else if (errno == ENOEXEC)
        snprintf(problem, size, "is not an ELF file");
    else
        snprintf(problem, size, "cannot be read (%s)", strerror(errno));
    elf_end(elf);
    return NULL;
}

struct symbols_file *symbols_file_open(const char *path, const char *build_id, char *problem,
                                       size_t size)
{
    struct symbols_file *file = calloc(1, sizeof(*file));

    if (!file)
        return NULL;
    elf_version(EV_CURRENT);
    file->elf = open_same(path, build_id, problem, size);
    pl_shortage_note(errno);
    /* A debug file will not do: it no longer tells which offset is which address. */
    if (!file->elf && (file->elf = find_by_id(build_id, "")))
        *problem = '\0';
    if (file->elf && load(file, path, id_of(file->elf).text))
        return file;
    symbols_file_close(file);
    return NULL;
}

/* The program headers make this the same for fixed and relocated code. */
static bool to_address(Elf *elf, uint64_t offset, uint64_t *address)
{
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_LOAD && offset >= header.p_offset &&
            offset - header.p_offset < header.p_filesz) {
            *address = offset - header.p_offset + header.p_vaddr;
            return true;
        }
    }
    return false;
}

struct symbols_spot symbols_file_find(struct symbols_file *file, uint64_t offset)
{
    struct symbols_spot spot = {0};
    uint64_t address;
    Dwarf_Die die;

    if (!to_address(file->elf, offset, &address))
        return spot;
    const struct range *function = find_range(&file->functions, address);
    const struct range *unit = find_range(&file->units, address);
    Dwarf_Line *line = unit && dwarf_offdie(file->dwarf, unit->detail, &die)
                           ? dwarf_getsrc_die(&die, address)
                           : NULL;
    if (function)
        spot = (struct symbols_spot){function->name, .start = function->start};
    if (line && !dwarf_lineno(line, &spot.line) && spot.line > 0)
        spot.source = dwarf_linesrc(line, NULL, NULL);
    return spot;
}

void symbols_file_close(struct symbols_file *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    elf_end(file->debug);
    elf_end(file->elf);
    free(file->functions.items);
    free(file->units.items);
    free(file);
}
