#include "plan/trace.h"

#include <fcntl.h>
#include <sys/random.h>

#include "base/lookup.h"
#include "base/path.h"
#include "base/scoped.h"
#include "digest/content.h"

/* A position is a kind, followed by the hash of what it stands for. For a shown folder the hash's last bits
 * give way to the sandbox's number, so that one range holds all sandboxes that show the folder. */
enum kind {
        SHOWN,
        HIDDEN,
        CLAIMED,
};

#define POSITIONS_OF_KIND (INT64_C(1) << 60)
#define NUMBERS (INT64_C(1) << 24)

/* No grant can show the host's /proc, and Landlock's broker opens nothing of another process's. A host that
 * hides other users' processes leaves its root, which only a worker without namespaces can open. */
int trace_open(struct trace *trace, cloche_error *error)
{
        static const char *const candidates[] = { "/proc/1/cmdline", "/" };
        struct arena notes = { 0 };

        *trace = NO_TRACE;
        for (size_t i = 0; i < COUNT(candidates) && trace->file < 0; i++)
                if (!looked_up(&notes, (trace->file = open(candidates[i], O_RDONLY | O_CLOEXEC)) >= 0) &&
                    notes.trouble)
                        return fail_errno(error, "cannot learn of other launches");
        if (getrandom(&trace->number, sizeof trace->number, GRND_INSECURE) < 0)
                return fail_errno(error, "cannot get a random number");
        trace->number %= NUMBERS;
        return 0;
}

