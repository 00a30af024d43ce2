/* Starting other programs on the host, without forking the caller. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct process_start {
        const char *path;
        const char *const *arguments;   /* from argv[0], ended by NULL; NULL for just the path */
        const char *const *environment; /* NULL for an empty one */
        const int *fds;                 /* become 0, 1, 2 ...; -1 is /dev/null; all others are closed */
        int fd_count;                   /* at least 3 */
};

/* Starts it in a session of its own, with default signal settings. `pidfd` is -1 if it has already ended and
 * the host has reaped it. */
int process_spawn(const struct process_start *start, int *pidfd, cloche_error *error);

/* As fork, into the new namespaces that `flags` name, and with a pidfd. Only for a process with one thread.
 */
pid_t process_clone(unsigned long flags, int *pidfd);

void process_signal(int pidfd, int signal);

/* Waits, reaps and closes. Returns the exit status, 128+N for a signal, or -1 if the host reaped it first. */
int process_reap(int *pidfd);

/* Finds a helper or the presets relative to the library or program that holds this code. In a build tree they
 * lie beside it, and in a prefix that was chosen after the build, as by pip, in its libexec. They count only
 * if they have the same owner, since that folder may be shared. `path` has PATH_MAX bytes. */
bool locate_beside(const char *name, char *path);

/* The path of one of Cloche's helper programs ("cloche-relay"), in PATH_MAX bytes. */
int helper_locate(const char *name, char *path, cloche_error *error);

/* Joins a sandbox's namespace of this CLONE_NEW* kind, and the user namespace that owns it. The user who made
 * that has every capability in it. A process cannot leave again. Returns 0, or -1 with errno set. */
int enter_namespace(int namespace, int kind);
