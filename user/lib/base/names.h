/*
 * Names of models, operators and the like, each kept once for the life of the program, so that equal
 * names have equal pointers and nobody has to free one.
 */
#pragma once

#include "lib/base/common.h"

#define NAME_LENGTH_LIMIT 1024
#define NAME_MEMORY_LIMIT (4 << 20)

/* Cuts `text` at a NUL or NAME_LENGTH_LIMIT. Once NAME_MEMORY_LIMIT is used up, new names are "(other)". */
const char *name_from_bytes(const char *text, size_t length) __attribute__((returns_nonnull));
const char *name_from(const char *text) __attribute__((returns_nonnull));
