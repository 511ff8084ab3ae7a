#pragma once

#include "model/source.h"

extern const struct source functions_source;
