/* A model that grows slower through a capture. No single task is unusual, so the detector cannot see it. */
#pragma once

#include "analysis/incidents/incidents.h"

/* Just before detector_finish(): adds an incident at the model's last task, if the model drifted. */
void detector_check_drift(struct detector *detector, struct model *model);
