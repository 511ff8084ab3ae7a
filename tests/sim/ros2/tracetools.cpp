// libtracetools.so, as it is built without LTTng.
#include "rmw.h"

void ros_trace_callback_start(const void *, bool)
{
}

void ros_trace_callback_end(const void *)
{
}
