#include "app/service/values.h"

#include <stdlib.h>
#include <string.h>

#include "app/service/settings.h"
#include "lib/base/names.h"
#include "lib/base/units.h"

static bool is_one_of(const char *text, const char *const words[])
{
    while (*words && strcasecmp(text, *words) != 0)
        words++;
    return *words;
}

static bool is_off(const char *text)
{
    return is_one_of(text, (const char *[]){"off", "no", "false", "none", NULL});
}

bool parse_switch(const char *text, bool *on)
{
    *on = is_one_of(text, (const char *[]){"on", "yes", "true", "1", NULL});
    return *on || is_off(text) || strcmp(text, "0") == 0;
}

static bool read_switch(const char *text, void *field)
{
    return parse_switch(text, field);
}

static bool read_path(const char *text, void *field)
{
    *(const char **)field = is_off(text) ? NULL : name_from(text);
    return *text && strcmp(text, "-") != 0 && strlen(text) < NAME_LENGTH_LIMIT;
}

static bool read_limit(const char *text, void *field)
{
    struct limit *limit = field;
    const char *unit = text + strspn(text, "0123456789.");
    char *end;

    *limit = (struct limit){0};
    if (strcasecmp(unit + strspn(unit, " "), "x") != 0)
        return is_off(text) || (parse_duration(text, &limit->ns) && limit->ns > 0);

    /* strtod() alone would take "0x" for the start of a hexadecimal number. */
    limit->times = strtod(text, &end);
    return end == unit && limit->times > 1 && limit->times <= 1e6;
}

static bool read_time(const char *text, uint64_t *ns, uint64_t least, uint64_t most)
{
    return parse_duration(text, ns) && *ns >= least && *ns <= most;
}

static bool read_window(const char *text, void *field)
{
    return read_time(text, field, 0, 3600 * NS_PER_S);
}

static bool read_optional_time(const char *text, void *field)
{
    *(uint64_t *)field = 0;
    return is_off(text) || read_time(text, field, 100 * NS_PER_MS, UINT64_MAX);
}

static bool read_interval(const char *text, void *field)
{
    return read_time(text, field, 100 * NS_PER_MS, 3600 * NS_PER_S);
}

static bool read_size(const char *text, uint64_t *bytes, uint64_t least, uint64_t most)
{
    return parse_size(text, bytes) && *bytes >= least && *bytes <= most;
}

static bool read_memory(const char *text, void *field)
{
    return read_size(text, field, 256 << 10, 1 << 30);
}

static bool read_file_size(const char *text, void *field)
{
    return read_size(text, field, 64 << 10, UINT64_MAX);
}

static bool read_reserve(const char *text, void *field)
{
    *(uint64_t *)field = FLOOR_AUTO;
    return strcasecmp(text, "auto") == 0 || parse_size(text, field);
}

const struct value_type switch_value = {read_switch, "yes or no"};
const struct value_type path_value = {read_path, "a path, or off"};
const struct value_type limit_value = {read_limit,
                                       "a time such as 50ms, a multiple over 1 such as 3x, or off"};
const struct value_type window_value = {read_window, "a time up to 1h, such as 5s"};
const struct value_type optional_time = {read_optional_time, "a time of 100ms or more, such as 30s, or off"};
const struct value_type interval_value = {read_interval, "a time from 100ms to 1h, such as 5s"};
const struct value_type memory_value = {read_memory, "a size from 256K to 1G, such as 8M"};
const struct value_type file_size_value = {read_file_size, "a size of 64K or more, such as 100M"};
const struct value_type reserve_value = {read_reserve, "a size such as 500M, or auto"};
