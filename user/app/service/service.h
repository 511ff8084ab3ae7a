/* The flight recorder, continuous recording, the metrics and the control socket, as one sink of a capture. */
#pragma once

#include <stdio.h>

#include "app/service/control.h"
#include "app/service/triggers.h"
#include "model/stream.h"

#define SERVICE_FD_LIMIT (CONTROL_FD_LIMIT + 1)

struct service_hooks {
    struct live_tasks live;
    /* Reads the settings again. Returns NULL, or why it cannot, for the caller to free. */
    char *(*reread)(void *context, struct settings *settings);
    void *context;
};

/* Says why it cannot start, and returns NULL. */
struct service *service_new(const struct settings *given, const struct service_hooks *hooks);
struct sink *service_sink(struct service *service);
/* For session_show_early(). */
struct stream *service_early_events(struct service *service);
/* Once the capture is live. */
void service_start(struct service *service);
/* After ITEM_END: writes what is still due. False if a one-shot capture could not write its metrics. */
bool service_finish(struct service *service);
void service_print_status(struct service *service, FILE *to);
/* Takes NULL. */
void service_free(struct service *service);

/* What to wait for, besides the next tick. Returns how many it filled in. */
size_t service_fds(const struct service *service, struct pollfd fds[SERVICE_FD_LIMIT]);
/* How long a wait may be while there is no BPU program; 0 for the usual time. */
uint64_t service_idle_wait_ns(const struct service *service);
/* Call it after each wait, from outside the decoder. */
void service_step(struct service *service, const struct pollfd *fds, size_t fd_count);
/* Returns whether the signal was for the service: SIGUSR1 to a recorder, or SIGHUP with a configuration. */
bool service_take_signal(struct service *service, int number);
