/* Paragraphs and table cells for a terminal. Control characters in users' text are escaped. */
#pragma once

#include <stdio.h>

#include "lib/base/common.h"

#define PAGE_WIDTH 80

/* Prints the text with word wrap, from `column` on; later lines start at `indent`. */
void print_folded(FILE *to, const char *text, size_t column, size_t indent);
/* The same after a label, for a text from malloc; nothing for NULL. */
void print_and_free(FILE *to, const char *label, char *text);
/* Prints it in exactly `width` columns, with the middle left out if need be. */
void print_cell(FILE *to, const char *text, size_t width);
size_t printed_width(const char *text);
