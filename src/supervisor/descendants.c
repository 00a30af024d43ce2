#include "supervisor/descendants.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"

int first_mark(uint64_t *mark, cloche_error *error)
{
        const uint64_t highest = UINT64_C(1) << 62;
        struct rlimit limit;
        uint64_t random;

        if (getrlimit(RLIMIT_LOCKS, &limit) < 0 || getrandom(&random, sizeof random, 0) < 0)
                return fail_errno(error, "cannot mark the sandbox's commands");
        /* The mark is random, or a sandbox that a trusted command starts would hand out the same marks. */
        uint64_t room = MIN(limit.rlim_max, highest);
        *mark = room - random % (room / 2 + 1);
        return 0;
}

int take_mark(uint64_t mark)
{
        struct rlimit limit;

        TRY(getrlimit(RLIMIT_LOCKS, &limit));
        limit.rlim_cur = mark;
        return setrlimit(RLIMIT_LOCKS, &limit);
}

bool lineage_has(struct lineage lineage, pid_t child)
{
        struct rlimit limit;

        return !lineage.mark || child == lineage.worker ||
               (prlimit(child, RLIMIT_LOCKS, NULL, &limit) == 0 && limit.rlim_cur == lineage.mark);
}

/* Each thread lists the children that it started or adopted. */
static void list_children(struct arena *arena, const char *process, struct lineage lineage, pid_list *pids)
{
        scoped_dir DIR *threads = opendir(arena_format(arena, "/proc/%s/task", process));

        for (struct dirent *thread; threads && (thread = readdir(threads));) {
                scoped_buffer struct buffer text = { 0 };

                if (thread->d_name[0] == '.' ||
                    read_file(arena_format(arena, "/proc/%s/task/%s/children", process, thread->d_name),
                              64 * MIB, &text, NULL) < 0)
                        continue;
                char *at = text.data;
                for (long pid; at && (pid = strtol(at, &at, 10)) > 0;)
                        if (lineage_has(lineage, (pid_t)pid))
                                list_add(arena, pids, (pid_t)pid);
        }
}

size_t list_descendants(struct arena *arena, struct lineage lineage, pid_list *pids)
{
        list_children(arena, "self", lineage, pids);

        size_t children = pids->count;
        for (size_t i = 0; i < pids->count; i++)
                list_children(arena, arena_format(arena, "%d", pids->items[i]), ALL_DESCENDANTS, pids);
        return children;
}

bool signal_descendants(struct lineage lineage, int signal)
{
        scoped(arena_release) struct arena arena = { 0 };
        pid_list pids = { 0 };
        bool reached = false;

        if (!has_children())
                return false;
        if (!lineage.mark && getpid() == 1)
                return kill(-1, signal) == 0;
        size_t children = list_descendants(&arena, lineage, &pids);
        for (size_t i = 0; i < pids.count; i++)
                reached |= kill(pids.items[i], signal) == 0 && i < children;
        return reached;
}

bool has_children(void)
{
        return waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

void end_descendants(void)
{
        /* A process that is forked during one round of signals is adopted, and found by the next round. */
        while (signal_descendants(ALL_DESCENDANTS, SIGKILL))
                for (int flags = __WALL; waitpid(-1, NULL, flags) > 0;)
                        flags |= WNOHANG;
}
