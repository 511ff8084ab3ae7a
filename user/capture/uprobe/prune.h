/*
 * Removes the branches of a filled template that its recipe never takes. The verifier then has much less to
 * read, and a kernel with no JIT has less to interpret at each hit.
 */
#pragma once

#include <linux/bpf.h>
#include <stddef.h>

/* Returns the new count. Like our templates, the program may not call a function of its own. */
size_t prune_program(struct bpf_insn *code, size_t count);
