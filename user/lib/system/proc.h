/* What /proc tells of other processes. It goes on working after a process's main thread has exited. */
#pragma once

#include <sys/types.h>

#include "lib/base/memory.h"

#define COMM_SIZE 16

typedef ARRAY(pid_t) pid_array;

/* Reads a small file as text, without a last line end. Returns its length or a negative errno. */
ssize_t read_small_file(char *text, size_t size, const char *path_format, ...) PRINTF_LIKE(3);

/* Each appends; false if there is no such process. */
bool proc_list_processes(pid_array *pids);
bool proc_list_threads(pid_t pid, pid_array *tids);
bool proc_list_descriptors(pid_t pid, pid_array *fds); /* but for 0 */

/* As ps shows it: 'R', 'S', 'T' and so on; 'X' if there is no such thread. */
char proc_state(pid_t tid);
/* A thread through which the process's memory and files can be reached; 0 once it has ended. */
pid_t proc_live_thread(pid_t pid);
/* The number after `key`, such as "PPid:", in the status of a process or thread; else -1. */
long proc_status_number(pid_t pid, const char *key);
/* The number by which a thread knows itself, which differs in a container; 0 if there is no such thread. */
uint32_t proc_inner_id(pid_t pid, pid_t tid);
bool proc_name(pid_t pid, char name[COMM_SIZE]);

/* From here to proc_open_mapped(), a read that stalls gives -ETIMEDOUT or false; see system/reader.h. */

/* Its arguments, joined by spaces. */
bool proc_command_line(pid_t pid, char *text, size_t size);
/* Returns the number of bytes, or a negative errno. Each variable ends in a NUL. */
ssize_t proc_read_environment(pid_t pid, char *to, size_t size);
/* Each returns the number of bytes, or a negative errno. The second is quicker, where no file is mapped. */
ssize_t proc_read_memory(pid_t pid, void *to, size_t size, uint64_t address);
ssize_t proc_read_stack(pid_t pid, void *to, size_t size, uint64_t address);

/* A mapping of a file. */
struct mapping {
    uint64_t start, end, offset;
    dev_t device;
    ino_t inode;
    const char *path; /* as the process sees it, without " (deleted)"; lasts only for the call */
};

/* The first visits only the executable ones. Each returns 0 or a negative errno. */
typedef void mapping_visitor(void *context, const struct mapping *mapping);
int proc_visit_code(pid_t pid, mapping_visitor *visit, void *context);
int proc_visit_files(pid_t pid, mapping_visitor *visit, void *context);
/* The contents of the mapped file, perhaps as a copy. To attach probes, see system/target_file.h. */
int proc_open_mapped(pid_t pid, const struct mapping *mapping);

/* Opens for reading, unless it is a device, FIFO or the like, whose opening can block or do harm. */
int open_regular(const char *path);
/* The same file once more. */
int reopen_for_reading(int fd);
int reopen_for_writing(int fd);
