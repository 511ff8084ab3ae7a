#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/protobuf.h"
#include "lib/base/text.h"
#include "lib/system/target_file.h"

#include <cmocka.h>

static void only_valid_utf8_has_a_length(void **state)
{
    static const char *const invalid[] = {"\x80", "\xc0\x80", "\xe4\xb8", "\xed\xa0\x80", "\xf4\x90\x80\x80"};

    (void)state;
    assert_int_equal(utf8_length("a"), 1);
    assert_int_equal(utf8_length("中文"), 3);
    assert_int_equal(utf8_length("\xf4\x8f\xbf\xbf"), 4);
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_int_equal(utf8_length(invalid[i]), 0);
}

static void utf16_units_become_utf8(void **state)
{
    static const uint16_t units[] = {'a', 0x4e2d, 0xd83d, 0xde00, 0xde00, 0xd83d, 'b'};
    char text[32] = "", *to = text;
    uint32_t high_surrogate = 0;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        to = put_utf16_unit(to, units[i], &high_surrogate);
    assert_string_equal(text, "a中\U0001f600\ufffdb");
}

static void nested_messages_get_their_sizes(void **state)
{
    protobuf bytes = {0};
    char text[201] = "";

    (void)state;
    size_t outer = protobuf_begin(&bytes, 1);
    protobuf_number(&bytes, 60, 150);
    protobuf_end(&bytes, protobuf_begin(&bytes, 3));
    protobuf_text(&bytes, 2, memset(text, 'x', 200));
    protobuf_end(&bytes, outer);
    assert_int_equal(bytes.count, 212);
    assert_memory_equal(bytes.items, "\x0a\xd1\x01\xe0\x03\x96\x01\x1a\x00\x12\xc8\x01", 12);
    assert_memory_equal(bytes.items + 12, text, 200);
    free(bytes.items);
}

static void the_kernels_own_files_are_not_read_for_a_target(void **state)
{
    int fd = target_file_open(0, "/proc/self/exe");

    (void)state;
    assert_true(fd >= 0);
    close(fd);
    assert_int_equal(target_file_open(0, "/proc/version"), -ENOENT);
    assert_int_equal(target_file_open(getpid(), "/sys/devices/system/cpu/online"), -ENOENT);
}

static void a_lease_does_not_block_reopening(void **state)
{
    FILE *file = tmpfile();
    int fd = reopen_for_reading(fileno(file));

    (void)state;
    fclose(file);
    signal(SIGIO, SIG_IGN);
    assert_int_equal(fcntl(fd, F_SETLEASE, F_RDLCK), 0);
    assert_int_equal(reopen_for_writing(fd), -EWOULDBLOCK);
    close(fd);
}

/* Runs as pid 1 of a namespace that has no /proc of its own. */
static bool pipe_ends_while_the_reader_runs(void)
{
    int ends[2];
    char byte;

    if (pipe2(ends, O_NONBLOCK) != 0 || dup2(ends[1], 900) < 0 || close(ends[1]) != 0 ||
        target_file_open(0, "/bin/sh") < 0)
        return false;
    close(900);
    return read(ends[0], &byte, 1) == 0;
}

static int exit_status_of(pid_t child)
{
    int status;

    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

/* It must run before this process has started a reader. */
static void the_reader_holds_none_of_our_descriptors(void **state)
{
    const int refused = 77;
    pid_t child = fork();

    (void)state;
    if (child == 0) {
        if (unshare(CLONE_NEWPID) != 0)
            _exit(refused);
        child = fork();
        _exit(child == 0 ? !pipe_ends_while_the_reader_runs() : exit_status_of(child));
    }

    int status = exit_status_of(child);
    if (status == refused)
        skip();
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_valid_utf8_has_a_length),
        cmocka_unit_test(utf16_units_become_utf8),
        cmocka_unit_test(nested_messages_get_their_sizes),
        cmocka_unit_test(the_reader_holds_none_of_our_descriptors),
        cmocka_unit_test(the_kernels_own_files_are_not_read_for_a_target),
        cmocka_unit_test(a_lease_does_not_block_reopening),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
