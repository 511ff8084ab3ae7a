#include "lib/elf/symbol_name.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/names.h"

bool symbol_matches(const char *glob, const char *name)
{
    static const char wildcards[] = "*?[\\";
    size_t literal = strcspn(glob, wildcards);
    const char *piece = glob + literal + 1;

    if (!glob[literal])
        return strcmp(glob, name) == 0;
    if (strncmp(glob, name, literal) != 0)
        return false;

    /* fnmatch is slow, and a large library has 100,000 names that begin alike. */
    size_t length = strlen(name);
    return length < NAME_LENGTH_LIMIT &&
           (glob[literal] != '*' || memmem(name, length, piece, strcspn(piece, wildcards))) &&
           fnmatch(glob, name, 0) == 0;
}

bool is_same_import(const char *callee, const char *wanted)
{
    size_t length = strlen(wanted);

    if (strncmp(callee, "__", 2) == 0)
        return strncmp(callee + 2, wanted, length) == 0 && strcmp(callee + 2 + length, "_chk") == 0;
    return strcmp(callee, wanted) == 0;
}
