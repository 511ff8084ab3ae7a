/* Which generation each runtime is, and where its probes would go. */
#pragma once

#include "app/doctor/inventory.h"
#include "app/doctor/sheet.h"

/* With `every_probe`, each probed instruction gets a line. */
void examine_runtimes(struct sheet *sheet, const runtime_array *runtimes, bool every_probe);
