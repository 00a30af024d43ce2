/* Modes, owners, times, sizes, flags and extended attributes. Landlock covers none of them but the size, and
 * that only from its version 3. */
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

#include "base/file.h"
#include "broker/landlock/terminals.h"

/* `values` are the call's arguments after those that name the file. */
typedef verdict (*alteration)(const struct call *call, const struct found_file *file, const uint64_t *values);

/* A set-id file would hand its owner's rights to whoever runs it on the host. A folder's bits give none. */
static verdict set_mode(const struct call *call, const struct found_file *file, const uint64_t *values)
{
        (void)call;
        if (S_ISLNK(file->status.stx_mode))
                return -EOPNOTSUPP;
        if ((values[0] & (S_ISUID | S_ISGID)) && !S_ISDIR(file->status.stx_mode))
                return -EPERM;
        return verdict_of(chmod(descriptor_path(file->fd).text, (mode_t)values[0]));
}

/* Programs that find themselves root, such as tar, take it for granted that they can give files away. */
static verdict set_owner(const struct call *call, const struct found_file *file, const uint64_t *values)
{
        (void)call;
        if (fchownat(file->fd, "", (uid_t)values[0], (gid_t)values[1], AT_EMPTY_PATH) == 0)
                return 0;
        return (errno == EPERM || errno == EINVAL) && geteuid() == 0 ? 0 : -errno;
}

static verdict set_times(const struct call *call, const struct found_file *file, const uint64_t *values)
{
        const struct descriptor_path path = descriptor_path(file->fd);
        union {
                struct timespec fine[2];
                struct timeval coarse[2];
                struct utimbuf seconds;
        } times;

        if (!values[0])
                return verdict_of(utimes(path.text, NULL));
        if (call_read(call, values[0], &times,
                      call->number == SYS_utime ? sizeof times.seconds : sizeof times) < 0)
                return -errno;
        return verdict_of(call->number == SYS_utimensat ? utimensat(AT_FDCWD, path.text, times.fine, 0)
                          : call->number == SYS_utime   ? utime(path.text, &times.seconds)
                                                        : utimes(path.text, times.coarse));
}

static verdict set_size(const struct call *call, const struct found_file *file, const uint64_t *values)
{
        struct rlimit limit;

        if (prlimit(call->thread, RLIMIT_FSIZE, NULL, &limit) < 0)
                return -errno;
        if ((off_t)values[0] >= 0 && values[0] > limit.rlim_cur) {
                syscall(SYS_tkill, call->thread, SIGXFSZ);
                return -EFBIG;
        }
        return verdict_of(truncate(descriptor_path(file->fd).text, (off_t)values[0]));
}

static verdict set_attribute(const struct call *call, const struct found_file *file, const uint64_t *values)
{
        char name[PATH_MAX], value[XATTR_SIZE_MAX];

        if (values[2] > sizeof value)
                return -E2BIG;
        if (call_read_path(call, values[0], name) < 0 || call_read(call, values[1], value, values[2]) < 0)
                return -errno;
        return verdict_of(setxattr(descriptor_path(file->fd).text, name, value, values[2], (int)values[3]));
}

static verdict remove_attribute(const struct call *call, const struct found_file *file,
                                const uint64_t *values)
{
        char name[PATH_MAX];

        if (call_read_path(call, values[0], name) < 0)
                return -errno;
        return verdict_of(removexattr(descriptor_path(file->fd).text, name));
}

