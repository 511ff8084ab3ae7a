/* UCP's operators. A BPU operator's call covers only its hand-over; a CPU operator's covers its work. */
#pragma once

#include "sources/bpu/ucp/ucp.h"

void ucp_take_operator_event(struct bpu_process *process, struct bpu_thread *thread,
                             const struct event *event);
/* It ends now. */
void ucp_end_operator(struct bpu_process *process, struct work *work);
