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

/* Slower than process_vm_readv and process_vm_writev, which Docker 20.10 refuses. */
static ssize_t move_through_proc(const struct call *call, bool writes, uint64_t address, void *data,
                                 size_t size)
{
        char path[32];

        snprintf(path, sizeof path, "/proc/%d/mem", call->thread);
        scoped_fd int memory = open(path, (writes ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
        if (memory < 0) {
                errno = errno == EACCES ? EPERM : errno;
                return -1;
        }
        ssize_t moved = writes ? pwrite(memory, data, size, (off_t)address)
                               : pread(memory, data, size, (off_t)address);
        return MAX(moved, 0);
}

static int transfer(const struct call *call, typeof(process_vm_readv) *move, uint64_t address, void *data,
                    size_t size)
{
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process
        struct iovec here = { data, size }, there = { (void *)(uintptr_t)address, size };
        ssize_t moved = move(call->thread, &here, 1, &there, 1, 0);

        if (moved < 0 && errno == EPERM)
                moved = move_through_proc(call, move == process_vm_writev, address, data, size);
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

struct proc_path {
        char text[64];
};

static struct proc_path link_of_descriptor(const struct call *call, int fd)
{
        struct proc_path path;

        if (fd == AT_FDCWD)
                snprintf(path.text, sizeof path.text, "/proc/%d/cwd", call->thread);
        else
                snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", call->thread, fd);
        return path;
}

int call_open_descriptor(const struct call *call, int fd)
{
        int opened = open(link_of_descriptor(call, fd).text, O_PATH | O_CLOEXEC);

        if (opened < 0 && errno == ENOENT)
                errno = EBADF;
        return opened;
}

int read_link_at(int directory, const char *name, char target[PATH_MAX])
{
        ssize_t size = readlinkat(directory, name, target, PATH_MAX - 1);

        TRY(size);
        target[size] = '\0';
        return 0;
}

int call_name_descriptor(const struct call *call, int fd, char path[PATH_MAX])
{
        return read_link_at(AT_FDCWD, link_of_descriptor(call, fd).text, path);
}

/* For a field that is not on the file's first line. */
static long read_field(const char *path, const char *field, int base)
{
        char label[32], text[4096];
        int size = snprintf(label, sizeof label, "\n%s:", field);

        TRY(read_setting(AT_FDCWD, path, text, sizeof text));
        const char *found = strstr(text, label);
        errno = ESRCH;
        return found ? strtol(found + size, NULL, base) : -1;
}

long call_descriptor_flags(const struct call *call, int fd)
{
        struct proc_path path;

        snprintf(path.text, sizeof path.text, "/proc/%d/fdinfo/%d", call->thread, fd);
        return read_field(path.text, "flags", 8);
}

long call_status(const struct call *call, const char *field, int base)
{
        struct proc_path path;

        snprintf(path.text, sizeof path.text, "/proc/%d/status", call->thread);
        return read_field(path.text, field, base);
}

void call_answer(const struct call *call, verdict decided)
{
        struct seccomp_notif_resp response = { .id = call->id };

        if (decided == VERDICT_CONTINUE)
                response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        else if (decided < 0)
                response.error = (int32_t)decided;
        else
                response.val = decided;
        /* It fails only if the caller has gone. */
        ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

int call_replace_descriptor(const struct call *call, int number, int fd, bool close_on_exec)
{
        struct seccomp_notif_addfd request = { .id = call->id,
                                               .flags = SECCOMP_ADDFD_FLAG_SETFD,
                                               .srcfd = (uint32_t)fd,
                                               .newfd = (uint32_t)number,
                                               .newfd_flags = close_on_exec ? O_CLOEXEC : 0 };

        return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);
}

int call_inject(const struct call *call, int fd, bool close_on_exec, bool answers)
{
        struct seccomp_notif_addfd request = { .id = call->id,
                                               .flags = answers ? SECCOMP_ADDFD_FLAG_SEND : 0,
                                               .srcfd = (uint32_t)fd,
                                               .newfd_flags = close_on_exec ? O_CLOEXEC : 0 };

        return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);
}
