/* A process's threads, and the names of its addresses. */
#pragma once

#include "sources/bpu/state.h"

/* The event's thread. Sends its name, and the process's, when they are new. */
struct thread *program_thread(struct program *program, const struct event *event);
struct thread *program_find_thread(const struct program *program, uint32_t tid);
void program_rename(struct program *program, const char *name);
void program_forget_idle_threads(struct program *program);
/* Frees the threads and the names. */
void program_forget_all(struct program *program);

void program_name_model(struct program *program, uint64_t model, const char *name, bool is_guess);
void program_name_address(struct program *program, uint64_t address, const char *name);
/* Each returns NULL if it has no name. */
const char *program_model_name(const struct program *program, uint64_t model, bool *is_guess);
const char *program_address_name(const struct program *program, uint64_t address);
void program_inherit_names(struct program *child, struct program *parent);

/* A task that we do not know of, or that was cancelled, may be taking steps. */
void program_suspect_unseen(struct program *program);
