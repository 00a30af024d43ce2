#include "supervisor/descendants.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"

/* Each thread lists the children that it started or adopted. */
static void list_children(struct arena *arena, const char *process, pid_list *pids)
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
                        list_add(arena, pids, (pid_t)pid);
        }
}

size_t list_descendants(struct arena *arena, pid_list *pids)
{
        list_children(arena, "self", pids);
        size_t children = pids->count;
        for (size_t i = 0; i < pids->count; i++)
                list_children(arena, arena_format(arena, "%d", pids->items[i]), pids);
        return children;
}

bool signal_descendants(bool is_init, int signal)
{
        scoped(arena_release) struct arena arena = { 0 };
        pid_list pids = { 0 };
        bool reached = false;

        if (is_init && getpid() == 1)
                return kill(-1, signal) == 0;
        size_t children = list_descendants(&arena, &pids);
        for (size_t i = 0; i < pids.count; i++)
                reached |= kill(pids.items[i], signal) == 0 && i < children;
        return reached;
}

static pid_t reap_one(int flags, status_visitor visit, void *context)
{
        int status;
        pid_t pid = waitpid(-1, &status, flags | __WALL);

        if (pid > 0 && visit)
                visit(context, pid, status);
        return pid;
}

bool reap_children(status_visitor visit, void *context)
{
        pid_t pid;

        while ((pid = reap_one(WNOHANG | WUNTRACED, visit, context)) > 0)
                continue;
        return pid == 0;
}

void end_descendants(bool is_init, status_visitor visit, void *context)
{
        /* What a round misses, because it was forked meanwhile, is adopted and found by the next. */
        while (reap_children(visit, context) && signal_descendants(is_init, SIGKILL))
                reap_one(0, visit, context);
}
