/* Takes samples with perf events alone: it needs no BPF, BTF, tracepoint or hardware counter. */
#pragma once

#include "analysis/profile/record.h"
#include "lib/perf/selection.h"

/* A prime, so that it does not keep step with a frame rate. */
#define DEFAULT_FREQUENCY 499
#define DEFAULT_STACK_SIZE (32 << 10)

struct sampler_options {
    bool off_cpu;
    unsigned frequency; /* 0: the default */
    size_t stack_size;  /* 0: the default */
};

struct sampler;

/* Fills in `source`. It and `selection` must outlive the result. Says why it fails. */
struct sampler *sampler_open(const struct selection *selection, const struct sampler_options *options,
                             struct profile_source *source);
void sampler_close(struct sampler *sampler);

/* A command is sampled from its exec on, and anything else from now. */
void sampler_start(struct sampler *sampler, record_handler *handle, void *context);
/* For poll(): readable when a drain is urgent. */
int sampler_descriptor(struct sampler *sampler);
void sampler_drain(struct sampler *sampler);
/* Sends the rest, and RECORD_END. */
void sampler_stop(struct sampler *sampler);

/*
 * A light sampler of processes or threads takes both kinds of samples, with small rings and no kernel stacks.
 * It prints nothing. While it is paused, as it is at first, it costs nothing and `selection` may change.
 */
struct sampler *sampler_open_light(const struct selection *selection, const struct sampler_options *options,
                                   struct profile_source *source);
/* As sampler_start(). Returns 0 or a negative errno. */
int sampler_resume(struct sampler *sampler, record_handler *handle, void *context);
/* As sampler_stop(). */
void sampler_pause(struct sampler *sampler);

/* Whether a helper process was reading Python frames for it at the last drain. */
bool sampler_reads_python(const struct sampler *sampler);
