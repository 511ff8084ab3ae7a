#include "formats/read/log_clock.h"

#include <stdio.h>
#include <time.h>

#define PREFIX_LIMIT 256
/* Reading a date is slow, so in a long log only some are read. */
#define FIRST_LINES 50000
#define THEN_ONE_IN 64
#define DAY_S 86400
#define LAST_YEAR 2100

/* UCP writes [12-25][04:00:04:465], and DNN 1.x (2023-03-22,14:25:07.151.520). */
static bool parse_date(const char *text, struct tm *date, int *milliseconds)
{
    *date = (struct tm){0};
    if (text[0] == '[' && strnlen(text, 4) == 4 && text[3] == '-')
        return sscanf(text, "[%2d-%2d][%2d:%2d:%2d:%3d", &date->tm_mon, &date->tm_mday, &date->tm_hour,
                      &date->tm_min, &date->tm_sec, milliseconds) == 6;
    return text[0] == '(' &&
           sscanf(text, "(%4d-%2d-%2d,%2d:%2d:%2d.%3d", &date->tm_year, &date->tm_mon, &date->tm_mday,
                  &date->tm_hour, &date->tm_min, &date->tm_sec, milliseconds) == 7;
}

/* A date without a year is the latest such that has come. */
static time_t seconds_of(struct tm date)
{
    time_t tomorrow = time(NULL) + DAY_S;
    struct tm limit;

    gmtime_r(&tomorrow, &limit);
    date.tm_mon--;
    if (date.tm_year)
        date.tm_year = MIN(date.tm_year, LAST_YEAR) - 1900;
    else
        date.tm_year = limit.tm_year - (date.tm_mon * 32 + date.tm_mday > limit.tm_mon * 32 + limit.tm_mday);
    return timegm(&date);
}

void log_clock_learn(struct log_clock *clock, struct token prefix, uint64_t time)
{
    if (++clock->lines > FIRST_LINES && clock->lines % THEN_ONE_IN)
        return;

    const char *end = prefix.text + prefix.length, *line_end = memrchr(prefix.text, '\n', prefix.length);
    size_t length = MIN(end - (line_end ? line_end : prefix.text), PREFIX_LIMIT);
    char line[PREFIX_LIMIT + 1];
    struct tm date;
    int milliseconds;

    *(char *)mempcpy(line, end - length, length) = '\0';
    for (const char *text = line; (text = strpbrk(text, "[(")); text++) {
        time_t seconds = parse_date(text, &date, &milliseconds) ? seconds_of(date) : 0;

        if (seconds <= 0)
            continue;

        /* A line is written some time after its event, so the least difference is the truest. */
        int64_t offset_ns = seconds * NS_PER_S + milliseconds * NS_PER_MS - time;
        clock->offset_ns = clock->known ? MIN(clock->offset_ns, offset_ns) : offset_ns;
        clock->known = true;
        return;
    }
}

uint64_t log_clock_at(const struct log_clock *clock, uint64_t time)
{
    uint64_t local_ns = time + clock->offset_ns;
    time_t seconds = local_ns / NS_PER_S;
    struct tm date;

    if (!clock->known || (int64_t)local_ns < 0)
        return 0;
    gmtime_r(&seconds, &date);
    date.tm_isdst = -1;
    seconds = mktime(&date);
    return seconds > 0 ? seconds * NS_PER_S + local_ns % NS_PER_S : 0;
}
