#include "task/inspect.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "digest/walk.h"

enum {
        READ_SIZE = 64 * 1024,
        FILES_AT_ONCE = 256,
};

/* From the tree's root. NULL if it is too long. */
static const char *relative_path(const struct node *node, char path[PATH_MAX])
{
        char *start = path + PATH_MAX;

        for (; node->parent; node = node->parent->node) {
                size_t size = strlen(node->name);

                if (size >= (size_t)(start - path))
                        return NULL;
                start -= size + 1;
                *(char *)mempcpy(start, node->name, size) = '/';
        }
        path[PATH_MAX - 1] = '\0';
        return start;
}

/* Redacted here already, since a message is cut to size and escaped. */
static int fail_at(const struct inspection *inspection, const struct node *node, int number,
                   const char *fault, cloche_error *error)
{
        scoped_buffer struct buffer shown = { 0 };
        char path[PATH_MAX];

        TRY(redact_text(inspection->matcher, bytes_of(relative_path(node, path) ?: node->name), &shown,
                        error));
        error_set(error, number, "%s/%.600s %s", inspection->name, buffer_bytes(&shown).data, fault);
        if (!number)
                error_classify(error, CLOCHE_ERROR_PROTOCOL);
        return -1;
}

static int discard(void *context, const void *data, size_t size)
{
        (void)context, (void)data, (void)size;
        return 0;
}

/* `curl --xattr` and `wget --xattr` keep a download's URL there, and `cp -a` takes it along. */
static int inspect_attributes(const struct inspection *inspection, const struct node *file, int fd,
                              cloche_error *error)
{
        /* Asking for the size first saves the kernel a large allocation for each file that has none. */
        if (flistxattr(fd, NULL, 0) <= 0)
                return 0;

        scoped_buffer struct buffer names = { 0 }, values = { 0 };
        bool found;

        if (!buffer_reserve(&names, XATTR_LIST_MAX) || !buffer_reserve(&values, XATTR_SIZE_MAX))
                return fail_memory(error);
        ssize_t size = flistxattr(fd, names.data, XATTR_LIST_MAX);
        if (size < 0)
                return fail_at(inspection, file, errno, "cannot be read", error);
        buffer_commit(&names, (size_t)size);
        for (const char *name = names.data; name < names.data + names.size; name += strlen(name) + 1) {
                buffer_drop(&values, values.size);
                if ((size = fgetxattr(fd, name, values.data, XATTR_SIZE_MAX)) < 0)
                        return fail_at(inspection, file, errno, "cannot be read", error);
                buffer_commit(&values, (size_t)size);
                TRY(matcher_finds(inspection->matcher, buffer_bytes(&values), &found, error));
                if (found)
                        return fail_at(inspection, file, 0, "holds a secret in an extended attribute", error);
        }
        return 0;
}

static int inspect_content(const struct inspection *inspection, const struct node *file, cloche_error *error)
{
        scoped_fd int fd =
                openat(file->parent->fd, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        char data[READ_SIZE];

        TRY(redactor_create(inspection->matcher, CLOCHE_NO_LIMIT, discard, NULL, &redactor, error));
        for (ssize_t size = 1; size;) {
                if (*inspection->cancelled)
                        return fail_as(error, CLOCHE_ERROR_CANCELLED, "cancelled");
                if (fd < 0 || (size = read(fd, data, sizeof data)) < 0)
                        return fail_at(inspection, file, errno, "cannot be read", error);
                TRY(size ? cloche_redactor_write(redactor, data, (size_t)size, error)
                         : cloche_redactor_finish(redactor, error));
                if (cloche_redactor_counts(redactor).redactions)
                        return fail_at(inspection, file, 0, "holds a secret; the worker must not write it",
                                       error);
        }
        return inspect_attributes(inspection, file, fd, error);
}

static int inspect_link(const struct inspection *inspection, int root, const struct node *link,
                        cloche_error *error)
{
        char room[PATH_MAX], text[PATH_MAX];
        const char *path = relative_path(link, room);
        scoped_fd int target = -1;
        bool found;

        /* Any rename on the machine can disturb the kernel's check of a "..". */
        while (path && (target = open_resolving(root, path, O_PATH, RESOLVE_BENEATH)) < 0 &&
               errno == EAGAIN && !*inspection->cancelled)
                continue;
        ssize_t size = target < 0 ? -1 : readlinkat(root, path, text, sizeof text);
        if (size < 0)
                return fail_at(
                        inspection, link, 0,
                        "is a link that leads out of the folder, or nowhere; write a copy or a relative link",
                        error);
        TRY(matcher_finds(inspection->matcher, (struct bytes){ text, (size_t)size }, &found, error));
        return found ? fail_at(inspection, link, 0, "is a link whose text holds a secret", error) : 0;
}

static int inspect_entry(const struct inspection *inspection, int root, const struct node *node,
                         cloche_error *error)
{
        char room[PATH_MAX];
        const char *path = inspection->matcher ? relative_path(node, room) : NULL;
        bool found;

        /* The whole path, since a secret may have slashes. */
        TRY(matcher_finds(inspection->matcher, bytes_of(path ? path : node->name), &found, error));
        if (found)
                return fail_at(inspection, node, 0, "has a secret in its name", error);
        return node->kind == NODE_LINK ? inspect_link(inspection, root, node, error) : 0;
}

int inspect_tree(const struct inspection *inspection, cloche_error *error)
{
        scoped_fd int root = open(inspection->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        scoped(walk_release) struct walk walk = { 0 };
        struct file_run run;

        if (root < 0)
                return fail_errno(error, "cannot read %s/", inspection->name);
        TRY(walk_start(&walk, inspection->path, error));
        do {
                TRY(walk_next(&walk, FILES_AT_ONCE, &run, error));
                for (size_t i = 0; inspection->matcher && i < run.count; i++)
                        TRY(inspect_content(inspection, run.files[i], error));
        } while (run.count);

        for (const struct directory *directory = walk.found_last; directory;
             directory = directory->found_before)
                list_each (node, &directory->entries)
                        TRY(inspect_entry(inspection, root, *node, error));
        return 0;
}
