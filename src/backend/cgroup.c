#include "backend/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "backend/delegation.h"
#include "base/file.h"

static bool is_wanted(const struct supervisor_order *order)
{
        return order->limits[LIMIT_MEMORY] || order->limits[LIMIT_PIDS] || order->limits[LIMIT_CPU_TIME] ||
               order->limits[LIMIT_CPUS];
}

bool cgroup_may_be_made(const struct supervisor_order *order)
{
        return is_wanted(order) && delegation_is_possible();
}

static int open_place(const struct supervisor_order *order)
{
        const uint64_t *limits = order->limits;

        if (!is_wanted(order))
                return -1;
        /* systemd gives its users no cpuset, and every cgroup counts processor time. */
        return delegation_open(limits[LIMIT_MEMORY] || limits[LIMIT_PIDS] || limits[LIMIT_CPU_TIME],
                               limits[LIMIT_MEMORY] || limits[LIMIT_PIDS] || limits[LIMIT_CPUS]);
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

/* Takes `parent` over, which may be -1. Returns the new cgroup's directory, or -1. */
static int make_cgroup(int parent, struct cgroup *cgroup)
{
        *cgroup = (struct cgroup){ .parent = parent, .name = WORKER_CGROUP_PREFIX };
        if (parent >= 0 && random_name(cgroup->name + strlen(WORKER_CGROUP_PREFIX), 17, NULL) == 0 &&
            mkdirat(parent, cgroup->name, 0755) == 0)
                return open_cgroup(parent, cgroup->name);
        close_fd(&cgroup->parent);
        return -1;
}

static void create_in(int parent, struct supervisor_order *order, struct cgroup *cgroup)
{
        scoped_fd int directory = make_cgroup(parent, cgroup);
        /* The kernel judges a move by who opened this file, so the worker's process can make it from the
         * sandbox. */
        scoped_fd int processes =
                directory < 0 ? -1 : openat(directory, "cgroup.procs", O_WRONLY | O_CLOEXEC);

        if (processes >= 0 && set_limits(directory, order)) {
                order->cgroup = take_fd(&directory);
                order->cgroup_processes = take_fd(&processes);
                return;
        }
        memset(order->in_cgroup, 0, sizeof order->in_cgroup);
        cgroup_remove(cgroup);
}

void cgroup_create(struct supervisor_order *order, struct cgroup *cgroup)
{
        create_in(open_place(order), order, cgroup);
}

void cgroup_reserve(struct supervisor_order *order, struct cgroup *cgroup)
{
        if ((order->cgroup = make_cgroup(open_place(order), cgroup)) >= 0)
                delegation_hand_down(order->cgroup);
}

/* A cgroup that still has processes is not removed. */
static void remove_children(int parent, const char *name)
{
        scoped_fd int directory = open_cgroup(parent, name);
        scoped_dir DIR *entries = directory < 0 ? NULL : fdopendir(directory);

        if (!entries)
                return;
        (void)take_fd(&directory);
        for (struct dirent *entry; (entry = readdir(entries));)
                if (after(entry->d_name, WORKER_CGROUP_PREFIX))
                        unlinkat(dirfd(entries), entry->d_name, AT_REMOVEDIR);
}

void cgroup_renew(int reserved, struct supervisor_order *order)
{
        struct cgroup cgroup;

        if (reserved < 0)
                return;
        remove_children(reserved, ".");
        create_in(open_cgroup(reserved, "."), order, &cgroup);
        close_fd(&cgroup.parent);
}

void cgroup_remove(struct cgroup *cgroup)
{
        if (cgroup->parent >= 0) {
                remove_children(cgroup->parent, cgroup->name);
                unlinkat(cgroup->parent, cgroup->name, AT_REMOVEDIR);
        }
        close_fd(&cgroup->parent);
}
