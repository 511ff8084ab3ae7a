/*
 * Marks for bputraced: they tell it what your own code does, and to which frame.
 *
 *     bputraced_frame_begin(id);          on any thread
 *     bputraced_begin("preprocess", id);
 *     ...
 *     bputraced_end();
 *     bputraced_frame_end(id);            on any thread
 *
 * This file is all that you need, in C99 or C++11 and later. There is nothing to link, and you may strip the
 * program. When nobody traces, a mark calls an empty function. Marks do nothing at all if BPUTRACED_DISABLE
 * is defined, or on a system other than Linux on arm64 or x86-64.
 *
 * You may copy this file into your project, under the terms of bputraced's LICENSE.
 */
#ifndef BPUTRACED_H
#define BPUTRACED_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The frame `frame_id` starts now. Give each frame in progress a different id. */
static inline void bputraced_frame_begin(uint64_t frame_id);
/* The frame has its result. */
static inline void bputraced_frame_end(uint64_t frame_id);
/*
 * Starts a span on this thread. Spans may nest. A `frame_id` of 0 means the frame of the enclosing span, or
 * no frame. The first 255 bytes of `name` are copied.
 */
static inline void bputraced_begin(const char *name, uint64_t frame_id);
/* Ends this thread's innermost span. */
static inline void bputraced_end(void);

/* The rest is not for programs to use. Programs are built with it, so its names and numbers never change. */

#define BPUTRACED_NOTE_OWNER "bputraced"
#define BPUTRACED_NOTE_TYPE 1
#define BPUTRACED_KIND_END 0
#define BPUTRACED_KIND_FRAME_BEGIN 1
#define BPUTRACED_KIND_FRAME_END 2

#if defined(__linux__) && defined(__GNUC__) && defined(__LP64__) && \
    (defined(__aarch64__) || defined(__x86_64__)) && !defined(BPUTRACED_DISABLE)

#ifdef __cplusplus
#define BPUTRACED_NUMBER(pointer) reinterpret_cast<uintptr_t>(pointer)
#else
#define BPUTRACED_NUMBER(pointer) ((uintptr_t)(pointer))
#endif

/* A landing pad for indirect calls, and then an instruction that the kernel can probe cheaply. */
#ifdef __aarch64__
#define BPUTRACED_EMPTY_BODY "hint 34\n ret\n"
#else
#define BPUTRACED_EMPTY_BODY ".byte 0xf3, 0x0f, 0x1e, 0xfa\n nop\n ret\n"
#endif

/*
 * Each program and library gets one empty function, a pointer to it, and an ELF note that leads to both. A
 * uprobe goes on the function; the agent changes the pointer. Unlike a symbol, a note survives `strip`. This
 * is assembly so that no optimizer sees that the function is empty. The text after the function keeps a
 * linker from merging it with other empty ones.
 */
/* clang-format off */
#define BPUTRACED_DEFINE_HOOK(name)                                                 \
    __asm__(".ifndef " name "\n"                                                    \
            ".pushsection .text." name ", \"axG\", %progbits, " name ", comdat\n"   \
            ".balign 16\n"                                                          \
            ".weak " name "\n .hidden " name "\n .type " name ", %function\n"       \
            name ":\n" BPUTRACED_EMPTY_BODY                                         \
            ".set .L" name "_size, . - " name "\n"                                  \
            ".size " name ", .L" name "_size\n"                                     \
            ".asciz \"" name "\"\n .balign 4\n"                                     \
            ".popsection\n"                                                         \
            ".pushsection .data." name ", \"awG\", %progbits, " name ", comdat\n"   \
            ".balign 8\n"                                                           \
            ".weak " name "_pointer\n .hidden " name "_pointer\n"                   \
            ".type " name "_pointer, %object\n .size " name "_pointer, 8\n"         \
            name "_pointer:\n .quad " name "\n"                                     \
            ".popsection\n"                                                         \
            ".pushsection .note.bputraced, \"aG\", %note, " name ", comdat\n"       \
            ".balign 4\n"                                                           \
            ".long 10, 36, 1\n .asciz \"" BPUTRACED_NOTE_OWNER "\"\n .balign 4\n"   \
            ".long " name " - .\n .long " name "_pointer - .\n"                     \
            ".long .L" name "_size\n"                                               \
            ".asciz \"" name "\"\n .zero 3\n"                                       \
            ".popsection\n"                                                         \
            ".endif\n")
/* clang-format on */

/* Each name has 20 characters, which the size of the note counts on. */
BPUTRACED_DEFINE_HOOK("bputraced_hook_begin");
BPUTRACED_DEFINE_HOOK("bputraced_hook_event");

extern void (*bputraced_hook_begin_pointer)(const char *, uint64_t) __attribute__((visibility("hidden")));
extern void (*bputraced_hook_event_pointer)(uint64_t, uint64_t) __attribute__((visibility("hidden")));

extern const char bputraced_hook_begin[] __attribute__((visibility("hidden")));

/*
 * A uprobe cannot read a page that the program has not touched yet. So we touch a name that lies between this
 * file's code and its data, as a string constant does. No other pointer is followed.
 */
static inline void bputraced_touch(const char *name)
{
    const volatile char *first_byte = name;
    uintptr_t start = BPUTRACED_NUMBER(bputraced_hook_begin);

    if (name && BPUTRACED_NUMBER(name) - start < BPUTRACED_NUMBER(&bputraced_hook_begin_pointer) - start)
        __asm__ __volatile__("" : : "r"(*first_byte));
}

#define BPUTRACED_CALL(hook, first, second) \
    __atomic_load_n(&bputraced_hook_##hook##_pointer, __ATOMIC_ACQUIRE)(first, second)
#else
#define bputraced_touch(name) ((void)(name))
#define BPUTRACED_CALL(hook, first, second) ((void)(first), (void)(second))
#endif

static inline void bputraced_frame_begin(uint64_t frame_id)
{
    BPUTRACED_CALL(event, BPUTRACED_KIND_FRAME_BEGIN, frame_id);
}

static inline void bputraced_frame_end(uint64_t frame_id)
{
    BPUTRACED_CALL(event, BPUTRACED_KIND_FRAME_END, frame_id);
}

static inline void bputraced_begin(const char *name, uint64_t frame_id)
{
    bputraced_touch(name);
    BPUTRACED_CALL(begin, name, frame_id);
}

static inline void bputraced_end(void)
{
    BPUTRACED_CALL(event, BPUTRACED_KIND_END, 0);
}

#ifdef __cplusplus
}
#endif

#endif
