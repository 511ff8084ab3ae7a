#pragma once

/* A C++ symbol or type name as written in the source, or any other name as it is. Free the result. */
char *demangle(const char *name);
