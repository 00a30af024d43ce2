#include "supervisor/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/scoped.h"

void report_send(const struct report *report)
{
        send(FD_CHANNEL, report, sizeof *report, MSG_NOSIGNAL);
}

void report_failure(const cloche_error *error)
{
        report_send(&(struct report){ .kind = REPORT_FAILED, .error = *error });
        _exit(CLOCHE_STATUS_FAILED);
}

int arrange_descriptors(const int fds[FD_COUNT], cloche_error *error)
{
        int null = open("/dev/null", O_RDWR | O_CLOEXEC), moved[FD_COUNT];

        /* Out of the way first: one's place may be where another is now. */
        for (int i = 0; i < FD_COUNT; i++)
                if ((moved[i] = fcntl(fds[i] < 0 ? null : fds[i], F_DUPFD_CLOEXEC, FD_COUNT)) < 0)
                        return fail_errno(error, "cannot arrange the worker's descriptors");
        for (int i = 0; i < FD_COUNT; i++)
                if (dup2(moved[i], i) < 0)
                        return fail_errno(error, "cannot arrange the worker's descriptors");
        return close_range(FD_COUNT, ~0U, 0) < 0 ? fail_errno(error, "cannot close inherited descriptors")
                                                 : 0;
}

int release_descriptors(int first, int last, cloche_error *error)
{
        scoped_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);

        for (int fd = first; fd <= last; fd++)
                if (null < 0 || dup2(null, fd) < 0)
                        return fail_errno(error, "cannot let go of descriptor %d", fd);
        return 0;
}
