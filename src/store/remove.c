/* Removing names, and the files that nothing needs any more. */
#include "store/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/tree.h"

/* One rename takes an image out of the store, however long its files then take to go. */
static int discard_if_unused(const struct store *store, const char *content, cloche_error *error)
{
        scoped_fd int unused = store_lock_directory(store, content, LOCK_EX | LOCK_NB);
        const char *rubbish;

        if (unused < 0)
                return 0;
        TRY(store_work_path(store, &rubbish, error));
        if (renameat(store->directory, content, store->directory, rubbish) < 0)
                return fail_errno(error, "cannot remove %s/%s", store->path, content);
        return 0;
}

/* Under the store's lock, a work directory that is in use is locked too. */
static int find_rubbish(const struct store *store, string_list *work, cloche_error *error)
{
        scoped_fd int lock = -1;
        scoped_json json_t *entries = NULL;
        string_list named = { 0 }, stored = { 0 };
        json_t *entry;
        size_t index;

        TRY(store_lock(store, LOCK_EX, &lock, error));
        TRY(names_list(store, &entries, error));
        json_array_foreach (entries, index, entry)
                list_add(store->arena, &named, store_content_path(store, entry_text(entry, "digest")));
        TRY(store_entries(store, STORE_CONTENT, &stored, error));
        list_each (content, &stored)
                if (!list_has(&named, *content))
                        TRY(discard_if_unused(store, *content, error));
        return store_entries(store, STORE_WORK, work, error);
}

int store_sweep(const struct store *store, cloche_error *error)
{
        string_list work = { 0 };

        TRY(find_rubbish(store, &work, error));
        list_each (path, &work) {
                scoped_fd int abandoned = store_lock_directory(store, *path, LOCK_EX | LOCK_NB);

                if (abandoned >= 0 && remove_tree(store->directory, *path) < 0)
                        return fail_errno(error, "cannot remove %s/%s", store->path, *path);
        }
        return 0;
}

static int remove_names(const struct store *store, const char *name, cloche_error *error)
{
        scoped_fd int lock = -1;
        scoped_json json_t *entries = NULL;
        json_t *entry;
        size_t index;

        TRY(store_lock(store, LOCK_EX, &lock, error));
        TRY(names_find(store, name, &entries, error));
        json_array_foreach (entries, index, entry)
                if (unlinkat(store->directory, name_path(store, entry_text(entry, "name")), 0) < 0)
                        return fail_errno(error, "cannot remove the image %s", name);
        return 0;
}

int cloche_image_remove(const char *name, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_store struct store store;

        TRY(arena_check(&arena, store_open(&store, &arena, false, error), error));
        TRY(arena_check(&arena, remove_names(&store, name, error), error));
        return arena_check(&arena, store_sweep(&store, error), error);
}
