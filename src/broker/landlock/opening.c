/* Opening files. The broker finds the file without opening it, judges it, and only then opens that very file
 * and hands the descriptor to the caller. */
#include <stdio.h>

#include "base/file.h"
#include "base/path.h"
#include "broker/landlock/fifos.h"
#include "broker/landlock/late.h"
#include "broker/landlock/substitutes.h"
#include "broker/landlock/terminals.h"
#include "plan/view/mask_names.h"

#define UNNAMED (O_TMPFILE & ~O_DIRECTORY)
#define WRITING (O_ACCMODE | O_TRUNC | UNNAMED)

enum {
        MOST_LINKS = 40, /* as in the kernel */
};

struct opening {
        const struct call *call;
        int directory, flags;
        uint64_t mode;
        char path[PATH_MAX];
};

/* The name has come to exist, and `path` says what to open in its place. */
#define VERDICT_AGAIN VERDICT_PASS

/* Answering with the descriptor saves a round trip, but the caller then goes on before the broker has closed
 * its copy. A program that the caller has just written would then fail to run with ETXTBSY. */
static verdict hand_over(const struct opening *opening, int opened)
{
        const bool answers = !(opening->flags & O_ACCMODE);
        scoped_fd int fd = opened;
        int number = fd < 0 ? -1 : call_inject(opening->call, fd, opening->flags & O_CLOEXEC, answers);

        return number >= 0 && answers ? VERDICT_GIVEN : verdict_of(number);
}

static int own_flags(const struct opening *opening)
{
        return opening->flags | O_CLOEXEC | O_NOCTTY;
}

static verdict open_substitute(const struct opening *opening, const char *path, const struct rule *rule)
{
        return opening->flags & WRITING ? -EROFS
                                        : answer_with_substitute(opening->call, path, rule, opening->flags);
}

/* If a masked one read as empty, running it would seem to succeed. */
static bool is_script(const struct found_file *file)
{
        const mode_t mode = file->status.stx_mode;
        char start[3];

        return S_ISREG(mode) && (mode & (S_IXUSR | S_IXGRP | S_IXOTH)) &&
               read_setting(AT_FDCWD, descriptor_path(file->fd).text, start, sizeof start) == 0 &&
               same(start, "#!");
}

/* Another back end does not show an ungranted file, and programs go on without settings that are missing.
 * Some ask stat first, which finds the file here, and then insist on it. So those few files read as empty. */
static verdict read_ungranted(const struct opening *opening, const struct found_file *file)
{
        const bool is_insisted_on = matches_any(file->path, "/etc/gitconfig", "/etc/mime.types",
                                                "*/.cargo/config", "*/.cargo/config.toml", "*/pytest.ini",
                                                "*/pyproject.toml", "*/setup.cfg", "*/tox.ini");

        return is_insisted_on ? open_substitute(opening, file->path, &(struct rule){ .kind = RULE_HIDE })
                              : -ENOENT;
}

static verdict refuse_opening(const struct found_file *file, int flags)
{
        const struct rule *rule = file->rule;
        mode_t mode = file->status.stx_mode;

        /* As for O_DIRECTORY, which the filter lets through. */
        if (S_ISDIR(mode) && !(flags & UNNAMED))
                return flags & (WRITING | O_CREAT) ? -EISDIR : 0;
        if (!rule || conceals(rule) || ((S_ISCHR(mode) || S_ISBLK(mode)) && rule->kind != RULE_DEVICE))
                return -EACCES;
        if (flags & UNNAMED)
                return lets_change(rule) ? 0 : -EROFS;
        /* A read-only mount does not keep a worker from writing to a FIFO either. */
        bool takes_writes = rule->writable || S_ISCHR(mode) || S_ISBLK(mode) || S_ISFIFO(mode);
        return (flags & WRITING) && !takes_writes ? -EROFS : 0;
}

/* Then the call may be left to the kernel, which is much faster than handing a descriptor over. Landlock
 * judges whatever that opens, so a wrong guess or a race only gives EACCES. */
static bool landlock_suffices(const struct opening *opening)
{
        return !enclosure_of(opening->call)->judges_reads && !has_late_places() &&
               !(opening->flags & (WRITING | O_CREAT));
}

/* A guess from the rule for the path's text. /etc, /dev and any grant may have links to a device or into
 * /proc, which Landlock closes. */
static bool kernel_may_open_under(const struct opening *opening, const struct rule *rule)
{
        const bool is_of_system = (rule->kind == RULE_SHOW || rule->kind == RULE_LINK) && !rule->granted;
        const bool may_lead_out = after(rule->target, "/etc") || after(rule->target, "/dev");

        return landlock_suffices(opening) && is_of_system && !may_lead_out;
}

static bool kernel_may_open_found(const struct opening *opening, const struct found_file *file)
{
        const char *shared_memory = enclosure_of(opening->call)->shared_memory;
        const bool was_redirected = shared_memory && path_below(opening->path, shared_memory);
        const bool is_named_file = S_ISREG(file->status.stx_mode) && file->status.stx_nlink > 0;

        return landlock_suffices(opening) && is_named_file && file->rule && shows_host(file->rule) &&
               !was_redirected;
}

