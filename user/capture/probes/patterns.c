#include "capture/probes/patterns.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/names.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define FILE_LIMIT 2048

void wishes_add(struct wishes *wishes, const char *text)
{
    *array_append(&wishes->all) = (struct wish){.text = text, .pattern = pattern_parse(text)};
}

void wishes_clear(struct wishes *wishes)
{
    array_for_each(wish, &wishes->all)
        free(wish->pattern.library);
    array_for_each(file, &wishes->files) {
        target_file_close(&(*file)->source);
        free((*file)->sites.items);
        free(*file);
    }
    free(wishes->all.items);
    free(wishes->files.items);
    *wishes = (struct wishes){0};
}

bool wishes_concern(const struct wishes *wishes, const char *path, bool by_name)
{
    array_for_each(wish, &wishes->all) {
        if ((wish->pattern.library || !by_name) && pattern_matches_file(&wish->pattern, path))
            return true;
    }
    return false;
}

static void plan_chosen(struct wish *wish, const struct function_list *functions, site_array *sites)
{
    struct code code;

    wish->files++;
    wish->functions += functions->chosen.count;
    if (wish->functions > WISHED_FUNCTION_LIMIT || !code_init(&code, functions->image->file))
        return;
    array_for_each(entry, &functions->chosen) {
        if (plan_function(&code, &user_function_row, &entry->function, &(struct plan_options){true}, sites))
            wish->probed++;
        else
            say_debug("%s has no safe place for a probe", PRINTABLE(entry->name));
    }
}

static void plan_file(struct wishes *wishes, struct wished_file *file, const char *path, pid_t pid)
{
    int fd = target_file_read(&file->source, path, COPY_SIZE_LIMIT);

    array_for_each(wish, &wishes->all) {
        struct function_list functions;

        if (!pattern_matches_file(&wish->pattern, path))
            continue;
        if (function_list_open(&functions, dup(fd), path, pid)) {
            function_list_choose(&functions, wish->pattern.function);
            plan_chosen(wish, &functions, &file->sites);
        }
        function_list_close(&functions);
    }
    if (fd >= 0)
        close(fd);
    if (!file->sites.count)
        target_file_close(&file->source);
}

/* The time and size count too: in a file that was written over, the old sites are not instructions. */
static struct wished_file *find(const struct wishes *wishes, const struct stat *status)
{
    array_for_each(file, &wishes->files) {
        const struct stat *known = &(*file)->source.status;

        if (known->st_dev == status->st_dev && known->st_ino == status->st_ino &&
            known->st_size == status->st_size &&
            memcmp(&known->st_mtim, &status->st_mtim, sizeof(known->st_mtim)) == 0)
            return *file;
    }
    return NULL;
}

const struct wished_file *wishes_plan(struct wishes *wishes, struct target_file *source, const char *path,
                                      pid_t pid)
{
    if (source->handle < 0)
        return NULL;

    struct wished_file *file = find(wishes, &source->status);
    if (file || wishes->files.count == FILE_LIMIT) {
        target_file_close(source);
    } else {
        file = *array_append(&wishes->files) = allocate(sizeof(*file));
        *file = (struct wished_file){.source = *source, .name = name_from(basename(path))};
        plan_file(wishes, file, path, pid);
    }
    return file && file->sites.count ? file : NULL;
}

static char *complaint_about(const struct wish *wish, bool is_final)
{
    if (wish->functions > WISHED_FUNCTION_LIMIT)
        return format_text("matches %s functions, and the limit is %s. Narrow it",
                           format_count(wish->functions).text, format_count(WISHED_FUNCTION_LIMIT).text);
    if (wish->functions && !wish->probed)
        return copy_text("matches only functions with no safe place for a probe. Choose a caller");
    if (!wish->functions && wish->files && (is_final || wish->pattern.library))
        return copy_text("matches no function. Inlined ones, and those of a stripped file, have no symbol");
    if (!wish->files && is_final)
        return copy_text("names no file that was loaded. For one that is loaded later, give its path");
    return NULL;
}

bool wishes_check(struct wishes *wishes, bool is_final)
{
    bool sound = true;

    array_for_each(wish, &wishes->all) {
        char *complaint = wish->complained ? NULL : complaint_about(wish, is_final);

        if (complaint)
            say("--probe %s %s.\n  To see what there is:  bputraced list (-p PID | FILE) [GLOB]",
                PRINTABLE(wish->text), complaint);
        wish->complained |= complaint != NULL;
        sound &= !wish->complained;
        free(complaint);
    }
    return sound;
}
