/* The memory of a tree that cannot be read back from disk, with each page counted once.
 *
 * Besides what the processes map, that is the sandbox's own file systems in memory, and what the tree has
 * made elsewhere: memfds, System V segments, and files in a tmpfs of the host. */
#pragma once

#include "supervisor/protocol.h"
#include "supervisor/sample.h"

/* A file or a System V segment. */
struct holding {
        dev_t device; /* 0 for a segment */
        ino_t inode;
        uint64_t bytes;
        const char *path; /* by which it is found again once nobody has it open; NULL if it has none */
};

typedef LIST(struct holding) holding_list;

struct store {
        int fd;
        dev_t device;
        uint64_t used_before; /* by Cloche's own files */
};

struct holdings {
        bool sandboxed;
        uint64_t since;
        struct arena arena;
        LIST(struct store) stores;
        struct holding input; /* the copy that --stdin gives is in memory too, but the tree has not made it */

        /* From the last search. */
        struct arena found_arena;
        holding_list found;
        uint64_t found_bytes, next_search, host_shared;
        bool is_stale; /* the last count did without a search */
};

/* Before the first worker starts. */
void holdings_start(struct holdings *holdings, const struct supervisor_order *order, uint64_t since);

void holdings_release(struct holdings *holdings);

bool is_in_store(const struct holdings *holdings, dev_t device);

/* What the sandbox's own file systems have gained, and whether one has no room left. */
uint64_t holdings_in_stores(const struct holdings *holdings);
bool holdings_fill_a_store(const struct holdings *holdings);

/* The memory in files and segments. The search for them is repeated only with `afresh`, when the host's
 * shared memory has grown, or when the last one is old. */
uint64_t holdings_in_files(struct holdings *holdings, const struct sample *sample, bool afresh);

/* The memory that the processes map, apart from those files and segments. Slow. */
uint64_t holdings_in_processes(const struct holdings *holdings, const struct sample *sample);
