/* What the agent and the tracer both read of time namespaces in /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of /proc/PID/ns/time outside any container: the kernel's PROC_TIME_INIT_INO. */
#define TIMENS_INITIAL_INODE 0xEFFFFFFAU
#define TIMENS_TEXT_SIZE 64

/*
 * Reads "monotonic SECONDS NANOSECONDS", the first line of timens_offsets. Only the seconds have a sign.
 * A newer glibc's headers turn strtoll and sscanf into functions that the agent would not find on a board.
 */
static inline bool timens_parse_offset(const char *text, int64_t *offset)
{
    int64_t numbers[2] = {0}, sign = 1;

    while (*text && *text != ' ')
        text++;
    for (int i = 0; i < 2; i++) {
        for (; *text == ' ' || *text == '-'; text++)
            sign = *text == '-' ? -1 : sign;
        if (*text < '0' || *text > '9')
            return false;
        for (; *text >= '0' && *text <= '9'; text++)
            numbers[i] = numbers[i] * 10 + (*text - '0');
    }
    *offset = sign * numbers[0] * 1000000000 + numbers[1];
    return true;
}
