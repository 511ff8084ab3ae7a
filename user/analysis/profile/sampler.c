#include "analysis/profile/sampler.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/profile/initial_state.h"
#include "analysis/profile/mapper.h"
#include "analysis/profile/native.h"
#include "analysis/profile/python_sampler.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/perf/events.h"

/* For each CPU. A ring should outlast our reading the symbols of a large library. */
#define LARGEST_RING (8 << 20)
#define ALL_RINGS_LIMIT (32 << 20)
#define SMALLEST_RING (256 << 10)
#define LIGHT_RING (1 << 20)

struct sampler {
    const struct selection *selection;
    struct sampler_options options;
    bool is_light;
    struct perf_events *events;
    struct mapper mapper;
    struct python_sampler python; /* every record passes through it */
};

static struct perf_event_attr sampling_event(const struct sampler *sampler, size_t ring_size, bool user_only)
{
    bool off_cpu = sampler->options.off_cpu;
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = off_cpu ? PERF_COUNT_SW_CONTEXT_SWITCHES : PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = off_cpu ? 1 : NS_PER_S / sampler->options.frequency,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = NATIVE_REGISTER_MASK,
        .sample_stack_user = sampler->options.stack_size,
        .exclude_callchain_user = true,
        .context_switch = off_cpu,
        .exclude_idle = true,
        .exclude_kernel = user_only,
        .exclude_callchain_kernel = user_only,
        .watermark = true,
        .wakeup_watermark = ring_size / 4,
    };

    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
    selection_shape_event(sampler->selection, &attr);
    return attr;
}

/* Other threads load libraries too, and a thread may wake on a CPU that was not chosen. */
static void add_bystanders(struct sampler *sampler, struct perf_event_attr attr)
{
    const struct selection *selection = sampler->selection;
    pid_array pids = {0};

    attr.config = PERF_COUNT_SW_DUMMY;
    attr.inherit = selection->kind == SELECT_THREADS;
    attr.context_switch &= selection->kind == SELECT_CPUS;
    perf_events_set_attributes(sampler->events, &attr);
    if (selection->kind == SELECT_THREADS)
        selection_list_processes(selection, &pids);
    array_for_each(pid, &pids)
        perf_events_add_process(sampler->events, *pid);
    free(pids.items);
    for (int cpu = 0; selection->kind == SELECT_CPUS && cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        if (!selection_has(selection, cpu))
            perf_events_add(sampler->events, EVERY_THREAD, cpu);
    }
}

static int add_chosen(struct sampler *sampler, pid_t id)
{
    if (selection_is_by_cpu(sampler->selection))
        return perf_events_add(sampler->events, EVERY_THREAD, id);
    if (sampler->selection->kind == SELECT_THREADS)
        return perf_events_add(sampler->events, id, EVERY_CPU);
    return perf_events_add_process(sampler->events, id);
}

static int open_events(struct sampler *sampler, size_t ring_size, bool user_only)
{
    struct perf_event_attr attr = sampling_event(sampler, ring_size, user_only);

    perf_events_free(sampler->events);
    sampler->events = perf_events_new(&attr, ring_size / sysconf(_SC_PAGESIZE));
    array_for_each(id, &sampler->selection->ids) {
        int error = add_chosen(sampler, *id);

        if (error)
            return error;
    }
    add_bystanders(sampler, attr);
    return 0;
}

/* Without root, the rings must be small. */
static int open_largest(struct sampler *sampler, bool user_only)
{
    size_t ring_size = LARGEST_RING;
    int error;

    while (ring_size > SMALLEST_RING && ring_size * sysconf(_SC_NPROCESSORS_ONLN) > ALL_RINGS_LIMIT)
        ring_size /= 2;
    while ((error = open_events(sampler, ring_size, user_only)) == -ENOMEM && ring_size > SMALLEST_RING)
        ring_size /= 2;
    return error;
}

static bool is_allowed_frequency(unsigned frequency)
{
    char text[32];
    int64_t most;

    read_small_file(text, sizeof(text), "/proc/sys/kernel/perf_event_max_sample_rate");
    if (!parse_integer(text, 1, INT32_MAX, &most) || frequency <= most)
        return true;
    say("the kernel allows %s samples a second. Lower -F, or raise kernel.perf_event_max_sample_rate.", text);
    return false;
}

