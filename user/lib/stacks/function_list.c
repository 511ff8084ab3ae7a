#include "lib/stacks/function_list.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/stacks/symbols.h"
#include "lib/system/target_file.h"

struct function_pattern pattern_parse(const char *text)
{
    const char *colon = strchr(text, ':');

    /* C++ names have colons of their own, in "::" and in "[abi:cxx11]". */
    if (!colon || colon[1] == ':' || memmem(text, colon + 1 - text, "[abi:", strlen("[abi:")))
        return (struct function_pattern){NULL, text};
    return (struct function_pattern){format_text("%.*s", (int)(colon - text), text), colon + 1};
}

static bool matches(const char *glob, const char *name)
{
    /* Compare literally first, for "operator[]" and the like. */
    return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

static bool are_one_file(const char *path, const char *other)
{
    struct target_file first, second = {.handle = -1};
    bool same = target_file_find(&first, 0, path) == 0 && target_file_find(&second, 0, other) == 0 &&
                first.status.st_dev == second.status.st_dev && first.status.st_ino == second.status.st_ino;

    target_file_close(&first);
    target_file_close(&second);
    return same;
}

bool pattern_matches_file(const struct function_pattern *pattern, const char *path)
{
    const char *library = pattern->library, *name = basename(path);

    if (!library || matches(library, name))
        return true;
    if (strchr(library, '/'))
        return matches(library, path) || are_one_file(library, path);
    return text_starts_with(name, library) && name[strlen(library)] == '.' && strstr(name, ".so");
}

bool function_list_open(struct function_list *list, int fd, const char *path, pid_t pid)
{
    *list = (struct function_list){.image = image_open(fd)};
    if (list->image && !image_has_section(list->image, ".symtab"))
        list->debug = debug_files_open_in_container(list->image, path, pid)
                          ?: debug_files_open(&(struct debug_files){0}, list->image, path);
    return list->image;
}

void function_list_close(struct function_list *list)
{
    array_for_each(entry, &list->chosen)
        free(entry->name);
    free(list->chosen.items);
    image_close(list->image);
    image_close(list->debug);
    *list = (struct function_list){0};
}

/* The compiler splits these off. They are entered by a jump, or are only the rest of a function. */
static bool is_piece(const char *symbol)
{
    return strstr(symbol, ".cold") || strstr(symbol, ".part.");
}

static bool function_matches(const char *glob, const char *symbol, const char *full_name)
{
    /* A copy that the compiler specialised, such as f.constprop.0, also matches the name in the source. */
    char *origin = format_text("%.*s", (int)strcspn(symbol, ".@"), symbol),
         *name = short_function_name(origin);
    /* Otherwise *Image* would match every function that takes one. */
    bool has_parameters = strchr(glob, '(');
    bool found = matches(glob, name) || (has_parameters && matches(glob, full_name)) ||
                 strcmp(glob, symbol) == 0 || (text_starts_with(glob, "_Z") && matches(glob, symbol));

    free(origin);
    free(name);
    return found;
}

static void choose_from(struct function_list *list, struct image *image, const char *glob)
{
    size_t count = 0;
    const struct elf_function *functions = image ? elf_file_functions(image->file, &count) : NULL;

    for (size_t i = 0; i < count; i++) {
        if (!functions[i].name[0] || is_piece(functions[i].name))
            continue;

        char *name = full_function_name(functions[i].name);
        if (function_matches(glob, functions[i].name, name))
            *array_append(&list->chosen) = (struct listed_function){functions[i], name};
        else
            free(name);
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct listed_function *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    return order ? order
                 : (a->function.address > b->function.address) - (a->function.address < b->function.address);
}

void function_list_choose(struct function_list *list, const char *glob)
{
    size_t kept = 0;

    choose_from(list, list->image, glob);
    choose_from(list, list->debug, glob);
    if (list->chosen.items)
        qsort(list->chosen.items, list->chosen.count, sizeof(struct listed_function), compare_entries);
    array_for_each(entry, &list->chosen) {
        if (kept && compare_entries(entry, &list->chosen.items[kept - 1]) == 0)
            free(entry->name);
        else
            list->chosen.items[kept++] = *entry;
    }
    list->chosen.count = kept;
}
