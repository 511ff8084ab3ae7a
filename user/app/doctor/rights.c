#include "app/doctor/rights.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/system/proc.h"

#define YAMA_FORBIDS_ALL 3

static bool is_capable(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

static void check_probing(struct sheet *sheet)
{
    bool root = geteuid() == 0;

    sheet_check(
        sheet, is_capable(CAP_SYS_ADMIN), root ? "yes" : "no, but we have CAP_SYS_ADMIN",
        &(struct lack){"root", root ? "yes, but without CAP_SYS_ADMIN" : "no",
                       "uprobes, and other users' processes. bputraced -- CMD needs no root",
                       root ? "start the container with --privileged --pid=host" : "sudo bputraced doctor"});
}

static void check_injecting(struct sheet *sheet)
{
    char text[8] = "";

    read_small_file(text, sizeof(text), "/proc/sys/kernel/yama/ptrace_scope");

    long scope = strtol(text, NULL, 10);
    bool capable = is_capable(CAP_SYS_PTRACE);
    if (scope == YAMA_FORBIDS_ALL)
        sheet_lack(sheet,
                   &(struct lack){"ptrace", "kernel.yama.ptrace_scope is 3", "--inject",
                                  "boot with a lower value, or start the program with bputraced -- CMD"});
    else
        sheet_check(sheet, capable || scope == 0, capable ? "any process" : "this user's processes",
                    &(struct lack){"ptrace", "Yama allows it only with CAP_SYS_PTRACE", "--inject",
                                   "run bputraced with sudo"});
}

static void check_lockdown(struct sheet *sheet)
{
    char modes[128];

    if (read_small_file(modes, sizeof(modes), "/sys/kernel/security/lockdown") > 0 &&
        strstr(modes, "[confidentiality]"))
        sheet_lack(sheet, &(struct lack){"lockdown", "confidentiality", "tracefs, and so --backend perfbuf",
                                         "boot with lockdown=integrity, or take another back end"});
}

void examine_rights(struct sheet *sheet)
{
    sheet_section(sheet, "Rights");
    check_probing(sheet);
    check_injecting(sheet);
    check_lockdown(sheet);
}