static bool open_with_rights_at_hand(struct sampler *sampler, struct kernel_symbols *kernel)
{
    int error = open_largest(sampler, false);

    /* A switch happens in the kernel, so off the CPU there is no making do. */
    if (error == -EACCES && !sampler->options.off_cpu && open_largest(sampler, true) == 0) {
        say("time in the kernel is left out, for lack of rights. To see it, run this with sudo.");
        return true;
    }
    if (error)
        selection_say_refused(sampler->selection, error);
    else if (!kernel_symbols_load(kernel, "/proc/kallsyms"))
        say_debug("/proc/kallsyms gives no addresses, so the kernel's functions have no names.");
    return !error;
}

struct sampler *sampler_open(const struct selection *selection, const struct sampler_options *options,
                             struct profile_source *source)
{
    struct sampler *sampler = allocate(sizeof(*sampler));

    sampler->selection = selection;
    sampler->options = (struct sampler_options){
        .off_cpu = options->off_cpu,
        .frequency = options->frequency ? options->frequency : DEFAULT_FREQUENCY,
        .stack_size = options->stack_size ? options->stack_size : DEFAULT_STACK_SIZE,
    };
    if ((!options->off_cpu && !is_allowed_frequency(sampler->options.frequency)) ||
        !open_with_rights_at_hand(sampler, &source->kernel)) {
        sampler_close(sampler);
        return NULL;
    }
    mapper_init(&sampler->mapper, source);

    char *subject = selection_describe(selection);
    source->sampling = (struct sampling){
        .start = monotonic_ns(),
        .wall_clock_ns = wall_clock_ns(),
        .period_ns = options->off_cpu ? 0 : NS_PER_S / sampler->options.frequency,
        .machine = NATIVE_MACHINE,
        .cpu_count = selection_is_by_cpu(selection) ? selection->ids.count : 0,
    };
    snprintf(source->sampling.subject, sizeof(source->sampling.subject), "%s", subject);
    free(subject);
    return sampler;
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler)
        return;
    perf_events_free(sampler->events);
    python_sampler_clear(&sampler->python);
    mapper_clear(&sampler->mapper);
    free(sampler);
}

void sampler_start(struct sampler *sampler, record_handler *handle, void *context)
{
    sampler->python = (struct python_sampler){.source = sampler->mapper.source,
                                              .sees_sleeps = sampler->options.off_cpu || sampler->is_light,
                                              .is_lazy = selection_is_by_cpu(sampler->selection),
                                              .handle = handle,
                                              .context = context};
    if (sampler->selection->kind == SELECT_COMMAND)
        return;
    /* In this order, a library that is loaded meanwhile is seen twice rather than never. */
    perf_events_control(sampler->events, PERF_EVENT_IOC_ENABLE);
    initial_state_send(sampler->selection, &sampler->mapper,
                       sampler->options.off_cpu ? sampler->options.stack_size : 0, python_sampler_take,
                       &sampler->python);
}

int sampler_descriptor(struct sampler *sampler)
{
    return perf_events_descriptor(sampler->events);
}

struct sampler *sampler_open_light(const struct selection *selection, const struct sampler_options *options,
                                   struct profile_source *source)
{
    struct sampler *sampler = allocate(sizeof(*sampler));

    *sampler = (struct sampler){.selection = selection, .options = *options, .is_light = true};
    mapper_init(&sampler->mapper, source);
    source->sampling =
        (struct sampling){.period_ns = NS_PER_S / options->frequency, .machine = NATIVE_MACHINE};
    return sampler;
}

/* Fails only if no process could be added, since one may have just ended. */
static int add_processes(struct sampler *sampler)
{
    int result = -ESRCH;

    array_for_each(pid, &sampler->selection->ids) {
        int error = add_chosen(sampler, *pid);

        result = result ? error : 0;
    }
    return result;
}

static int open_light_events(struct sampler *sampler, size_t ring_size, bool user_only)
{
    struct perf_event_attr attr = sampling_event(sampler, ring_size, user_only);

    /* The period tells the two kinds of samples apart. */
    attr.sample_type |= PERF_SAMPLE_PERIOD;
    attr.exclude_callchain_kernel = true;
    perf_events_free(sampler->events);
    sampler->events = perf_events_new(&attr, ring_size / sysconf(_SC_PAGESIZE));
    perf_events_use_spare_descriptors(sampler->events);

    int error = add_processes(sampler);
    if (error)
        return error;
    /* Without the right to see the kernel, this gives the switches but no stacks. */
    attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    attr.sample_period = 1;
    attr.context_switch = true;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = false;
    perf_events_set_attributes(sampler->events, &attr);
    return add_processes(sampler);
}

