#include "backend/systemd.h"

#include <fcntl.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/process.h"

#define SERVICE "org.freedesktop.systemd1"
#define MANAGER "/org/freedesktop/systemd1"
#define INTERFACE "org.freedesktop.systemd1.Manager"

bool systemd_is_running(void)
{
        char first[16];

        return access("/run/systemd/system", F_OK) == 0 &&
               read_setting(AT_FDCWD, "/proc/1/comm", first, sizeof first) == 0 && same(first, "systemd\n");
}

/* Whether the tool succeeded. What it printed is then in `answer`. */
static bool ask(struct arena *arena, const char *const *arguments, struct buffer *answer)
{
        const char *environment[] = { arena_format(arena, "XDG_RUNTIME_DIR=/run/user/%u", geteuid()), NULL };
        int ends[2], process;

        if (pipe2(ends, O_CLOEXEC) < 0)
                return false;
        scoped_fd int output = ends[0], input = ends[1];
        const int fds[] = { -1, input, -1 };
        const struct process_start start = { arguments[0], arguments, environment, fds, COUNT(fds) };
        if (arena_check(arena, 0, NULL) < 0 || process_spawn(&start, &process, NULL) < 0)
                return false;
        close_fd(&input);
        int result = read_stream(output, arguments[0], MIB, answer, NULL);
        return process_reap(&process) == 0 && result == 0;
}

bool systemd_has_delegated(const char *unit)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_buffer struct buffer answer = { 0 };
        const char *arguments[] = {
                "/bin/systemctl", "--user", "show", "--property=Delegate", "--", unit, NULL
        };

        return ask(&arena, arguments, &answer) && answer.size && same(answer.data, "Delegate=yes\n");
}

bool systemd_start_scope(const char *unit)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_buffer struct buffer answer = { 0 };
        const char *self = arena_format(&arena, "%d", getpid());
        /* clang-format off */
        const char *arguments[] = {
                "/usr/bin/busctl", "--user", "--timeout=5",
                "call", SERVICE, MANAGER, INTERFACE, "StartTransientUnit", "ssa(sv)a(sa(sv))",
                unit, "fail",
                "3",
                "PIDs", "au", "1", self,
                "Delegate", "b", "true",
                "CollectMode", "s", "inactive-or-failed",
                "0", NULL,
        };
        /* clang-format on */

        return ask(&arena, arguments, &answer);
}
