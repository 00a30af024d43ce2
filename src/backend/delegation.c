#include "backend/delegation.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "backend/systemd.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"

/* Where the processes of a delegated cgroup go. */
#define LEAF "cloche-caller"
#define SCOPE_PATIENCE (5 * SECOND)

enum {
        /* systemd's DefaultTasksMax=, as a share of the kernel's limit. Every unit has it, even a new
         * scope. */
        DEFAULT_TASKS_PERCENT = 15,
        /* Processes may fork while the others are moved. */
        MOST_ROUNDS = 10,
};

int open_cgroup(int parent, const char *name)
{
        return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* As "/user.slice/...", or NULL. */
static const char *own_path(struct arena *arena)
{
        char text[2 * PATH_MAX] = "\n";
        char *line = read_setting(AT_FDCWD, "/proc/self/cgroup", text + 1, sizeof text - 1) == 0
                             ? strstr(text, "\n0::/")
                             : NULL;

        if (!line)
                return NULL;
        *strchrnul(line + 1, '\n') = '\0';
        return arena_string(arena, line + strlen("\n0::"));
}

static int open_path(struct arena *arena, const char *path)
{
        bool unified = access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0;

        return open_cgroup(AT_FDCWD,
                           arena_format(arena, "/sys/fs/cgroup%s%s", unified ? "" : "/unified", path));
}

static bool is_writable(int cgroup)
{
        return faccessat(cgroup, "cgroup.procs", W_OK, AT_EACCESS) == 0;
}

static bool is_unit(const char *path)
{
        return ends_with(path, ".service") || ends_with(path, ".scope");
}

static bool is_user_managers(const char *path)
{
        return strstr(path, "/user@") != NULL;
}

static bool is_in_users_session(struct arena *arena, const char *path)
{
        return is_unit(path) && after(path, arena_format(arena, "/user.slice/user-%u.slice/", geteuid()));
}

static bool is_delegated(int cgroup, const char *path)
{
        bool is_marked = fgetxattr(cgroup, "trusted.delegate", NULL, 0) > 0 ||
                         fgetxattr(cgroup, "user.delegate", NULL, 0) > 0;
        bool was_given = geteuid() != 0 && !is_user_managers(path);

        return is_writable(cgroup) && (is_marked || was_given);
}

/* UINT64_MAX for "max", and for a file that is not there. */
static uint64_t read_limit(int directory, const char *name)
{
        char text[64];

        return read_setting(directory, name, text, sizeof text) < 0 || after(text, "max")
                       ? UINT64_MAX
                       : strtoull(text, NULL, 10);
}

/* Whether a worker outside this cgroup would escape a limit that was put on the caller. */
static bool has_limits(int cgroup, uint64_t usual_tasks)
{
        return read_limit(cgroup, "memory.max") != UINT64_MAX ||
               read_limit(cgroup, "memory.high") != UINT64_MAX ||
               read_limit(cgroup, "cpu.max") != UINT64_MAX || read_limit(cgroup, "pids.max") < usual_tasks;
}

static uint64_t default_tasks(void)
{
        uint64_t threads = read_limit(AT_FDCWD, "/proc/sys/kernel/threads-max");
        uint64_t ids = read_limit(AT_FDCWD, "/proc/sys/kernel/pid_max") - 1;

        return (threads < ids ? threads : ids) * DEFAULT_TASKS_PERCENT / 100;
}

void delegation_hand_down(int cgroup)
{
        /* One by one, since the cgroup may lack some. */
        write_setting(cgroup, "cgroup.subtree_control", "+memory");
        write_setting(cgroup, "cgroup.subtree_control", "+pids");
        write_setting(cgroup, "cgroup.subtree_control", "+cpuset");
}

/* Moves the cgroup's processes to its leaf. Returns whether none is left. */
static bool vacate(int cgroup)
{
        for (int round = 0; round < MOST_ROUNDS; round++) {
                scoped_fd int list = openat(cgroup, "cgroup.procs", O_RDONLY | O_CLOEXEC);
                scoped_buffer struct buffer text = { 0 };

                if (list < 0 || read_stream(list, "cgroup.procs", 64 * MIB, &text, NULL) < 0)
                        return false;
                if (!text.size)
                        return true;
                mkdirat(cgroup, LEAF, 0755);
                for (char *rest = text.data, *process; (process = strsep(&rest, "\n")) && *process;)
                        write_setting(cgroup, LEAF "/cgroup.procs", process);
        }
        return false;
}

static int open_new_scope(struct arena *arena)
{
        char random[17];

        if (random_name(random, sizeof random, NULL) < 0)
                return -1;
        const char *unit = arena_format(arena, "cloche-%s.scope", random);
        if (!systemd_start_scope(unit))
                return -1;
        for (uint64_t deadline = clock_now() + SCOPE_PATIENCE; clock_now() < deadline; usleep(500)) {
                const char *path = own_path(arena);

                if (path && same(path_name(path), unit))
                        return open_path(arena, path);
        }
        return -1;
}

/* For a caller that is in a unit of the user's session. */
static int ask_systemd(struct arena *arena, int own, const char *path)
{
        bool must_stay = has_limits(own, default_tasks());

        if (!is_in_users_session(arena, path))
                return -1;
        /* For a terminal's scope systemd is not asked, since a new scope serves as well. */
        if (is_user_managers(path) && (must_stay || ends_with(path, ".service")) &&
            systemd_has_delegated(path_name(path)))
                return open_cgroup(own, ".");
        return must_stay ? -1 : open_new_scope(arena);
}

/* The parent of a unit belongs to systemd, even if it is marked as delegated. */
static int open_delegated_parent(struct arena *arena, int own, const char *path)
{
        scoped_fd int parent = same(path, "/") || is_unit(path) ? -1 : open_cgroup(own, "..");

        if (parent < 0 || has_limits(own, UINT64_MAX))
                return -1;
        return same(path_name(path), LEAF) || is_delegated(parent, path_parent(arena, path))
                       ? take_fd(&parent)
                       : -1;
}

bool delegation_is_possible(void)
{
        scoped(arena_release) struct arena arena = { 0 };
        const char *path = own_path(&arena);
        scoped_fd int own = path ? open_path(&arena, path) : -1;
        scoped_fd int parent = own < 0 ? -1 : open_cgroup(own, "..");

        return own >= 0 && (is_writable(own) || is_writable(parent) || is_in_users_session(&arena, path));
}

int delegation_open(bool may_ask, bool needs_controllers)
{
        scoped(arena_release) struct arena arena = { 0 };
        const char *path = own_path(&arena);
        scoped_fd int own = path ? open_path(&arena, path) : -1;

        /* Inside another launch's cgroup, that launch is the only one that may write. */
        if (own < 0 || strstr(path, WORKER_CGROUP_PREFIX))
                return -1;
        int place = open_delegated_parent(&arena, own, path);
        if (place < 0 && is_delegated(own, path))
                place = take_fd(&own);
        /* Without systemd nobody delegates cgroups and nobody claims them, so a writable one is used as it
         * is. */
        if (place < 0 && !systemd_is_running())
                return is_writable(own) ? take_fd(&own) : -1;
        if (place < 0 && may_ask)
                place = ask_systemd(&arena, own, path);
        if (place >= 0 && needs_controllers && vacate(place))
                delegation_hand_down(place);
        return place;
}
