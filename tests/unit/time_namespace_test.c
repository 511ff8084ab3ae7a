#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "lib/base/time_namespace.h"
#include "timens.h"

#define NEW_TIME_NAMESPACE 0x80
#define CANNOT_RUN 77

static void a_negative_offset_has_positive_nanoseconds(void **state)
{
    int64_t offset;

    (void)state;
    assert_true(timens_parse_offset("monotonic          -2 250000000\nboottime 7 0\n", &offset));
    assert_int_equal(offset, -1750000000);
    assert_false(timens_parse_offset("", &offset));
}

static void shift_children(int flags, int seconds)
{
    int fd = unshare(flags | NEW_TIME_NAMESPACE) == 0 ? open("/proc/self/timens_offsets", O_WRONLY) : -1;

    if (fd < 0 || dprintf(fd, "1 %d 0", seconds) < 0)
        _exit(CANNOT_RUN);
    close(fd);
}

static int in_child(int (*run)(void))
{
    int status;

    if (fork() == 0)
        _exit(run());
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

static int check_inner(void)
{
    int64_t before = 0, after = 0;

    time_namespace_offset(0, &before);
    shift_children(0, 900);
    time_namespace_offset(getpid(), &after);
    return before != 500 * NS_PER_S || after != before;
}

static int check_outer(void)
{
    int64_t before = 0, after = 0;

    time_namespace_offset(0, &before);
    shift_children(geteuid() == 0 ? 0 : CLONE_NEWUSER, 500);
    time_namespace_offset(0, &after);
    return after != before ? 1 : in_child(check_inner);
}

static void the_offset_for_children_is_not_taken_for_a_process_s_own(void **state)
{
    int status = in_child(check_outer);

    (void)state;
    if (status == CANNOT_RUN)
        skip();
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_negative_offset_has_positive_nanoseconds),
        cmocka_unit_test(the_offset_for_children_is_not_taken_for_a_process_s_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
