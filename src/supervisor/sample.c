#include "supervisor/sample.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <sys/times.h>

#include "base/clock.h"
#include "base/file.h"

/* As proc(5) numbers them. */
enum {
        FIELD_STATE = 3,
        FIELD_USER_TIME = 14,
        FIELD_CHILDREN_SYSTEM_TIME = 17,
        FIELD_THREADS = 20,
        FIELD_RESIDENT_PAGES = 24,
};

uint64_t number_after(const char *text, const char *key)
{
        const char *found = strstr(text, key);

        return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

int read_about(pid_t pid, const char *file, char *text, size_t size)
{
        char path[64];

        snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
        return read_setting(AT_FDCWD, path, text, size);
}

static void add_process(struct sample *sample, pid_t pid, uint64_t *ticks)
{
        char text[1024];
        /* The name before it may hold spaces and brackets. */
        const char *at = read_about(pid, "stat", text, sizeof text) == 0 ? strrchr(text, ')') : NULL;

        for (int field = FIELD_STATE; at && field <= FIELD_RESIDENT_PAGES && (at = strchr(at + 1, ' '));
             field++) {
                uint64_t value = strtoull(at, NULL, 10);

                if (field >= FIELD_USER_TIME && field <= FIELD_CHILDREN_SYSTEM_TIME)
                        *ticks += value;
                else if (field == FIELD_THREADS)
                        sample->threads += value;
                else if (field == FIELD_RESIDENT_PAGES)
                        sample->resident_bytes += value * (uint64_t)getpagesize();
        }
}

void sample_take(struct sample *sample)
{
        struct tms reaped = { 0 };

        times(&reaped);
        uint64_t ticks = (uint64_t)(reaped.tms_cutime + reaped.tms_cstime);
        /* Parents come first, so a child that is reaped meanwhile is missed this once and never counted
         * twice. */
        list_descendants(&sample->arena, ALL_DESCENDANTS, &sample->pids);
        list_each (pid, &sample->pids)
                add_process(sample, *pid, &ticks);
        sample->cpu_ns = ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

void sample_release(struct sample *sample)
{
        arena_release(&sample->arena);
}

uint64_t sample_files_in_memory(void)
{
        struct statfs store;

        /* The root is never a grant. */
        if (statfs("/", &store) < 0 || store.f_type != TMPFS_MAGIC)
                return 0;
        return (store.f_blocks - store.f_bfree) * (uint64_t)store.f_bsize;
}

uint64_t sample_memory(const struct sample *sample, uint64_t files_in_memory)
{
        uint64_t own = 0, shared = 0;
        char text[4096];

        list_each (pid, &sample->pids) {
                /* A process that is not dumpable gives only the coarser figures. */
                bool exact = read_about(*pid, "smaps_rollup", text, sizeof text) == 0;

                if (!exact && read_about(*pid, "status", text, sizeof text) < 0)
                        continue;
                own += number_after(text, exact ? "\nPss_Anon:" : "\nRssAnon:") +
                       number_after(text, exact ? "\nSwapPss:" : "\nVmSwap:");
                shared += number_after(text, exact ? "\nPss_Shmem:" : "\nRssShmem:");
        }
        /* Shared memory may be those same files, mapped. */
        return own * 1024 + MAX(shared * 1024, files_in_memory);
}

void sample_confine_threads(struct sample *sample, const cpu_set_t *cpus)
{
        list_each (pid, &sample->pids) {
                scoped_dir DIR *threads = opendir(arena_format(&sample->arena, "/proc/%d/task", *pid));
                cpu_set_t current;

                for (struct dirent *entry; threads && (entry = readdir(threads));) {
                        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

                        if (thread > 0 && sched_getaffinity(thread, sizeof current, &current) == 0 &&
                            !cpus_within(&current, cpus))
                                sched_setaffinity(thread, sizeof *cpus, cpus);
                }
        }
}
