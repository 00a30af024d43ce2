#include "supervisor/journal.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

#include "base/scoped.h"
#include "supervisor/counters.h"

enum {
        /* The start of a small program takes about 4 KiB. */
        SMALLEST_RING = 32 * 1024,
        LARGEST_RING = 256 * 1024,
        ALL_RINGS = 1024 * 1024,
        LARGEST_RECORD = PATH_MAX + 128,
        /* Every fork copies the counter of each processor. */
        MOST_PROCESSORS = 256,
};

/* Only a fork has a parent, and only a mapping has what follows that. Each record ends with its time. */
union record {
        struct {
                struct perf_event_header header;
                pid_t pid, parent;
                uint64_t start, size, offset;
                uint32_t major, minor;
                uint64_t inode, generation;
                uint32_t rights, flags;
                char name[PATH_MAX];
        };
        char bytes[LARGEST_RECORD];
};

/* Rings count as the user's locked memory, which other programs need too. */
static size_t choose_ring_size(uint64_t processors)
{
        size_t size = LARGEST_RING;

        while (size > MAX(SMALLEST_RING, (size_t)getpagesize()) && size * processors > ALL_RINGS)
                size /= 2;
        return size;
}

static size_t mapped_size(const struct journal *journal)
{
        return (size_t)getpagesize() + journal->ring_size;
}

/* The mapping keeps the counter open. */
static int add_ring(struct journal *journal, int processor)
{
        const struct perf_event_attr attributes = {
                .config = PERF_COUNT_SW_DUMMY,
                .sample_type = PERF_SAMPLE_TIME,
                .sample_id_all = true,
                .use_clockid = true,
                .clockid = CLOCK_MONOTONIC,
                .inherit = true,
                .disabled = true,
                .enable_on_exec = true,
                .task = true,
                .comm = true,
                .mmap = true,
                .mmap2 = true,
                .mmap_data = true,
        };
        scoped_fd int counter = open_counter(attributes, 0, processor);

        TRY(counter);
        void *ring = mmap(NULL, mapped_size(journal), PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
        if (ring != MAP_FAILED)
                list_add(&journal->arena, &journal->rings, ring);
        errno = ENOMEM;
        return journal->rings.count > (size_t)processor ? 0 : -1;
}

/* An inherited counter can have a ring only if it is bound to a processor. The kernel refuses the first
 * number that no processor can ever have. */
void journal_open(struct journal *journal, uint64_t processors)
{
        int processor = 0;

        journal->ring_size = choose_ring_size(processors);
        while (processor <= MOST_PROCESSORS && add_ring(journal, processor) == 0)
                processor++;

        const bool covers_all = processor && processor <= MOST_PROCESSORS && errno == EINVAL;
        journal->anchor = covers_all ? open_anchor() : -1;
        if (journal->anchor < 0)
                journal_release(journal);
}

static uint64_t unread(const struct perf_event_mmap_page *ring)
{
        return __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) - ring->data_tail;
}

static void consume(struct perf_event_mmap_page *ring, uint64_t size)
{
        __atomic_store_n(&ring->data_tail, ring->data_tail + size, __ATOMIC_RELEASE);
}

static void peek(const struct perf_event_mmap_page *ring, size_t offset, void *copy, size_t size)
{
        const char *data = (const char *)ring + ring->data_offset;
        const size_t start = (ring->data_tail + offset) % ring->data_size;
        const size_t first = MIN(size, ring->data_size - start);

        memcpy(copy, data + start, first);
        memcpy((char *)copy + first, data, size - first);
}

static size_t next_size(const struct perf_event_mmap_page *ring)
{
        struct perf_event_header header;

        peek(ring, 0, &header, sizeof header);
        return header.size;
}

static struct perf_event_mmap_page *find_earliest(const struct journal *journal)
{
        struct perf_event_mmap_page *earliest = NULL;
        uint64_t least = NEVER, time;

        list_each (ring, &journal->rings) {
                if (!unread(*ring))
                        continue;
                peek(*ring, next_size(*ring) - sizeof time, &time, sizeof time);
                if (time < least) {
                        least = time;
                        earliest = *ring;
                }
        }
        return earliest;
}

/* Shared memory without a name shows as /dev/zero. */
static bool is_anonymous(const char *name)
{
        static const char *const names[] = { "//anon", "[heap]", "[stack]", "/dev/zero",
                                             "/dev/zero (deleted)" };

        for (size_t i = 0; i < COUNT(names); i++)
                if (strcmp(name, names[i]) == 0)
                        return true;
        return false;
}

/* Returns false if the record is of no use. */
static bool translate(const union record *record, struct journal_entry *entry)
{
        *entry = (struct journal_entry){ .pid = record->pid };
        switch (record->header.type) {
        case PERF_RECORD_FORK:
                entry->kind = record->parent == record->pid ? JOURNAL_THREAD : JOURNAL_PROCESS;
                entry->parent = record->parent;
                return true;
        case PERF_RECORD_COMM:
                entry->kind = JOURNAL_PROGRAM;
                return record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
        case PERF_RECORD_EXIT:
                entry->kind = JOURNAL_END;
                return true;
        case PERF_RECORD_MMAP2:
                entry->kind = JOURNAL_FILE;
                entry->start = record->start;
                entry->size = record->size;
                entry->name = record->name;
                entry->device = makedev(record->major, record->minor);
                entry->is_writable = record->rights & PROT_WRITE;
                entry->is_shared = record->flags & MAP_SHARED;
                entry->is_executable = record->rights & PROT_EXEC;
                return !is_anonymous(record->name);
        default:
                return false;
        }
}

bool journal_read(struct journal *journal, void (*note)(void *, const struct journal_entry *), void *context)
{
        /* This covers all that is there now, and busy workers cannot keep the reader for longer. */
        const size_t most = journal->rings.count * journal->ring_size;

        for (size_t done = 0; done < most && find_earliest(journal);) {
                /* Search again. The first search may have passed a ring just before it got a record, such as
                 * a fork, that is earlier than the one found. */
                struct perf_event_mmap_page *ring = find_earliest(journal);
                const size_t size = next_size(ring);
                union record record;
                struct journal_entry entry;

                /* The kernel reports a loss only with the next record that fits, which may never come. */
                if (unread(ring) + 2 * (size_t)LARGEST_RECORD > journal->ring_size)
                        return false;
                peek(ring, 0, &record, MIN(size, sizeof record));
                consume(ring, size);
                done += size;
                if (translate(&record, &entry))
                        note(context, &entry);
        }
        return true;
}

void journal_skip(struct journal *journal)
{
        list_each (ring, &journal->rings)
                consume(*ring, unread(*ring));
}

void journal_release(struct journal *journal)
{
        if (journal->rings.count)
                close_fd(&journal->anchor);
        list_each (ring, &journal->rings)
                munmap(*ring, mapped_size(journal));
        arena_release(&journal->arena);
        *journal = (struct journal){ 0 };
}
