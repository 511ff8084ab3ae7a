#include "capture/inject/machine.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/user.h>
#include <unistd.h>

#define SVC_SIZE 4
#define BRANCH_TYPE_BITS (3 << 10)
#define HAS_LONG_VECTORS 1

/* The kernel's rt_sigframe, after the arguments. */
struct stub_stack {
    struct stub_arguments arguments;
    siginfo_t signal;
    ucontext_t context;
};
_Static_assert(offsetof(struct stub_stack, context.uc_stack) == ARGUMENTS_SIZE + 144 &&
                   offsetof(struct stub_stack, context.uc_sigmask) == ARGUMENTS_SIZE + 168,
               "layout");

const int machine_number = EM_AARCH64;
const bool machine_resumes_sleeps = false; /* rt_sigreturn forgets how far it had come */

/* The frame has no room for SVE registers, which no board has, and which a system call discards. */
static bool has_long_vectors(const struct tracee *tracee)
{
    struct {
        uint32_t size, most_size;
        uint16_t length, most_length, flags, reserved;
    } header;

    return tracee_get(tracee, NT_ARM_SVE, &header, sizeof(header)) && (header.flags & HAS_LONG_VECTORS);
}

/* For a call that is to be made again, the kernel has already put back pc and x0. */
bool machine_settle(const struct tracee *tracee, const struct wait *seen, struct stance *stance)
{
    struct user_regs_struct now;

    if (!tracee_get(tracee, NT_PRSTATUS, &now, sizeof(now)))
        return false;

    bool is_at_wait = seen->number >= 0 && (int64_t)now.regs[8] == seen->number && now.sp == seen->sp &&
                      (now.pc == seen->pc || now.pc == seen->pc - SVC_SIZE);
    if (is_at_wait && now.pc == seen->pc && (int64_t)now.regs[0] == -EINTR) {
        now.pc -= SVC_SIZE;
        now.regs[0] = seen->arguments[0];
        tracee_set(tracee, NT_PRSTATUS, &now, sizeof(now));
    }
    *stance = (struct stance){now.pc, is_at_wait};
    return is_at_wait || !has_long_vectors(tracee);
}

static void fill_context(mcontext_t *context, const struct user_regs_struct *now,
                         const struct user_fpsimd_struct *vectors)
{
    struct fpsimd_context record = {{FPSIMD_MAGIC, sizeof(record)}, vectors->fpsr, .fpcr = vectors->fpcr};

    memcpy(context->regs, now->regs, sizeof(now->regs));
    context->sp = now->sp;
    context->pc = now->pc;
    context->pstate = now->pstate;
    memcpy(record.vregs, vectors->vregs, sizeof(record.vregs));
    memcpy(context->__reserved, &record, sizeof(record));
}

uint64_t machine_send(const struct tracee *tracee, int memory, uint64_t code,
                      const struct stub_arguments *arguments)
{
    struct stub_stack stack = {.arguments = *arguments};
    struct user_fpsimd_struct vectors;
    struct user_regs_struct now;

    if (!tracee_get(tracee, NT_PRSTATUS, &now, sizeof(now)) ||
        !tracee_get(tracee, NT_PRFPREG, &vectors, sizeof(vectors)))
        return 0;
    fill_context(&stack.context.uc_mcontext, &now, &vectors);
    now.sp = (now.sp - sizeof(stack)) & -16;
    now.pc = code;
    now.pstate &= ~BRANCH_TYPE_BITS;

    bool sent = pwrite(memory, &stack, sizeof(stack), now.sp) == sizeof(stack) &&
                tracee_set(tracee, NT_PRSTATUS, &now, sizeof(now));
    return sent ? now.sp : 0;
}
