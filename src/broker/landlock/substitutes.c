/* stat goes to the kernel, and so shows the host's file and not its substitute. Two programs mind that.
 *
 * cp refuses what it has opened unless fstat names the same file. So a substitute has that file's numbers in
 * its name, and gets a reserved descriptor, whose fstat comes to the broker.
 *
 * git reads as many bytes as lstat has announced. So where the worker can commit, or a tracked file has a
 * cover, lstat comes to the broker. */
#include "broker/landlock/substitutes.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/scoped.h"
#include "broker/landlock/late.h"
#include "broker/landlock/places.h"
#include "broker/landlock/reserved.h"

#define NAME "cloche-substitute"

static const char *content_under(const struct rule *rule)
{
        return rule->kind == RULE_HIDE ? "" : rule->source;
}

static int open_substitute(const char *path, const char *content)
{
        struct stat original;
        char name[64] = NAME;
        mode_t mode = S_IRUSR | S_IWUSR;

        if (stat(path, &original) == 0) {
                snprintf(name, sizeof name, NAME " %ju %ju", (uintmax_t)original.st_dev,
                         (uintmax_t)original.st_ino);
                /* cp and tar take the mode from the open file. It must be readable to be opened below. */
                mode = (original.st_mode & DEFFILEMODE) | S_IRUSR;
        }

        scoped_fd int file = memfd_create(name, MFD_CLOEXEC);
        if (file < 0 || write_all(file, content, strlen(content)) < 0 || fchmod(file, mode) < 0)
                return -1;
        return open(descriptor_path(file).text, O_RDONLY | O_CLOEXEC);
}

/* libc's own look-ups and most runtimes ask for O_CLOEXEC, unlike cp, and are spared the second call. */
verdict answer_with_substitute(const struct call *call, const char *path, const struct rule *rule, int flags)
{
        scoped_fd int fd = open_substitute(path, content_under(rule));

        if (fd < 0)
                return -errno;
        const int number = flags & O_CLOEXEC ? call_inject(call, fd, true, true)
                                             : answer_at_reserved_number(call, fd, false);
        return number < 0 ? -errno : VERDICT_GIVEN;
}

static verdict give_status(const struct call *call, uint64_t address, const struct stat *status)
{
        return call_is_valid(call) && call_write(call, address, status, sizeof *status) == 0 ? 0
                                                                                             : VERDICT_PASS;
}

static verdict describe_as_original(const struct call *call, uint64_t address)
{
        const int fd = (int)call->arguments[0];
        char link[PATH_MAX], *inode;
        struct stat status;

        const char *numbers =
                call_name_descriptor(call, fd, link) < 0 ? NULL : after(link, "/memfd:" NAME " ");
        scoped_fd int file = numbers ? call_open_descriptor(call, fd) : -1;
        if (file < 0 || fstat(file, &status) < 0)
                return VERDICT_PASS;
        status.st_dev = strtoull(numbers, &inode, 10);
        status.st_ino = strtoull(inode, NULL, 10);
        return give_status(call, address, &status);
}

static verdict on_fstat(struct call *call)
{
        return describe_as_original(call, call->arguments[1]);
}

static verdict on_fstatat(struct call *call)
{
        char first;

        return call_read(call, call->arguments[1], &first, 1) == 0 && !first
                       ? describe_as_original(call, call->arguments[2])
                       : VERDICT_PASS;
}

static const struct call_rule for_copying[] = {
        { SYS_fstat, { IS_RESERVED(0) }, .handler = on_fstat },
        { SYS_newfstatat, { IS_RESERVED(0), HAS_BITS(3, AT_EMPTY_PATH) }, .handler = on_fstatat },
};

const struct rule_set enclosed_substitutes = { .rules = for_copying, .count = COUNT(for_copying) };

/* git notes the size and the time in its index. If those were the host's, its git would take a changed file
 * for the tracked one. So the time is off by a second. */
static verdict describe_as_substitute(const struct call *call, int directory, uint64_t name, uint64_t address)
{
        scoped_file struct found_file file = { .fd = -1 };
        char path[PATH_MAX];
        struct stat status;

        if ((!enclosure_of(call)->judges_reads && !has_late_places()) ||
            read_callers_path(call, name, path) < 0 ||
            judge_file(call, call_resolve(call, directory, path, AT_SYMLINK_NOFOLLOW), TO_READ, &file) < 0)
                return VERDICT_PASS;
        if (!file.rule || !conceals(file.rule) || fstat(file.fd, &status) < 0 || !S_ISREG(status.st_mode))
                return VERDICT_PASS;
        status.st_size = (off_t)strlen(content_under(file.rule));
        status.st_mtime--;
        return give_status(call, address, &status);
}

static verdict on_lstat(struct call *call)
{
        return describe_as_substitute(call, AT_FDCWD, call->arguments[0], call->arguments[1]);
}

static verdict on_lstatat(struct call *call)
{
        return describe_as_substitute(call, (int)call->arguments[0], call->arguments[1], call->arguments[2]);
}

static const struct call_rule for_git[] = {
        { SYS_lstat, .handler = on_lstat },
        { SYS_newfstatat, { HAS_BITS(3, AT_SYMLINK_NOFOLLOW) }, .handler = on_lstatat },
};

const struct rule_set sizes_of_substitutes = { .rules = for_git, .count = COUNT(for_git) };