void trace_erase(const struct trace *trace)
{
        if (trace->file >= 0)
                fcntl(trace->file, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
}

/* A worker chooses the names of folders, and must not find two with one hash. */
static off_t position_of(enum kind kind, uint64_t first, uint64_t second, const char *text)
{
        const uint64_t numbers[] = { geteuid(), first, second };
        struct sha256_ctx state;
        uint64_t hash[SHA256_DIGEST_SIZE / sizeof(uint64_t)];

        sha256_init(&state);
        sha256_update(&state, sizeof numbers, (const uint8_t *)numbers);
        sha256_update(&state, strlen(text), (const uint8_t *)text);
        hash_finish(&nettle_sha256, &state, (uint8_t *)hash);
        return kind * POSITIONS_OF_KIND + (off_t)(*hash % POSITIONS_OF_KIND);
}

static off_t range_of_path(const char *folder)
{
        return position_of(SHOWN, 0, 0, folder) / NUMBERS * NUMBERS;
}

static off_t range_of_inode(const struct stat *status)
{
        return position_of(SHOWN, status->st_dev, status->st_ino, "") / NUMBERS * NUMBERS;
}

static off_t range_of_children(const char *parent)
{
        return position_of(SHOWN, 0, 1, parent) / NUMBERS * NUMBERS;
}

static void lock(const struct trace *trace, struct arena *arena, off_t position)
{
        const struct flock byte = { .l_type = F_RDLCK, .l_start = position, .l_len = 1 };

        if (trace->file >= 0)
                looked_up(arena, fcntl(trace->file, F_OFD_SETLK, &byte) == 0);
}

enum answer {
        FREE,
        LOCKED,
        DOUBTFUL, /* the call failed, or a lock that is no trace may hide others */
};

/* If several bytes of the range are locked, the kernel names any one of them. */
static enum answer find_lock(const struct trace *trace, off_t start, off_t size, off_t *position)
{
        struct flock range = { .l_type = F_WRLCK, .l_start = start, .l_len = size };

        if (trace->file < 0 || !size)
                return FREE;
        if (fcntl(trace->file, F_OFD_GETLK, &range) < 0)
                return DOUBTFUL;
        *position = range.l_start;
        return range.l_type == F_UNLCK ? FREE : range.l_len == 1 ? LOCKED : DOUBTFUL;
}

void trace_shown(const struct trace *trace, struct arena *arena, const char *folder, bool follows_folder)
{
        struct stat status;
        const bool has_inode = follows_folder && look_up(arena, folder, &status);

        lock(trace, arena, (has_inode ? range_of_inode(&status) : range_of_path(folder)) + trace->number);
}

void trace_shown_in(const struct trace *trace, struct arena *arena, const char *parent)
{
        lock(trace, arena, range_of_children(parent) + trace->number);
}

void trace_hidden(const struct trace *trace, struct arena *arena, const char *folder)
{
        lock(trace, arena, position_of(HIDDEN, trace->number, 0, folder));
}

/* Whether the sandbox with this number hides one of the folders. */
static bool hides_any(const struct trace *trace, uint64_t number, const string_list *folders)
{
        list_each (folder, folders)
                if (find_lock(trace, position_of(HIDDEN, number, 0, *folder), 1, &(off_t){ 0 }) == LOCKED)
                        return true;
        return false;
}

/* For the sandbox whose lock was `found`. One that has ended since seems to hide nothing, so that lock is
 * asked for again. All of a trace goes at once. */
static bool shows_way(const struct trace *trace, off_t start, off_t found, const string_list *way)
{
        return !hides_any(trace, (uint64_t)(found - start), way) &&
               find_lock(trace, found, 1, &(off_t){ 0 }) != FREE;
}

struct range {
        off_t start, size;
};

/* `way` leads from the folder in question up to the one whose range begins at `start`. */
static bool any_shows_way(const struct trace *trace, struct arena *arena, off_t start, const string_list *way)
{
        LIST(struct range) unasked = { 0 };

        list_add(arena, &unasked, { start, NUMBERS });
        while (unasked.count) {
                const struct range range = unasked.items[--unasked.count];
                off_t found = 0;
                const enum answer answer = find_lock(trace, range.start, range.size, &found);

                if (answer == FREE)
                        continue;
                if (answer == DOUBTFUL || shows_way(trace, start, found, way))
                        return true;
                list_add(arena, &unasked, { range.start, found - range.start });
                list_add(arena, &unasked, { found + 1, range.start + range.size - (found + 1) });
        }
        return arena->exhausted;
}

/* `folder` is one of `names`. A sandbox that hides one of those hides them all. */
static bool any_shows_name(const struct trace *trace, struct arena *arena, const char *folder,
                           const string_list *names)
{
        string_list way = { 0 };
        struct stat status;

        list_each (name, names)
                if (!same(*name, folder))
                        list_add(arena, &way, *name);
        for (; !same(folder, "/") && !arena->exhausted; folder = path_parent(arena, folder)) {
                list_add(arena, &way, folder);
                if (any_shows_way(trace, arena, range_of_path(folder), &way) ||
                    any_shows_way(trace, arena, range_of_children(path_parent(arena, folder)), &way) ||
                    (look_up(arena, folder, &status) &&
                     any_shows_way(trace, arena, range_of_inode(&status), &way)))
                        return true;
        }
        return arena->exhausted;
}

bool trace_finds_shown(const struct trace *trace, struct arena *arena, struct host_mounts *mounts,
                       const char *folder)
{
        if (find_lock(trace, SHOWN * POSITIONS_OF_KIND, POSITIONS_OF_KIND, &(off_t){ 0 }) == FREE)
                return false;

        const string_list names = host_names(mounts, arena, folder, ALL_NAMES);
        list_each (name, &names)
                if (any_shows_name(trace, arena, *name, &names))
                        return true;
        return arena->exhausted || arena->trouble;
}

void trace_claim(const struct trace *trace, struct arena *arena, const char *name)
{
        lock(trace, arena, position_of(CLAIMED, 0, 0, name));
}

bool trace_finds_claim(const struct trace *trace, const char *name)
{
        const off_t start = name ? position_of(CLAIMED, 0, 0, name) : CLAIMED * POSITIONS_OF_KIND;

        return find_lock(trace, start, name ? 1 : POSITIONS_OF_KIND, &(off_t){ 0 }) != FREE;
}
