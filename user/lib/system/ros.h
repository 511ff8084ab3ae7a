/* What a process's command line and our own environment tell about ROS 2. */
#pragma once

#include "lib/system/proc.h"

#define ROS_NODE_NAME_SIZE 128

enum node_naming {
    NODE_UNKNOWN,
    NODE_AS_PROGRAM, /* its command line has no name, so this is the name of its program or script */
    NODE_NAMED,      /* by __node:=, as `ros2 launch` does. It has a slash only if it is in a namespace */
};

enum node_naming ros_node_name(pid_t pid, char name[ROS_NODE_NAME_SIZE]);
/* `wanted` is a comma list. A name in it that has no slash matches in any namespace. */
bool ros_node_matches(const char *wanted, const char *name);
/* Says what to type, and returns true, if `program` is ros2 and sudo has removed its environment. */
bool ros_explain_environment(const char *program);
