/*
 * The control socket. A client sends one packet, the request, and gets one back: '+' or '-' and a text.
 * Only our own user and root are answered, and no client can make us wait.
 */
#pragma once

#include <poll.h>

#include "lib/base/common.h"

#define CLIENT_LIMIT 8
#define CONTROL_FD_LIMIT (CLIENT_LIMIT + 1)
#define REPLY_LIMIT (128 << 10)

#define REQUEST_STATUS "status"
#define REQUEST_STATUS_JSON "status json"
#define REQUEST_DUMP "dump"
#define REQUEST_RELOAD "reload"

struct control;

/* Says why it fails. A socket that nobody listens on is replaced; nothing else is. */
struct control *control_open(const char *path);
/* Takes NULL. */
void control_close(struct control *control);

/* Returns how many it filled in. */
size_t control_fds(const struct control *control, struct pollfd fds[CONTROL_FD_LIMIT]);
/* The next client that has asked something, or NULL. Answer it, or let it wait, before the next call. */
struct client *control_next(struct control *control, const char **request);
void client_answer(struct client *client, bool succeeded, const char *text);
/* `ticket` is not 0. */
void client_wait_for(struct client *client, uint64_t ticket);
void control_answer_waiting(struct control *control, uint64_t ticket, bool succeeded, const char *text);

/* The client's side. Returns the answer's text, which the caller frees; or says why not, and returns NULL. */
char *control_ask(const char *path, const char *request);
