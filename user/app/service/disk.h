/* What the flight recorder and continuous recording know together of the output folder. */
#pragma once

#include "app/service/folder.h"
#include "app/service/write_error.h"

struct disk {
    struct write_error write_error;
    uint64_t wanted, wanted_for_part; /* the sizes for which there was no room */
    uint64_t bytes;                   /* of our traces, when we last looked */
    uint64_t traces;                  /* that we have written */
    uint64_t writers_cpu_ns;

    uint64_t growing_part;      /* the number of the file that is being recorded, or 0 */
    struct spared first_traces; /* of the storms that go on */
};

/* For an incident's trace, even the growing part is deleted before another incident. */
struct spared disk_spared(const struct disk *disk);
/* Opens the folder and makes room there for a part. Close it even after an error. */
int disk_reserve(struct disk *disk, const struct settings *settings, struct folder *folder, uint64_t size);
/* Finds out whether a trace could be written, and says so if that has changed. */
int disk_inspect(struct disk *disk, const struct settings *settings);
