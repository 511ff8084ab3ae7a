/* The ELF notes by which bputraced.h and bputraced.py make their functions known. The agent reads them too.
 */
#pragma once

#include <elf.h>

/* Only for its numbers: we have no marks of our own. */
#define BPUTRACED_DISABLE
#include "bputraced.h"
#include "lib/base/common.h"

struct hook_note {
    Elf64_Nhdr header;
    char owner[12];
    int32_t function, pointer; /* each is relative to its own address */
    uint32_t function_size;
    char name[24];
};

/* A segment of notes, 4-byte aligned in memory. */
struct note_cursor {
    const char *bytes;
    size_t size;
    uint64_t address; /* of `bytes`, in the program */
    size_t next;
};

struct noted_function {
    const char *name;
    uint64_t address, size;
    uint64_t pointer; /* the address of the word through which the program calls it */
};

/* False at the end. The bytes are not trusted. */
static inline bool hook_note_next(struct note_cursor *cursor, struct noted_function *function)
{
    while (cursor->next + sizeof(struct hook_note) <= cursor->size) {
        const struct hook_note *note = (const void *)(cursor->bytes + cursor->next);
        uint64_t address = cursor->address + cursor->next;

        cursor->next += sizeof(note->header) + roundup((size_t)note->header.n_namesz, 4) +
                        roundup((size_t)note->header.n_descsz, 4);
        if (note->header.n_type != BPUTRACED_NOTE_TYPE ||
            note->header.n_namesz != sizeof(BPUTRACED_NOTE_OWNER) ||
            __builtin_memcmp(note->owner, BPUTRACED_NOTE_OWNER, sizeof(BPUTRACED_NOTE_OWNER)) != 0 ||
            note->name[sizeof(note->name) - 1])
            continue;
        *function = (struct noted_function){
            note->name, address + offsetof(struct hook_note, function) + note->function, note->function_size,
            address + offsetof(struct hook_note, pointer) + note->pointer};
        return true;
    }
    return false;
}
