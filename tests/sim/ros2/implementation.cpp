// librmw_implementation.so. Each function ends in a jump to the DDS library's function of the same name.
#include <dlfcn.h>

#include "rmw.h"

static void *find(const char *name)
{
    static void *library = dlopen("librmw_sim_dds.so", RTLD_LAZY);
    return dlsym(library, name);
}

// NOLINTBEGIN(bugprone-macro-parentheses): lists of parameters and arguments
#define FORWARD(result, name, parameters, arguments)                                 \
    result name parameters                                                           \
    {                                                                                \
        static const auto function = reinterpret_cast<decltype(&name)>(find(#name)); \
        return function arguments;                                                   \
    }
// NOLINTEND(bugprone-macro-parentheses)
RMW_FUNCTIONS(FORWARD)
