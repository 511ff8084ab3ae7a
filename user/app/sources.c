/* What is traced. A new source is one more line here. */
#include "sources/bpu/bpu.h"
#include "sources/camera/camera.h"
#include "sources/functions/functions.h"
#include "sources/marks/marks.h"
#include "sources/memory/memory.h"
#include "sources/ros2/ros2.h"

const struct source *const sources[] = {
    &bpu_source, &functions_source, &memory_source, &marks_source, &camera_source, &ros2_source, NULL};
_Static_assert(COUNT_OF(sources) <= SOURCE_LIMIT + 1, "raise SOURCE_LIMIT");
