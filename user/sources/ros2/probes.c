/* The arguments and offsets here are the same in Foxy, Humble and Jazzy. */
#include "sources/ros2/ros2.h"

enum role {
    ROLE_RMW = 1 << 0,
    ROLE_TRACETOOLS = 1 << 1,
};

/* By name, because the DDS library that the first one calls defines the same functions. */
static const struct library_row libraries[] = {
    {ROLE_RMW, .file = "librmw_implementation.so"},
    {ROLE_TRACETOOLS, .file = "libtracetools.so"},
};

/* clang-format off */
/* Of a publisher, a subscription or a service. Each event copies it, since a handle's address is used again. */
#define NAME_OF_HANDLE      TEXT(AT(1, 16))
#define IN_MESSAGE(offset)  {OPERAND_SAVED, 1, false, 1, {offset}}
#define IN_LOAN(offset)     {OPERAND_SAVED, 1, false, 2, {0, offset}}

#define PUBLISH(name, lacking, ...) \
    {ROLE_RMW, name, AROUND_API_CALL, EVENT_PUBLISH, lacking, {.value = {ARG(1), __VA_ARGS__}, NAME_OF_HANDLE}, \
     .after = {.value = {RESULT}}}
/* A take fills in three arguments, and a row can save only two. */
#define TAKE(name, lacking, ...) \
    {ROLE_RMW, name, AROUND_API_CALL, EVENT_TAKE, lacking, {.value = {ARG(1)}, .save = {ARG(3), ARG(4)}, NAME_OF_HANDLE}, \
     .after = {.value = {RESULT, AT_SAVED(1)}, BYTES(sizeof(struct message_info), SAVED(2))}}, \
    {ROLE_RMW, name, AROUND_API_CALL, EVENT_TAKEN_MESSAGE, .before = {.save = {ARG(2)}, .silent = true}, \
     .after = {.value = {RESULT, __VA_ARGS__}}}

static const struct probe_row rows[] = {
    PUBLISH("rmw_publish", "published messages are not seen", AT(2, 0), AT(2, 8)),
    PUBLISH("rmw_publish_loaned_message", NULL, AT(2, 0), AT(2, 8)),
    PUBLISH("rmw_publish_serialized_message", NULL, NOTHING),
    TAKE("rmw_take_with_info", "received messages are not seen", IN_MESSAGE(0), IN_MESSAGE(8)),
    TAKE("rmw_take_loaned_message_with_info", NULL, IN_LOAN(0), IN_LOAN(8)),
    TAKE("rmw_take_serialized_message_with_info", NULL, NOTHING),
    {ROLE_RMW, "rmw_wait", AROUND_API_CALL, EVENT_WAIT, .after = {.value = {RESULT}}},
    {ROLE_RMW, "rmw_take_request", ON_ENTRY, EVENT_TAKE_REQUEST, .before = {NAME_OF_HANDLE}},
    {ROLE_RMW, "rmw_create_node", ON_ENTRY, EVENT_CREATE_NODE, .before = {TEXT(ARG(2))}},

    {ROLE_TRACETOOLS, "ros_trace_callback_start", ON_ENTRY, EVENT_CALLBACK_START, .before = {.value = {ARG(1), INT_ARG(2)}}},
    {ROLE_TRACETOOLS, "ros_trace_callback_end", ON_ENTRY, EVENT_CALLBACK_END, .before = {.value = {ARG(1)}}},
};
/* clang-format on */

const struct probe_set ros2_probes = {libraries, COUNT_OF(libraries), .rows = rows,
                                      .row_count = COUNT_OF(rows)};
