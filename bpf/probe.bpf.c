/*
 * The templates of all probes (see recipe.h). They only fetch and stamp. For 4.14's sake there is no
 * global data, no loop and no call between functions.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "recipe.h"

#include "identity.h"
#include "transport.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/*
 * A thread's latest call of each type has a slot, which is written in place. A call that finds the slot in
 * use, such as a nested one, first moves the open call to an entry of its own, whose key has its frame.
 */
struct saved_key {
    __u64 thread, type_and_frame;
};

struct saved {
    __u64 entry_sp, value[SAVED_VALUES];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct capture_state);
} state SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, struct saved_key);
    __type(value, struct saved);
} saved SEC(".maps");

#define INDEX_OF(field) (__builtin_offsetof(struct recipe, field) / sizeof(__s32))

#define HOLE(field)                                                                \
    ({                                                                             \
        long number;                                                               \
        asm volatile("%0 = %1" : "=r"(number) : "i"(HOLE_MARK + INDEX_OF(field))); \
        number;                                                                    \
    })

#define REGISTER(field)                                                            \
    ({                                                                             \
        __u64 content;                                                             \
        asm volatile("%0 = %2; %0 = *(u64 *)(%1 + 0)"                              \
                     : "=&r"(content)                                              \
                     : "r"(registers), "i"(REGISTER_HOLE_MARK + INDEX_OF(field))); \
        content;                                                                   \
    })

