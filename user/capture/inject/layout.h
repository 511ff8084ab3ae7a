/* Where things are in the target's code. */
#pragma once

#include <sys/types.h>

#include "capture/inject/loader_stub.h"

/* Fills in the functions and dlopen's mode. False unless the process has a shared glibc for this machine. */
bool layout_find_loader(pid_t pid, struct stub_arguments *arguments);
/* Room for the loader stub in the padding after some file's code, which nothing uses; or 0. */
uint64_t layout_find_room(pid_t pid);

bool layout_is_in_loader(pid_t pid, uint64_t address);
/* Whether it is in a file that can hold no lock of malloc's or the loader's. */
bool layout_is_in_own_code(pid_t pid, uint64_t address);
