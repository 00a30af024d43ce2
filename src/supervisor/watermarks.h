/* Peaks of memory that no look has seen.
 *
 * The kernel keeps a high-water mark for each process, and hands the highest mark of a process and of the
 * children that it waited for to whoever reaps it. A mark includes mapped files, which do not count. But the
 * journal tells which files were mapped, and a process has held at least its mark less all of those.
 *
 * Every doubt raises the allowance for files, so a peak may be missed but is never made up. */
#pragma once

#include "supervisor/space.h"

struct followed {
        pid_t pid;
        unsigned threads;
        struct space *space;
};

struct watermarks {
        struct journal journal;
        const struct holdings *holdings;
        uint64_t readings;
        uint64_t error; /* of the kernel's counts */
        struct arena arena;
        LIST(struct followed) processes;

        /* Since the tree was last empty. */
        uint64_t ended_files; /* the largest allowance of a process that has ended or changed its program */
        bool is_blind;        /* the journal has a gap */
};

/* Before the first worker starts. */
void watermarks_start(struct watermarks *marks, const struct holdings *holdings, uint64_t processors);

/* These return how much memory of its own some process has held at least, if that is above `limit`, and else
 * 0. The first wants a fresh sample with memory, and must see every sample. */
uint64_t watermarks_of_living(struct watermarks *marks, const struct sample *sample, uint64_t limit);
uint64_t watermarks_of_reaped(struct watermarks *marks, const struct rusage *usage, uint64_t limit);

void watermarks_release(struct watermarks *marks);
