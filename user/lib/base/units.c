#include "lib/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lib/base/log.h"
#include "lib/base/time_namespace.h"

struct unit {
    const char *name;
    uint64_t factor;
};

static bool parse_with_unit(const char *text, const struct unit *units, size_t count, uint64_t *result)
{
    const char *name = text + strspn(text, "0123456789.");
    char *end;
    double number = strtod(text, &end);

    if (end == text || end != name)
        return false;
    name += strspn(name, " ");
    for (const struct unit *unit = units; unit < units + count; unit++) {
        if (strcasecmp(name, unit->name) == 0 && number * unit->factor < 0x1p62) {
            *result = (uint64_t)(2 * number * unit->factor + 1) / 2;
            return true;
        }
    }
    return false;
}

bool parse_duration(const char *text, uint64_t *ns)
{
    static const struct unit units[] = {
        {"", NS_PER_S},          {"ns", 1},
        {"us", NS_PER_US},       {"ms", NS_PER_MS},
        {"s", NS_PER_S},         {"m", 60 * NS_PER_S},
        {"min", 60 * NS_PER_S},  {"h", 3600 * NS_PER_S},
        {"d", 86400 * NS_PER_S},
    };

    return parse_with_unit(text, units, COUNT_OF(units), ns);
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},         {"B", 1},         {"K", 1 << 10}, {"KB", 1 << 10}, {"KiB", 1 << 10}, {"M", 1 << 20},
        {"MB", 1 << 20}, {"MiB", 1 << 20}, {"G", 1 << 30}, {"GB", 1 << 30}, {"GiB", 1 << 30},
    };

    return parse_with_unit(text, units, COUNT_OF(units), bytes);
}

bool parse_integer(const char *text, int64_t least, int64_t most, int64_t *value)
{
    char *end;

    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && !errno && *value >= least && *value <= most;
}

bool parse_wall_clock(const char *text, uint64_t *epoch_ns)
{
    struct tm date = {.tm_isdst = -1};
    const char *rest = strptime(text, "%Y-%m-%d", &date);
    double seconds = 0;
    char *end;

    if (!rest || (*rest != 'T' && *rest != ' ') || !(rest = strptime(rest + 1, "%H:%M", &date)))
        return false;
    if (rest[0] == ':' && isdigit((unsigned char)rest[1])) {
        seconds = strtod(rest + 1, &end);
        rest = end;
    }

    bool has_offset = *rest;
    if (has_offset && (!(rest = strptime(rest, "%z", &date)) || *rest))
        return false;

    long offset = date.tm_gmtoff;
    time_t minute = has_offset ? timegm(&date) - offset : mktime(&date);
    if (minute < 0 || minute > UINT32_MAX || seconds >= 61)
        return false;
    *epoch_ns = minute * NS_PER_S + (uint64_t)(2 * seconds * NS_PER_S + 1) / 2;
    return true;
}

static struct short_text short_printf(const char *format, ...) PRINTF_LIKE(1);

static struct short_text short_printf(const char *format, ...)
{
    struct short_text result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

struct short_text format_count(uint64_t count)
{
    struct short_text result = {0};
    char digits[24], *next = result.text;
    int length = sprintf(digits, "%" PRIu64, count);

    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return result;
}

struct short_text format_size(uint64_t bytes)
{
    if (bytes < 1 << 10)
        return short_printf("%" PRIu64 " bytes", bytes);
    if (bytes < 1 << 20)
        return short_printf("%.0f KB", bytes / 0x1p10);
    return bytes < 1 << 30 ? short_printf("%.1f MB", bytes / 0x1p20)
                           : short_printf("%.1f GB", bytes / 0x1p30);
}

struct short_text format_wall_clock(uint64_t epoch_ns)
{
    struct short_text result;
    time_t seconds = epoch_ns / NS_PER_S;
    struct tm local;

    localtime_r(&seconds, &local);
    size_t length = strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%S", &local);
    long offset_minutes = labs(local.tm_gmtoff) / 60;
    sprintf(result.text + length, ".%06u%c%02ld:%02ld", (unsigned)(epoch_ns % NS_PER_S / NS_PER_US),
            local.tm_gmtoff < 0 ? '-' : '+', offset_minutes / 60 % 100, offset_minutes % 60);
    return result;
}

struct short_text format_figure(double value)
{
    return short_printf("%.*f", value >= 99.95 || value == 0 ? 0 : value >= 0.995 ? 1 : 2, value);
}

struct short_text format_time(double ns)
{
    if (ns < 999.5 * NS_PER_US)
        return short_printf("%.0f us", ns / NS_PER_US);
    if (ns < 999.5 * NS_PER_MS)
        return short_printf("%s ms", format_figure(ns / NS_PER_MS).text);
    return short_printf("%s s", format_figure(ns / NS_PER_S).text);
}

struct short_text format_percent(double percent)
{
    return short_printf("%.*f%%", percent >= 0.05 && percent < 0.95, percent);
}

struct short_text format_time_of_day(uint64_t epoch_ns)
{
    return short_printf("%.12s", format_wall_clock(epoch_ns).text + strlen("2000-01-01T"));
}

struct short_text format_counted(uint64_t count, const char *one, const char *many)
{
    return short_printf("%s %s", format_count(count).text, count == 1 ? one : many);
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static int64_t own_clock_offset;

/* Before main(), so that no thread reads the clock meanwhile. */
__attribute__((constructor)) static void find_clock_offset(void)
{
    if (!time_namespace_offset(0, &own_clock_offset))
        say("warning: we run in a time namespace whose offset /proc does not show, so times may be wrong.\n"
            "  Start bputraced from a shell inside that namespace, or from outside it.");
}

int64_t monotonic_offset_ns(void)
{
    return own_clock_offset;
}

uint64_t monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC) - own_clock_offset;
}

uint64_t wall_clock_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}
