#include "backend/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/file.h"

#define PREFIX "cloche-worker-"

bool cgroup_is_wanted(const struct supervisor_order *order)
{
        return order->limits[LIMIT_MEMORY] || order->limits[LIMIT_PIDS] || order->limits[LIMIT_CPU_TIME] ||
               order->limits[LIMIT_CPUS];
}

static int open_directory(int parent, const char *name)
{
        return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_own_cgroup(void)
{
        char text[2 * PATH_MAX] = "\n";
        bool unified = access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0;
        scoped_fd int root = open_directory(AT_FDCWD, unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/unified");
        char *line = read_setting(AT_FDCWD, "/proc/self/cgroup", text + 1, sizeof text - 1) == 0
                             ? strstr(text, "\n0::/")
                             : NULL;

        if (root < 0 || !line)
                return -1;
        char *path = line + strlen("\n0:");
        *strchrnul(path, '\n') = '\0';
        *path = '.';
        return open_directory(root, path);
}

static bool setting_is(int cgroup, const char *name, const char *expected)
{
        char text[64];

        return read_setting(cgroup, name, text, sizeof text) == 0 && same(text, expected);
}

/* Root may write everywhere, so for root only the service manager's mark counts. */
static bool is_delegated(int cgroup)
{
        if (geteuid() == 0)
                return fgetxattr(cgroup, "trusted.delegate", NULL, 0) > 0 ||
                       fgetxattr(cgroup, "user.delegate", NULL, 0) > 0;
        return faccessat(cgroup, "cgroup.procs", W_OK, AT_EACCESS) == 0;
}

/* A cgroup that has processes, as the caller's does, cannot hand controllers down; only the root can. So the
 * worker's goes beside the caller's, unless that would lift a limit that was put on the caller. */
static int open_place(void)
{
        scoped_fd int own = open_own_cgroup(), parent = own < 0 ? -1 : open_directory(own, "..");

        if (parent >= 0 && is_delegated(parent) && setting_is(own, "memory.max", "max\n") &&
            (faccessat(own, "cpu.max", F_OK, 0) < 0 || setting_is(own, "cpu.max", "max 100000\n")))
                return take_fd(&parent);
        return take_fd(&own);
}

static bool set_number(int cgroup, const char *name, uint64_t value)
{
        char text[24];

        snprintf(text, sizeof text, "%" PRIu64, value);
        return write_setting(cgroup, name, text) == 0;
}

/* A controller that was not handed down has no files, and its limit is left to the supervisor. */
static bool set_limits(int cgroup, struct supervisor_order *order)
{
        const uint64_t *limits = order->limits;
        bool *held = order->in_cgroup;

        held[LIMIT_MEMORY] = limits[LIMIT_MEMORY] && set_number(cgroup, "memory.max", limits[LIMIT_MEMORY]) &&
                             (set_number(cgroup, "memory.swap.max", 0) || errno == ENOENT) &&
                             set_number(cgroup, "memory.oom.group", 1);
        held[LIMIT_PIDS] = limits[LIMIT_PIDS] && set_number(cgroup, "pids.max", limits[LIMIT_PIDS]);
        held[LIMIT_CPUS] = limits[LIMIT_CPUS] && write_setting(cgroup, "cpuset.cpus", order->cpus) == 0;
        held[LIMIT_CPU_TIME] = limits[LIMIT_CPU_TIME];
        return held[LIMIT_MEMORY] || held[LIMIT_PIDS] || held[LIMIT_CPUS] || held[LIMIT_CPU_TIME];
}

void cgroup_create(struct supervisor_order *order, struct cgroup *cgroup)
{
        *cgroup = (struct cgroup){ .parent = cgroup_is_wanted(order) ? open_place() : -1, .name = PREFIX };
        if (cgroup->parent < 0 || faccessat(cgroup->parent, "cgroup.procs", W_OK, AT_EACCESS) < 0 ||
            random_name(cgroup->name + strlen(PREFIX), 17, NULL) < 0 ||
            mkdirat(cgroup->parent, cgroup->name, 0755) < 0) {
                close_fd(&cgroup->parent);
                return;
        }
        scoped_fd int directory = open_directory(cgroup->parent, cgroup->name);
        /* The kernel judges a move by who opened this file, so the worker's process can make it from the
         * sandbox. */
        scoped_fd int processes = openat(directory, "cgroup.procs", O_WRONLY | O_CLOEXEC);
        if (processes >= 0 && set_limits(directory, order)) {
                order->cgroup = take_fd(&directory);
                order->cgroup_processes = take_fd(&processes);
                return;
        }
        memset(order->in_cgroup, 0, sizeof order->in_cgroup);
        cgroup_remove(cgroup);
}

void cgroup_remove(struct cgroup *cgroup)
{
        if (cgroup->parent >= 0)
                unlinkat(cgroup->parent, cgroup->name, AT_REMOVEDIR);
        close_fd(&cgroup->parent);
}
