#include "supervisor/sample.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "base/file.h"

/* As proc(5) numbers them. */
enum {
        FIELD_STATE = 3,
        FIELD_PARENT,
        FIELD_FLAGS = 9,
        FIELD_FAULTS,
        FIELD_CHILDREN_FAULTS,
        FIELD_USER_TIME = 14,
        FIELD_SYSTEM_TIME,
        FIELD_CHILDREN_USER_TIME,
        FIELD_CHILDREN_SYSTEM_TIME,
        FIELD_THREADS = 20,
        FIELD_START_TIME = 22,
        FIELD_RESIDENT_PAGES = 24,
        FIELD_IGNORED_SIGNALS = 33,
        FIELD_COUNT,
};

enum {
        FLAG_FORKED_WITHOUT_EXEC = 0x40,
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

uint64_t tick_ns(void)
{
        return SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* Finer than the times in /proc. This is the clock that clock_getcpuclockid gives after a call of its own. */
static int read_processor_time(pid_t pid, uint64_t *time)
{
        enum {
                SCHEDULER_CLOCK = 2,
        };
        struct timespec used;

        TRY(clock_gettime((clockid_t)(~(unsigned)pid << 3 | SCHEDULER_CLOCK), &used));
        *time = timespec_ns(used);
        return 0;
}

static pid_t next_thread(DIR *threads)
{
        for (struct dirent *entry; threads && (entry = readdir(threads));)
                if (entry->d_name[0] != '.')
                        return (pid_t)strtol(entry->d_name, NULL, 10);
        return 0;
}

static pid_t find_live_thread(struct arena *arena, pid_t pid)
{
        scoped_dir DIR *threads = opendir(arena_format(arena, "/proc/%d/task", pid));

        for (pid_t thread; (thread = next_thread(threads));)
                if (thread != pid)
                        return thread;
        return pid;
}

static int read_process(struct arena *arena, pid_t pid, struct process *process)
{
        uint64_t fields[FIELD_COUNT] = { 0 }, own_ns;
        char text[1024];
        /* The last bracket, because the process's name may hold spaces and brackets. */
        const char *at = read_about(pid, "stat", text, sizeof text) == 0 ? strrchr(text, ')') : NULL;

        /* In state X it is being reaped, and its parent may count it already. */
        if (!at || after(at, ") X") || read_processor_time(pid, &own_ns) < 0)
                return -1;
        bool main_thread_ended = after(at, ") Z") != NULL;
        for (int field = FIELD_STATE; field < FIELD_COUNT && (at = strchr(at + 1, ' ')); field++)
                fields[field] = strtoull(at, NULL, 10);
        *process = (struct process){
                .pid = pid,
                .parent = (pid_t)fields[FIELD_PARENT],
                .speaker =
                        main_thread_ended && fields[FIELD_THREADS] > 1 ? find_live_thread(arena, pid) : pid,
                .ignores_children = fields[FIELD_IGNORED_SIGNALS] >> (SIGCHLD - 1) & 1,
                .is_copy = fields[FIELD_FLAGS] & FLAG_FORKED_WITHOUT_EXEC,
                .born = fields[FIELD_START_TIME],
                .threads = fields[FIELD_THREADS],
                .own_ns = own_ns,
                .user_ticks = fields[FIELD_USER_TIME],
                .system_ticks = fields[FIELD_SYSTEM_TIME],
                .children_ns =
                        (fields[FIELD_CHILDREN_USER_TIME] + fields[FIELD_CHILDREN_SYSTEM_TIME]) * tick_ns(),
                .faults = fields[FIELD_FAULTS],
                .children_faults = fields[FIELD_CHILDREN_FAULTS],
                .resident = fields[FIELD_RESIDENT_PAGES] * (uint64_t)getpagesize(),
        };
        return process->threads ? 0 : -1;
}

static void keep_memory(struct process *process, const struct process *before)
{
        process->faults = before->faults;
        process->anonymous = before->anonymous;
        process->inherited = before->inherited;
        process->shared = before->shared;
        process->mapped = before->mapped;
        process->high_water = before->high_water;
}

static void read_memory(struct process *process, const struct process *before)
{
        /* The list of groups comes before the figures, and can be long. */
        char text[16 * 1024];

        if (before && !before->has_exited && process->resident && before->faults == process->faults &&
            before->resident == process->resident) {
                keep_memory(process, before);
                return;
        }
        read_about(process->speaker, "status", text, sizeof text);
        if (!strstr(text, "\nVmHWM:")) {
                process->has_exited = true;
                keep_memory(process, before ?: &(struct process){ 0 });
                return;
        }
        process->anonymous = (number_after(text, "\nRssAnon:") + number_after(text, "\nVmSwap:")) * 1024;
        process->shared = number_after(text, "\nRssShmem:") * 1024;
        process->mapped = number_after(text, "\nRssFile:") * 1024;
        process->high_water = number_after(text, "\nVmHWM:") * 1024;
        if (process->is_copy)
                process->inherited = before ? before->inherited : process->anonymous;
}

/* Also compares processes, whose first member is their id. */
static int compare_ids(const void *a, const void *b)
{
        return *(const pid_t *)a - *(const pid_t *)b;
}

struct process *sample_find(const struct sample *sample, pid_t pid)
{
        return sample->processes.count ? bsearch(&pid, sample->processes.items, sample->processes.count,
                                                 sizeof(struct process), compare_ids)
                                       : NULL;
}

struct process *sample_match(const struct sample *sample, const struct process *process)
{
        struct process *found = sample_find(sample, process->pid);

        return found && found->born == process->born ? found : NULL;
}

static void add_process(struct sample *sample, const struct sample *before, pid_t pid, bool was_listed,
                        bool with_memory)
{
        const struct process *old = sample_find(before, pid);
        struct process process;

        if (read_process(&sample->arena, pid, &process) < 0) {
                if (!old)
                        return;
                process = *old;
                process.vanishing = true;
        } else {
                old = sample_match(before, &process);
                if (!old && !was_listed)
                        return;
                process.owed_ns = old ? old->owed_ns : 0;
                if (with_memory)
                        read_memory(&process, old);
        }
        list_add(&sample->arena, &sample->processes, process);
}

/* A walk misses a process that changes its parent meanwhile, and can meet it twice. */
static void add_missed(struct sample *sample, const struct sample *before, pid_list *pids)
{
        pid_list sorted = { 0 };
        uint64_t ignored;

        list_each (pid, pids)
                list_add(&sample->arena, &sorted, *pid);
        list_sort(&sorted, compare_ids);
        list_each (old, &before->processes)
                if (!(sorted.count && bsearch(old, sorted.items, sorted.count, sizeof(pid_t), compare_ids)) &&
                    read_processor_time(old->pid, &ignored) == 0)
                        list_add(&sample->arena, pids, old->pid);
}

static void sort_unique(struct sample *sample)
{
        struct process *processes = sample->processes.items;
        size_t kept = 0;

        list_sort(&sample->processes, compare_ids);
        list_each (process, &sample->processes)
                if (!kept || processes[kept - 1].pid != process->pid)
                        processes[kept++] = *process;
        sample->processes.count = kept;
}

void sample_take(struct sample *sample, const struct sample *before, struct lineage lineage, bool with_memory)
{
        pid_list pids = { 0 };

        if (!has_children())
                return;
        list_descendants(&sample->arena, lineage, &pids);

        size_t listed = pids.count;
        add_missed(sample, before, &pids);
        /* Parents come first, so a child that is reaped meanwhile is missed this once and never counted
         * twice. */
        for (size_t i = 0; i < pids.count; i++)
                add_process(sample, before, pids.items[i], i < listed, with_memory);
        sort_unique(sample);
        sample->is_still = sample->processes.count > 0;
        list_each (process, &sample->processes) {
                const struct process *old = sample_match(before, process);

                sample->is_still &= old && old->own_ns == process->own_ns;
        }
}

void sample_release(struct sample *sample)
{
        arena_release(&sample->arena);
        *sample = (struct sample){ 0 };
}

bool sample_is_current(const struct sample *sample)
{
        uint64_t own_ns;

        if (!sample->is_still)
                return false;
        list_each (process, &sample->processes)
                if (read_processor_time(process->pid, &own_ns) < 0 || own_ns != process->own_ns)
                        return false;
        return true;
}

uint64_t sample_thread_count(const struct sample *sample)
{
        uint64_t count = 0;

        list_each (process, &sample->processes)
                count += process->vanishing ? 0 : process->threads;
        return count;
}

pid_list sample_threads(struct arena *arena, const struct sample *sample)
{
        pid_list found = { 0 };

        list_each (process, &sample->processes) {
                scoped_dir DIR *threads = opendir(arena_format(arena, "/proc/%d/task", process->pid));

                for (pid_t thread; (thread = next_thread(threads));)
                        list_add(arena, &found, thread);
        }
        return found;
}

void sample_confine_threads(const struct sample *sample, const cpu_set_t *cpus)
{
        scoped(arena_release) struct arena arena = { 0 };
        pid_list threads = sample_threads(&arena, sample);
        cpu_set_t current;

        list_each (thread, &threads)
                if (sched_getaffinity(*thread, sizeof current, &current) == 0 && !cpus_within(&current, cpus))
                        sched_setaffinity(*thread, sizeof *cpus, cpus);
}
