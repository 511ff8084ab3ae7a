/* The probes, as data: which function of which library, and what to fetch there. */
#pragma once

#include "lib/base/common.h"
#include "recipe.h"

/* What a file is to the runtime. It is known by its symbols, not its name. */
enum role {
    ROLE_DNN1 = 1 << 0,
    ROLE_HBRT = 1 << 1,
    ROLE_CNN_INTF = 1 << 2,
    ROLE_OPERATORS = 1 << 3,
    ROLE_UCP_DNN = 1 << 4,
    ROLE_UCP = 1 << 5,
    ROLE_LIBBPU = 1 << 6,
};

/* A process with one of these can make tasks. */
#define RUNTIME_ROLES (ROLE_DNN1 | ROLE_UCP_DNN | ROLE_UCP)

struct role_row {
    enum role role;
    const char *library; /* how its file's name usually starts; NULL if it can be any */
    const char *marker;  /* a glob for a function that it defines */
    enum role needed_by;
    const char *lacking; /* what a process of `needed_by` loses without it */
};

enum wanted_source {
    WANT_NOTHING,
    WANT_ARGUMENT,
    WANT_RESULT,
    WANT_SAVED,
    WANT_ADDRESS,
    WANT_TASK_OFFSET
};

/* Take the source, then `loads` times add an offset and read a word. */
struct wanted {
    uint8_t source;
    uint8_t number; /* of the argument or saved value, from 1 */
    bool is_int;    /* only the low 32 bits count */
    uint8_t loads;
    int16_t offset[FETCH_LOADS - 1];
};

struct wants {
    struct wanted value[EVENT_VALUES], save[SAVED_VALUES], data;
    enum data_kind data_kind;
    uint16_t data_size;
    bool silent;
};

enum probe_place {
    ON_ENTRY,
    AROUND_API_CALL, /* C functions that nothing unwinds through, so a return probe will do */
    AROUND_FUNCTION, /* never a return probe: an exception through one aborts the program */
    BEFORE_CALLS_TO, /* the library's own calls of an imported function */
    AROUND_CALLS_TO,
};

struct probe_row {
    unsigned roles;
    const char *symbol; /* a glob */
    enum probe_place place;
    enum event_type type;
    const char *lacking; /* what is lost without it; NULL if many builds never had it */
    struct wants before, after;
};

extern const struct role_row role_rows[];
extern const size_t role_row_count;
extern const struct probe_row probe_rows[];
extern const size_t probe_row_count;

/* For functions that only the running program can point to. */
extern const struct probe_row callback_row, user_function_row, tail_calling_user_function_row;

/* It begins by loading the operator's task, which gives that private offset. */
#define TASK_OFFSET_WITNESS "_ZNK5hobot3ucp5UCPOp7GetOpIdEv"

bool has_runtime_file_name(const char *path);
const char *generation_name(unsigned roles);
/* The roles of a file that has the markers of `roles`. */
unsigned settle_roles(unsigned roles);

bool symbol_matches(const char *glob, const char *name);
/* _FORTIFY_SOURCE turns read() into __read_chk(), with the same first arguments. */
bool is_same_import(const char *callee, const char *wanted);
