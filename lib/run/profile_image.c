/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/profile_image.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

#define DELETED " (deleted)"
enum {
    MOST_SEGMENTS = 64
};

static bool is_anonymous(const char *path)
{
    static const char *const starts[] = {"//anon",  "[anon",     "[heap",          "[stack",
                                         "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"};

    for (size_t i = 0; i < PL_COUNT(starts); i++) {
        if (!strncmp(path, starts[i], strlen(starts[i])))
            return true;
    }
    return !*path;
}

static void write_hex(char *text, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size && size <= PL_BUILD_ID_BYTES; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
}

/* The key's own room must stay as it is, so a build id that is found later goes behind it. */
static char *found_id(struct pl_image *image)
{
    return image->path + strlen(image->path) + 1;
}

struct pl_image *pl_image_get(struct pl_map *images, const char *path, uint64_t inode,
                              const uint8_t *build_id, size_t id_size)
{
    bool anonymous = is_anonymous(path);
    size_t length = strlen(path = anonymous ? "[anon]" : path);

    /* As after an upgrade. Its build id still finds a copy. */
    if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
        length -= strlen(DELETED);
    struct pl_image *image = calloc(1, sizeof(*image) + length + 1 + sizeof(image->build_id));
    if (!image)
        return NULL;
    image->key_size = offsetof(struct pl_image, path) - offsetof(struct pl_image, inode) + length;
    image->inode = anonymous ? 0 : inode;
    memcpy(image->path, path, length);
    write_hex(image->build_id, build_id, anonymous ? 0 : id_size);
    const char *key = (char *)image + offsetof(struct pl_image, inode);
    struct pl_image *known = pl_map_find(images, key, image->key_size);
    if (known || pl_map_add(images, key, image->key_size, image)) {
        free(image);
        if (known)
            known->users++;
        return known;
    }
    image->module = (struct pl_module){0, *path == '/' ? PL_MODULE_FILE : PL_MODULE_OTHER,
                                       image->path, image->build_id};
    image->users = 1;
    image->is_anonymous = anonymous;
    image->was_read = *image->build_id || *path != '/';
    return image;
}

void pl_image_drop(struct pl_map *images, struct pl_image *image)
{
    if (--image->users)
        return;
    pl_map_remove(images, (char *)image + offsetof(struct pl_image, inode), image->key_size);
    free(image);
}

static void read_notes(int fd, const Elf64_Phdr *segment, char *build_id)
{
    uint8_t notes[2048];
    ssize_t size =
        pread(fd, notes, MIN(segment->p_filesz, sizeof(notes)), (off_t)segment->p_offset);
    uint64_t align = segment->p_align == 8 ? 8 : 4;
    Elf64_Nhdr note;

    for (uint64_t at = 0; size > 0 && at + sizeof(note) <= (uint64_t)size;) {
        memcpy(&note, notes + at, sizeof(note));
        uint64_t name = at + sizeof(note), value = roundup(name + note.n_namesz, align);

        if (value + note.n_descsz > (uint64_t)size)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && !memcmp(notes + name, "GNU", 4))
            write_hex(build_id, notes + value, note.n_descsz);
        at = roundup(value + note.n_descsz, align);
    }
}

static void read_build_id(int fd, char *build_id)
{
    union {
        Elf64_Ehdr wide;
        Elf32_Ehdr narrow;
    } head;

    if (pread(fd, &head, sizeof(head), 0) != sizeof(head) ||
        memcmp(head.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    bool wide = head.wide.e_ident[EI_CLASS] == ELFCLASS64;
    size_t count = MIN(wide ? head.wide.e_phnum : head.narrow.e_phnum, MOST_SEGMENTS);
    size_t size = wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    uint64_t first = wide ? head.wide.e_phoff : head.narrow.e_phoff;
    for (size_t i = 0; i < count && !*build_id; i++) {
        Elf64_Phdr segment = {0};
        Elf32_Phdr small = {0};

        if (pread(fd, wide ? (void *)&segment : &small, size, (off_t)(first + i * size)) < 0)
            return;
        if (!wide)
            segment = (Elf64_Phdr){small.p_type, .p_offset = small.p_offset,
                                   .p_filesz = small.p_filesz, .p_align = small.p_align};
        if (segment.p_type == PT_NOTE)
            read_notes(fd, &segment, build_id);
    }
}

/* The path may lead to another file by now, or to a device, so it is looked at first. */
static bool try_path(struct pl_image *image, const char *path)
{
    int place = open(path, O_PATH | O_CLOEXEC), fd = -1;
    struct stat info;
    char again[64];

    if (place < 0)
        return false;
    snprintf(again, sizeof(again), "/proc/self/fd/%d", place);
    if (!fstat(place, &info) && S_ISREG(info.st_mode) && info.st_ino == image->inode)
        fd = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    close(place);
    if (fd < 0)
        return false;
    read_build_id(fd, found_id(image));
    image->module.build_id = found_id(image);
    close(fd);
    return true;
}

void pl_image_identify(struct pl_image *image, int pid)
{
    char inside[PATH_MAX + 32], program[32];

    if (image->was_read)
        return;
    image->was_read = true;
    snprintf(inside, sizeof(inside), "/proc/%d/root%s", pid, image->path);
    snprintf(program, sizeof(program), "/proc/%d/exe", pid);
    if (!try_path(image, inside) && !try_path(image, program))
        try_path(image, image->path);
}
