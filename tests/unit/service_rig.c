#include "service_rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/service/config.h"
#include "lib/base/names.h"

#define TICK_NS (50 * MS)

struct rig rig;

static void show_hung(void *context, struct sink *sink)
{
    (void)context;
    rig.hung.end = rig.now;
    if (rig.hung.start)
        sink_send(sink, ITEM_TASK, .task = &rig.hung);
}

static void enter_new_folder(void)
{
    rig = (struct rig){.folder = "/tmp/bputraced-rig-XXXXXX", .now = 1000 * NS_PER_S};
    assert_non_null(mkdtemp(rig.folder));
    assert_int_equal(chdir(rig.folder), 0);
    rig.real_stderr = dup(STDERR_FILENO);
}

/* Only while the service runs, so that cmocka's own messages are seen. */
static void divert_messages(bool on)
{
    int fd = on ? open("log", O_WRONLY | O_CREAT | O_APPEND, 0600) : dup(rig.real_stderr);

    dup2(fd, STDERR_FILENO);
    close(fd);
}

void rig_start(const char *config)
{
    char *text = format_text("out-dir = traces\nsocket = off\nmin-free = 0\n%s", config);
    struct settings settings;

    if (!*rig.folder)
        enter_new_folder();
    settings_init(&settings);
    assert_null(config_parse("rig", text, strlen(text), &settings, NULL));
    free(text);
    rig.service = service_new(&settings, &(struct service_hooks){.live.show = show_hung});
    settings_free(&settings);
    assert_non_null(rig.service);
    sink_send(service_sink(rig.service), ITEM_START, .start = &(struct capture_start){.time = rig.now});
    sink_send(service_sink(rig.service), ITEM_NAME, .naming = &(struct naming){RIG_PID, 0, "robot"});
}

void rig_stop(void)
{
    divert_messages(true);
    sink_send(service_sink(rig.service), ITEM_END, .end = &(struct capture_end){.time = rig.now});
    service_finish(rig.service);
    service_free(rig.service);
    divert_messages(false);
    rig.service = NULL;
}

int rig_clean_up(void **state)
{
    (void)state;
    if (rig.service)
        rig_stop();
    rig_ask("rm -r %s", rig.folder);
    close(rig.real_stderr);
    *rig.folder = 0;
    return chdir("/");
}

void rig_send(const struct item *item)
{
    divert_messages(true);
    service_sink(rig.service)->take(service_sink(rig.service), item);
    divert_messages(false);
}

static void tick(void)
{
    struct pollfd fds[SERVICE_FD_LIMIT];

    divert_messages(true);
    sink_send(service_sink(rig.service), ITEM_TICK, .tick = rig.now);
    do
        service_step(rig.service, NULL, 0);
    while (service_fds(rig.service, fds) && poll(fds, 1, -1));
    divert_messages(false);
}

void rig_wait(uint64_t ns)
{
    uint64_t end = rig.now + ns;

    while ((rig.now = MIN(end, (rig.now / TICK_NS + 1) * TICK_NS)) % TICK_NS == 0) {
        tick();
        if (rig.now == end)
            break;
    }
}

static struct task new_task(const char *model, const char *status)
{
    return (struct task){.pid = RIG_PID,
                         .thread = RIG_PID,
                         .id = ++rig.last_id,
                         .model = name_from(model),
                         .status = status,
                         .pairing = PAIRING_EXACT,
                         .begin = rig.now,
                         .start = rig.now};
}

int64_t rig_task(const char *model, uint64_t latency_ns, enum part part, const char *status)
{
    struct task task = new_task(model, status);

    rig_wait(latency_ns);
    task.end = rig.now;
    task.result = strcmp(status, STATUS_OK) == 0 ? rig.now : 0;
    task.part_ns[PART_SCHEDULE] = MS;
    task.part_ns[part] += latency_ns - MS;
    rig_send(&(struct item){ITEM_TASK, .task = &task});
    rig_wait(10 * MS);
    return task.id;
}

void rig_run(const char *model, uint64_t ns)
{
    for (uint64_t end = rig.now + ns; rig.now < end;)
        rig_task(model, 10 * MS, PART_BPU, STATUS_OK);
}

void rig_hang(const char *model)
{
    static struct step fc;

    fc = (struct step){.kind = STEP_FC, .pid = RIG_PID, .begin = rig.now};
    rig.hung = new_task(model, STATUS_PARTIAL);
    rig.hung.steps = &fc;
    rig.hung.step_count = 1;
}

const char *rig_ask(const char *format, ...)
{
    static char answer[4096];
    char command[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(command, sizeof(command), format, arguments);
    va_end(arguments);

    FILE *shell = popen(command, "r");
    size_t length = fread(answer, 1, sizeof(answer) - 1, shell);
    pclose(shell);
    answer[length - (length && answer[length - 1] == '\n')] = 0;
    return answer;
}
