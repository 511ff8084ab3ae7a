// caller [wait]: calls libsignatures.so for 10 rounds, and fails on a wrong result. With `wait`, it makes one
// round first, and then waits for a line.
#include <cassert>
#include <cstdio>

#include "signatures.h"

static void check_jumps()
{
    jmp_buf back;
    int caught = 0;

    try {
        sig_throws(2);
    } catch (int value) {
        caught = value;
    }
    assert(caught == 7);
    if (!setjmp(back)) {
        sig_jumps(back);
        assert(false);
    }
}

static void check_round()
{
    Large large;

    assert(sig_floats(1, 2, 3, 4, 5, 6, 7, 8, 9) == 285);
    Vector product = sig_vectors(Vector{1, 2, 3, 4}, Vector{5, 6, 7, 8});
    assert(product[0] == 5 && product[3] == 32);
    assert(sig_long_double(5.5L, 2) == 3.5L);
    assert(sig_many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12) == 580);
    for (long i = 0; i < 600; i++)
        large.items[i] = i;
    large = sig_struct(large, 3);
    for (long i = 0; i < 600; i++)
        assert(large.items[i] == i + 3);
    assert(sig_varargs(12, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12.) == 78);
    check_jumps();
    assert(sig_recursive(20) == 20);
    assert(sig_tail(1) == 6);
}

int main(int count, char **)
{
    if (count > 1) {
        check_round();
        puts("ready");
        fflush(stdout);
        getchar();
    }
    for (int i = 0; i < 10; i++)
        check_round();
    puts("all correct");
}
