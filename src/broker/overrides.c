/* Root writes to read-only files, and dpkg relies on that. The worker has no capability for it, but it owns
 * the image's files. So the broker does what the worker could: it lends the file the right, and opens it. */
#include "broker/overrides.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/scoped.h"
#include "broker/call.h"

bool lies_in_image(int file)
{
        struct statx own, root;

        return statx(file, "", AT_EMPTY_PATH, STATX_MNT_ID, &own) == 0 &&
               statx(AT_FDCWD, "/", 0, STATX_MNT_ID, &root) == 0 && own.stx_mnt_id == root.stx_mnt_id;
}

/* This holds a lock, or a second handler would take the lent mode for the file's own. */
static int open_whatever_the_mode(int file, int flags)
{
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        const struct descriptor_path path = descriptor_path(file);
        struct stat status;
        int opened = -1;

        pthread_mutex_lock(&lock);
        if (fstat(file, &status) == 0 && chmod(path.text, status.st_mode | S_IRUSR | S_IWUSR) == 0) {
                opened = open(path.text, (flags & ~(O_CREAT | O_NOFOLLOW)) | O_CLOEXEC);
                chmod(path.text, status.st_mode);
        }
        pthread_mutex_unlock(&lock);
        return opened;
}

static verdict open_for_writing(struct call *call)
{
        const bool has_directory = call->number == SYS_openat;
        const int flags = (int)call->arguments[has_directory + 1];
        char path[PATH_MAX];
        struct stat status;

        if (call_read_path(call, call->arguments[has_directory], path) < 0)
                return VERDICT_PASS;
        scoped_fd int file = call_resolve(call, has_directory ? (int)call->arguments[0] : AT_FDCWD, path,
                                          flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0);
        if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode) || status.st_mode & S_IWUSR ||
            !lies_in_image(file) || !call_is_valid(call))
                return VERDICT_PASS;

        scoped_fd int opened = open_whatever_the_mode(file, flags);
        return opened < 0 || call_inject(call, opened, flags & O_CLOEXEC, true) < 0 ? VERDICT_PASS
                                                                                    : VERDICT_GIVEN;
}

/* These flags mean that no existing file is opened. */
#define WRITES_EXISTING(position)                               \
        HAS_ANY_BIT(position, O_ACCMODE),                       \
        {                                                       \
                .argument = (position), .mask = O_EXCL | O_PATH \
        }

static const struct call_rule rules[] = {
        { SYS_open, { WRITES_EXISTING(1) }, .handler = open_for_writing },
        { SYS_openat, { WRITES_EXISTING(2) }, .handler = open_for_writing },
};

const struct rule_set overridden_modes = { .rules = rules, .count = COUNT(rules), .needed_for = "--as-root" };
