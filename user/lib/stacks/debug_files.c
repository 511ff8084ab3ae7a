#include "lib/stacks/debug_files.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/names.h"
#include "lib/base/text.h"
#include "lib/system/root_path.h"
#include "lib/system/target_file.h"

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

static uint64_t key_of(const struct image *image)
{
    return (uintptr_t)name_from(image->build_id);
}

static void note_file(struct debug_files *files, const char *path)
{
    struct image *image = open_with_symbols(open_regular(path));

    if (image && image->build_id[0])
        free(table_put(&files->paths, 0, key_of(image), copy_text(path)));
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

struct search {
    const char *id, *link; /* the link, from .gnu_debuglink, may be NULL */
    GElf_Word crc;
    pid_t pid; /* whose root the paths are in; or 0 */
};

static struct search search_for(struct image *stripped, pid_t pid)
{
    struct search search = {.id = stripped->build_id, .pid = pid};
    const char *link = dwelf_elf_gnu_debuglink(stripped->elf, &search.crc);

    search.link = link && !strchr(link, '/') ? link : NULL;
    return search;
}

static bool fits(const struct search *search, const struct image *image)
{
    if (search->id[0] && image->build_id[0])
        return strcmp(image->build_id, search->id) == 0;
    return search->link && file_crc(image->fd, CRC_SIZE_LIMIT) == search->crc;
}

/* Frees `path`. */
static struct image *try_path(const struct search *search, char *path)
{
    struct image *image = open_with_symbols(target_file_open(search->pid, path));

    free(path);
    if (image && fits(search, image))
        return image;
    image_close(image);
    return NULL;
}

static struct image *try_usual_places(const struct search *search, const char *path)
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
    struct search search = search_for(stripped, 0);
    const char *users = table_get(&files->paths, 0, key_of(stripped));
    struct image *image = users ? try_path(&search, copy_text(users)) : NULL;

    array_for_each(other, &files->without_id) {
        if (!image && search.link && strcmp(basename(*other), search.link) == 0)
            image = try_path(&search, copy_text(*other));
    }
    return image ? image : try_usual_places(&search, path);
}

struct image *debug_files_open_in_container(struct image *stripped, const char *path, pid_t pid)
{
    struct search search = search_for(stripped, pid);

    return pid && root_path_differs(pid) ? try_usual_places(&search, root_path_inside(pid, path)) : NULL;
}
