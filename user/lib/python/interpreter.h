/* Finds CPython in a process, and tells its version. */
#pragma once

#include <sys/types.h>

#include "lib/elf/file.h"

struct python_interpreter {
    unsigned minor;   /* 10 for Python 3.10 */
    uint64_t runtime; /* the address of _PyRuntime */
};

/* Whether a file is named like an interpreter or its library. */
bool python_is_usual_name(const char *path);

/*
 * Looks into a file whose code is mapped at `start`, from `offset` on. For a version that we cannot read, it
 * returns false and says so, once.
 */
bool python_interpreter_in(struct elf_file *file, uint64_t start, uint64_t offset,
                           struct python_interpreter *interpreter);
/* The same for the program of a process and for its libraries. */
bool python_interpreter_of(pid_t pid, struct python_interpreter *interpreter);
