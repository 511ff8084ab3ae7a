/* The two ways to draw tasks. */
#pragma once

#include "formats/layout/rows.h"

void lanes_draw_task(struct rows *rows, const struct task *task);
/* A step whose task is not known. */
void lanes_draw_loose_step(struct rows *rows, const struct step *step);

/* DNN 1.x's own layout: a row for each task, whole microseconds, and 0 for a time that has not come yet. */
void vendor_draw_task(struct rows *rows, const struct task *task);
