#include "broker/landlock/naming.h"

#include <linux/openat2.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/file.h"

/* Held for reading by each change of a name here. Whoever holds it for writing knows that no worker can make
 * a path lead elsewhere. */
static pthread_rwlock_t names = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

struct entry {
        struct found_file folder;
        const char *name;
        char path[PATH_MAX];
};

#define scoped_entry scoped(entry_release)

static void entry_release(struct entry *entry)
{
        found_file_release(&entry->folder);
}

enum intent {
        MAKE,
        MAKE_FOLDER,
        REMOVE,
        REPLACE,
};

/* Programs go by whether the name exists, as `mkdir -p` and `rm -f` do, so that is told before a refusal. */
static verdict find_entry(const struct call *call, int directory, enum intent intent, struct entry *entry)
{
        if (judge_file(call, call_resolve_parent(call, directory, entry->path, &entry->name), TO_CHANGE,
                       &entry->folder) < 0)
                return -errno;
        verdict refusal = judge_entry(call, &entry->folder, entry->name, intent == MAKE_FOLDER);
        /* A path of slashes alone would start at the root, and not at the folder. */
        if (*entry->name == '/')
                refusal = -EBUSY;
        if (!refusal || intent == REPLACE)
                return refusal;
        if (faccessat(entry->folder.fd, entry->name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
                return intent == REMOVE ? refusal : -EEXIST;
        return intent == REMOVE ? -errno : refusal;
}

/* Walks along a call's arguments. The newer form of each call has a directory before each path. */
struct operands {
        const struct call *call;
        const uint64_t *next;
        bool has_directories;
};

static int next_directory(struct operands *operands)
{
        return operands->has_directories ? (int)*operands->next++ : AT_FDCWD;
}

static verdict next_entry(struct operands *operands, enum intent intent, struct entry *entry)
{
        int directory = next_directory(operands);

        entry->folder.fd = -1;
        if (read_callers_path(operands->call, *operands->next++, entry->path) < 0)
                return -errno;
        return find_entry(operands->call, directory, intent, entry);
}

static verdict make_folder(struct operands *operands)
{
        scoped_entry struct entry entry;

        return next_entry(operands, MAKE_FOLDER, &entry)
                       ?: verdict_of(mkdirat(entry.folder.fd, entry.name,
                                             mode_for_caller(operands->call, *operands->next)));
}

static verdict make_node(struct operands *operands)
{
        scoped_entry struct entry entry;
        verdict refusal = next_entry(operands, MAKE, &entry);
        mode_t mode = mode_for_caller(operands->call, *operands->next);

        if (S_ISCHR(mode) || S_ISBLK(mode))
                return -EPERM;
        return refusal ?: verdict_of(mknodat(entry.folder.fd, entry.name, mode, 0));
}

static verdict make_symbolic_link(struct operands *operands)
{
        char text[PATH_MAX];

        if (call_read_path(operands->call, *operands->next++, text) < 0)
                return -errno;
        scoped_entry struct entry entry;
        return next_entry(operands, MAKE, &entry) ?: verdict_of(symlinkat(text, entry.folder.fd, entry.name));
}

/* The new name would make the file writable, so it must be that already. */
static verdict make_hard_link(struct operands *operands)
{
        const struct call *call = operands->call;
        int flags = operands->has_directories ? (int)call->arguments[4] : 0;
        int resolving = (flags & AT_EMPTY_PATH) | (flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW);
        int directory = next_directory(operands);
        char path[PATH_MAX];

        if (read_callers_path(call, *operands->next++, path) < 0)
                return -errno;
        scoped_file struct found_file file;
        if (judge_file(call, call_resolve(call, directory, path, resolving), TO_CHANGE, &file) < 0)
                return -errno;
        scoped_entry struct entry entry;
        verdict refusal = next_entry(operands, MAKE, &entry);
        if (refusal || !lets_change(file.rule))
                return refusal ?: -EXDEV;
        return verdict_of(linkat(AT_FDCWD, descriptor_path(file.fd).text, entry.folder.fd, entry.name,
                                 AT_SYMLINK_FOLLOW));
}

static verdict remove_entry(struct operands *operands)
{
        scoped_entry struct entry entry;
        verdict refusal = next_entry(operands, REMOVE, &entry);
        int flags = operands->has_directories             ? (int)*operands->next
                    : operands->call->number == SYS_rmdir ? AT_REMOVEDIR
                                                          : 0;

        return refusal ?: verdict_of(unlinkat(entry.folder.fd, entry.name, flags));
}

static verdict move_entry(struct operands *operands)
{
        scoped_entry struct entry from;
        verdict refusal = next_entry(operands, REMOVE, &from);

        if (refusal)
                return refusal;
        scoped_entry struct entry to;
        refusal = next_entry(operands, REPLACE, &to);
        unsigned flags = operands->call->number == SYS_renameat2 ? (unsigned)*operands->next : 0;
        return refusal
                       ?: verdict_of(rename_between_judgements(from.folder.fd, from.name, to.folder.fd,
                                                               to.name, flags));
}

struct binding {
        int socket, directory, result;
        mode_t umask;
        struct sockaddr_un address;
};

static int bind_from_directory(void *argument)
{
        struct binding *binding = argument;

        umask(binding->umask);
        if (fchdir(binding->directory) < 0 ||
            bind(binding->socket, (struct sockaddr *)&binding->address, sizeof binding->address) < 0)
                binding->result = -errno;
        return 0;
}

/* There is no bindat, and a container's filter refuses unshare. So the call is made by a thread that has a
 * working directory and a umask of its own from the start. This one waits for it. */
static verdict bind_at(struct binding *binding, int directory, const char *path)
{
        const int sharing = CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FILES | CLONE_VFORK;
        alignas(16) char stack[32 * 1024];

        binding->directory = directory;
        memcpy(binding->address.sun_path, path, strnlen(path, sizeof binding->address.sun_path));
        return clone(bind_from_directory, stack + sizeof stack, sharing, binding) < 0 ? -errno
                                                                                      : binding->result;
}

/* A socket's name is the path as it was spelled, and servers pass that on. So the broker spells it alike if
 * that leads to the judged folder, as it does unless it goes through /proc/self. */
static verdict bind_in_folder(const struct call *call, struct binding *binding, struct entry *entry)
{
        const struct file_mark judged = file_mark_of(&entry->folder.status);
        scoped_fd int start = call_open_descriptor(call, AT_FDCWD);
        char folder[sizeof binding->address.sun_path + 2];

        snprintf(folder, sizeof folder, "%.*s.", (int)(entry->name - entry->path), entry->path);
        scoped_fd int reached = open_resolving(start, folder, O_PATH, RESOLVE_NO_MAGICLINKS);
        struct file_mark mark;
        bool leads_there =
                reached >= 0 && file_mark_read(reached, "", 0, &mark) == 0 && file_mark_equal(&mark, &judged);
        return leads_there ? bind_at(binding, start, entry->path)
                           : bind_at(binding, entry->folder.fd, entry->name);
}

static verdict name_twin(const struct call *call, struct binding binding, int twin, struct entry *entry)
{
        binding.socket = twin;
        return bind_in_folder(call, &binding, entry)
                       ?: verdict_of(unlinkat(entry->folder.fd, entry->name, 0));
}

verdict bind_to_path(const struct call *call, int socket, int twin, const char *path)
{
        struct binding binding = { socket, .umask = ~mode_for_caller(call, 0777) & 0777,
                                   .address.sun_family = AF_UNIX };
        scoped_entry struct entry entry;

        snprintf(entry.path, sizeof entry.path, "%s", path);
        pthread_rwlock_wrlock(&names);
        verdict decided = find_entry(call, AT_FDCWD, MAKE, &entry) ?: (twin < 0 ? 0 : name_twin(call, binding, twin, &entry)) ?: bind_in_folder(call, &binding, &entry);
        pthread_rwlock_unlock(&names);
        return decided == -EEXIST ? -EADDRINUSE : decided;
}

struct change {
        verdict (*make)(struct operands *operands);
        bool has_directories;
};

static verdict on_change(struct call *call)
{
        const struct change *change = call->rule->data;

        pthread_rwlock_rdlock(&names);
        verdict decided = change->make(&(struct operands){ call, call->arguments, change->has_directories });
        pthread_rwlock_unlock(&names);
        return decided;
}

#define PLAIN(make)                                          \
        .handler = on_change, .data = &(const struct change) \
        {                                                    \
                make, false                                  \
        }
#define AT(make)                                             \
        .handler = on_change, .data = &(const struct change) \
        {                                                    \
                make, true                                   \
        }

static const struct call_rule rules[] = {
        { SYS_mkdir, PLAIN(make_folder) },
        { SYS_mkdirat, AT(make_folder) },
        { SYS_mknod, PLAIN(make_node) },
        { SYS_mknodat, AT(make_node) },
        { SYS_symlink, PLAIN(make_symbolic_link) },
        { SYS_symlinkat, AT(make_symbolic_link) },
        { SYS_link, PLAIN(make_hard_link) },
        { SYS_linkat, AT(make_hard_link) },
        { SYS_unlink, PLAIN(remove_entry) },
        { SYS_rmdir, PLAIN(remove_entry) },
        { SYS_unlinkat, AT(remove_entry) },
        { SYS_rename, PLAIN(move_entry) },
        { SYS_renameat, AT(move_entry) },
        { SYS_renameat2, AT(move_entry) },
};

const struct rule_set enclosed_naming = { .rules = rules,
                                          .count = COUNT(rules),
                                          .needed_for = "--backend landlock" };
