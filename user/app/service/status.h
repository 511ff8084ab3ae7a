/* The answers to `bputraced status`. */
#pragma once

#include <stdio.h>

#include "app/service/figures.h"

void status_print_text(const struct figures *figures, FILE *to);
void status_print_json(const struct figures *figures, FILE *to);
