/* All that has ever been mapped in one address space.
 *
 * A forked process goes on sharing its parent's until it executes a program. That is exact after vfork, and
 * otherwise errs on the side of more files. */
#pragma once

#include "supervisor/holdings.h"
#include "supervisor/journal.h"

#define UNBOUNDED UINT64_MAX

struct mapped_file {
        const char *name;
        uint64_t start, size; /* of its largest mapping */
        uint64_t total;       /* of its mappings, without those that lie within the largest */
        uint64_t mappings;
        bool is_shared, is_program;
        bool is_memory; /* the tree's own */
};

struct space {
        unsigned users;
        uint64_t reading; /* of the journal, in which it began */
        struct arena arena;
        LIST(struct mapped_file) files;
        bool has_too_many;
};

void space_note_file(struct space *space, const struct journal_entry *entry, const struct holdings *holdings);

/* The most that files can have added to its resident size, or UNBOUNDED. `since` is the launch's start. */
uint64_t space_files(const struct space *space, uint64_t since);
