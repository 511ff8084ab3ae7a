#include "lib/stacks/image.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/names.h"
#include "lib/base/text.h"
#include "lib/system/target_file.h"

/* libdw reads whole sections, of whatever size the untrusted file claims. */
#define EH_FRAME_SIZE_LIMIT (128 << 20)

static void read_build_id(struct image *image)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(image->elf, &bytes);

    for (ssize_t i = 0; size >= 2 && i < MIN(size, BUILD_ID_TEXT_SIZE / 2); i++)
        sprintf(image->build_id + 2 * i, "%02x", ((const uint8_t *)bytes)[i]);
}

struct image *image_open(int fd)
{
    if (fd < 0)
        return NULL;

    struct image *image = allocate(sizeof(*image));
    image->fd = fd;
    image->file = elf_file_open(fd);
    image->elf = image->file ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    if (!image->elf) {
        image_close(image);
        return NULL;
    }
    read_build_id(image);
    return image;
}

void image_close(struct image *image)
{
    if (!image)
        return;
    dwarf_cfi_end(image->eh_frame);
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    elf_file_close(image->file);
    close(image->fd);
    free(image);
}

uint32_t file_crc(int fd, int64_t limit)
{
    uint8_t piece[32 << 10];
    uint32_t crc = 0;
    ssize_t size;

    for (off_t at = 0; at < limit && (size = pread(fd, piece, sizeof(piece), at)) > 0; at += size)
        crc = crc32(crc, piece, size);
    return crc;
}

static uint64_t section_size(struct image *image, const char *name)
{
    uint64_t address, size;

    return elf_file_section(image->file, name, &address, &size) ? size : 0;
}

bool image_has_section(struct image *image, const char *name)
{
    return section_size(image, name) > 0;
}

Dwarf_Frame *image_unwind_row(struct image *image, uint64_t address)
{
    Dwarf_Frame *row;

    if (!image->tables_loaded && section_size(image, ".eh_frame") <= EH_FRAME_SIZE_LIMIT)
        image->eh_frame = dwarf_getcfi_elf(image->elf);
    image->tables_loaded = true;
    if (image->eh_frame && dwarf_cfi_addrframe(image->eh_frame, address, &row) == 0)
        return row;

    /* Only now, since this loads all of the debug information. */
    if (!image->dwarf && image_has_section(image, ".debug_frame")) {
        image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
        image->debug_frame = dwarf_getcfi(image->dwarf);
    }
    return image->debug_frame && dwarf_cfi_addrframe(image->debug_frame, address, &row) == 0 ? row : NULL;
}

#define SYSTEM_FOLDER "/usr/lib/debug"
#define CRC_SIZE_LIMIT (2LL << 30)

static struct image *open_with_symbols(int fd)
{
    struct image *image = image_open(fd);

    if (image && image_has_section(image, ".symtab"))
        return image;
    image_close(image);
    return NULL;
}

static void note_file(struct debug_files *files, const char *path)
{
    struct image *image = open_with_symbols(open_regular(path));

    if (image && image->build_id[0])
        free(table_put(&files->paths, 0, (uintptr_t)name_from(image->build_id), copy_text(path)));
    else if (image)
        *array_append(&files->without_id) = copy_text(path);
    image_close(image);
}

bool debug_files_add_folder(struct debug_files *files, const char *folder)
{
    DIR *readable = opendir(folder);
    FTS *walk = readable ? fts_open((char *[]){(char *)folder, NULL},
                                    FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL)
                         : NULL;

    if (!walk)
        say("cannot read the folder %s: %m.\n  --debug-dir takes a folder of unstripped copies or debug "
            "files.",
            PRINTABLE(folder));
    if (readable)
        closedir(readable);
    if (!walk)
        return false;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            note_file(files, entry->fts_path);
    }
    fts_close(walk);
    return true;
}

void debug_files_clear(struct debug_files *files)
{
    table_clear(&files->paths, free);
    array_for_each(path, &files->without_id)
        free(*path);
    free(files->without_id.items);
    *files = (struct debug_files){0};
}

struct debug_search {
    const char *id, *link; /* the link, from .gnu_debuglink, may be NULL */
    GElf_Word crc;
    pid_t pid; /* whose root the paths are in; or 0 */
};

static struct debug_search search_for(struct image *stripped, pid_t pid)
{
    struct debug_search search = {.id = stripped->build_id, .pid = pid};
    const char *link = dwelf_elf_gnu_debuglink(stripped->elf, &search.crc);

    search.link = link && !strchr(link, '/') ? link : NULL;
    return search;
}

static bool fits(const struct debug_search *search, const struct image *image)
{
    if (search->id[0] && image->build_id[0])
        return strcmp(image->build_id, search->id) == 0;
    return search->link && file_crc(image->fd, CRC_SIZE_LIMIT) == search->crc;
}

/* Frees `path`. */
static struct image *try_path(const struct debug_search *search, char *path)
{
    struct image *image = open_with_symbols(target_file_open(search->pid, path));

    free(path);
    if (image && fits(search, image))
        return image;
    image_close(image);
    return NULL;
}

static struct image *try_usual_places(const struct debug_search *search, const char *path)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {SYSTEM_FOLDER, ""}};
    const char *id = search->id;
    int folder_length = basename(path) - path;
    struct image *image =
        id[0] ? try_path(search, format_text(SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2)) : NULL;

    for (size_t i = 0; search->link && !image && i < COUNT_OF(places); i++)
        image = try_path(
            search, format_text("%s%.*s%s%s", places[i][0], folder_length, path, places[i][1], search->link));
    return image;
}

struct image *debug_files_open(const struct debug_files *files, struct image *stripped, const char *path)
{
    struct debug_search search = search_for(stripped, 0);
    const char *users = table_get(&files->paths, 0, (uintptr_t)name_from(stripped->build_id));
    struct image *image = users ? try_path(&search, copy_text(users)) : NULL;

    array_for_each(other, &files->without_id) {
        if (!image && search.link && strcmp(basename(*other), search.link) == 0)
            image = try_path(&search, copy_text(*other));
    }
    return image ? image : try_usual_places(&search, path);
}

struct image *debug_files_open_in_container(struct image *stripped, const char *path, pid_t pid)
{
    struct debug_search search = search_for(stripped, pid);

    return pid && root_path_differs(pid) ? try_usual_places(&search, root_path_inside(pid, path)) : NULL;
}
