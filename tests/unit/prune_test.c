#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "capture/uprobe/prune.h"
#include "lib/base/common.h"

#define SET(to, number)                                                       \
    {                                                                         \
        .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (to), .imm = (number) \
    }
#define IF(test, tested, number, skip)                                                        \
    {                                                                                         \
        .code = BPF_JMP | (test) | BPF_K, .dst_reg = (tested), .off = (skip), .imm = (number) \
    }
#define GOTO(skip)                              \
    {                                           \
        .code = BPF_JMP | BPF_JA, .off = (skip) \
    }
#define EXIT                       \
    {                              \
        .code = BPF_JMP | BPF_EXIT \
    }

#define ASSERT_PRUNES_TO(code, expected)                                           \
    do {                                                                           \
        assert_int_equal(prune_program(code, COUNT_OF(code)), COUNT_OF(expected)); \
        assert_memory_equal(code, expected, sizeof(expected));                     \
    } while (0)

static void a_skipped_block_goes_and_a_jump_over_it_is_shortened(void **state)
{
    struct bpf_insn code[] = {
        IF(BPF_JEQ, 2, 0, 4), SET(1, 5), IF(BPF_JNE, 1, 6, 1), SET(0, 1), SET(0, 2), EXIT};
    const struct bpf_insn expected[] = {IF(BPF_JEQ, 2, 0, 2), SET(1, 5), SET(0, 2), EXIT};

    (void)state;
    ASSERT_PRUNES_TO(code, expected);
}

static void a_block_that_jumps_back_stays(void **state)
{
    struct bpf_insn code[] = {SET(1, 5), IF(BPF_JEQ, 1, 5, 2), SET(0, 1), EXIT, SET(0, 2), GOTO(-3)};
    const struct bpf_insn expected[] = {SET(1, 5), GOTO(1), EXIT, SET(0, 2), GOTO(-3)};

    (void)state;
    ASSERT_PRUNES_TO(code, expected);
}

static void a_test_that_another_path_reaches_stays(void **state)
{
    struct bpf_insn code[] = {IF(BPF_JEQ, 2, 0, 1), SET(1, 5), IF(BPF_JEQ, 1, 5, 1), SET(0, 1), EXIT};
    const struct bpf_insn expected[] = {IF(BPF_JEQ, 2, 0, 1), SET(1, 5), IF(BPF_JEQ, 1, 5, 1), SET(0, 1),
                                        EXIT};

    (void)state;
    ASSERT_PRUNES_TO(code, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_skipped_block_goes_and_a_jump_over_it_is_shortened),
        cmocka_unit_test(a_block_that_jumps_back_stays),
        cmocka_unit_test(a_test_that_another_path_reaches_stays),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
