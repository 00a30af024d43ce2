/* Changes of owner, and set-id bits on directories.
 *
 * A sandbox has one user and one group, so the kernel answers a chown to any other with EINVAL. Outside, an
 * ordinary user gets EPERM, which programs expect, and root succeeds. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/scoped.h"
#include "broker/call.h"
#include "broker/overrides.h"

#define SET_ID (S_ISUID | S_ISGID)
#define UNCHANGED UINT32_MAX

/* How a call names its file. The mode, or the owner and the group, follow at `value`. */
struct form {
        bool has_descriptor, has_path;
        uint8_t value;
        uint8_t flags; /* 0 if it takes none */
        int fixed_flags;
};

static const struct form by_path = { .has_path = true, .value = 1 };
static const struct form by_link = { .has_path = true, .value = 1, .fixed_flags = AT_SYMLINK_NOFOLLOW };
static const struct form by_descriptor = { .has_descriptor = true, .value = 1 };
static const struct form mode_at = { true, true, .value = 2 };
static const struct form mode_at_with_flags = { true, true, .value = 2, .flags = 3 };
static const struct form owner_at = { true, true, .value = 2, .flags = 4 };

static uint32_t value_of(const struct call *call, int offset)
{
        const struct form *form = call->rule->data;

        return (uint32_t)call->arguments[form->value + offset];
}

/* An O_PATH descriptor for the call's file, or -1 with errno set. */
static int open_subject(const struct call *call, struct stat *status)
{
        const struct form *form = call->rule->data;
        int directory = form->has_descriptor ? (int)call->arguments[0] : AT_FDCWD;
        int flags = form->flags ? (int)call->arguments[form->flags] : form->fixed_flags;
        char path[PATH_MAX];

        errno = form->has_path ? EINVAL : EBADF;
        if ((flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) || (!form->has_path && directory < 0))
                return -1;
        if (form->has_path)
                TRY(call_read_path(call, call->arguments[form->has_descriptor], path));
        scoped_fd int file = form->has_path ? call_resolve(call, directory, path, flags)
                                            : call_open_descriptor(call, directory);
        return file < 0 || fstat(file, status) < 0 || !call_is_valid(call) ? -1 : take_fd(&file);
}

/* On a directory the bits grant nothing. The broker makes the call itself, on the file that it has judged. */
static verdict change_mode(struct call *call)
{
        struct stat status;
        scoped_fd int file = open_subject(call, &status);
        mode_t mode = value_of(call, 0) & ALLPERMS;

        if (file < 0)
                return -errno;
        if (!S_ISDIR(status.st_mode) && !(call->context->order->sets & RULES_AS_ROOT))
                return VERDICT_PASS;
        /* Root could go on writing there. A stored image's folders have these bits too. */
        if (S_ISDIR(status.st_mode) && call->context->order->sets & RULES_AS_ROOT && lies_in_image(file))
                mode |= S_IRWXU;
        return verdict_of(chmod(descriptor_path(file).text, S_ISDIR(status.st_mode) ? mode : mode & ~SET_ID));
}

/* The user's other groups all show as nogroup, so a change to that names none of them. It succeeds without
 * effect, since `cp -a` and `rsync -a` ask for it on their copies, and outside a member may. */
static verdict keep_owner(struct call *call)
{
        struct stat status;
        scoped_fd int file = open_subject(call, &status);
        uint32_t user = value_of(call, 0), group = value_of(call, 1);

        /* The broker cannot look into a process that is not dumpable, which gets the filter's answer. */
        if (file < 0)
                return errno == EPERM || errno == EACCES ? VERDICT_PASS : -errno;
        bool keeps_user = user == UNCHANGED || user == status.st_uid;
        bool keeps_group = group == UNCHANGED || group == status.st_gid || group_member(group);
        return keeps_user && keeps_group && status.st_uid == call->context->order->uid ? 0 : VERDICT_PASS;
}

// clang-format off
#define OTHER_OWNER_IN(number, position, ...)                                                   \
        { number, { IS_NOT_INT(position, UNCHANGED), IS_NOT_OWN(position, OWN_USER) }, __VA_ARGS__ }, \
        { number, { IS_NOT_INT((position) + 1, UNCHANGED), IS_NOT_OWN((position) + 1, OWN_GROUP) }, __VA_ARGS__ }

#define OTHER_OWNER(action)                                       \
        OTHER_OWNER_IN(SYS_chown, 1, action, .data = &by_path),        \
        OTHER_OWNER_IN(SYS_lchown, 1, action, .data = &by_link),       \
        OTHER_OWNER_IN(SYS_fchown, 1, action, .data = &by_descriptor), \
        OTHER_OWNER_IN(SYS_fchownat, 2, action, .data = &owner_at)
// clang-format on

static const struct call_rule refusing[] = { OTHER_OWNER(.error = EPERM) };
static const struct call_rule pretending[] = { OTHER_OWNER(.is_skipped = true) };

static const struct call_rule judging[] = {
        { SYS_chmod, { HAS_ANY_BIT(1, SET_ID) }, change_mode, .data = &by_path },
        { SYS_fchmod, { HAS_ANY_BIT(1, SET_ID) }, change_mode, .data = &by_descriptor },
        { SYS_fchmodat, { HAS_ANY_BIT(2, SET_ID) }, change_mode, .data = &mode_at },
        { SYS_fchmodat2, { HAS_ANY_BIT(2, SET_ID) }, change_mode, .data = &mode_at_with_flags },
        OTHER_OWNER(.handler = keep_owner),
};

#define LOCKS_OWNER_OUT(position)                       \
        {                                               \
                .argument = (position), .mask = S_IWUSR \
        }

static const struct call_rule locking[] = {
        { SYS_chmod, { LOCKS_OWNER_OUT(1) }, change_mode, .data = &by_path },
        { SYS_fchmod, { LOCKS_OWNER_OUT(1) }, change_mode, .data = &by_descriptor },
        { SYS_fchmodat, { LOCKS_OWNER_OUT(2) }, change_mode, .data = &mode_at },
        { SYS_fchmodat2, { LOCKS_OWNER_OUT(2) }, change_mode, .data = &mode_at_with_flags },
};

const struct rule_set writable_folders = { .rules = locking, .count = COUNT(locking) };
const struct rule_set refused_owners = { .rules = refusing, .count = COUNT(refusing) };
const struct rule_set pretended_owners = { .rules = pretending, .count = COUNT(pretending) };
const struct rule_set judged_modes_and_owners = { .rules = judging, .count = COUNT(judging) };
