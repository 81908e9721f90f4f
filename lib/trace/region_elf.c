/* SPDX-License-Identifier: GPL-2.0-only */
#include "trace/region_elf.h"

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"

enum {
    LARGEST_TABLE = 1 << 30
};

struct search {
    int fd;
    uint64_t size;
    Elf64_Shdr *sections;
    size_t count;
    uint64_t offset; /* or 0 */
    uint64_t entry;
    bool several, indirect, go, uncalled;
};

/* With a NUL after it. NULL if it is not all in the file. */
static void *read_part(const struct search *search, uint64_t offset, uint64_t size)
{
    if (size > LARGEST_TABLE || offset > search->size || size > search->size - offset)
        return NULL;
    char *part = calloc(1, size + 1);
    if (part && pread(search->fd, part, size, (off_t)offset) == (ssize_t)size)
        return part;
    free(part);
    return NULL;
}

static void consider(struct search *search, const Elf64_Sym *symbol)
{
    if (!symbol->st_shndx || symbol->st_shndx >= search->count)
        return;
    const Elf64_Shdr *section = &search->sections[symbol->st_shndx];
    uint64_t within = symbol->st_value - section->sh_addr;

    search->indirect |= ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || section->sh_type != SHT_PROGBITS ||
        !(section->sh_flags & SHF_EXECINSTR) || within >= section->sh_size)
        return;
    search->uncalled |= symbol->st_value == search->entry;
    search->several |= search->offset && search->offset != section->sh_offset + within;
    search->offset = section->sh_offset + within;
}

static void scan(struct search *search, const Elf64_Shdr *table, const char *name)
{
    const Elf64_Shdr *strings = &search->sections[table->sh_link];
    Elf64_Sym *symbols = read_part(search, table->sh_offset, table->sh_size);
    char *names = read_part(search, strings->sh_offset, strings->sh_size);

    for (size_t i = 0; symbols && names && i < table->sh_size / sizeof(*symbols); i++) {
        if (symbols[i].st_name >= strings->sh_size)
            continue;
        search->go |= !strcmp(names + symbols[i].st_name, "runtime.goexit.abi0");
        if (!strcmp(names + symbols[i].st_name, name))
            consider(search, &symbols[i]);
    }
    free(symbols);
    free(names);
}

/* NULL, or why it was not found. */
static const char *find(struct search *search, const char *name)
{
    Elf64_Ehdr header;
    bool types[] = {false, false};

    if (pread(search->fd, &header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_shentsize != sizeof(Elf64_Shdr))
        return "it is no 64-bit ELF file; name the one that has it, as in \"./app:parse\"";
    search->entry = header.e_entry;
    search->count = header.e_shnum;
    search->sections = read_part(search, header.e_shoff, search->count * sizeof(Elf64_Shdr));
    if (!search->sections)
        return "the file is cut short; build it again";
    for (size_t i = 0; i < search->count; i++) {
        const Elf64_Shdr *table = &search->sections[i];
        bool *seen = &types[table->sh_type == SHT_DYNSYM];

        if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) || *seen ||
            table->sh_link >= search->count)
            continue;
        *seen = true;
        scan(search, table, name);
    }
    if (search->go)
        return "Go moves its stacks, and a probe would crash it; use pmu.profile";
    if (search->indirect)
        return "its code is chosen at run time; name the variant, or a caller";
    /* A uretprobe would overwrite whatever lies where the return address should. */
    if (search->uncalled || (search->offset && strstr(name, ".cold")))
        return "it is jumped to and not called, so a probe would corrupt its stack; name another";
    if (search->several)
        return "several functions have that name; choose another, or use a marker";
    return search->offset ? NULL
                          : "it has no such function; it may be inlined, stripped, mangled or in a "
                            "library, so see what nm lists";
}

int pl_elf_find_function(const char *path, const char *name, uint64_t *offset,
                         struct pl_error *error)
{
    struct search search = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat info;
    const char *problem;

    if (search.fd < 0 || fstat(search.fd, &info)) {
        problem = strerror(errno);
    } else {
        search.size = (uint64_t)info.st_size;
        problem = find(&search, name);
    }
    free(search.sections);
    pl_close(&search.fd);
    *offset = search.offset;
    return problem ? pl_fail(error, ENOENT, "functions: cannot probe \"%.200s\" in %.400s: %s",
                             name, path, problem)
                   : 0;
}
