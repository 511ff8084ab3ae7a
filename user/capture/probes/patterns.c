#include "capture/probes/patterns.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/names.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* For each pattern, in all files together. */
#define FUNCTION_LIMIT 1000

void probe_patterns_add(struct probe_patterns *patterns, const char *text)
{
    *array_append(&patterns->all) = (struct probe_pattern){.text = text, .parsed = pattern_parse(text)};
}

void probe_patterns_clear(struct probe_patterns *patterns)
{
    array_for_each(pattern, &patterns->all)
        free(pattern->parsed.library);
    free(patterns->all.items);
    *patterns = (struct probe_patterns){0};
}

bool probe_patterns_cover(const struct probe_patterns *patterns, const char *path, bool by_name)
{
    array_for_each(pattern, &patterns->all) {
        if ((pattern->parsed.library || !by_name) && pattern_matches_file(&pattern->parsed, path))
            return true;
    }
    return false;
}

static void plan_chosen(struct probe_pattern *pattern, const struct function_list *functions,
                        struct matches *matches)
{
    struct disasm disasm;

    if (!disasm_init(&disasm, functions->image->file))
        return;
    array_for_each(entry, &functions->chosen) {
        struct matched_function function = {name_from(entry->function.name ?: ""), 0};

        if (elf_file_code_offset(disasm.file, entry->function.address, &function.start))
            *array_append(&matches->functions) = function;
        if (plan_function(&disasm, &user_function_row, &entry->function, &(struct plan_options){true},
                          &matches->sites))
            pattern->probed++;
        else
            say_debug("%s has no safe place for a probe", PRINTABLE(entry->name));
    }
}

struct matches probe_patterns_match(struct probe_patterns *patterns, int fd, const char *path, pid_t pid,
                                    bool is_copy)
{
    struct matches matches = {0};

    array_for_each(pattern, &patterns->all) {
        struct probe_pattern uncounted = {0}, *counted = is_copy ? &uncounted : pattern;
        struct function_list functions;

        if (!pattern_matches_file(&pattern->parsed, path))
            continue;
        if (function_list_open(&functions, dup(fd), path, pid)) {
            function_list_choose(&functions, pattern->parsed.function);
            counted->files++;
            counted->functions += functions.chosen.count;
            if (counted->functions <= FUNCTION_LIMIT && patterns->for_agent)
                counted->probed += match_exported(&functions, pattern->text, path, &matches);
            else if (counted->functions <= FUNCTION_LIMIT)
                plan_chosen(counted, &functions, &matches);
        }
        function_list_close(&functions);
    }
    return matches;
}

static char *complaint_about(const struct probe_pattern *pattern, bool for_agent, bool is_final)
{
    if (pattern->functions > FUNCTION_LIMIT)
        return format_text("matches %s functions, and the limit is %s. Narrow it",
                           format_count(pattern->functions).text, format_count(FUNCTION_LIMIT).text);
    if (pattern->functions && !pattern->probed)
        return copy_text(for_agent
                             ? "matches no function that the agent can hook"
                             : "matches only functions with no safe place for a probe. Choose a caller");
    if (!pattern->functions && pattern->files && (is_final || pattern->parsed.library))
        return copy_text("matches no function. Inlined ones, and those of a stripped file, have no symbol");
    if (!pattern->files && is_final)
        return copy_text("names no file that was loaded. For one that is loaded later, give its path");
    return NULL;
}

bool probe_patterns_check(struct probe_patterns *patterns, bool is_final)
{
    bool sound = true;

    array_for_each(pattern, &patterns->all) {
        char *complaint =
            pattern->complained ? NULL : complaint_about(pattern, patterns->for_agent, is_final);

        if (complaint)
            say("--probe %s %s.\n  To see what there is:  bputraced list (-p PID | FILE) [GLOB]",
                PRINTABLE(pattern->text), complaint);
        pattern->complained |= complaint != NULL;
        sound &= !pattern->complained;
        free(complaint);
    }
    return sound;
}
