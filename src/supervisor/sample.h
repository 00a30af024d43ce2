/* One look at the worker's tree, through /proc. */
#pragma once

#include "base/cpus.h"
#include "supervisor/descendants.h"

struct sample {
        struct arena arena;
        pid_list pids;
        uint64_t threads;
        uint64_t cpu_ns;         /* of those that have ended too */
        uint64_t resident_bytes; /* cheap, and too high: shared pages count for each process */
};

void sample_take(struct sample *sample);
void sample_release(struct sample *sample);

/* What the sandbox's directories in memory hold. */
uint64_t sample_files_in_memory(void);

/* The memory that cannot be read back from disk, with each shared page counted once. Slow. */
uint64_t sample_memory(const struct sample *sample, uint64_t files_in_memory);

/* Takes back the threads that have moved to other processors. */
void sample_confine_threads(struct sample *sample, const cpu_set_t *cpus);

/* The number that follows `key` in one of the kernel's tables, or 0. */
uint64_t number_after(const char *text, const char *key);

/* As read_setting, for a file in the process's directory of /proc. */
int read_about(pid_t pid, const char *file, char *text, size_t size);
