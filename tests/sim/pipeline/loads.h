// The shapes that users' programs have.
#pragma once

#include "options.h"
#include "runtime.h"

namespace sim::pipeline
{
// Starts the cameras, and returns when every frame is finished or dropped. Load::Camera needs no runtime.
void run_load(const Options &chosen, Runtime *linked);
} // namespace sim::pipeline