static verdict open_found(const struct opening *opening, const struct found_file *file)
{
        const struct call *call = opening->call;
        const struct rule *rule = file->rule;
        int flags = own_flags(opening) & ~(O_CREAT | O_NOFOLLOW);

        if ((opening->flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
                return -EEXIST;
        if (S_ISLNK(file->status.stx_mode))
                return -ELOOP;
        if (is_terminal(file))
                return hand_over(opening, open_terminal(call, file, flags));
        if (rule && (conceals(rule) || rule->kind == RULE_FILE) && !rule->directory &&
            !S_ISDIR(file->status.stx_mode))
                return conceals(rule) && is_script(file) ? -EACCES
                                                         : open_substitute(opening, file->path, rule);
        if (!rule && S_ISREG(file->status.stx_mode) && !(opening->flags & (WRITING | O_CREAT)))
                return read_ungranted(opening, file);

        verdict refusal = refuse_opening(file, opening->flags);
        if (refusal)
                return refusal;
        if (kernel_may_open_found(opening, file))
                return VERDICT_CONTINUE;
        if (S_ISFIFO(file->status.stx_mode))
                return hand_over(opening, open_fifo(call, file, flags));
        mode_t mode = flags & UNNAMED ? mode_for_caller(call, opening->mode) : 0;
        return hand_over(opening,
                         openat(enclosure_of(call)->descriptors, numeral_of(file->fd).text, flags, mode));
}

/* O_CREAT follows a link that leads nowhere, and makes its target. */
static verdict turn_to_target(struct opening *opening, const struct found_file *folder, const char *name)
{
        char target[PATH_MAX];
        ssize_t size = readlinkat(folder->fd, name, target, sizeof target - 1);

        if (size <= 0 || (opening->flags & O_NOFOLLOW))
                return VERDICT_AGAIN;
        target[size] = '\0';
        return snprintf(opening->path, PATH_MAX, "%s/%s", *target == '/' ? "" : folder->path, target) <
                               PATH_MAX
                       ? VERDICT_AGAIN
                       : -ENAMETOOLONG;
}

static verdict create(struct opening *opening)
{
        const struct call *call = opening->call;
        scoped_file struct found_file folder;
        const char *name = NULL;

        if (judge_file(call, call_resolve_parent(call, opening->directory, opening->path, &name), TO_CHANGE,
                       &folder) < 0)
                return -errno;
        verdict refusal = judge_entry(call, &folder, name, false);
        if (refusal && faccessat(folder.fd, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
                return refusal;
        /* With O_EXCL it can only be a new file, in the folder that was judged. */
        int fd = refusal ? -1
                         : openat(folder.fd, name, own_flags(opening) | O_EXCL,
                                  mode_for_caller(call, opening->mode));
        bool exists = refusal || (fd < 0 && errno == EEXIST);
        if (!exists)
                return hand_over(opening, fd);
        return opening->flags & O_EXCL ? -EEXIST : turn_to_target(opening, &folder, name);
}

static verdict try_opening(struct opening *opening)
{
        const int flags = opening->flags;
        bool follows = !(flags & O_NOFOLLOW) && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
        int fd = call_resolve(opening->call, opening->directory, opening->path,
                              follows ? 0 : AT_SYMLINK_NOFOLLOW);
        scoped_file struct found_file file;

        if (judge_file(opening->call, fd, flags & WRITING ? TO_CHANGE : TO_READ, &file) == 0)
                return open_found(opening, &file);
        return fd < 0 && errno == ENOENT && (flags & O_CREAT) ? create(opening) : -errno;
}

static verdict open_for(const struct call *call, int directory, uint64_t path, uint64_t flags, uint64_t mode)
{
        struct opening opening;
        verdict decided = VERDICT_AGAIN;

        opening.call = call;
        opening.directory = directory;
        opening.flags = (int)flags;
        opening.mode = mode & ALLPERMS;
        if (read_callers_path(call, path, opening.path) < 0)
                return -errno;

        const struct rule *spelled = place_holding(&enclosure_of(call)->places, opening.path);
        if (spelled && kernel_may_open_under(&opening, spelled))
                return VERDICT_CONTINUE;
        /* The host need not have such a file. */
        if (spelled && spelled->kind == RULE_FILE && same(spelled->target, opening.path))
                return open_substitute(&opening, spelled->target, spelled);
        for (int links = 0; decided == VERDICT_AGAIN; links++)
                decided = links > MOST_LINKS ? -ELOOP : try_opening(&opening);
        return decided;
}

static verdict on_open(struct call *call)
{
        return open_for(call, AT_FDCWD, call->arguments[0], call->arguments[1], call->arguments[2]);
}

static verdict on_openat(struct call *call)
{
        return open_for(call, (int)call->arguments[0], call->arguments[1], call->arguments[2],
                        call->arguments[3]);
}

static verdict on_creat(struct call *call)
{
        return open_for(call, AT_FDCWD, call->arguments[0], O_CREAT | O_WRONLY | O_TRUNC, call->arguments[1]);
}

#define LISTS_FOLDER(position)                                                                        \
        {                                                                                             \
                .argument = (position), .mask = WRITING | O_CREAT | O_DIRECTORY, .value = O_DIRECTORY \
        }

static const struct call_rule rules[] = {
        /* These give names and metadata only. What is done with their descriptors is judged then. */
        { SYS_open, { HAS_BITS(1, O_PATH) }, .error = 0 },
        { SYS_open, { LISTS_FOLDER(1) }, .error = 0 },
        { SYS_openat, { HAS_BITS(2, O_PATH) }, .error = 0 },
        { SYS_openat, { LISTS_FOLDER(2) }, .error = 0 },

        { SYS_open, .handler = on_open },
        { SYS_openat, .handler = on_openat },
        { SYS_creat, .handler = on_creat },
};

const struct rule_set enclosed_opening = { .rules = rules,
                                           .count = COUNT(rules),
                                           .needed_for = "--backend landlock" };
