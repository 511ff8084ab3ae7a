/* Debian has no Linux 4.14 to boot, so the perfbuf object is held against that kernel's limits instead. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "lib/base/common.h"
#include "perfbuf.skel.h"

#define INSTRUCTION_LIMIT 4096
#define STACK_LIMIT 512

/* What its kprobe_prog_func_proto() hands out. */
static const int helpers[] = {
    BPF_FUNC_map_lookup_elem,      BPF_FUNC_map_update_elem,      BPF_FUNC_map_delete_elem,
    BPF_FUNC_probe_read,           BPF_FUNC_probe_read_str,       BPF_FUNC_ktime_get_ns,
    BPF_FUNC_get_current_pid_tgid, BPF_FUNC_get_current_uid_gid,  BPF_FUNC_get_current_comm,
    BPF_FUNC_get_current_task,     BPF_FUNC_get_smp_processor_id, BPF_FUNC_perf_event_output,
};

static int open_object(void **state)
{
    size_t size;
    const void *bytes = perfbuf_bpf__elf_bytes(&size);

    *state = bpf_object__open_mem(bytes, size, NULL);
    return *state ? 0 : -1;
}

static int close_object(void **state)
{
    bpf_object__close(*state);
    return 0;
}

static void check_each_instruction(void **state, void (*check)(const struct bpf_insn *))
{
    struct bpf_program *program;
    size_t count = 0;

    bpf_object__for_each_program(program, (struct bpf_object *)*state) {
        for (size_t i = 0; i < bpf_program__insn_cnt(program); i++, count++)
            check(&bpf_program__insns(program)[i]);
    }
    assert_true(count > 0);
}

static void programs_are_short(void **state)
{
    struct bpf_program *program;

    assert_non_null(bpf_object__next_program(*state, NULL));
    bpf_object__for_each_program(program, (struct bpf_object *)*state)
        assert_in_range(bpf_program__insn_cnt(program), 1, INSTRUCTION_LIMIT - 1);
}

static void maps_are_of_old_types_and_hold_no_global_data(void **state)
{
    struct bpf_map *map;

    assert_non_null(bpf_object__next_map(*state, NULL));
    bpf_object__for_each_map(map, (struct bpf_object *)*state) {
        assert_false(bpf_map__is_internal(map));
        assert_in_range(bpf_map__type(map), BPF_MAP_TYPE_HASH, BPF_MAP_TYPE_SOCKMAP);
        assert_int_equal(bpf_map__map_flags(map) & ~(BPF_F_NO_PREALLOC | BPF_F_NO_COMMON_LRU), 0);
    }
}

static void check_call(const struct bpf_insn *instruction)
{
    bool known = false;

    if (instruction->code != (BPF_JMP | BPF_CALL))
        return;
    assert_int_equal(instruction->src_reg, 0);
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        known |= instruction->imm == helpers[i];
    if (!known)
        fail_msg("Linux 4.14 has no helper %d", instruction->imm);
}

static void only_old_helpers_are_called(void **state)
{
    check_each_instruction(state, check_call);
}

static void check_encoding(const struct bpf_insn *instruction)
{
    int class = BPF_CLASS(instruction->code);

    assert_int_not_equal(class, BPF_JMP32);
    if (class == BPF_STX && BPF_MODE(instruction->code) == BPF_ATOMIC)
        assert_int_equal(instruction->imm, BPF_ADD);
    /* An offset makes a division signed, or a move extend the sign. */
    if (class == BPF_ALU || class == BPF_ALU64)
        assert_int_equal(instruction->off, 0);
    if (class == BPF_LDX)
        assert_int_equal(BPF_MODE(instruction->code), BPF_MEM);
    if (class == BPF_STX && instruction->dst_reg == BPF_REG_10)
        assert_in_range(-instruction->off, 1, STACK_LIMIT);
}

static void only_old_instructions_are_used(void **state)
{
    check_each_instruction(state, check_encoding);
}

enum visit {
    UNSEEN,
    ON_PATH,
    DONE
};

/* Depth first, as the verifier does: a jump back onto the path so far is a loop. */
static void walk(const struct bpf_insn *code, size_t count, size_t at, uint8_t *visits)
{
    assert_in_range(at, 0, count - 1);
    assert_int_not_equal(visits[at], ON_PATH);
    if (visits[at] == DONE)
        return;

    int operation = BPF_CLASS(code[at].code) == BPF_JMP ? BPF_OP(code[at].code) : BPF_CALL;
    visits[at] = ON_PATH;
    if (operation != BPF_EXIT && operation != BPF_JA)
        walk(code, count, at + 1, visits);
    if (operation != BPF_EXIT && operation != BPF_CALL)
        walk(code, count, at + 1 + code[at].off, visits);
    visits[at] = DONE;
}

static void there_is_no_loop(void **state)
{
    struct bpf_program *program;

    bpf_object__for_each_program(program, (struct bpf_object *)*state) {
        uint8_t visits[INSTRUCTION_LIMIT] = {UNSEEN};

        walk(bpf_program__insns(program), MIN(bpf_program__insn_cnt(program), INSTRUCTION_LIMIT), 0, visits);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_are_short),
        cmocka_unit_test(maps_are_of_old_types_and_hold_no_global_data),
        cmocka_unit_test(only_old_helpers_are_called),
        cmocka_unit_test(only_old_instructions_are_used),
        cmocka_unit_test(there_is_no_loop),
    };

    return cmocka_run_group_tests(tests, open_object, close_object);
}
