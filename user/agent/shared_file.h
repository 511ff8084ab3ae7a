/* The memfd behind the channel. */
#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

struct shared_file {
    void *memory; /* only the header is accessible at first */
    size_t room_for_ring;
    int fd;
    dev_t device;
    ino_t inode;
};

bool shared_file_open(struct shared_file *file);
void shared_file_close(const struct shared_file *file);
/* -1 if the program has closed it, and maybe reused its number. */
int shared_file_descriptor(const struct shared_file *file);
