/* A program of the build. It prints the rows that the agent uses until a tracer sends its own. */
#include <stdio.h>

#include "capture/agent/table.h"

int main(void)
{
    return fwrite(agent_table(), agent_table_size(agent_table()), 1, stdout) != 1 || fflush(stdout) != 0;
}
