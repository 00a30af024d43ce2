#include "launch/widening.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/scoped.h"

enum {
        WIDE_PIPE_SIZE = 1024 * 1024,
        /* After so many bytes both sides have shown that they keep up, and the gain is worth the system
         * calls. */
        BUSY_AFTER = 4 * WIDE_PIPE_SIZE,
        /* With two pipes for each permit, this is a quarter of the usual quota. */
        PERMIT_COUNT = 8,
};

/* A permit is a name in the abstract socket namespace, which needs no file and is free again when its holder
 * dies. Nothing listens there. Whoever else takes such a name only keeps pipes at their usual size. */
static int take_permit(void)
{
        scoped_fd int permit = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

        for (int i = 0; permit >= 0 && i < PERMIT_COUNT; i++) {
                struct sockaddr_un address = { .sun_family = AF_UNIX };

                snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "cloche-pipes-%u-%d", getuid(),
                         i);
                if (bind(permit, (struct sockaddr *)&address, sizeof address) == 0)
                        return take_fd(&permit);
        }
        return -1;
}

int grow_pipe(int pipe, int size)
{
        int before = fcntl(pipe, F_GETPIPE_SZ);

        return before > 0 && before < size && fcntl(pipe, F_SETPIPE_SZ, size) > 0 ? before : 0;
}

void widening_count(struct widening *widening, size_t size, int own, int borrowed)
{
        if (widening->passed >= BUSY_AFTER || (widening->passed += size) < BUSY_AFTER ||
            (widening->permit = take_permit()) < 0)
                return;
        widening->is_wide = true;
        grow_pipe(own, WIDE_PIPE_SIZE);
        widening->borrowed_size = grow_pipe(borrowed, WIDE_PIPE_SIZE);
}

void widening_end(struct widening *widening, int own, int borrowed)
{
        if (!widening->is_wide)
                return;
        widening->is_wide = false;
        fcntl(own, F_SETPIPE_SZ, USUAL_PIPE_SIZE);
        if (widening->borrowed_size)
                fcntl(borrowed, F_SETPIPE_SZ, widening->borrowed_size);
        close_fd(&widening->permit);
}
