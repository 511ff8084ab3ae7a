#include "app/doctor/kernel_config.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <zlib.h>

#include "lib/base/memory.h"

#define CONFIG_SIZE_LIMIT (1 << 20)

static gzFile open_config(void)
{
    gzFile file = gzopen("/proc/config.gz", "re");
    struct utsname system;

    if (file || uname(&system) != 0)
        return file;

    char *path = format_text("/boot/config-%s", system.release);
    file = gzopen(path, "re");
    free(path);
    return file;
}

char *kernel_config_read(void)
{
    gzFile file = open_config();

    if (!file)
        return NULL;

    char *config = allocate(CONFIG_SIZE_LIMIT + 1);
    int size = gzread(file, config, CONFIG_SIZE_LIMIT);
    gzclose(file);
    if (size > 0)
        return config;
    free(config);
    return NULL;
}

bool kernel_config_has(const char *config, const char *option)
{
    char *line = format_text("\n%s=y", option);
    bool found = config && strstr(config, line);

    free(line);
    return found;
}
