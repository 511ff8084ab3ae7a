#include "lib/base/time_namespace.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "timens.h"

static ino_t namespace_of(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    snprintf(path, sizeof(path), "%s/ns/%s", folder, name);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The file describes the namespace that the children of a process get, which may not be its own. */
static bool read_offset(const char *folder, ino_t namespace, int64_t *offset)
{
    char path[PATH_MAX], text[TIMENS_TEXT_SIZE] = "";

    snprintf(path, sizeof(path), "%s/timens_offsets", folder);
    FILE *file = namespace_of(folder, "time_for_children") == namespace ? fopen(path, "re") : NULL;
    if (!file)
        return false;

    bool found = fgets(text, sizeof(text), file) && timens_parse_offset(text, offset);
    fclose(file);
    return found;
}

bool time_namespace_offset(pid_t pid, int64_t *offset)
{
    char folder[32] = "/proc/self";
    glob_t others;

    if (pid)
        snprintf(folder, sizeof(folder), "/proc/%d", pid);

    ino_t namespace = namespace_of(folder, "time");
    if (namespace == TIMENS_INITIAL_INODE)
        *offset = 0;
    if (!namespace || namespace == TIMENS_INITIAL_INODE || read_offset(folder, namespace, offset))
        return true;

    bool found = false;
    if (glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &others) != 0)
        return false;
    for (size_t i = 0; i < others.gl_pathc && !found; i++)
        found = read_offset(others.gl_pathv[i], namespace, offset);
    globfree(&others);
    return found;
}
