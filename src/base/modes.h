/* The modes of a caller's terminal, for a process that outlives the caller. */
#pragma once

#include <termios.h>

/* Puts back what a caller that was killed has left raw, unless a shell has set its own modes meanwhile. */
static inline void restore_abandoned_terminal(int fd, const struct termios *raw, const struct termios *before)
{
        struct termios now = { 0 };

        if (fd >= 0 && tcgetattr(fd, &now) == 0 && now.c_lflag == raw->c_lflag && now.c_oflag == raw->c_oflag)
                tcsetattr(fd, TCSANOW, before);
}
