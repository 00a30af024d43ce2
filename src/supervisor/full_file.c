#include "supervisor/full_file.h"

#include <fts.h>
#include <sys/stat.h>

#include "supervisor/timesheet.h"

#define PATIENCE SECOND

static bool is_full(const struct stat *file, uint64_t limit, uint64_t since)
{
        return timespec_ns(file->st_ctim) >= since && (uint64_t)file->st_size == limit;
}

bool find_full_file(const struct supervisor_order *order, uint64_t since)
{
        return find_full_file_within(order, since, PATIENCE);
}

bool find_full_file_within(const struct supervisor_order *order, uint64_t since, uint64_t patience)
{
        scoped(arena_release) struct arena arena = { 0 };
        uint64_t deadline = effort_now() + patience;
        string_list places = { 0 };
        bool found = false;

        list_add(&arena, &places, order->private_directory);
        list_each (mount, &order->view)
                if (mount->writable && (mount->kind == MOUNT_SCRATCH || mount->kind == MOUNT_BIND))
                        list_add(&arena, &places, mount->target);
        /* The supervisor is in the worker's working directory. */
        if (!order->sandboxed)
                list_add(&arena, &places, ".");
        list_add(&arena, &places, NULL);

        FTS *walk = arena.exhausted ? NULL
                                    : fts_open((char *const *)places.items, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
        if (!walk)
                return false;
        for (FTSENT *entry; !found && effort_now() < deadline && (entry = fts_read(walk));)
                found = entry->fts_info == FTS_F &&
                        is_full(entry->fts_statp, order->limits[LIMIT_FILE_SIZE], since);
        fts_close(walk);
        return found;
}
