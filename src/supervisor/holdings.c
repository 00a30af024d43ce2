#include "supervisor/holdings.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/path.h"

#define SEARCH_PERIOD (100 * MILLISECOND)

enum {
        /* About what the kernel needs for an empty file. */
        BYTES_PER_INODE = 1024,
        BYTES_PER_BLOCK = 512,
        NOTABLE_GROWTH = 1024 * 1024,
};

/* The columns of /proc/sysvipc/shm. */
enum {
        SEGMENT_ID = 1,
        SEGMENT_CREATOR = 4,
        SEGMENT_RESIDENT = 14,
        SEGMENT_SWAPPED,
        SEGMENT_COLUMNS,
};

static uint64_t used_in(int store)
{
        struct statfs status;

        if (fstatfs(store, &status) < 0)
                return 0;
        return (status.f_blocks - status.f_bfree) * (uint64_t)status.f_bsize +
               (status.f_files - status.f_ffree) * BYTES_PER_INODE;
}

bool is_in_store(const struct holdings *holdings, dev_t device)
{
        list_each (store, &holdings->stores)
                if (store->device == device)
                        return true;
        return false;
}

static bool shows_own_store(const struct supervisor_order *order, const struct mount *mount)
{
        if (mount->kind != MOUNT_SCRATCH && !(mount->kind == MOUNT_PRIVATE && order->private_in_memory))
                return false;
        for (const struct mount *later = mount + 1; later < order->view.items + order->view.count; later++)
                if (path_below(mount->target, later->target))
                        return false;
        return true;
}

void holdings_start(struct holdings *holdings, const struct supervisor_order *order, uint64_t since)
{
        struct stat status;

        *holdings = (struct holdings){ .sandboxed = order->sandboxed, .since = since };
        if (order->command.fds[STDIN_FILENO] >= 0 && fstat(order->command.fds[STDIN_FILENO], &status) == 0 &&
            S_ISREG(status.st_mode))
                holdings->input = (struct holding){ .device = status.st_dev, .inode = status.st_ino };
        list_each (mount, &order->view) {
                if (!shows_own_store(order, mount) || stat(mount->target, &status) < 0 ||
                    is_in_store(holdings, status.st_dev))
                        continue;
                int fd = open(mount->target, O_PATH | O_CLOEXEC);
                list_add(&holdings->arena, &holdings->stores,
                         (struct store){ fd, status.st_dev, used_in(fd) });
        }
}

void holdings_release(struct holdings *holdings)
{
        list_each (store, &holdings->stores)
                close_fd(&store->fd);
        arena_release(&holdings->arena);
        arena_release(&holdings->found_arena);
}

uint64_t holdings_in_stores(const struct holdings *holdings)
{
        uint64_t stored = 0;

        list_each (store, &holdings->stores)
                stored += excess(used_in(store->fd), store->used_before);
        return stored;
}

bool holdings_fill_a_store(const struct holdings *holdings)
{
        struct statfs status;

        list_each (store, &holdings->stores)
                if (fstatfs(store->fd, &status) == 0 &&
                    ((status.f_blocks && !status.f_bfree) || (status.f_files && !status.f_ffree)))
                        return true;
        return false;
}

static int compare_holdings(const void *a, const void *b)
{
        const struct holding *first = a, *second = b;

        if (first->device != second->device)
                return first->device < second->device ? -1 : 1;
        return (first->inode > second->inode) - (first->inode < second->inode);
}

static bool is_input(const struct holdings *holdings, dev_t device, ino_t inode)
{
        return holdings->input.device == device && holdings->input.inode == inode;
}

static bool was_found(const struct holdings *holdings, dev_t device, ino_t inode)
{
        return holdings->found.count &&
               bsearch(&(struct holding){ .device = device, .inode = inode }, holdings->found.items,
                       holdings->found.count, sizeof(struct holding), compare_holdings);
}

struct search {
        const struct holdings *holdings;
        struct arena arena;
        holding_list found;
};

/* A file that was there before is charged to whoever made it. Old kernels give no date of birth. */
static bool is_new(const struct statx *file, uint64_t since)
{
        if (!(file->stx_mask & STATX_BTIME))
                return file->stx_nlink == 0;
        return (uint64_t)file->stx_btime.tv_sec * SECOND + file->stx_btime.tv_nsec >= since;
}

