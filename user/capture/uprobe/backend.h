/* The ringbuf and perfbuf back ends. */
#pragma once

#include "capture/backend.h"

/* These are above every errno. */
enum {
    ERROR_NO_UPROBES = 4096,
    ERROR_NO_TRACEFS, /* the kernel has no other way to attach, and we cannot write to it */
};

/* Returns 0, a negative errno or the negative of an error above, and says nothing. */
int uprobe_backend_open(struct backend **opened, enum backend_kind kind, uint64_t buffer_size);
/* Root gets EACCES for another reason: the kernel's verifier has refused a program. */
bool lacks_rights(int error);
