#include "capture/inject/machine.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#define RED_ZONE 128
#define SYSCALL_SIZE 2
#define SHADOW_STACK_REGISTERS 0x204

/* What a system call returns inside the kernel when it is to be made again. */
enum {
    RESTART_SYS = -512,
    RESTART_NO_HANDLER = -514,
    RESTART_WHERE_IT_WAS = -516
};

const int machine_number = EM_X86_64;
const bool machine_resumes_sleeps = true;

static bool can_be_restored(const struct tracee *tracee)
{
    unsigned eax, ebx, ecx, edx;
    uint64_t shadow_stack;

    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_OSXSAVE) &&
           !tracee_get(tracee, SHADOW_STACK_REGISTERS, &shadow_stack, sizeof(shadow_stack));
}

bool machine_settle(const struct tracee *tracee, const struct wait *seen, struct stance *stance)
{
    struct user_regs_struct now;

    if (!tracee_get(tracee, NT_PRSTATUS, &now, sizeof(now)))
        return false;
    if ((int64_t)now.rax == -EINTR && wait_is_known((int64_t)now.orig_rax)) {
        now.rax = RESTART_NO_HANDLER;
        tracee_set(tracee, NT_PRSTATUS, &now, sizeof(now));
    }
    *stance = (struct stance){now.rip, seen->number >= 0 && (int64_t)now.orig_rax == seen->number &&
                                           now.rip == seen->pc && now.rsp == seen->sp};
    return can_be_restored(tracee);
}

/* What the kernel would do on the way out. */
static void prepare_restart(struct user_regs_struct *now)
{
    int64_t result = now->rax;

    if ((int64_t)now->orig_rax >= 0 &&
        (result == RESTART_WHERE_IT_WAS || (result >= RESTART_NO_HANDLER && result <= RESTART_SYS))) {
        now->rax = result == RESTART_WHERE_IT_WAS ? SYS_restart_syscall : now->orig_rax;
        now->rip -= SYSCALL_SIZE;
    }
    now->orig_rax = -1;
}

uint64_t machine_send(const struct tracee *tracee, int memory, uint64_t code,
                      const struct stub_arguments *arguments)
{
    struct user_regs_struct now;

    if (!tracee_get(tracee, NT_PRSTATUS, &now, sizeof(now)))
        return 0;
    prepare_restart(&now);

    struct {
        struct stub_arguments arguments;
        uint64_t registers[17];
    } stack = {*arguments,
               {now.rax, now.rbx, now.rcx, now.rdx, now.rsi, now.rdi, now.rbp, now.r8, now.r9, now.r10,
                now.r11, now.r12, now.r13, now.r14, now.r15, now.eflags, now.rip}};
    now.rsp -= RED_ZONE + sizeof(stack);
    now.rip = code;
    bool sent = pwrite(memory, &stack, sizeof(stack), now.rsp) == sizeof(stack) &&
                tracee_set(tracee, NT_PRSTATUS, &now, sizeof(now));
    return sent ? now.rsp : 0;
}
