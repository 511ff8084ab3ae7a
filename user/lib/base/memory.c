#include "lib/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Up to this size, glibc's malloc() takes from a fast cache that its calloc() does not use. */
#define SMALL_SIZE 1024

static void *checked(void *memory)
{
    if (!memory) {
        fputs("bputraced: out of memory\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    return memory;
}

void *allocate(size_t size)
{
    if (size > SMALL_SIZE)
        return checked(calloc(1, size));

    void *memory = checked(malloc(MAX(size, 1)));
    __asm__ volatile("" : : "r"(memory) : "memory"); /* or the compiler makes it a calloc() again */
    return memset(memory, 0, size);
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), size));
}

char *copy_text(const char *text)
{
    return checked(strdup(text));
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void text_append(char **text, const char *format, ...)
{
    size_t used = *text ? strlen(*text) : 0;
    va_list arguments;

    va_start(arguments, format);
    size_t size = vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    *text = reallocate(*text, used + size, 1);
    va_start(arguments, format);
    vsnprintf(*text + used, size, format, arguments);
    va_end(arguments);
}
