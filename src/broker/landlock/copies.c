#include "broker/landlock/copies.h"

#include <pthread.h>
#include <stdio.h>

enum {
        SPARE_COPIES = 64,
};

struct kept_copy {
        struct socket_copy copy;
        bool is_held; /* by a worker, at the last search */
};

static struct {
        pthread_mutex_t lock;
        struct arena arena;
        LIST(struct kept_copy) copies;
        size_t survivors; /* of the last search */
} kept = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void lock(void)
{
        pthread_mutex_lock(&kept.lock);
}

static void unlock(void)
{
        pthread_mutex_unlock(&kept.lock);
}

static struct kept_copy *find(ino_t inode)
{
        list_each (each, &kept.copies)
                if (each->copy.inode == inode)
                        return each;
        return NULL;
}

static void drop(struct kept_copy *dropped)
{
        close(dropped->copy.fd);
        *dropped = kept.copies.items[--kept.copies.count];
}

static void note_sockets_of(pid_t process)
{
        char path[32], target[32];

        snprintf(path, sizeof path, "/proc/%d/fd", process);
        scoped_dir DIR *descriptors = opendir(path);
        for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
                ssize_t size = readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1);

                target[size < 0 ? 0 : size] = '\0';
                const char *inode = after(target, "socket:[");
                struct kept_copy *held = inode ? find(strtoul(inode, NULL, 10)) : NULL;
                if (held)
                        held->is_held = true;
        }
}

static void drop_abandoned(void)
{
        scoped_dir DIR *processes = opendir("/proc");

        list_each (each, &kept.copies)
                each->is_held = !processes;
        for (pid_t process; (process = next_enclosed(processes));)
                note_sockets_of(process);
        for (size_t i = kept.copies.count; i-- > 0;)
                if (!kept.copies.items[i].is_held)
                        drop(&kept.copies.items[i]);
        kept.survivors = kept.copies.count;
}

void drop_abandoned_copies(void)
{
        lock();
        drop_abandoned();
        unlock();
}

/* A deputy is a copy of the supervisor, and would keep the sockets open too. */
static void drop_all_in_child(void)
{
        while (kept.copies.count)
                drop(kept.copies.items);
}

static void prepare_for_forks(void)
{
        pthread_atfork(lock, unlock, drop_all_in_child);
}

/* This holds the lock, so that the worker's next call finds the copy and no search drops it before the worker
 * has the socket. */
static verdict keep_and_give(const struct call *call, struct socket_copy *copy, bool close_on_exec)
{
        if (kept.copies.count >= 2 * kept.survivors + SPARE_COPIES)
                drop_abandoned();
        size_t count = kept.copies.count;
        list_add(&kept.arena, &kept.copies, (struct kept_copy){ .copy = *copy });
        if (kept.copies.count == count)
                return -ENOMEM;
        if (call_inject(call, copy->fd, close_on_exec, true) < 0) {
                kept.copies.count--;
                return -errno;
        }
        copy->fd = -1;
        return VERDICT_GIVEN;
}

verdict give_socket(const struct call *call, struct socket_copy copy, bool close_on_exec)
{
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        scoped_copy struct socket_copy given = copy;
        struct stat status;

        if (fstat(given.fd, &status) < 0)
                return -errno;
        given.inode = status.st_ino;
        pthread_once(&once, prepare_for_forks);
        lock();
        verdict decided = keep_and_give(call, &given, close_on_exec);
        unlock();
        return decided;
}

verdict borrow_copy(const struct call *call, struct socket_copy *copy)
{
        scoped_fd int file = call_open_descriptor(call, (int)call->arguments[0]);
        struct stat status;

        *copy = (struct socket_copy){ .fd = -1 };
        if (file < 0 || fstat(file, &status) < 0)
                return -errno;
        if (!S_ISSOCK(status.st_mode))
                return -ENOTSOCK;
        lock();
        const struct kept_copy *found = find(status.st_ino);
        errno = EISCONN;
        if (found) {
                *copy = found->copy;
                copy->fd = fcntl(copy->fd, F_DUPFD_CLOEXEC, 0);
        }
        unlock();
        return copy->fd < 0 ? -errno : 0;
}

void note_port_sharing(const struct socket_copy *copy, bool shares_port)
{
        lock();
        struct kept_copy *found = find(copy->inode);
        if (found)
                found->copy.shares_port = shares_port;
        unlock();
}

void drop_copy(const struct socket_copy *copy)
{
        lock();
        struct kept_copy *found = find(copy->inode);
        if (found)
                drop(found);
        unlock();
}
