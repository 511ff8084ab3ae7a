#include "lib/system/ros.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"

#define COMMAND_LINE_LIMIT 8192

/* The value of a rule such as __node:=camera, which may have a node's old name and a colon before it. */
static const char *value_of_rule(const char *word, const char *start)
{
    const char *rule = strstr(word, start);

    return rule && (rule == word || rule[-1] == ':') ? rule + strlen(start) : NULL;
}

enum node_naming ros_node_name(pid_t pid, char name[ROS_NODE_NAME_SIZE])
{
    char line[COMMAND_LINE_LIMIT], *rest = line;
    const char *program = NULL, *node = NULL, *space = NULL;

    if (!proc_command_line(pid, line, sizeof(line)))
        return NODE_UNKNOWN;
    /* In ROS, the first rule that applies wins. */
    for (const char *word; (word = strsep(&rest, " "));) {
        if (!program || (text_starts_with(program, "python") && word[0] != '-'))
            program = basename(word);
        node = node ?: value_of_rule(word, "__node:=") ?: value_of_rule(word, "__name:=");
        space = space ?: value_of_rule(word, "__ns:=");
    }
    space = space && strcmp(space, "/") != 0 ? space : "";
    snprintf(name, ROS_NODE_NAME_SIZE, "%.60s%s%.60s", space, *space ? "/" : "", node ?: program ?: "");
    return node ? NODE_NAMED : NODE_AS_PROGRAM;
}

bool ros_node_matches(const char *wanted, const char *name)
{
    char *list = copy_text(wanted), *rest = list;
    bool matches = false;

    for (const char *item; !matches && (item = strsep(&rest, ", "));)
        matches = *item && strcmp(item + (*item == '/'),
                                  strchr(item, '/') ? name + (*name == '/') : basename(name)) == 0;
    free(list);
    return matches;
}

/* We do not fetch the variables from sudo's caller: they choose what code root runs, and that is for sudo to
 * allow. */
bool ros_explain_environment(const char *program)
{
    char line[COMMAND_LINE_LIMIT], *command = NULL;

    if (strcmp(basename(program), "ros2") != 0 || !getenv("SUDO_USER") ||
        (getenv("AMENT_PREFIX_PATH") && getenv("LD_LIBRARY_PATH")))
        return false;

    ssize_t size = read_small_file(line, sizeof(line), "/proc/self/cmdline");
    for (const char *word = line; word < line + size; word += strlen(word) + 1)
        append_shell_word(&command, word);
    say("ros2 needs ROS's environment, and sudo has removed it. In a shell that has sourced ROS's "
        "setup.bash, "
        "type:\n  sudo -E env \"PATH=$PATH\" \"LD_LIBRARY_PATH=$LD_LIBRARY_PATH\" "
        "\"PYTHONPATH=$PYTHONPATH\"%s",
        PRINTABLE(command ?: " bputraced ..."));
    free(command);
    return true;
}
