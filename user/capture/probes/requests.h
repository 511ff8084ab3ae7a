/*
 * Finds where a file makes one request of ioctl. A uprobe costs a trap whatever the request is, and nearly
 * every program calls ioctl, so only files whose code has the request's number get one.
 */
#pragma once

#include "capture/disasm/listing.h"

/* Whether the file imports `symbol`, and its code has the number. */
bool requests_are_made(const struct disasm *disasm, const char *symbol, uint32_t request);
/* The places that may be calls of the import `symbol`. They are not checked to be instructions. */
address_array requests_find_calls(const struct disasm *disasm, const char *symbol);
/* Whether the code just before the call sets its second argument to some other number. */
bool request_is_other(const struct disasm *disasm, const listing *list, const struct instruction *call,
                      uint32_t request);
