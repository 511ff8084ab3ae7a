/*
 * Descriptors that no forked child keeps once fork() has returned in the parent. So our close() is the last,
 * which tracefs_remove_event() relies on.
 */
#pragma once

/* Returns `fd`, which may be an error. */
int unshared_add(int fd);
/* For any descriptor, or a negative number. Threads may call it at the same time. */
void unshared_close(int fd);
