#include "broker/landlock/copies.h"

#include <pthread.h>
#include <stdio.h>

#include "base/rlimits.h"
#include "broker/landlock/reserved.h"

enum {
        SPARE_COPIES = 64,
};

struct kept_copy {
        struct socket_copy copy;
        pid_t holder; /* where it was last seen; 0 if the last search found it nowhere */
        int number;
        int other_uses;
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
        socket_copy_release(&dropped->copy);
        *dropped = kept.copies.items[--kept.copies.count];
}

/* For a link in /proc/PID/fd. */
static struct kept_copy *find_linked(int directory, const char *link)
{
        char target[32];
        ssize_t size = readlinkat(directory, link, target, sizeof target - 1);

        target[size < 0 ? 0 : size] = '\0';
        const char *inode = after(target, "socket:[");
        return inode ? find(strtoul(inode, NULL, 10)) : NULL;
}

static void note_sockets_of(pid_t process)
{
        char path[32];

        snprintf(path, sizeof path, "/proc/%d/fd", process);
        scoped_dir DIR *descriptors = opendir(path);
        for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
                struct kept_copy *held = find_linked(dirfd(descriptors), entry->d_name);

                if (held) {
                        held->holder = process;
                        held->number = (int)strtol(entry->d_name, NULL, 10);
                }
        }
}

/* One pass can miss a socket that a process leaves to its new child meanwhile. */
static void drop_abandoned(void)
{
        scoped_dir DIR *processes = opendir("/proc");

        if (!processes)
                return;
        list_each (each, &kept.copies)
                each->holder = 0;
        for (int pass = 0; pass < 2; pass++, rewinddir(processes))
                for (pid_t process; (process = next_enclosed(processes));)
                        note_sockets_of(process);
        for (size_t i = kept.copies.count; i-- > 0;)
                if (!kept.copies.items[i].holder && !kept.copies.items[i].other_uses)
                        drop(&kept.copies.items[i]);
        kept.survivors = kept.copies.count;
}

void drop_abandoned_copies(void)
{
        lock();
        drop_abandoned();
        unlock();
}

static bool is_where_last_seen(const struct kept_copy *sought)
{
        char link[48];

        snprintf(link, sizeof link, "/proc/%d/fd/%d", sought->holder, sought->number);
        return sought->other_uses || find_linked(AT_FDCWD, link) == sought;
}

static void drop_closed(socket_rank *rank, const void *sought)
{
        list_each (each, &kept.copies)
                if (rank(&each->copy, sought) && !is_where_last_seen(each)) {
                        drop_abandoned();
                        return;
                }
}

void drop_closed_copies(socket_rank *rank, const void *sought)
{
        lock();
        drop_closed(rank, sought);
        unlock();
}

/* A deputy is a copy of the supervisor, and would keep the sockets open too. */
static void drop_all_in_child(void)
{
        while (kept.copies.count)
                drop(kept.copies.items);
}

/* The broker has two descriptors for each socket with a twin. Workers get a limit of their own. */
static void prepare(void)
{
        raise_descriptor_limit();
        pthread_atfork(lock, unlock, drop_all_in_child);
}

/* This holds the lock, so that the worker's next call finds the copy and no search drops it before the worker
 * has the socket. */
static verdict keep_and_give(const struct call *call, struct socket_copy *copy, bool close_on_exec)
{
        if (kept.copies.count >= 2 * kept.survivors + SPARE_COPIES)
                drop_abandoned();
        size_t count = kept.copies.count;
        list_add(&kept.arena, &kept.copies, (struct kept_copy){ *copy, call->thread, -1, 0 });
        if (kept.copies.count == count)
                return -ENOMEM;
        int number = copy->twin < 0 ? call_inject(call, copy->fd, close_on_exec, true)
                                    : answer_at_reserved_number(call, copy->fd, close_on_exec);
        if (number < 0) {
                kept.copies.count--;
                return -errno;
        }
        kept.copies.items[count].number = number;
        *copy = NO_COPY;
        return VERDICT_GIVEN;
}

verdict give_socket(const struct call *call, struct socket_copy *copy, bool close_on_exec)
{
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        struct stat status;

        if (fstat(copy->fd, &status) < 0)
                return -errno;
        copy->inode = status.st_ino;
        pthread_once(&once, prepare);
        lock();
        verdict decided = keep_and_give(call, copy, close_on_exec);
        unlock();
        return decided;
}

static verdict lend(const struct socket_copy *original, struct socket_copy *copy)
{
        *copy = *original;
        copy->twin = -1;
        if ((copy->fd = fcntl(original->fd, F_DUPFD_CLOEXEC, 0)) < 0 ||
            (original->twin >= 0 && (copy->twin = fcntl(original->twin, F_DUPFD_CLOEXEC, 0)) < 0))
                return -errno;
        return 0;
}

verdict borrow_copy(const struct call *call, struct socket_copy *copy)
{
        scoped_fd int file = call_open_descriptor(call, (int)call->arguments[0]);
        struct stat status;

        *copy = NO_COPY;
        if (file < 0 || fstat(file, &status) < 0)
                return -errno;
        if (!S_ISSOCK(status.st_mode))
                return -ENOTSOCK;
        copy->inode = status.st_ino;
        lock();
        const struct kept_copy *found = find(status.st_ino);
        verdict lent = found ? lend(&found->copy, copy) : -EISCONN;
        unlock();
        return lent;
}

verdict borrow_best_copy(socket_rank *rank, const void *sought, struct socket_copy *copy)
{
        const struct socket_copy *best = NULL;
        uint64_t highest = 0;

        *copy = NO_COPY;
        lock();
        drop_closed(rank, sought);
        list_each (each, &kept.copies) {
                uint64_t ranked = rank(&each->copy, sought);

                if (ranked && ranked >= highest) {
                        best = &each->copy;
                        highest = ranked;
                }
        }
        verdict lent = best ? lend(best, copy) : -ENOENT;
        unlock();
        return lent;
}

static uint64_t rank_as_rival(const struct socket_copy *copy, const void *sought)
{
        const struct socket_copy *other = sought;

        return copy->type == other->type && copy->inode != other->inode && copy->ends.port.number &&
               ports_overlap(&copy->ends.port, &other->ends.port);
}

verdict borrow_rival(const struct socket_copy *copy, const struct own_port *wanted, struct socket_copy *rival)
{
        struct socket_copy sought = *copy;

        sought.ends.port = *wanted;
        return borrow_best_copy(rank_as_rival, &sought, rival);
}

void count_as_open(const struct socket_copy *copy, int change)
{
        lock();
        struct kept_copy *found = find(copy->inode);
        if (found)
                found->other_uses += change;
        unlock();
}

void note_sharing(const struct socket_copy *copy, int option, bool is_on)
{
        lock();
        struct kept_copy *found = find(copy->inode);
        if (found)
                found->copy.sharing = (found->copy.sharing & ~(1U << option)) | (unsigned)is_on << option;
        unlock();
}

void note_ends(const struct socket_copy *copy)
{
        lock();
        struct kept_copy *found = find(copy->inode);
        if (found)
                found->copy.ends = copy->ends;
        unlock();
}

void reread_ends(struct socket_copy *copy)
{
        lock();
        const struct kept_copy *found = find(copy->inode);
        if (found)
                copy->ends = found->copy.ends;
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