int sampler_resume(struct sampler *sampler, record_handler *handle, void *context)
{
    int error = open_light_events(sampler, LIGHT_RING, false);

    if (error == -EACCES || error == -ENOMEM)
        error = open_light_events(sampler, SMALLEST_RING, error == -EACCES);
    if (error) {
        perf_events_free(sampler->events);
        sampler->events = NULL;
        return error;
    }
    sampler->mapper.source->sampling.start = monotonic_ns();
    sampler_start(sampler, handle, context);
    return 0;
}

void sampler_pause(struct sampler *sampler)
{
    sampler_stop(sampler);
    perf_events_free(sampler->events);
    sampler->events = NULL;
}

static const uint64_t *read_registers(const uint64_t *word, struct registers *registers)
{
    static const uint8_t numbers[] = {NATIVE_REGISTERS};
    uint64_t abi = *word++;

    registers->known = 0;
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return word;
    for (size_t i = 0; abi == PERF_SAMPLE_REGS_ABI_64 && i < COUNT_OF(numbers); i++) {
        if (numbers[i] == NATIVE_PC)
            registers->pc = word[i];
        else
            register_set(registers, numbers[i], word[i]);
    }
    return word + COUNT_OF(numbers);
}

static void read_snapshot(const uint64_t *word, struct thread_snapshot *snapshot)
{
    const uint64_t *chain = word + 1, *chain_end = chain + *word;

    while (chain < chain_end && *chain >= PERF_CONTEXT_MAX)
        chain++;
    *snapshot = (struct thread_snapshot){.kernel_chain = chain, .kernel_depth = chain_end - chain};
    word = read_registers(chain_end, &snapshot->registers);

    uint64_t room = *word++;
    if (room && snapshot->registers.known)
        snapshot->copy =
            (struct stack_copy){snapshot->registers.values[abi_of(NATIVE_MACHINE)->stack_pointer],
                                (const uint8_t *)word, word[room / sizeof(*word)]};
}

static bool left_unchosen_cpu(const struct sampler *sampler, const struct perf_record *from)
{
    return sampler->selection->kind == SELECT_CPUS &&
           (from->kind == PERF_SLEEP || from->kind == PERF_PREEMPT) &&
           !selection_has(sampler->selection, from->cpu);
}

static void take(void *context, const struct perf_record *from)
{
    static const enum record_kind kinds[PERF_OTHER] = {
        [PERF_SAMPLE] = RECORD_SAMPLE, [PERF_MAPPING] = RECORD_MAP,     [PERF_RENAME] = RECORD_NAME,
        [PERF_EXEC] = RECORD_EXEC,     [PERF_FORK] = RECORD_FORK,       [PERF_EXIT] = RECORD_EXIT,
        [PERF_SLEEP] = RECORD_SLEEP,   [PERF_PREEMPT] = RECORD_PREEMPT, [PERF_RESUME] = RECORD_RESUME,
        [PERF_LOSS] = RECORD_LOSS,
    };
    struct sampler *sampler = context;
    struct thread_snapshot snapshot;

    if (from->kind == PERF_OTHER || left_unchosen_cpu(sampler, from))
        return;

    struct profile_record record = {
        .kind = kinds[from->kind], .time = from->time, .pid = from->pid, .thread = from->thread};
    if (from->kind == PERF_SAMPLE) {
        read_snapshot(from->sample + sampler->is_light, &snapshot);
        snapshot.at_switch = sampler->is_light && from->sample[0] == 1;
    } else if (from->kind == PERF_MAPPING) {
        mapper_describe(&sampler->mapper, &from->mapping, &record);
    } else if (from->kind == PERF_RENAME || from->kind == PERF_EXEC) {
        memcpy(record.name, from->name, strnlen(from->name, COMM_SIZE - 1));
    } else if (from->kind == PERF_FORK || from->kind == PERF_EXIT) {
        record.parent.pid = from->parent.pid;
        record.parent.thread = from->parent.thread;
    } else if (from->kind == PERF_LOSS) {
        record.lost = from->lost;
    }
    python_sampler_take(&sampler->python, &record, from->kind == PERF_SAMPLE ? &snapshot : NULL);
}

bool sampler_reads_python(const struct sampler *sampler)
{
    return sampler->python.is_watching;
}

void sampler_drain(struct sampler *sampler)
{
    perf_events_merge(sampler->events, python_sampler_prepare(&sampler->python, monotonic_ns()), take,
                      sampler);
}

void sampler_stop(struct sampler *sampler)
{
    struct profile_record end = {.kind = RECORD_END, .time = monotonic_ns()};

    perf_events_control(sampler->events, PERF_EVENT_IOC_DISABLE);
    python_sampler_prepare(&sampler->python, end.time);
    perf_events_merge(sampler->events, end.time, take, sampler);
    python_sampler_take(&sampler->python, &end, NULL);
}
