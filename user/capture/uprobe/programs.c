#include "capture/uprobe/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/uprobe/prune.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "perfbuf.skel.h"
#include "perfbuf_pidns.skel.h"
#include "ringbuf.skel.h"
#include "ringbuf_pidns.skel.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define DESCRIPTORS_PER_KEPT_COPY 16
#define RECIPE_NUMBERS (sizeof(struct recipe) / sizeof(int32_t))

struct program_copy {
    struct recipe recipe;
    bool for_multi_link;
    int fd;
};

struct programs {
    struct bpf_object *object;
    int state_map;
    struct capture_state state;
    ARRAY(struct program_copy) copies;
};

static int print_for_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN && getenv("BPUTRACED_DEBUG") ? vfprintf(stderr, format, arguments) : 0;
}

static void find_pid_namespace(struct capture_state *state)
{
    struct stat status;

    if (stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != INITIAL_PID_NAMESPACE) {
        state->pidns_device = status.st_dev;
        state->pidns_inode = status.st_ino;
    }
}

bool is_in_pid_namespace(void)
{
    struct capture_state state = {0};

    find_pid_namespace(&state);
    return state.pidns_inode != 0;
}

static int load_object(struct programs *programs, uint32_t ring_size, bool with_kernel_types)
{
    const void *(*const embedded[2][2])(size_t *) = {
        {perfbuf_bpf__elf_bytes, perfbuf_pidns_bpf__elf_bytes},
        {ringbuf_bpf__elf_bytes, ringbuf_pidns_bpf__elf_bytes},
    };
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "bputraced");
    size_t size;
    const void *bytes = embedded[ring_size != 0][with_kernel_types](&size);

    bpf_object__close(programs->object);
    programs->object = bpf_object__open_mem(bytes, size, &options);
    if (!programs->object)
        return -errno;
    if (ring_size)
        bpf_map__set_max_entries(bpf_object__find_map_by_name(programs->object, "events"), ring_size);
    return bpf_object__load(programs->object);
}

int programs_load(struct programs **loaded, uint32_t ring_size)
{
    struct programs *programs = allocate(sizeof(*programs));
    int error = -ENOENT;

    libbpf_set_print(print_for_libbpf);
    find_pid_namespace(&programs->state);
    programs->state.wake_above = ring_size / 4;
    if (programs->state.pidns_inode && access("/sys/kernel/btf/vmlinux", R_OK) == 0)
        error = load_object(programs, ring_size, true);
    if (error && (error = load_object(programs, ring_size, false)) == 0 && programs->state.pidns_inode)
        say("we are in a container, and this kernel has no BTF: %s.\n  Run bputraced on the host to see all.",
            ring_size ? "processes in containers inside it cannot be told apart"
                      : "with the perf buffer, no process can be recognised");
    if (error) {
        programs_free(programs);
        return error;
    }
    programs->state_map = bpf_object__find_map_fd_by_name(programs->object, "state");
    *loaded = programs;
    return 0;
}

static void close_copies(struct programs *programs)
{
    array_for_each(copy, &programs->copies)
        close(copy->fd);
    programs->copies.count = 0;
}

void programs_free(struct programs *programs)
{
    close_copies(programs);
    free(programs->copies.items);
    bpf_object__close(programs->object);
    free(programs);
}

static void fill_holes(struct bpf_insn *code, size_t count, const struct recipe *recipe)
{
    int32_t numbers[RECIPE_NUMBERS];

    memcpy(numbers, recipe, sizeof(numbers));
    for (struct bpf_insn *at = code; at + 1 < code + count; at++) {
        uint32_t hole = (uint32_t)at->imm - HOLE_MARK, register_hole = (uint32_t)at->imm - REGISTER_HOLE_MARK;

        if (at->code != (BPF_ALU64 | BPF_MOV | BPF_K))
            continue;
        if (hole < RECIPE_NUMBERS)
            at->imm = numbers[hole];
        else if (register_hole < RECIPE_NUMBERS)
            at[1].off = (int16_t)numbers[register_hole];
    }
}

static int load_copy(const struct programs *programs, const struct recipe *recipe, bool for_multi_link)
{
    bool records = recipe->data_kind == DATA_RECORDS;
    const struct bpf_program *template =
        bpf_object__find_program_by_name(programs->object, records ? "probe_records" : "probe_call");
    size_t count = bpf_program__insn_cnt(template);
    struct bpf_insn *code = reallocate(NULL, count, sizeof(*code));
    LIBBPF_OPTS(bpf_prog_load_opts, options, .kern_version = bpf_object__kversion(programs->object),
                .expected_attach_type = for_multi_link ? ATTACH_UPROBE_MULTI : 0);

    memcpy(code, bpf_program__insns(template), count * sizeof(*code));
    fill_holes(code, count, recipe);
    count = prune_program(code, count);
    int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, "bputraced", "Dual BSD/GPL", code, count, &options);
    free(code);
    return fd;
}

/* A link keeps its program alive. Our descriptor only saves loading it again, so few are spent on that. */
static bool has_enough_copies(const struct programs *programs)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return programs->copies.count >= limit.rlim_cur / DESCRIPTORS_PER_KEPT_COPY;
}

int programs_get(struct programs *programs, const struct recipe *recipe, bool for_multi_link)
{
    array_for_each(copy, &programs->copies) {
        if (copy->for_multi_link == for_multi_link && memcmp(&copy->recipe, recipe, sizeof(*recipe)) == 0)
            return copy->fd;
    }
    if (has_enough_copies(programs))
        close_copies(programs);

    int fd = load_copy(programs, recipe, for_multi_link);
    if (fd >= 0)
        *array_append(&programs->copies) = (struct program_copy){*recipe, for_multi_link, fd};
    return fd;
}

int programs_events_map(const struct programs *programs)
{
    return bpf_object__find_map_fd_by_name(programs->object, "events");
}

uint32_t programs_lost(const struct programs *programs)
{
    struct capture_state state = {0};

    bpf_map_lookup_elem(programs->state_map, &(uint32_t){0}, &state);
    return state.lost;
}

void programs_enable(struct programs *programs, bool on)
{
    programs->state.enabled = on;
    programs->state.lost = programs_lost(programs);
    bpf_map_update_elem(programs->state_map, &(uint32_t){0}, &programs->state, BPF_ANY);
}
