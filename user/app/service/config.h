/* The configuration file: `key = value` lines, then [model PATTERN] sections. */
#pragma once

#include "app/service/settings.h"

#define CONFIG_SIZE_LIMIT (256 << 10)

/* Keys that are not the service's own settings, such as those that say what to trace. */
struct other_keys {
    /* Returns false if there is no such key. If the value is wrong, it sets `expected` as option_set(). */
    bool (*set)(void *context, const char *key, const char *value, const char **expected);
    void *context;
};

/* Each returns NULL, or a message that names the file, line and key; the caller frees it. */
char *config_read(const char *path, struct settings *settings, const struct other_keys *others);
char *config_parse(const char *name, const char *text, size_t size, struct settings *settings,
                   const struct other_keys *others);
