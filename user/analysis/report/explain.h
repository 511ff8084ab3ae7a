/* The parts of a finding's text that several files share. */
#pragma once

#include "analysis/report/evidence.h"

#define NOTABLE_PERCENT 10
#define WHO_HAS_THE_CPU "sudo bputraced top --functions"

/* `is_main` is false for a second limit. */
void add_culprit(struct finding *finding, const struct evidence *evidence, const char *culprit, bool is_main);
void add_share_of_cycle(struct finding *finding, const struct evidence *evidence, double ns);
void add_reach(struct finding *finding, const char *how, double rate, bool is_main);
/* Follows a "could reach" that the input does not, or may not, allow. */
void add_input_limit(struct finding *finding, const struct evidence *evidence);
double rate_on_free_time(const struct evidence *evidence, double saved_ns);
void suggest_flame(struct finding *finding, const struct evidence *evidence, const char *options,
                   bool of_caller);

void explain_application(struct finding *finding, const struct evidence *evidence, bool is_main);
/* " thread NAME", " each of its 2 threads" or " the program". */
void add_callers(struct finding *finding, const struct evidence *evidence);

/* Returns false, and adds nothing, unless waits for the GIL are most of the time outside of tasks. */
bool explain_gil(struct finding *finding, const struct evidence *evidence, bool is_main);
/* For smaller waits, and those of the thread that feeds the loop. */
void add_gil_waits(struct finding *finding, const struct evidence *evidence);
