/* One look at a tree of processes, through /proc. */
#pragma once

#include <sys/resource.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "supervisor/descendants.h"

/* Sizes are in bytes. */
struct process {
        pid_t pid, parent;
        pid_t speaker;  /* a live thread, since /proc shows no memory or descriptors for one that has ended */
        bool vanishing; /* it went during the look, so its parent may already count it; the figures are old */
        bool ignores_children;
        bool is_copy; /* it has not executed a program since it was forked */
        uint64_t born, threads;
        uint64_t own_ns, user_ticks, system_ticks;
        uint64_t children_ns; /* of those that it has waited for */
        uint64_t owed_ns;     /* of its children that were seen to end, waited for or not; see timesheet.h */
        uint64_t faults, children_faults;
        uint64_t resident; /* 0 for a zombie */

        /* Only in a sample with memory. */
        bool has_exited;    /* it holds none now; these figures and `faults` are from when it last did */
        uint64_t anonymous; /* with what is swapped out */
        uint64_t inherited; /* at most so much of that was made by the process that it is a copy of */
        uint64_t shared;
        uint64_t mapped;     /* of files on disk */
        uint64_t high_water; /* the most that was ever resident, mapped files included */
};

struct sample {
        struct arena arena;
        LIST(struct process) processes; /* in the order of their ids */
        bool is_still; /* nothing had run since the sample before, so no child was born behind the walk */
};

/* `before` is the last sample of the same tree, or an empty one. */
void sample_take(struct sample *sample, const struct sample *before, struct lineage lineage,
                 bool with_memory);
void sample_release(struct sample *sample);

/* NULL if it is not there. */
struct process *sample_find(const struct sample *sample, pid_t pid);

/* The same process in another sample, or NULL. */
struct process *sample_match(const struct sample *sample, const struct process *process);

/* Whether none of its processes has run or ended since the sample. It costs one call for each process. */
bool sample_is_current(const struct sample *sample);

/* The number of threads that the sample counted, and the list of those that its processes have now. */
uint64_t sample_thread_count(const struct sample *sample);
pid_list sample_threads(struct arena *arena, const struct sample *sample);

/* Moves threads back to `cpus` if they have chosen other processors. */
void sample_confine_threads(const struct sample *sample, const cpu_set_t *cpus);

/* The number that follows `key` in one of the kernel's tables, or 0. */
uint64_t number_after(const char *text, const char *key);

/* As read_setting, for a file in the process's directory of /proc. */
int read_about(pid_t pid, const char *file, char *text, size_t size);

/* The unit of the processor times in /proc. */
uint64_t tick_ns(void);

/* By how much `a` is above `b`, or 0. */
static inline uint64_t excess(uint64_t a, uint64_t b)
{
        return a > b ? a - b : 0;
}
