#include "backend/mender/separation.h"

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/process.h"

int separate_view(int view, cloche_error *error)
{
        int child = -1;
        const pid_t pid = process_clone(0, &child);

        if (pid == 0)
                _exit(enter_namespace(view, CLONE_NEWNS) < 0 ||
                                      mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0
                              ? errno
                              : 0);

        const int status = pid < 0 ? errno : process_reap(&child);
        if (!status)
                return 0;
        error_set(error, status > 0 && status < 128 ? status : ECHILD,
                  "cannot separate the sandbox's mounts from the host's");
        return status == EPERM
                       ? fail_advising(error, "use a bubblewrap that is not set-uid, or --backend landlock")
                       : -1;
}