/* For chattr. The kernel takes an int, whatever size the request's number names. */
static verdict set_flags(const struct call *call, const struct found_file *file, const uint64_t *values)
{
        int flags;

        if (!S_ISREG(file->status.stx_mode) && !S_ISDIR(file->status.stx_mode))
                return -ENOTTY;
        if (call_read(call, values[1], &flags, sizeof flags) < 0)
                return -errno;
        scoped_fd int opened = open(descriptor_path(file->fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        return opened < 0 ? -errno : verdict_of(ioctl(opened, FS_IOC_SETFLAGS, &flags));
}

/* Programs ask before they choose where to write, so the answer must be the broker's. */
static verdict ask_for_writing(const struct call *call, const struct found_file *file, const uint64_t *values)
{
        (void)call;
        return verdict_of(faccessat(file->fd, "", (int)values[0], AT_EMPTY_PATH | AT_EACCESS));
}

struct form {
        alteration alter;
        enum {
                BY_PATH,
                BY_LINK, /* a path whose last link is not followed */
                BY_DESCRIPTOR,
                BY_BOTH,
        } naming;
        int flags_position; /* 0 if it takes none */
};

static int find_operand(const struct call *call, const struct form *form)
{
        const uint64_t *arguments = call->arguments;
        bool takes_no_path = form->alter == set_times && form->naming == BY_BOTH && !arguments[1];
        int flags = form->flags_position      ? (int)arguments[form->flags_position]
                    : form->naming == BY_LINK ? AT_SYMLINK_NOFOLLOW
                                              : 0;
        char path[PATH_MAX];

        if (form->naming == BY_DESCRIPTOR || takes_no_path)
                return call_open_descriptor(call, (int)arguments[0] == AT_FDCWD ? -1 : (int)arguments[0]);
        TRY(read_callers_path(call, arguments[form->naming == BY_BOTH], path));
        return call_resolve(call, form->naming == BY_BOTH ? (int)arguments[0] : AT_FDCWD, path, flags);
}

static verdict on_alteration(struct call *call)
{
        const struct form *form = call->rule->data;
        scoped_file struct found_file file;

        if (judge_file(call, find_operand(call, form), TO_CHANGE, &file) < 0)
                return -errno;
        bool is_special = !S_ISREG(file.status.stx_mode) && !S_ISDIR(file.status.stx_mode);
        if (!lets_change(file.rule) && !(form->alter == ask_for_writing && is_special) &&
            !is_own_terminal(call, &file))
                return refusal_to_change(file.rule);
        return form->alter(call, &file, call->arguments + (form->naming == BY_BOTH ? 2 : 1));
}

#define FORM(alter, naming, flags_position)                    \
        .handler = on_alteration, .data = &(const struct form) \
        {                                                      \
                alter, naming, flags_position                  \
        }
#define OF_FAMILY(letter)                                                                                   \
        {                                                                                                   \
                .argument = 1, .mask = _IOC_TYPEMASK << _IOC_TYPESHIFT, .value = (letter) << _IOC_TYPESHIFT \
        }

static const struct call_rule rules[] = {
        { SYS_chmod, FORM(set_mode, BY_PATH, 0) },
        { SYS_fchmod, FORM(set_mode, BY_DESCRIPTOR, 0) },
        { SYS_fchmodat, FORM(set_mode, BY_BOTH, 0) },
        { SYS_fchmodat2, FORM(set_mode, BY_BOTH, 3) },
        { SYS_chown, FORM(set_owner, BY_PATH, 0) },
        { SYS_lchown, FORM(set_owner, BY_LINK, 0) },
        { SYS_fchown, FORM(set_owner, BY_DESCRIPTOR, 0) },
        { SYS_fchownat, FORM(set_owner, BY_BOTH, 4) },
        { SYS_utime, FORM(set_times, BY_PATH, 0) },
        { SYS_utimes, FORM(set_times, BY_PATH, 0) },
        { SYS_futimesat, FORM(set_times, BY_BOTH, 0) },
        { SYS_utimensat, FORM(set_times, BY_BOTH, 3) },
        { SYS_truncate, FORM(set_size, BY_PATH, 0) },
        { SYS_setxattr, FORM(set_attribute, BY_PATH, 0) },
        { SYS_lsetxattr, FORM(set_attribute, BY_LINK, 0) },
        { SYS_fsetxattr, FORM(set_attribute, BY_DESCRIPTOR, 0) },
        { SYS_removexattr, FORM(remove_attribute, BY_PATH, 0) },
        { SYS_lremovexattr, FORM(remove_attribute, BY_LINK, 0) },
        { SYS_fremovexattr, FORM(remove_attribute, BY_DESCRIPTOR, 0) },
        { SYS_ioctl, { IS_INT(1, FS_IOC_SETFLAGS) }, FORM(set_flags, BY_DESCRIPTOR, 0) },
        { SYS_access, { HAS_BITS(1, W_OK) }, FORM(ask_for_writing, BY_PATH, 0) },
        { SYS_faccessat, { HAS_BITS(2, W_OK) }, FORM(ask_for_writing, BY_BOTH, 0) },
        { SYS_faccessat2, { HAS_BITS(2, W_OK) }, FORM(ask_for_writing, BY_BOTH, 3) },

        /* These are newer forms of the calls above, which libraries can do without. Calls that Linux adds
         * later are refused too, since no rule knows what they do. */
        { SYS_setxattrat, .error = ENOSYS },
        { SYS_removexattrat, .error = ENOSYS },
        { SYS_file_setattr, .error = ENOSYS },
        { EVERY_LATER_CALL, .error = ENOSYS },

        /* Many requests to a file system change a file through a descriptor that is only for reading. These
         * few do not, and the rest of their families is refused. */
        { SYS_ioctl, { IS_INT(1, FS_IOC_GETFLAGS) }, .error = 0 },
        { SYS_ioctl, { IS_INT(1, FS_IOC_FSGETXATTR) }, .error = 0 },
        { SYS_ioctl, { IS_INT(1, FS_IOC_FIEMAP) }, .error = 0 },
        { SYS_ioctl, { IS_INT(1, FICLONE) }, .error = 0 },
        { SYS_ioctl, { IS_INT(1, FICLONERANGE) }, .error = 0 },
        { SYS_ioctl, { OF_FAMILY('f') }, .error = EOPNOTSUPP },  /* all file systems, ext4 and Lustre */
        { SYS_ioctl, { OF_FAMILY('v') }, .error = EOPNOTSUPP },  /* generation numbers */
        { SYS_ioctl, { OF_FAMILY('X') }, .error = EOPNOTSUPP },  /* XFS, and project numbers */
        { SYS_ioctl, { OF_FAMILY('r') }, .error = EOPNOTSUPP },  /* FAT */
        { SYS_ioctl, { OF_FAMILY(0x94) }, .error = EOPNOTSUPP }, /* Btrfs */
        { SYS_ioctl, { OF_FAMILY(0x97) }, .error = EOPNOTSUPP }, /* Ceph */
        { SYS_ioctl, { OF_FAMILY(0xbc) }, .error = EOPNOTSUPP }, /* bcachefs */
        { SYS_ioctl, { OF_FAMILY(0xf5) }, .error = EOPNOTSUPP }, /* F2FS */
};

const struct rule_set enclosed_attributes = { .rules = rules,
                                              .count = COUNT(rules),
                                              .needed_for = "--backend landlock" };
