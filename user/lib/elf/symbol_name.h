/* Comparing the names of symbols. The agent uses this too. */
#pragma once

#include <stdbool.h>

bool symbol_matches(const char *glob, const char *name);
/* _FORTIFY_SOURCE turns read() into __read_chk(), with the same first arguments. */
bool is_same_import(const char *callee, const char *wanted);
