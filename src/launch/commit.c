/* The new image starts as hard links to the old one's files, which never change, so it takes only the room of
 * the changes. Those are the upper layer of the sandbox's root: grants and private folders are other mounts,
 * and their mount points lie in another layer. */
#include "launch/commit.h"

#include <sys/param.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/json.h"
#include "base/tree.h"
#include "broker/call.h"
#include "digest/content.h"
#include "stage/scan.h"
#include "store/add.h"

struct commit {
        const struct sandbox *sandbox;
        struct arena arena;
        struct tree base, changes, result;
        struct sha256_ctx hash;
        json_t *copies; /* the path of each copied file that has more names, by its inode */
};

static void commit_release(struct commit *commit)
{
        tree_release(&commit->base);
        tree_release(&commit->changes);
        tree_release(&commit->result);
        json_decref(commit->copies);
        arena_release(&commit->arena);
}

static int check_for_secrets(struct commit *commit, cloche_error *error)
{
        struct leak leak;

        list_each (entry, &commit->changes.entries) {
                if (entry->is_too_deep)
                        return fail(error, "/%.200s... is nested too deeply", entry->path);
                TRY(scan_entry(&commit->changes, entry, commit->sandbox->matcher, &leak, error));
                if (leak.count)
                        return fail(error, "/%.600s holds a secret; have the worker remove it before it ends",
                                    leak.path);
        }
        return 0;
}

/* The functions up to the next comment return -1 with errno set. */

static int link_entry(struct commit *commit, const struct tree_entry *entry)
{
        return S_ISDIR(entry->type)
                       ? mkdirat(commit->result.root, entry->path, 0700)
                       : linkat(commit->base.root, entry->path, commit->result.root, entry->path, 0);
}

static void hash_text(struct commit *commit, const char *text)
{
        sha256_update(&commit->hash, strlen(text) + 1, (const uint8_t *)text);
}

static int copy_content(struct commit *commit, int source, int copy, off_t size)
{
        char piece[CONTENT_SCRATCH_SIZE / 2];

        /* Holes stay holes, since a worker can make a terabyte of them in no time. */
        for (off_t offset = 0; (offset = lseek(source, offset, SEEK_DATA)) >= 0;) {
                ssize_t count = pread(source, piece, sizeof piece, offset);

                if (count <= 0 || lseek(copy, offset, SEEK_SET) < 0 ||
                    write_all(copy, piece, (size_t)count) < 0)
                        return -1;
                sha256_update(&commit->hash, sizeof offset, (const uint8_t *)&offset);
                sha256_update(&commit->hash, (size_t)count, (const uint8_t *)piece);
                offset += count;
        }
        return errno == ENXIO ? ftruncate(copy, size) : -1;
}