static void consider_descriptor(struct search *search, const char *link)
{
        char path[PATH_MAX] = "";
        struct statfs system;
        struct statx file;
        struct stat access;

        if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_BTIME, &file) < 0 ||
            !S_ISREG(file.stx_mode) || file.stx_dev_major || !is_new(&file, search->holdings->since))
                return;

        dev_t device = makedev(0, file.stx_dev_minor);
        if (is_in_store(search->holdings, device) || is_input(search->holdings, device, file.stx_ino) ||
            statfs(link, &system) < 0 || (system.f_type != TMPFS_MAGIC && system.f_type != HUGETLBFS_MAGIC))
                return;
        /* A named file that the tree only reads is somebody else's. The link's mode says how it is open. */
        if (file.stx_nlink && (lstat(link, &access) < 0 || !(access.st_mode & S_IWUSR) ||
                               readlink(link, path, sizeof path - 1) < 0))
                return;
        list_add(&search->arena, &search->found,
                 (struct holding){ device, file.stx_ino, file.stx_blocks * BYTES_PER_BLOCK,
                                   *path ? arena_string(&search->arena, path) : NULL });
}

static void search_descriptors(struct search *search, pid_t pid)
{
        char link[64 + NAME_MAX];
        int length = snprintf(link, sizeof link, "/proc/%d/fd/", pid);
        scoped_dir DIR *descriptors = opendir(link);

        for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
                snprintf(link + length, sizeof link - (size_t)length, "%s", entry->d_name);
                if (entry->d_name[0] != '.')
                        consider_descriptor(search, link);
        }
}

static void search_closed_files(struct search *search)
{
        struct stat file;

        list_each (old, &search->holdings->found)
                if (old->path && lstat(old->path, &file) == 0 && file.st_dev == old->device &&
                    file.st_ino == old->inode)
                        list_add(&search->arena, &search->found,
                                 (struct holding){ old->device, old->inode,
                                                   (uint64_t)file.st_blocks * BYTES_PER_BLOCK,
                                                   arena_string(&search->arena, old->path) });
}

/* A sandbox sees only its own segments. */
static void search_segments(struct search *search, const struct sample *sample)
{
        scoped_buffer struct buffer text = { 0 };

        if (read_file("/proc/sysvipc/shm", 64 * MIB, &text, NULL) < 0 || !text.size)
                return;
        for (char *at = text.data; (at = strchr(at, '\n')) && *++at;) {
                uint64_t columns[SEGMENT_COLUMNS];

                for (int i = 0; i < SEGMENT_COLUMNS; i++)
                        columns[i] = strtoull(at, &at, 10);
                if (search->holdings->sandboxed || sample_find(sample, (pid_t)columns[SEGMENT_CREATOR]) ||
                    was_found(search->holdings, 0, columns[SEGMENT_ID]))
                        list_add(&search->arena, &search->found,
                                 (struct holding){ .inode = columns[SEGMENT_ID],
                                                   .bytes = columns[SEGMENT_RESIDENT] +
                                                            columns[SEGMENT_SWAPPED] });
        }
}

static void search_all(struct holdings *holdings, const struct sample *sample)
{
        struct search search = { .holdings = holdings };
        size_t kept = 0;

        list_each (process, &sample->processes)
                search_descriptors(&search, process->speaker);
        search_closed_files(&search);
        search_segments(&search, sample);
        list_sort(&search.found, compare_holdings);
        holdings->found_bytes = 0;
        list_each (holding, &search.found)
                if (!kept || compare_holdings(holding, &search.found.items[kept - 1])) {
                        holdings->found_bytes += holding->bytes;
                        search.found.items[kept++] = *holding;
                }
        search.found.count = kept;
        arena_release(&holdings->found_arena);
        holdings->found_arena = search.arena;
        holdings->found = search.found;
}

