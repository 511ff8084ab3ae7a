/* A service with a folder of its own, fed made-up tasks on a made-up clock. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "app/service/state.h"

#define MS NS_PER_MS
#define RIG_PID 77

struct rig {
    struct service *service;
    char folder[64];
    uint64_t now;
    int64_t last_id;
    struct task hung; /* in flight, if it has a start */
    int real_stderr;
};

extern struct rig rig;

/* `config` is lines of a configuration. out-dir is "traces" in the rig's folder, which is made current. */
void rig_start(const char *config);
void rig_stop(void);
int rig_clean_up(void **state);
#define RIG_TEST(test) cmocka_unit_test_teardown(test, rig_clean_up)

void rig_send(const struct item *item);
/* Lets time pass, and waits for any trace that falls due. */
void rig_wait(uint64_t ns);
/* Runs a task that spends all but a millisecond in `part`, then idles. Returns its id. */
int64_t rig_task(const char *model, uint64_t latency_ns, enum part part, const char *status);
/* Runs the model at 50 a second, with 10 ms a task. */
void rig_run(const char *model, uint64_t ns);
void rig_hang(const char *model);

/* What a shell command prints, without its last line end; the service's messages are in the file "log". */
const char *rig_ask(const char *format, ...) PRINTF_LIKE(1);
#define assert_answer(expected, ...) assert_string_equal(rig_ask(__VA_ARGS__), expected)
