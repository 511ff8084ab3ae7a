/* Where a Python command may load the runtime from. It does so at an import, so no ELF file tells. */
#pragma once

#include "lib/base/common.h"

/* Whether this word of a command is an interpreter, or a script whose "#!" line names one. */
bool is_python_program(const char *word);

/* Visits the folders of its packages, and the libraries and folders that its script names in strings. */
typedef void python_path_visitor(void *context, const char *path, bool is_folder);
void python_paths_visit(char *const *command, python_path_visitor *visit, void *context);
