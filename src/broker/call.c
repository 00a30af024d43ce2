#include "broker/call.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "base/file.h"

enum {
        /* Nearly every path ends in its first piece. No piece crosses the end of a page, after which the
         * caller may have no memory. */
        PATH_PIECE = 512,
};

bool call_is_valid(const struct call *call)
{
        return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

static int transfer(const struct call *call, typeof(process_vm_readv) *move, uint64_t address, void *data,
                    size_t size)
{
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process
        struct iovec here = { data, size }, there = { (void *)(uintptr_t)address, size };
        ssize_t moved = move(call->thread, &here, 1, &there, 1, 0);

        if (moved >= 0 && (size_t)moved < size)
                errno = EFAULT;
        return moved >= 0 && (size_t)moved == size ? 0 : -1;
}

int call_read(const struct call *call, uint64_t address, void *data, size_t size)
{
        return transfer(call, process_vm_readv, address, data, size);
}

int call_write(const struct call *call, uint64_t address, const void *data, size_t size)
{
        return call_is_valid(call) ? transfer(call, process_vm_writev, address, (void *)data, size) : -1;
}

int call_read_path(const struct call *call, uint64_t address, char path[PATH_MAX])
{
        for (size_t done = 0, size; done < PATH_MAX; done += size) {
                size = MIN(PATH_PIECE - (address + done) % PATH_PIECE, PATH_MAX - done);
                TRY(call_read(call, address + done, path + done, size));
                if (memchr(path + done, '\0', size))
                        return 0;
        }
        errno = ENAMETOOLONG;
        return -1;
}

int call_open_descriptor(const struct call *call, int fd)
{
        char path[64];

        if (fd == AT_FDCWD)
                snprintf(path, sizeof path, "/proc/%d/cwd", call->thread);
        else
                snprintf(path, sizeof path, "/proc/%d/fd/%d", call->thread, fd);
        int opened = open(path, O_PATH | O_CLOEXEC);
        if (opened < 0 && errno == ENOENT)
                errno = EBADF;
        return opened;
}

long call_status(const struct call *call, const char *field, int base)
{
        char path[64], label[32], text[4096];

        snprintf(path, sizeof path, "/proc/%d/status", call->thread);
        int size = snprintf(label, sizeof label, "\n%s:", field);
        TRY(read_setting(AT_FDCWD, path, text, sizeof text));
        const char *found = strstr(text, label);
        errno = ESRCH;
        return found ? strtol(found + size, NULL, base) : -1;
}

int call_inject(const struct call *call, int fd, bool close_on_exec, bool answers)
{
        struct seccomp_notif_addfd request = { .id = call->id,
                                               .flags = answers ? SECCOMP_ADDFD_FLAG_SEND : 0,
                                               .srcfd = (uint32_t)fd,
                                               .newfd_flags = close_on_exec ? O_CLOEXEC : 0 };

        return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);
}

struct descriptor_path descriptor_path(int fd)
{
        struct descriptor_path path;

        snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
        return path;
}
