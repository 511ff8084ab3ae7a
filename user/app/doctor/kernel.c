#include "app/doctor/kernel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/doctor/kernel_config.h"
#include "capture/uprobe/backend.h"
#include "capture/uprobe/links.h"
#include "lib/perf/events.h"

#define TRIAL_BUFFER_SIZE (64 << 10)

#define CONFIG_FRAGMENT            \
    "    CONFIG_FTRACE=y\n"        \
    "    CONFIG_UPROBE_EVENTS=y\n" \
    "    CONFIG_BPF_SYSCALL=y\n"   \
    "    CONFIG_BPF_EVENTS=y\n"    \
    "    CONFIG_BPF_JIT=y\n"

static const char *const uprobe_fixes[] = {
    [BOARD_OTHER] = "none is needed, since the agent gives the same trace. For uprobes,\n"
                    "build the kernel with\n" CONFIG_FRAGMENT "On an RDK X5, in the vendor's x5-rdk-gen:\n"
                    "    ./mk_kernel.sh menuconfig; ./mk_kernel.sh; ./mk_debs.sh hobot-boot",
    [BOARD_X3] = "none is needed, since the agent gives the same trace. Newer X3 images\n"
                 "have uprobes: upgrade the package hobot-boot, or build the kernel with\n" CONFIG_FRAGMENT,
    [BOARD_X5] = "none is needed, since the agent gives the same trace. For uprobes,\n"
                 "build the kernel with\n" CONFIG_FRAGMENT
                 "and change nothing else: the BPU driver has a prebuilt object that\n"
                 "assumes the layout of task_struct. In the vendor's x5-rdk-gen:\n"
                 "    ./mk_kernel.sh menuconfig\n"
                 "    ./mk_kernel.sh\n"
                 "    ./mk_debs.sh hobot-boot\n"
                 "Then install that package on the board with dpkg -i, and reboot.",
};

/* Returns false only if the kernel surely has none. */
static bool check_uprobes(struct sheet *sheet, enum board_kind board, const char *config)
{
    enum uprobe_support support = uprobe_support();

    if (support == UPROBES_UNKNOWN && !config) {
        sheet_row(sheet, MARK_UNKNOWN, "uprobes", "only tracefs can tell, and %s",
                  geteuid() == 0 ? "we cannot write to it" : "that needs root");
        return true;
    }

    bool found = support == UPROBES_UNKNOWN ? kernel_config_has(config, "CONFIG_UPROBE_EVENTS")
                                            : support == UPROBES_PRESENT;
    sheet_check(sheet, found, "yes",
                &(struct lack){"uprobes",
                               !config ? "this kernel has no uprobes"
                               : kernel_config_has(config, "CONFIG_FTRACE")
                                   ? "this kernel has no uprobes: CONFIG_UPROBE_EVENTS is off"
                                   : "this kernel has no uprobes: CONFIG_FTRACE is off",
                               "the ringbuf and perfbuf back ends: attaching to a running program\n"
                               "without --inject, --probe, and seeing who else holds the BPU",
                               uprobe_fixes[board]});
    return found;
}

static const char *fix_for(enum backend_kind kind, int error)
{
    if (error == -ENOSYS)
        return "build the kernel with\n" CONFIG_FRAGMENT;
    return kind == BACKEND_RINGBUF ? "Linux 5.8 or later. The perf buffer gives the same trace"
                                   : "for the kernel's reason:  sudo BPUTRACED_DEBUG=1 bputraced doctor";
}

static bool lacks_rights(int error)
{
    return error == -EPERM || (error == -EACCES && geteuid() != 0);
}

/* Returns what uprobe_backend_open() did. */
static int try_backend(struct sheet *sheet, enum backend_kind kind, const char *topic)
{
    const char *lost = kind == BACKEND_RINGBUF ? "--backend ringbuf" : "--backend perfbuf";
    struct backend *backend;
    int error = uprobe_backend_open(&backend, kind, TRIAL_BUFFER_SIZE);

    if (!error) {
        sheet_row(sheet, MARK_OK, topic, "--backend %s loads", backend->name);
        backend->free(backend);
    } else if (lacks_rights(error)) {
        sheet_row(sheet, MARK_UNKNOWN, topic, "we lack the rights to try it");
    } else if (error == -ERROR_NO_TRACEFS) {
        sheet_lack(sheet, &(struct lack){topic, "we cannot write uprobe_events in tracefs", lost,
                                         "sudo mount -t tracefs tracefs /sys/kernel/tracing\n"
                                         "In a container, use --privileged"});
    } else {
        bool too_old = kind == BACKEND_RINGBUF && error == -EINVAL;

        sheet_lack(sheet, &(struct lack){topic, too_old ? "this kernel has none" : strerror(-error), lost,
                                         fix_for(kind, error)});
    }
    return error;
}

static void check_bpf_extras(struct sheet *sheet, const char *config)
{
    char jit[8] = "";

    sheet_check(sheet, access("/sys/kernel/btf/vmlinux", F_OK) == 0, "yes",
                &(struct lack){"BTF", "no /sys/kernel/btf/vmlinux",
                               "nothing, unless bputraced itself runs in a container",
                               "run it on the host, or build with CONFIG_DEBUG_INFO_BTF=y"});
    read_small_file(jit, sizeof(jit), "/proc/sys/net/core/bpf_jit_enable");
    sheet_check(sheet, strtol(jit, NULL, 10) > 0 || kernel_config_has(config, "CONFIG_BPF_JIT_ALWAYS_ON"),
                "yes",
                &(struct lack){"BPF JIT", "off", "some speed: the probes' programs are interpreted",
                               jit[0] ? "sudo sysctl net.core.bpf_jit_enable=1"
                                      : "build the kernel with CONFIG_BPF_JIT=y"});
}

static void try_event(struct sheet *sheet, uint32_t type, uint64_t which, const struct lack *lack)
{
    struct perf_event_attr attr = {.type = type, .config = which, .exclude_kernel = true, .exclude_hv = true};
    int fd = perf_event_open(&attr, getpid(), EVERY_CPU);

    if (fd == -EACCES || fd == -EPERM)
        sheet_row(sheet, MARK_UNKNOWN, lack->topic, "we lack the rights to try them");
    else
        sheet_check(sheet, fd >= 0, "yes", lack);
    if (fd >= 0)
        close(fd);
}

static void check_perf_events(struct sheet *sheet)
{
    try_event(sheet, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
              &(struct lack){"perf events", "none", "flame, stat and uprobes",
                             "build the kernel with CONFIG_PERF_EVENTS=y"});
    try_event(sheet, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES,
              &(struct lack){"CPU counters", "none", "cycles, instructions and cache misses in stat",
                             "on a board, CONFIG_ARM_PMU=y and a pmu node in the device tree"});
}

enum backend_kind examine_kernel(struct sheet *sheet, enum board_kind board)
{
    char *config = kernel_config_read();
    enum backend_kind best = BACKEND_AGENT;

    sheet_section(sheet, "Kernel");
    if (check_uprobes(sheet, board, config)) {
        int ring_error = try_backend(sheet, BACKEND_RINGBUF, "ring buffer");
        int perf_error = try_backend(sheet, BACKEND_PERFBUF, "perf buffer");

        if (!ring_error)
            best = BACKEND_RINGBUF;
        else if (!perf_error)
            best = BACKEND_PERFBUF;
        else if (lacks_rights(perf_error) && geteuid() != 0)
            best = BACKEND_AUTO;
        check_bpf_extras(sheet, config);
    }
    check_perf_events(sheet);
    free(config);
    return best;
}
