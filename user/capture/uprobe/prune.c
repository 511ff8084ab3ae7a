#include "capture/uprobe/prune.h"

#include <stdlib.h>

#include "lib/base/common.h"
#include "lib/base/memory.h"

#define GOTO (BPF_JMP | BPF_JA)

struct slot_state {
    bool is_target, is_kept;
    size_t new_index; /* of this instruction, or of the next one that is kept */
};

static bool is_jump(const struct bpf_insn *at)
{
    return (BPF_CLASS(at->code) == BPF_JMP || BPF_CLASS(at->code) == BPF_JMP32) &&
           BPF_OP(at->code) != BPF_CALL && BPF_OP(at->code) != BPF_EXIT;
}

static size_t target_of(const struct bpf_insn *code, size_t index)
{
    return index + 1 + code[index].off;
}

/* A test of a hole is "r = NUMBER; if r == OTHER goto", or the same with "!=". */
static void fold_test(const struct bpf_insn *load, struct bpf_insn *test)
{
    bool if_equal = test->code == (BPF_JMP | BPF_JEQ | BPF_K);

    if (load->code == (BPF_ALU64 | BPF_MOV | BPF_K) && load->dst_reg == test->dst_reg &&
        (if_equal || test->code == (BPF_JMP | BPF_JNE | BPF_K)))
        *test = (struct bpf_insn){.code = GOTO, .off = (load->imm == test->imm) == if_equal ? test->off : 0};
}

/* The compiler may put a block after the code that it jumps back to, so one pass is not enough. */
static void keep_reachable(const struct bpf_insn *code, size_t count, struct slot_state *slots)
{
    ARRAY(size_t) pending = {0};

    for (*array_append(&pending) = 0; pending.count > 0;) {
        for (size_t i = pending.items[--pending.count]; i < count && !slots[i].is_kept; i++) {
            slots[i].is_kept = true;
            if (is_jump(&code[i]))
                *array_append(&pending) = target_of(code, i);
            if (code[i].code == GOTO || code[i].code == (BPF_JMP | BPF_EXIT))
                break;
        }
    }
    free(pending.items);
}

static void drop_jumps_to_next(const struct bpf_insn *code, size_t count, struct slot_state *slots)
{
    for (size_t i = count, next_kept = count; i-- > 0;) {
        if (code[i].code == GOTO && code[i].off >= 0 && target_of(code, i) <= next_kept)
            slots[i].is_kept = false;
        if (slots[i].is_kept)
            next_kept = i;
    }
}

size_t prune_program(struct bpf_insn *code, size_t count)
{
    struct slot_state *slots = allocate(count * sizeof(*slots));
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (is_jump(&code[i]))
            slots[target_of(code, i)].is_target = true;
    }
    for (size_t i = 1; i < count; i++) {
        if (!slots[i].is_target)
            fold_test(&code[i - 1], &code[i]);
    }
    keep_reachable(code, count, slots);
    drop_jumps_to_next(code, count, slots);
    for (size_t i = 0; i < count; i++) {
        slots[i].new_index = kept;
        kept += slots[i].is_kept;
    }
    for (size_t i = 0; i < count; i++) {
        if (!slots[i].is_kept)
            continue;
        if (is_jump(&code[i]))
            code[i].off = (int16_t)(slots[target_of(code, i)].new_index - slots[i].new_index - 1);
        code[slots[i].new_index] = code[i];
    }
    free(slots);
    return kept;
}
