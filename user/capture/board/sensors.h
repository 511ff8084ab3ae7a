/*
 * The board's clocks, temperatures, BPU loads and driver settings, as files under /sys, or under
 * $BPUTRACED_SYSFS. Read the driver's code before you add a file: docs/service.md says which ones do harm.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

#define BOARD_SENSOR_LIMIT 64
#define BOARD_SENSOR_NAME_SIZE 96
/* The pause after a bad read starts at 1 s, and doubles this often. */
#define BOARD_SENSOR_MOST_BAD_READS 6

enum board_kind {
    BOARD_OTHER,
    BOARD_X3,
    BOARD_X5,
    BOARD_S100,
};

enum board_sensor_kind {
    SYSFS_PLAIN,
    SYSFS_BPU_TEMPERATURE, /* may have no power while the BPU is idle */
    SYSFS_HIGHEST_CLOCK,   /* the highest of a list */
    SYSFS_BPU_LOAD,
    SYSFS_BPU_POWER,
    SYSFS_QUEUE_SETTING, /* unless it is 0, FCs can overtake each other */
};

struct board_sensor {
    char path[512];
    char name[BOARD_SENSOR_NAME_SIZE]; /* with its unit; a report tells the kind of sensor from it */
    enum board_sensor_kind kind;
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
struct board_sensors {
    size_t count;
    struct board_sensor items[BOARD_SENSOR_LIMIT];
};

/* Adds those that are new. It reads only names, never a sensor. */
void board_sensors_find(struct board_sensors *sensors);
/* This can block for ever, so only board/poller.c calls it. */
void board_sensor_read(struct board_sensor *sensor);
/* After a read that failed or was slow. */
void board_sensor_back_off(struct board_sensor *sensor, uint64_t now);

static inline bool board_sensor_is_counter(const struct board_sensor *sensor)
{
    return sensor->kind != SYSFS_BPU_POWER && sensor->kind != SYSFS_QUEUE_SETTING;
}

const char *sysfs_root(void);
enum board_kind board_identify(void);
