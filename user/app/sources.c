/* What is traced. A new source is one more line here. */
#include "sources/bpu/bpu.h"
#include "sources/functions/functions.h"

const struct source *const sources[] = {&bpu_source, &functions_source, NULL};
_Static_assert(COUNT_OF(sources) <= SOURCE_LIMIT + 1, "raise SOURCE_LIMIT");
