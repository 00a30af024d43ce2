/* What the kernel writes down about the workers' processes and their mappings. It does so by itself, through
 * performance counters, so nothing is missed while the supervisor waits for a processor. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

struct journal {
        struct arena arena;
        size_t ring_size;
        int anchor;                                /* while it has rings */
        LIST(struct perf_event_mmap_page *) rings; /* one for each processor; none if the journal is closed */
};

enum journal_kind {
        JOURNAL_PROCESS, /* `parent` has forked */
        JOURNAL_THREAD,
        JOURNAL_PROGRAM,
        JOURNAL_END,  /* of a thread, or only of the entries about it: see journal_open */
        JOURNAL_FILE, /* a mapping was made or its rights were changed. Nothing tells of mremap or munmap */
};

struct journal_entry {
        enum journal_kind kind;
        pid_t pid, parent;
        uint64_t start, size;
        const char *name;
        dev_t device;
        bool is_shared, is_writable, is_executable;
};

/* Covers the later children of the calling thread, from their first exec on. The kernel stops following a
 * process that executes a set-id or unreadable program. If the host forbids counters, it stays closed. */
void journal_open(struct journal *journal, uint64_t processors);

/* Passes on the new entries in their order. Returns false if some were lost for want of room. */
bool journal_read(struct journal *journal, void (*note)(void *, const struct journal_entry *), void *context);

void journal_skip(struct journal *journal);
void journal_release(struct journal *journal);
