/* Trouble that lasts through a capture, and so makes no incident. */
#pragma once

#include "analysis/report/evidence.h"

/* Runs last on a finding. It may add reasons and sentences, and replace the main reason and the next step. */
void steady_explain(struct finding *finding, const struct evidence *evidence);
/* For a model with too few results for the usual finding. False unless it is starved or leaks handles. */
bool steady_finding_make(struct finding *finding, const struct report *report, const struct model *model);
