/* What a board's owner sends us, so that we can see where our guesses are wrong. */
#pragma once

#include "app/doctor/sheet.h"
#include "capture/options.h"
#include "lib/base/output.h"

/* Captures the processes of `options`, adds what that showed to the sheet, and writes the archive. */
void bundle_write(struct output *output, struct sheet *sheet, const struct capture_options *options);
