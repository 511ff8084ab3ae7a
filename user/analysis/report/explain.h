/* The parts of a finding's text that findings.c and application.c share. */
#pragma once

#include "analysis/report/evidence.h"

#define NOTABLE_PERCENT 10
#define WHO_HAS_THE_CPU "sudo bputraced top --functions"

/* `is_main` is false for a second limit. */
void add_culprit(struct finding *finding, const struct evidence *evidence, const char *culprit, bool is_main);
void add_share_of_cycle(struct finding *finding, const struct evidence *evidence, double ns);
void add_reach(struct finding *finding, const char *how, double rate, bool is_main);
double rate_on_free_time(const struct evidence *evidence, double saved_ns);
void suggest_flame(struct finding *finding, const struct evidence *evidence, const char *options,
                   bool of_caller);

void explain_application(struct finding *finding, const struct evidence *evidence, bool is_main);
