/* Reads Python's strings, attributes and line tables. */
#pragma once

#include "lib/python/memory.h"

/* As UTF-8. Of a long string, the end is kept. False if `object` is no string. */
bool python_text(struct python_memory *memory, uint64_t object, char *to, size_t size);

/* An attribute of an instance of a class that is written in Python; 0 if it has none. */
uint64_t python_attribute(struct python_memory *memory, uint64_t object, const char *name);

/* The line of the instruction at `offset` bytes in a code object; negative if the object is damaged. */
int python_line(struct python_memory *memory, uint64_t code, int64_t offset);
