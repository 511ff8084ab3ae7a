#include "lib/elf/demangle.h"

#include <string.h>

#include "lib/base/memory.h"

/* The demangler recurses over its input. */
#define MANGLED_LENGTH_LIMIT 1024

char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

char *demangle(const char *name)
{
    /* Without this test, a C function named "f" would come out as "float". */
    bool mangled = (name[0] == '_' && name[1] == 'Z') || (name[0] == 'N' && name[1] >= '1' && name[1] <= '9');
    char *plain =
        mangled && strlen(name) < MANGLED_LENGTH_LIMIT ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;

    return plain ? plain : copy_text(name);
}
