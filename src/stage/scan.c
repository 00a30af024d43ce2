#include "stage/scan.h"

#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#include "stage/inflate.h"

enum {
        READ_SIZE = 64 * 1024,
};

static int discard(void *context, const void *data, size_t size)
{
        (void)context, (void)data, (void)size;
        return 0;
}

/* `curl --xattr` keeps a download's URL in one. */
static int feed_attributes(int file, cloche_redactor *redactor, cloche_error *error)
{
        if (flistxattr(file, NULL, 0) <= 0)
                return 0;

        scoped_buffer struct buffer names = { 0 }, value = { 0 };
        if (!buffer_reserve(&names, XATTR_LIST_MAX) || !buffer_reserve(&value, XATTR_SIZE_MAX))
                return fail_memory(error);
        ssize_t names_size = flistxattr(file, names.data, XATTR_LIST_MAX);
        for (const char *name = names.data; name - names.data < names_size; name += strlen(name) + 1) {
                ssize_t size = fgetxattr(file, name, value.data, XATTR_SIZE_MAX);

                buffer_commit(&value, size > 0 ? (size_t)size : 0);
                TRY(cloche_redactor_write(redactor, "\n", 1, error));
                TRY(cloche_redactor_write(redactor, value.data, value.size, error));
                buffer_drop(&value, value.size);
        }
        return 0;
}

static int feed_inflated(int file, cloche_redactor *redactor, cloche_error *error)
{
        off_t size = lseek(file, 0, SEEK_END);
        char *content = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;

        if (content == MAP_FAILED)
                return fail_errno(error, "cannot read git's objects");
        if (!content)
                return 0;
        int result = feed_git_storage((struct bytes){ content, (size_t)size }, redactor, error);
        munmap(content, (size_t)size);
        return result;
}

static int feed_file(struct tree *tree, const char *path, cloche_redactor *redactor, cloche_error *error)
{
        scoped_fd int file = tree_open_entry(tree, path, O_RDONLY);
        scoped_buffer struct buffer piece = { 0 };

        if (file < 0)
                return tree_fail(tree, path, error);
        if (!buffer_reserve(&piece, READ_SIZE))
                return fail_memory(error);
        for (off_t offset = 0;; offset += (off_t)piece.size, buffer_drop(&piece, piece.size)) {
                /* A worker can make a terabyte of holes in no time. */
                if (offset && (offset = lseek(file, offset, SEEK_DATA)) < 0 && errno == ENXIO)
                        break;
                ssize_t size = pread(file, piece.data, READ_SIZE, offset);
                if (size < 0)
                        return tree_fail(tree, path, error);
                buffer_commit(&piece, (size_t)size);
                TRY(cloche_redactor_write(redactor, piece.data, piece.size, error));
                if (size < READ_SIZE)
                        break;
        }
        if (is_git_storage(path))
                TRY(feed_inflated(file, redactor, error));
        return feed_attributes(file, redactor, error);
}

static int count_in_content(struct tree *tree, const struct tree_entry *entry, const struct matcher *matcher,
                            uint64_t *count, cloche_error *error)
{
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        const char *text;

        TRY(redactor_create(matcher, CLOCHE_NO_LIMIT, discard, NULL, &redactor, error));
        if (S_ISREG(entry->type))
                TRY(feed_file(tree, entry->path, redactor, error));
        else if (tree_read_link(tree, entry->path, &text) < 0)
                return tree_fail(tree, entry->path, error);
        else
                TRY(cloche_redactor_write(redactor, text, strlen(text), error));
        TRY(cloche_redactor_finish(redactor, error));
        *count = cloche_redactor_counts(redactor).redactions;
        return 0;
}

int scan_entry(struct tree *tree, const struct tree_entry *entry, const struct matcher *matcher,
               struct leak *leak, cloche_error *error)
{
        scoped_buffer struct buffer redacted = { 0 };

        *leak = (struct leak){ .path = entry->path };
        if (!matcher || S_ISCHR(entry->type))
                return 0;
        /* The whole path, since a secret may have slashes. */
        TRY(matcher_finds(matcher, bytes_of(entry->path), &leak->is_in_name, error));
        if (leak->is_in_name) {
                TRY(redact_text(matcher, bytes_of(entry->path), &redacted, error));
                leak->path = arena_copy(tree->arena, buffer_bytes(&redacted));
        }
        if (S_ISREG(entry->type) || S_ISLNK(entry->type))
                TRY(count_in_content(tree, entry, matcher, &leak->count, error));
        leak->count += leak->is_in_name + entry->is_too_deep;
        return 0;
}

int scan_folder(struct arena *arena, const char *folder, const struct matcher *matcher, leak_list *leaks,
                cloche_error *error)
{
        scoped_tree struct tree tree = NO_TREE;
        struct leak leak;

        if (!matcher)
                return 0;
        TRY(tree_open(&tree, arena, folder, error));
        tree.may_unlock = true;
        TRY(tree_list(&tree, "", error));
        list_each (entry, &tree.entries) {
                TRY(scan_entry(&tree, entry, matcher, &leak, error));
                if (leak.count)
                        list_add(arena, leaks, leak);
        }
        return arena_check(arena, 0, error);
}
