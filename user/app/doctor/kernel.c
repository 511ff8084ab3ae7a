/* What the kernel offers and what this user may do. Where we have the rights, we find out by trying. */
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#include "app/doctor/doctor.h"
#include "capture/uprobe/backend.h"
#include "capture/uprobe/links.h"
#include "lib/base/memory.h"
#include "lib/perf/events.h"
#include "lib/system/proc.h"

#define CONFIG_SIZE_LIMIT (1 << 20)

static gzFile open_config(void)
{
    gzFile file = gzopen("/proc/config.gz", "re");
    struct utsname system;

    if (file || uname(&system) != 0)
        return file;

    char *path = format_text("/boot/config-%s", system.release);
    file = gzopen(path, "re");
    free(path);
    return file;
}

char *kernel_config_read(void)
{
    gzFile file = open_config();

    if (!file)
        return NULL;

    char *config = allocate(CONFIG_SIZE_LIMIT + 1);
    int size = gzread(file, config, CONFIG_SIZE_LIMIT);
    gzclose(file);
    if (size > 0)
        return config;
    free(config);
    return NULL;
}

static bool kernel_config_has(const char *config, const char *option)
{
    char *line = format_text("\n%s=y", option);
    bool found = config && strstr(config, line);

    free(line);
    return found;
}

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
static bool check_uprobes(struct checklist *list, enum board_kind board, const char *config)
{
    enum uprobe_support support = uprobe_support();

    if (support == UPROBES_UNKNOWN && !config) {
        checklist_row(list, MARK_UNKNOWN, "uprobes", "only tracefs can tell, and %s",
                      geteuid() == 0 ? "we cannot write to it" : "that needs root");
        return true;
    }

    bool found = support == UPROBES_UNKNOWN ? kernel_config_has(config, "CONFIG_UPROBE_EVENTS")
                                            : support == UPROBES_PRESENT;
    checklist_check(list, found, "yes",
                    &(struct problem){"uprobes",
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

/* Returns what uprobe_backend_open() did. */
static int try_backend(struct checklist *list, enum backend_kind kind, const char *topic)
{
    const char *lost = kind == BACKEND_RINGBUF ? "--backend ringbuf" : "--backend perfbuf";
    struct backend *backend;
    int error = uprobe_backend_open(&backend, kind, TRIAL_BUFFER_SIZE);

    if (!error) {
        checklist_row(list, MARK_OK, topic, "--backend %s loads", backend->name);
        backend->free(backend);
    } else if (lacks_rights(error)) {
        checklist_row(list, MARK_UNKNOWN, topic, "we lack the rights to try it");
    } else if (error == -ERROR_NO_TRACEFS) {
        checklist_problem(list, &(struct problem){topic, "we cannot write uprobe_events in tracefs", lost,
                                                  "sudo mount -t tracefs tracefs /sys/kernel/tracing\n"
                                                  "In a container, use --privileged"});
    } else {
        bool too_old = kind == BACKEND_RINGBUF && error == -EINVAL;

        checklist_problem(list, &(struct problem){topic, too_old ? "this kernel has none" : strerror(-error),
                                                  lost, fix_for(kind, error)});
    }
    return error;
}

static void check_bpf_extras(struct checklist *list, const char *config)
{
    char jit[8] = "";

    checklist_check(list, access("/sys/kernel/btf/vmlinux", F_OK) == 0, "yes",
                    &(struct problem){"BTF", "no /sys/kernel/btf/vmlinux",
                                      "nothing, unless bputraced itself runs in a container",
                                      "run it on the host, or build with CONFIG_DEBUG_INFO_BTF=y"});
    read_small_file(jit, sizeof(jit), "/proc/sys/net/core/bpf_jit_enable");
    checklist_check(list, strtol(jit, NULL, 10) > 0 || kernel_config_has(config, "CONFIG_BPF_JIT_ALWAYS_ON"),
                    "yes",
                    &(struct problem){"BPF JIT", "off", "some speed: the probes' programs are interpreted",
                                      jit[0] ? "sudo sysctl net.core.bpf_jit_enable=1"
                                             : "build the kernel with CONFIG_BPF_JIT=y"});
}

static void try_event(struct checklist *list, uint32_t type, uint64_t which, const struct problem *problem)
{
    struct perf_event_attr attr = {.type = type, .config = which, .exclude_kernel = true, .exclude_hv = true};
    int fd = perf_event_open(&attr, getpid(), EVERY_CPU);

    if (fd == -EACCES || fd == -EPERM)
        checklist_row(list, MARK_UNKNOWN, problem->topic, "we lack the rights to try them");
    else
        checklist_check(list, fd >= 0, "yes", problem);
    if (fd >= 0)
        close(fd);
}

static void check_perf_events(struct checklist *list)
{
    try_event(list, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
              &(struct problem){"perf events", "none", "flame, stat and uprobes",
                                "build the kernel with CONFIG_PERF_EVENTS=y"});
    try_event(list, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES,
              &(struct problem){"CPU counters", "none", "cycles, instructions and cache misses in stat",
                                "on a board, CONFIG_ARM_PMU=y and a pmu node in the device tree"});
}

enum backend_kind examine_kernel(struct checklist *list, enum board_kind board)
{
    char *config = kernel_config_read();
    enum backend_kind best = BACKEND_AGENT;

    checklist_section(list, "Kernel");
    if (check_uprobes(list, board, config)) {
        int ring_error = try_backend(list, BACKEND_RINGBUF, "ring buffer");
        int perf_error = try_backend(list, BACKEND_PERFBUF, "perf buffer");

        if (!ring_error)
            best = BACKEND_RINGBUF;
        else if (!perf_error)
            best = BACKEND_PERFBUF;
        else if (lacks_rights(perf_error) && geteuid() != 0)
            best = BACKEND_AUTO;
        check_bpf_extras(list, config);
    }
    check_perf_events(list);
    free(config);
    return best;
}

#define YAMA_FORBIDS_ALL 3

static bool is_capable(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

static void check_probing(struct checklist *list)
{
    bool root = geteuid() == 0;

    checklist_check(list, is_capable(CAP_SYS_ADMIN), root ? "yes" : "no, but we have CAP_SYS_ADMIN",
                    &(struct problem){"root", root ? "yes, but without CAP_SYS_ADMIN" : "no",
                                      "uprobes, and other users' processes. bputraced -- CMD needs no root",
                                      root ? "start the container with --privileged --pid=host"
                                           : "sudo bputraced doctor"});
}

static void check_injecting(struct checklist *list)
{
    char text[8] = "";

    read_small_file(text, sizeof(text), "/proc/sys/kernel/yama/ptrace_scope");

    long scope = strtol(text, NULL, 10);
    bool capable = is_capable(CAP_SYS_PTRACE);
    if (scope == YAMA_FORBIDS_ALL)
        checklist_problem(
            list, &(struct problem){"ptrace", "kernel.yama.ptrace_scope is 3", "--inject",
                                    "boot with a lower value, or start the program with bputraced -- CMD"});
    else
        checklist_check(list, capable || scope == 0, capable ? "any process" : "this user's processes",
                        &(struct problem){"ptrace", "Yama allows it only with CAP_SYS_PTRACE", "--inject",
                                          "run bputraced with sudo"});
}

static void check_lockdown(struct checklist *list)
{
    char modes[128];

    if (read_small_file(modes, sizeof(modes), "/sys/kernel/security/lockdown") > 0 &&
        strstr(modes, "[confidentiality]"))
        checklist_problem(list, &(struct problem){"lockdown", "confidentiality",
                                                  "tracefs, and so --backend perfbuf",
                                                  "boot with lockdown=integrity, or take another back end"});
}

void examine_rights(struct checklist *list)
{
    checklist_section(list, "Rights");
    check_probing(list);
    check_injecting(list);
    check_lockdown(list);
}
