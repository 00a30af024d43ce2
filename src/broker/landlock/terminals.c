#include "broker/landlock/terminals.h"

#include <linux/major.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/file.h"

enum {
        CONTROLLING_MINOR = 0, /* /dev/tty */
        MULTIPLEXER_MINOR = 2, /* /dev/ptmx */
};

/* O_PATH descriptors of the terminals that the sandbox has made. A terminal's number passes to somebody
 * else's later, but its file loses its name first. */
static struct {
        pthread_mutex_t lock;
        struct arena arena;
        LIST(int) files;
} own = { .lock = PTHREAD_MUTEX_INITIALIZER };

static dev_t device_of(const struct found_file *file)
{
        return makedev(file->status.stx_rdev_major, file->status.stx_rdev_minor);
}

bool is_terminal(const struct found_file *file)
{
        dev_t device = device_of(file);

        return S_ISCHR(file->status.stx_mode) && (major(device) == UNIX98_PTY_SLAVE_MAJOR ||
                                                  device == makedev(TTYAUX_MAJOR, CONTROLLING_MINOR) ||
                                                  device == makedev(TTYAUX_MAJOR, MULTIPLEXER_MINOR));
}

static int open_numbered(unsigned number, int flags)
{
        char path[32];

        snprintf(path, sizeof path, "/dev/pts/%u", number);
        return open(path, flags | O_CLOEXEC);
}

/* Also forgets those that have ended. */
static bool is_own(dev_t device)
{
        bool found = false;

        pthread_mutex_lock(&own.lock);
        for (size_t i = own.files.count; i-- > 0;) {
                struct stat status;

                if (fstat(own.files.items[i], &status) == 0 && status.st_nlink) {
                        found |= status.st_rdev == device;
                } else {
                        close(own.files.items[i]);
                        own.files.items[i] = own.files.items[--own.files.count];
                }
        }
        pthread_mutex_unlock(&own.lock);
        return found;
}

static void remember(int master)
{
        unsigned number;

        if (ioctl(master, TIOCGPTN, &number) < 0 || is_own(makedev(UNIX98_PTY_SLAVE_MAJOR, number)))
                return;
        int file = open_numbered(number, O_PATH);
        pthread_mutex_lock(&own.lock);
        list_add(&own.arena, &own.files, file);
        pthread_mutex_unlock(&own.lock);
}

/* 0 if the caller has none. */
static dev_t controlling_terminal(const struct call *call)
{
        enum {
                FIELDS_BEFORE = 4, /* after the name: state, parent, group and session */
        };
        char path[32], text[1024];

        snprintf(path, sizeof path, "/proc/%d/stat", call->thread);
        const char *field = read_setting(AT_FDCWD, path, text, sizeof text) < 0 ? NULL : strrchr(text, ')');
        for (int i = 0; field && i <= FIELDS_BEFORE; i++)
                field = strchr(field + 1, ' ');
        return field ? (dev_t)strtoul(field, NULL, 10) : 0;
}

bool is_own_terminal(const struct call *call, const struct found_file *file)
{
        const dev_t device = device_of(file);

        return S_ISCHR(file->status.stx_mode) && major(device) == UNIX98_PTY_SLAVE_MAJOR &&
               (device == controlling_terminal(call) || is_own(device));
}

int open_terminal(const struct call *call, const struct found_file *file, int flags)
{
        const dev_t device = device_of(file);

        if (device == makedev(TTYAUX_MAJOR, CONTROLLING_MINOR)) {
                const dev_t controlling = controlling_terminal(call);

                errno = ENXIO;
                return major(controlling) == UNIX98_PTY_SLAVE_MAJOR ? open_numbered(minor(controlling), flags)
                                                                    : -1;
        }
        bool is_new = device == makedev(TTYAUX_MAJOR, MULTIPLEXER_MINOR);
        bool is_granted = file->rule && file->rule->kind == RULE_DEVICE;
        if (!is_new && !is_granted && !is_own_terminal(call, file)) {
                errno = EACCES;
                return -1;
        }
        int fd = open(descriptor_path(file->fd).text, flags | O_CLOEXEC);
        if (fd >= 0 && is_new)
                remember(fd);
        return fd;
}
