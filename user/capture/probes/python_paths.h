/* Where a Python command may load the runtime from. Python loads it at an import, so no program file tells.
 */
#pragma once

#include "lib/base/common.h"

/* Whether one of its words is an interpreter or a script. */
bool is_python_command(char *const *command);

/* Visits the folders of its packages, and the libraries and folders that its script names in strings. */
typedef void python_path_visitor(void *context, const char *path, bool is_folder);
void python_paths_visit(char *const *command, python_path_visitor *visit, void *context);
