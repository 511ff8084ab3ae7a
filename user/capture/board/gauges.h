/*
 * The board's clocks, temperatures, BPU loads and driver settings, as files under /sys, or under
 * $BPUTRACED_SYSFS. Read the driver's code before you add a file: docs/board.md says which ones do harm.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

#define GAUGE_LIMIT 64
#define GAUGE_NAME_SIZE 96
/* The pause after a bad read starts at 1 s, and doubles this often. */
#define GAUGE_MOST_BAD_READS 6

enum board_kind {
    BOARD_OTHER,
    BOARD_X3,
    BOARD_X5,
    BOARD_S100,
};

enum gauge_kind {
    GAUGE_SENSOR,
    GAUGE_BPU_SENSOR, /* may have no power while the BPU is idle */
    GAUGE_BPU_LOAD,
    GAUGE_BPU_POWER,
    GAUGE_QUEUE_SETTING, /* unless it is 0, FCs can overtake each other */
};

struct gauge {
    char path[512];
    char name[GAUGE_NAME_SIZE]; /* with its unit; a report tells the kind of sensor from it */
    enum gauge_kind kind;
    int core; /* for a file of the BPU's driver */
    int64_t per_unit;

    int64_t thousandths;
    int error;     /* of the last read */
    bool is_fresh; /* the last round got its value */
    unsigned bad_reads;
    uint64_t retry_at;
    pid_t blocked_reader; /* a process that still waits in a read of it */
};

/* It holds no pointer, so that processes can share it. */
struct gauges {
    size_t count;
    struct gauge items[GAUGE_LIMIT];
};

/* Adds those that are new. It reads only names, never a sensor. */
void gauges_find(struct gauges *gauges);
/* This can block for ever, so only board/poller.c calls it. */
void gauge_read(struct gauge *gauge);
/* After a read that failed or was slow. */
void gauge_back_off(struct gauge *gauge, uint64_t now);

static inline bool gauge_is_counter(const struct gauge *gauge)
{
    return gauge->kind != GAUGE_BPU_POWER && gauge->kind != GAUGE_QUEUE_SETTING;
}

const char *sysfs_root(void);
enum board_kind board_identify(void);
