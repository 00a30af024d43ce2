#include "launch/terminal.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"

/* Whether the modes are raw already. Another launch on the same terminal has then set them, and will put the
 * old ones back. */
static bool are_raw(const struct termios *modes)
{
        return !(modes->c_lflag & (ICANON | ISIG)) && !(modes->c_oflag & OPOST);
}

#define TERMINAL_FLAGS (O_RDWR | O_NOCTTY | O_CLOEXEC)

int terminal_open_master(const int *root, int *master, cloche_error *error)
{
        /* A link that a worker has put there must not lead to the host's files. */
        *master = root ? open_resolving(*root, "dev/ptmx", TERMINAL_FLAGS | O_NONBLOCK, RESOLVE_IN_ROOT)
                       : open("/dev/ptmx", TERMINAL_FLAGS | O_NONBLOCK);
        return *master < 0 || unlockpt(*master) < 0 ? fail_errno(error, "cannot open a pseudo-terminal") : 0;
}

int terminal_open(struct terminal *terminal, int input, int output, int *slave, cloche_error *error)
{
        if ((*slave = ioctl(terminal->master, TIOCGPTPEER, TERMINAL_FLAGS)) < 0)
                return fail_errno(error, "cannot open a pseudo-terminal");

        terminal->screen = output;
        if (input >= 0 && tcgetattr(input, &terminal->before) == 0) {
                terminal->keyboard = input;
                terminal->raw = terminal->before;
                cfmakeraw(&terminal->raw);
                /* The caller's modes are copied only in the foreground. In the background they are the
                 * shell's line editor's. */
                if (terminal_in_foreground(input) && !are_raw(&terminal->before))
                        tcsetattr(*slave, TCSANOW, &terminal->before);
        }
        terminal_copy_size(terminal);
        return 0;
}

bool terminal_in_foreground(int fd)
{
        pid_t group = tcgetpgrp(fd);

        return group <= 0 || group == getpgrp();
}

void terminal_make_raw(struct terminal *terminal)
{
        if (terminal->keyboard < 0 || terminal->is_raw || !terminal_in_foreground(terminal->keyboard) ||
            tcgetattr(terminal->keyboard, &terminal->before) < 0 || are_raw(&terminal->before))
                return;
        terminal->is_raw = tcsetattr(terminal->keyboard, TCSANOW, &terminal->raw) == 0;
        terminal_copy_size(terminal);
}

void terminal_restore(struct terminal *terminal)
{
        /* If a shell has taken the terminal back, it has set its own modes. */
        if (terminal->is_raw && terminal_in_foreground(terminal->keyboard))
                tcsetattr(terminal->keyboard, TCSANOW, &terminal->before);
        terminal->is_raw = false;
}

void terminal_copy_size(const struct terminal *terminal)
{
        struct winsize size;

        if (ioctl(terminal->screen, TIOCGWINSZ, &size) < 0 &&
            ioctl(terminal->keyboard, TIOCGWINSZ, &size) < 0)
                size = (struct winsize){ .ws_row = 24, .ws_col = 80 };
        ioctl(terminal->master, TIOCSWINSZ, &size);
}
