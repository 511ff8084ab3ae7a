/*
 * What the tracers want hooked. A hook's `wanted_by` has a bit for each table that has its row, and one for
 * each slot whose --probe names its function. A tracer gets only the events of its own table and slot.
 */
#pragma once

#include "channel.h"

#define TABLE_LIMIT 8
#define WANTED_BY_TABLE(index) (1U << (index))
#define WANTED_BY_SLOT(slot) (1U << (TABLE_LIMIT + (slot)))

/* The first is built in. The others are checked copies, and stay because hooks point to them. May be NULL. */
const struct agent_table *rows_table(size_t index);
/* Whether any tracer has --probe, and the slots whose --probe names the function with this key. */
bool rows_have_functions(void);
uint32_t rows_wanting_function(uint64_t key);
/* It rises whenever the libraries that are already hooked need another scan. */
uint32_t rows_generation(void);

/* Takes and applies what the tracers have sent, unless another thread is doing so. It keeps errno. */
void rows_update(void);
void rows_reset_in_child(void);