static int copy_file(struct commit *commit, const char *path, const struct stat *status)
{
        const int root = commit->result.root;
        const char *inode = arena_format(&commit->arena, "%ju", (uintmax_t)status->st_ino);
        const char *first = json_string_value(json_object_get(commit->copies, inode));

        if (first) {
                hash_text(commit, first);
                return linkat(root, first, root, path, 0);
        }
        errno = ENOMEM;
        if (status->st_nlink > 1)
                TRY(json_object_set_new(commit->copies, inode, json_string_nocheck(path)));

        scoped_fd int source = tree_open_entry(&commit->changes, path, O_RDONLY);
        scoped_fd int copy =
                source < 0 ? -1 : openat(root, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        return copy < 0 ? -1 : copy_content(commit, source, copy, status->st_size);
}

/* A folder adds to the old one of its name, unless the worker had removed that. */
static int copy_folder(struct commit *commit, const char *path)
{
        scoped_fd int folder = tree_open_entry(&commit->changes, path, O_RDONLY | O_DIRECTORY);
        char opaque = 0;
        struct stat old;

        if (folder < 0 || (fgetxattr(folder, "user.overlay.opaque", &opaque, 1) < 0 && errno != ENODATA &&
                           errno != ENOTSUP))
                return -1;
        hash_text(commit, opaque == 'y' ? "new" : "");
        if (opaque != 'y' && fstatat(commit->result.root, path, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISDIR(old.st_mode))
                return 0;
        TRY(remove_tree(commit->result.root, path));
        return mkdirat(commit->result.root, path, 0700);
}

/* Parents come first, and each is a folder by then, so no path leads through a link. */
static int copy_entry(struct commit *commit, const struct tree_entry *entry)
{
        const char *text;
        struct stat status;

        TRY(fstatat(commit->changes.root, entry->path, &status, AT_SYMLINK_NOFOLLOW));
        hash_text(commit,
                  arena_format(&commit->arena, "%o %jd %jd.%ld %s", status.st_mode, (intmax_t)status.st_size,
                               (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec, entry->path));
        if (S_ISDIR(entry->type))
                return copy_folder(commit, entry->path);
        /* A whiteout, a socket or a FIFO only removes the old entry. */
        TRY(remove_tree(commit->result.root, entry->path));
        if (S_ISREG(entry->type))
                return copy_file(commit, entry->path, &status);
        if (!S_ISLNK(entry->type))
                return 0;
        TRY(tree_read_link(&commit->changes, entry->path, &text));
        hash_text(commit, text);
        return symlinkat(text, commit->result.root, entry->path);
}

/* As when an image is loaded: no set-id bits, and its owner can read all of it and remove it. */
static int copy_status(struct commit *commit, const struct tree *model, const struct tree_entry *entry)
{
        const mode_t needed = S_ISDIR(entry->type) ? S_IRWXU : S_IRUSR;
        struct stat status;

        TRY(fstatat(model->root, entry->path, &status, AT_SYMLINK_NOFOLLOW));
        if (!S_ISLNK(entry->type))
                TRY(fchmodat(commit->result.root, entry->path,
                             (status.st_mode & (S_ISVTX | ACCESSPERMS)) | needed, 0));
        return utimensat(commit->result.root, entry->path,
                         (struct timespec[]){ status.st_mtim, status.st_mtim }, AT_SYMLINK_NOFOLLOW);
}

/* From here on, errors have a message. */

static int fail_to_store(const struct tree_entry *entry, cloche_error *error)
{
        return fail_errno(error, "cannot store /%.600s", entry->path);
}

static int link_base(struct commit *commit, cloche_error *error)
{
        list_each (entry, &commit->base.entries)
                if (link_entry(commit, entry) < 0)
                        return fail_to_store(entry, error);
        list_each (entry, &commit->base.entries)
                if (S_ISDIR(entry->type) && copy_status(commit, &commit->base, entry) < 0)
                        return fail_to_store(entry, error);
        return 0;
}

/* The sandbox's /dev is a folder of its root, and no mount. */
static bool is_stored(const struct tree_entry *entry)
{
        return !tree_holds("dev", entry->path);
}

static int copy_changes(struct commit *commit, cloche_error *error)
{
        list_each (entry, &commit->changes.entries)
                if (is_stored(entry) && copy_entry(commit, entry) < 0)
                        return fail_to_store(entry, error);
        /* Modes and times come last, since each new entry changes its folder's time. */
        list_each (entry, &commit->changes.entries)
                if (is_stored(entry) &&
                    (S_ISDIR(entry->type) || S_ISREG(entry->type) || S_ISLNK(entry->type)) &&
                    copy_status(commit, &commit->changes, entry) < 0)
                        return fail_to_store(entry, error);
        return 0;
}

/* A file with several names counts once. */
static int measure(struct commit *commit, uint64_t *size, cloche_error *error)
{
        scoped_json json_t *counted = json_object();
        struct stat status;

        TRY(tree_list(&commit->result, "", error));
        list_each (entry, &commit->result.entries) {
                if (!S_ISREG(entry->type))
                        continue;
                if (fstatat(commit->result.root, entry->path, &status, AT_SYMLINK_NOFOLLOW) < 0)
                        return fail_to_store(entry, error);
                const char *inode = arena_format(&commit->arena, "%ju", (uintmax_t)status.st_ino);

                *size += json_object_get(counted, inode) ? 0 : (uint64_t)status.st_size;
                if (json_object_set_new(counted, inode, json_true()) < 0)
                        return fail_memory(error);
        }
        return 0;
}

static int build(void *context, const char *root, struct built_image *image, cloche_error *error)
{
        struct commit *commit = context;
        const struct image *old = &commit->sandbox->plan.image;

        TRY(tree_open(&commit->result, &commit->arena, root, error));
        TRY(tree_open(&commit->base, &commit->arena, old->root, error));
        TRY(tree_list(&commit->base, "", error));
        TRY(link_base(commit, error));
        sha256_init(&commit->hash);
        hash_text(commit, old->digest);
        TRY(copy_changes(commit, error));
        image->digest = digest_finish(&commit->hash);
        return arena_check(&commit->arena, measure(commit, &image->size, error), error);
}

static int run(struct commit *commit, cloche_error *error)
{
        const struct sandbox *sandbox = commit->sandbox;
        int upper = fcntl(sandbox->link.changes, F_DUPFD_CLOEXEC, 0);

        commit->changes =
                (struct tree){ &commit->arena, arena_string(&commit->arena, descriptor_path(upper).text),
                               upper, .may_unlock = true };
        if (upper < 0)
                return fail_errno(error, "cannot read the changes");
        TRY(tree_list(&commit->changes, "", error));
        TRY(check_for_secrets(commit, error));
        return image_add(sandbox->plan.commit, &sandbox->image.found.variables, build, commit, error);
}

int commit_image(const struct sandbox *sandbox, cloche_error *error)
{
        scoped(commit_release) struct commit commit = { sandbox, .base = NO_TREE, .changes = NO_TREE,
                                                        .result = NO_TREE, .copies = json_object() };

        return run(&commit, error) < 0 ? fail_within(error, "cannot commit %s", sandbox->plan.commit) : 0;
}