uint64_t holdings_in_files(struct holdings *holdings, const struct sample *sample, bool afresh)
{
        uint64_t stored = holdings_in_stores(holdings), now = clock_now();
        struct sysinfo host = { 0 };

        sysinfo(&host);

        uint64_t shared = (uint64_t)host.sharedram * host.mem_unit;
        holdings->is_stale =
                !afresh && now < holdings->next_search && shared < holdings->host_shared + NOTABLE_GROWTH;
        if (!holdings->is_stale) {
                search_all(holdings, sample);
                holdings->next_search = now + SEARCH_PERIOD;
                holdings->host_shared = shared;
        }
        holdings->host_shared = MIN(holdings->host_shared, shared);
        return stored + holdings->found_bytes;
}

/* Whether the name in a mapping's line is that of a file which was there before. */
static bool maps_older_file(const struct holdings *holdings, const char *line, ino_t inode)
{
        const char *path = strchr(line, '/');
        struct statx file;

        return path &&
               statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_BTIME, &file) == 0 &&
               file.stx_ino == inode && !is_new(&file, holdings->since);
}

/* For the line that opens a mapping in smaps: "START-END MODE OFFSET MAJOR:MINOR INODE NAME". Shared memory
 * that has no name looks like a deleted file. */
static bool is_uncounted(const struct holdings *holdings, const char *line)
{
        const char *mode = strchr(line, ' ') + 1, *numbers = strstr(line, " 00:");
        char *end;

        if (!numbers || mode[3] != 's' || (mode[1] != 'w' && !strstr(line, " (deleted)")))
                return false;

        dev_t device = makedev(0, (unsigned)strtoul(numbers + strlen(" 00:"), &end, 16));
        ino_t inode = strtoull(end, NULL, 10);
        return !is_in_store(holdings, device) && !is_input(holdings, device, inode) &&
               !was_found(holdings, strstr(line, " /SYSV") ? 0 : device, inode) &&
               !maps_older_file(holdings, line, inode);
}

static uint64_t uncounted_shared(const struct holdings *holdings, pid_t pid)
{
        scoped_buffer struct buffer text = { 0 };
        uint64_t bytes = 0;
        bool counts = false;
        char path[64];

        snprintf(path, sizeof path, "/proc/%d/smaps", pid);
        if (read_file(path, 256 * MIB, &text, NULL) < 0)
                return 0;
        for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
                if (line[strspn(line, "0123456789abcdef")] == '-')
                        counts = is_uncounted(holdings, line);
                else if (counts && after(line, "Pss:"))
                        bytes += number_after(line, "Pss:") * 1024;
        return bytes;
}

/* This is so between vfork and exec, when /proc shows the same memory in full for both processes. */
static bool runs_on_parents_memory(const struct sample *sample, const struct process *process)
{
        const struct process *parent = process->is_copy ? sample_find(sample, process->parent) : NULL;

        if (!parent)
                return false;
        long order = syscall(SYS_kcmp, process->speaker, parent->speaker, KCMP_VM, 0, 0);
        /* A real copy starts without its parent's mapped files, and so has another size. */
        return order < 0 ? process->resident == parent->resident : order == 0;
}

uint64_t holdings_in_processes(const struct holdings *holdings, const struct sample *sample)
{
        uint64_t bytes = 0, hidden_shared = 0;
        char text[4096];

        list_each (process, &sample->processes) {
                if (runs_on_parents_memory(sample, process))
                        continue;
                if (read_about(process->speaker, "smaps_rollup", text, sizeof text) == 0) {
                        uint64_t shared = number_after(text, "\nPss_Shmem:") * 1024,
                                 uncounted = shared ? uncounted_shared(holdings, process->speaker) : 0;

                        bytes +=
                                (number_after(text, "\nPss_Anon:") + number_after(text, "\nSwapPss:")) * 1024;
                        bytes += MIN(shared, uncounted);
                } else if (errno == EACCES && !process->has_exited) {
                        /* A process that is not dumpable gives only the coarser figures. */
                        bytes += process->anonymous;
                        hidden_shared = MAX(hidden_shared, process->shared);
                }
        }

        /* What such processes share may be the files that are counted already. */
        uint64_t files = holdings->found_bytes;
        list_each (store, &holdings->stores)
                files += hidden_shared ? used_in(store->fd) : 0;
        return bytes + excess(hidden_shared, files);
}
