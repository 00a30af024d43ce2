/* A pseudo-terminal of the worker's own, and the caller's terminal while it stands in for that. */
#pragma once

#include <termios.h>

#include "base/error.h"

struct terminal {
        int master;   /* -1 if the worker has none */
        int keyboard; /* the caller's standard input, if that is a terminal; else -1 */
        int screen;   /* the caller's standard output */
        bool is_raw;
        bool interrupted; /* the user has typed Ctrl-C */
        struct termios before, raw;
};

/* `root` is that of the sandbox whose /dev/pts is to have the terminal, or NULL for the host. */
int terminal_open_master(const int *root, int *master, cloche_error *error);

/* Once it has its master. */
int terminal_open(struct terminal *terminal, int input, int output, int *slave, cloche_error *error);

/* Whether this process may read the terminal without being stopped for it. */
bool terminal_in_foreground(int fd);

/* Leaves every key to the worker's terminal. Does nothing in the background. */
void terminal_make_raw(struct terminal *terminal);
void terminal_restore(struct terminal *terminal);

/* Safe in a signal handler. */
void terminal_copy_size(const struct terminal *terminal);
