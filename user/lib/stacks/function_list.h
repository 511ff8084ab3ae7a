/* The functions of a file, chosen by the patterns of `list` and --probe. */
#pragma once

#include "lib/base/memory.h"
#include "lib/stacks/image.h"

/* "LIB:FUNCTION", or only "FUNCTION". */
struct function_pattern {
    char *library; /* NULL: any */
    const char *function;
};

/* `function` points into `text`. Free `library`. */
struct function_pattern pattern_parse(const char *text);
/* By the path, the file's name or a glob for it; "libfoo" and "libfoo.so" also stand for libfoo.so.1. */
bool pattern_matches_file(const struct function_pattern *pattern, const char *path);

struct listed_function {
    struct elf_function function;
    char *name; /* demangled, with its parameters */
};

struct function_list {
    struct image *image, *debug;
    ARRAY(struct listed_function) chosen; /* by name; one address may have several */
};

/*
 * Takes over `fd`, which may be negative. `pid` has the file mapped, or is 0. False unless it is a 64-bit ELF
 * file; close it all the same.
 */
bool function_list_open(struct function_list *list, int fd, const char *path, pid_t pid);
void function_list_close(struct function_list *list);

/* Adds the functions whose symbol matches, or whose demangled name does, with or without its parameters. */
void function_list_choose(struct function_list *list, const char *glob);
