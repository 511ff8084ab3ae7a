/* The registers of the machine that we run on, as perf events give them. */
#pragma once

#include <elf.h>

#include "lib/base/common.h"

#define NATIVE_PC 0xff

/* NATIVE_REGISTERS has the DWARF number for each bit of the mask. */
#if defined(__aarch64__)
#define NATIVE_MACHINE EM_AARCH64
#define NATIVE_REGISTER_MASK 0x1ffffffffULL
#define NATIVE_REGISTERS                                                                                  \
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, \
        28, 29, 30, 31, NATIVE_PC
#else
#define NATIVE_MACHINE EM_X86_64
#define NATIVE_REGISTER_MASK 0xff01ffULL
#define NATIVE_REGISTERS 0, 3, 2, 1, 4, 5, 6, 7, NATIVE_PC, 8, 9, 10, 11, 12, 13, 14, 15
#endif
