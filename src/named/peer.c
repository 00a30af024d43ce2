/* Cloche's processes are not dumpable, so their links in /proc/PID/ns cannot be read, and `hidepid` hides
 * them altogether. What a pidfd tells of a process can always be read. */
#include "named/peer.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/file.h"
#include "broker/landlock/enclosure.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

/* In how many PID namespaces the process has a number, from that of /proc down; 0 if it has gone. */
static int depth_of(int pidfd)
{
        char path[48], text[1024];
        int depth = 0;

        snprintf(path, sizeof path, "/proc/self/fdinfo/%d", pidfd);
        const char *line =
                read_setting(AT_FDCWD, path, text, sizeof text) < 0 ? NULL : strstr(text, "\nNSpid:");
        for (const char *at = line ? line + 1 : ""; *at && *at != '\n'; at++)
                depth += at[0] == '\t' && at[1] > '0';
        return depth;
}

/* The peer has a number here, so it is in this namespace or below. */
static bool shares_pid_namespace(int pidfd)
{
        int depth = depth_of(pidfd);
        scoped_fd int self = depth > 1 ? pidfd_open(getpid(), 0) : -1;

        return depth == 1 || (self >= 0 && depth == depth_of(self));
}

/* A map that `hidepid` hides is no objection: no worker passes the other checks. */
static bool shares_user_namespace(pid_t pid)
{
        char path[48], own[256], other[sizeof own];

        snprintf(path, sizeof path, "/proc/%d/uid_map", pid);
        return read_setting(AT_FDCWD, path, other, sizeof other) < 0 ||
               (read_setting(AT_FDCWD, "/proc/self/uid_map", own, sizeof own) == 0 && same(own, other));
}

/* Before Linux 6.5 the socket keeps only the number. */
static int open_peer(int channel, pid_t pid)
{
        int pidfd = -1;

        if (getsockopt(channel, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &(socklen_t){ sizeof pidfd }) < 0 &&
            errno == ENOPROTOOPT)
                return pidfd_open(pid, 0);
        return pidfd;
}

static int check(int channel, bool is_caller, int *pidfd, cloche_error *error)
{
        struct ucred peer;

        if (getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) < 0)
                return fail_errno(error, "cannot tell who is at the sandbox's socket");
        if (peer.uid != geteuid())
                return fail(error, "only the user who started a sandbox can reach it");

        scoped_fd int process = peer.pid ? open_peer(channel, peer.pid) : -1;
        if (peer.pid && process < 0)
                return fail_errno(error, "cannot tell who is at the sandbox's socket");
        if (!peer.pid || !shares_pid_namespace(process) || acts_for_workers(peer.pid) ||
            (is_caller && !shares_user_namespace(peer.pid)))
                return fail(error,
                            "a sandbox can be reached only from the PID and user namespaces in which it "
                            "was started, and from no worker");
        if (pidfd)
                *pidfd = take_fd(&process);
        return 0;
}

int peer_check_keeper(int channel, int *pidfd, cloche_error *error)
{
        return check(channel, false, pidfd, error);
}

int peer_check_caller(int channel, cloche_error *error)
{
        return check(channel, true, NULL, error);
}
