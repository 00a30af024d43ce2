#include "supervisor/space.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
        MOST_FILES = 1024,
};

static struct mapped_file *find_file(struct space *space, const char *name)
{
        const size_t count = space->files.count;

        list_each (file, &space->files)
                if (strcmp(file->name, name) == 0)
                        return file;
        if (count < MOST_FILES)
                list_add(&space->arena, &space->files,
                         (struct mapped_file){ .name = arena_string(&space->arena, name) });
        return space->files.count > count && !space->arena.exhausted ? &space->files.items[count] : NULL;
}

static bool is_own_memory(const struct journal_entry *entry, const struct holdings *holdings)
{
        const bool has_no_folder = after(entry->name, "/memfd:") || after(entry->name, "/SYSV");

        return entry->is_shared && entry->is_writable &&
               (has_no_folder || is_in_store(holdings, entry->device));
}

void space_note_file(struct space *space, const struct journal_entry *entry, const struct holdings *holdings)
{
        struct mapped_file *file = space->has_too_many ? NULL : find_file(space, entry->name);

        if (!file) {
                space->has_too_many = true;
                return;
        }
        file->mappings++;
        file->is_memory |= is_own_memory(entry, holdings);
        file->is_shared |= entry->is_shared;
        file->is_program |= entry->is_executable && !entry->is_shared;
        /* A loader maps a library whole, and then each of its parts over that. */
        if (entry->start >= file->start && entry->start + entry->size <= file->start + file->size)
                return;
        file->total += entry->size;
        if (entry->size > file->size) {
                file->start = entry->start;
                file->size = entry->size;
        }
}

/* mremap can stretch a mapping to the end of its file, and the journal does not tell. Databases do so with a
 * shared mapping of a file that they write, which may be shorter again by now. */
static uint64_t longest_mapping(const struct mapped_file *file, uint64_t since)
{
        struct statx status;

        if (file->name[0] != '/')
                return file->size;
        if (statx(AT_FDCWD, file->name, AT_STATX_DONT_SYNC, STATX_SIZE | STATX_CTIME, &status) < 0)
                return UNBOUNDED;

        const bool has_changed =
                (uint64_t)status.stx_ctime.tv_sec * SECOND + status.stx_ctime.tv_nsec >= since;
        return file->is_shared && has_changed ? UNBOUNDED : MAX(file->size, status.stx_size);
}

static uint64_t allowance_for(const struct mapped_file *file, uint64_t since)
{
        uint64_t bytes;

        /* A page of the tree's own counts once, but is resident once for each mapping. */
        if (file->is_memory)
                return file->mappings > 1 ? UNBOUNDED : 0;
        if (file->is_program)
                return file->total;
        return __builtin_mul_overflow(file->mappings, longest_mapping(file, since), &bytes) ? UNBOUNDED
                                                                                            : bytes;
}

uint64_t space_files(const struct space *space, uint64_t since)
{
        uint64_t bytes = 0;

        if (space->has_too_many)
                return UNBOUNDED;
        list_each (file, &space->files)
                if (__builtin_add_overflow(bytes, allowance_for(file, since), &bytes))
                        return UNBOUNDED;
        return bytes;
}