/* NOLINTBEGIN(bugprone-macro-parentheses): `field` is a member's name */
#define FETCH(field)                                                    \
    ({                                                                  \
        __u64 word = 0;                                                 \
        if (HOLE(field.source) == FETCH_REGISTER)                       \
            word = REGISTER(field.register_offset);                     \
        else if (HOLE(field.source) == FETCH_SAVED_FIRST)               \
            word = restored->value[0];                                  \
        else if (HOLE(field.source) == FETCH_SAVED_SECOND)              \
            word = restored->value[1];                                  \
        if (HOLE(field.loads) != 0 && word) {                           \
            word = load(scratch, word + HOLE(field.offset[0]));         \
            if (HOLE(field.loads) != 1 && word) {                       \
                word = load(scratch, word + HOLE(field.offset[1]));     \
                if (HOLE(field.loads) != 2 && word)                     \
                    word = load(scratch, word + HOLE(field.offset[2])); \
            }                                                           \
        }                                                               \
        word + HOLE(field.add);                                         \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

/* A failed read leaves zeros. */
static __always_inline __u64 load(__u64 *scratch, __u64 address)
{
    read_user(scratch, sizeof(*scratch), (void *)address);
    return *scratch;
}

/* A call's type fits in a byte, and an address in the other seven. */
static __always_inline struct saved_key key_with_frame(const struct saved_key *key, __u64 entry_sp)
{
    return (struct saved_key){key->thread, key->type_and_frame | entry_sp << 8};
}

static __always_inline void save(const struct saved_key *key, const struct saved *values)
{
    /* Updating takes locks, and after a thread's first call it is not needed. */
    struct saved *entry = bpf_map_lookup_elem(&saved, key);

    if (entry && (!entry->entry_sp || entry->entry_sp == values->entry_sp)) {
        *entry = *values;
        return;
    }
    if (entry) {
        struct saved open = *entry; /* 4.14's map helpers take only the stack's addresses */
        struct saved_key moved = key_with_frame(key, open.entry_sp);

        bpf_map_update_elem(&saved, &moved, &open, BPF_ANY);
    }
    bpf_map_update_elem(&saved, key, values, BPF_ANY);
}

static __always_inline int restore(const struct saved_key *key, __u64 entry_sp, struct saved *values)
{
    struct saved *entry = bpf_map_lookup_elem(&saved, key);

    if (entry && entry->entry_sp == entry_sp) {
        *values = *entry;
        entry->entry_sp = 0;
        return 1;
    }

    struct saved_key moved = key_with_frame(key, entry_sp);
    entry = bpf_map_lookup_elem(&saved, &moved);
    /* Other paths can lead to the same instruction. */
    if (!entry)
        return 0;
    *values = *entry;
    bpf_map_delete_elem(&saved, &moved);
    return 1;
}

/* Fills in all but the data, and tells where that is. Returns NULL if there is to be no event. */
static __always_inline struct capture_state *begin_event(void *registers, struct event *event, __u64 *data)
{
    __u32 first = 0;
    struct capture_state *capture = bpf_map_lookup_elem(&state, &first);
    struct saved values = {0}, *restored = &values;
    __u64 *scratch = data;

    if (!capture || !capture->enabled)
        return 0;

    struct saved_key key = {bpf_get_current_pid_tgid(), HOLE(type) & ~EVENT_RETURN};
    event->entry_sp = REGISTER(entry_sp.register_offset) + HOLE(entry_sp.add);
    if (HOLE(restores) == 1 && !restore(&key, event->entry_sp, &values))
        return 0;
    if (HOLE(saves) == 1) {
        values = (struct saved){event->entry_sp, {FETCH(save[0]), FETCH(save[1])}};
        save(&key, &values);
    }
    if (HOLE(silent) == 1)
        return 0;

    event->time = bpf_ktime_get_ns();
    event->type = HOLE(type);
    event->data_size = 0;
    event->lost = capture->lost;
    identify(capture, event, key.thread);
    event->value[0] = FETCH(value[0]);
    event->value[1] = FETCH(value[1]);
    event->value[2] = FETCH(value[2]);
    event->value[3] = FETCH(value[3]);
    event->value[4] = FETCH(value[4]);
    *data = FETCH(data);
    return capture;
}

static __always_inline void send(void *registers, struct capture_state *capture, struct event *event,
                                 __u64 data_size)
{
    event->data_size = data_size;
    if (transmit(registers, capture, event, sizeof(*event) + data_size) != 0)
        __sync_fetch_and_add(&capture->lost, 1);
}

SEC("uprobe")
int probe_call(void *registers)
{
    __u64 buffer[(sizeof(struct event) + EVENT_DATA_LIMIT) / sizeof(__u64)], data;
    struct event *event = (struct event *)buffer;
    struct capture_state *capture = begin_event(registers, event, &data);

    if (!capture)
        return 0;
    if (HOLE(data_kind) == DATA_BYTES) {
        __u64 size = HOLE(data_size);

        if (size == 0 || size > EVENT_DATA_LIMIT)
            return 0;
        read_user(event->data, size, (void *)data);
        send(registers, capture, event, size);
    } else if (HOLE(data_kind) == DATA_TEXT) {
        read_user(event->data, EVENT_DATA_LIMIT, 0); /* zeros, so that no stale stack goes out */
        read_user_text(event->data, EVENT_DATA_LIMIT, (void *)data);
        send(registers, capture, event, EVENT_DATA_LIMIT);
    } else if (HOLE(data_kind) == DATA_OBJECT) {
        if (read_user(event->data, EVENT_DATA_LIMIT, (void *)data) != 0) {
            __u64 before_boundary = ~data & (EVENT_DATA_LIMIT - 1);

            asm volatile("" : "+r"(before_boundary)); /* keeps the form whose bounds verifiers can see */
            read_user(event->data, before_boundary + 1, (void *)data);
        }
        send(registers, capture, event, EVENT_DATA_LIMIT);
    } else {
        send(registers, capture, event, 0);
    }
    return 0;
}

/*
 * The mask keeps the unfilled template in bounds, which every verifier checks. Linux 4.14's forgets a number
 * that is put on the stack, so each use has a hole of its own.
 */
#define RECORD_SIZE (((HOLE(data_size) - 1) & (RECORD_SIZE_LIMIT - 1)) + 1)

SEC("uprobe")
int probe_records(void *registers)
{
    __u64 buffer[(sizeof(struct event) + RECORD_SIZE_LIMIT) / sizeof(__u64)], data, scratch;
    struct event *event = (struct event *)buffer;
    struct capture_state *capture = begin_event(registers, event, &data);

    if (!capture)
        return 0;

    __s64 left = (__s32)event->value[0];
#pragma unroll
    for (int i = 0; i < RECORD_LIMIT; i++) {
        if (left < RECORD_SIZE)
            return 0;
        if (read_user(event->data, RECORD_SIZE, (void *)data) != 0)
            break;
        send(registers, capture, event, RECORD_SIZE);

        __u64 size = RECORD_SIZE;
        if (HOLE(length_offset) != 0)
            size += (__u32)load(&scratch, data + HOLE(length_offset));
        data += size;
        left -= size;
    }
    if (left >= RECORD_SIZE)
        __sync_fetch_and_add(&capture->lost, 1);
    return 0;
}
