/* The figures that a finding rests on, and which limit they point to. */
#pragma once

#include "analysis/report/findings.h"
#include "analysis/report/loop.h"

/* A core that runs less of the model than this is not one of its cores. */
#define CORE_SHARE 0.05

/* Everything here is over the time in which the model was in use, not the whole capture. */
struct evidence {
    const struct report *report;
    const struct model *model;
    struct loop loop;
    double rate;
    double input_rate;      /* if frames are dropped or pile up, the rate that would keep up; else 0 */
    double input_period_ns; /* if the loop waits for input: how often that comes */
    double spare_ns;        /* how much of that period is idle */
    bool may_outrun_input;  /* it gets frames from a source, and does not wait for them */
    /* The loop's cycle, without failed tasks. The next three are parts of these costs. */
    double cost_ns[LIMIT_COUNT];
    double queue_ns, schedule_ns, cpu_wait_ns;
    unsigned cores;                     /* the model's, as a bit mask; 0 if unknown */
    double busy, own;                   /* shares of the model's cores: in use, and in use by its loop */
    const struct core_user *competitor; /* that holds most of the rest */
    double competitor_share;
};

void evidence_measure(struct evidence *evidence, const struct report *report, const struct model *model);
/* A task's mean wait for a CPU, without its caller's while the result is ready: that is outside of tasks. */
double evidence_cpu_wait_ns(const struct evidence *evidence, const struct model *model);
enum bottleneck evidence_limit(const struct evidence *evidence);
/* Whether a limit that is not the main one holds the rate down too. */
bool evidence_also_binds(const struct evidence *evidence, enum bottleneck limit);
/* Whether tasks that gave no result take more time than anything else. */
bool evidence_blames_failures(const struct evidence *evidence);
/* The rate with a shorter cycle, if the loop may fill `core_share` of its cores; 0 if nothing bounds it. */
double evidence_rate_without(const struct evidence *evidence, double saved_ns, double core_share);

/* "41% busy", as the report's lines of `cores` have it; if `busy` differs from that, it says why. */
struct short_text format_busy(const struct report *report, unsigned cores, double busy);

static inline double mean_part(const struct model *model, enum part part)
{
    return histogram_mean(&model->counters.parts[part]);
}
