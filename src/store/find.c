#include "store/find.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/path.h"
#include "store/store.h"

static int open_content(const struct store *store, const char *digest, struct found_image *image,
                        cloche_error *error)
{
        struct arena *arena = store->arena;
        const char *content = store_content_path(store, digest);
        scoped_fd int lock = store_lock_directory(store, content, LOCK_SH);
        scoped_json json_t *description = NULL;
        json_t *variable;
        size_t index;

        if (lock < 0 || faccessat(lock, IMAGE_ROOT, F_OK, 0) < 0)
                return fail_errno(error, "cannot use %s/%s", store->path, content);
        TRY(store_read(store, path_join(arena, content, IMAGE_DESCRIPTION), &description, error));
        json_array_foreach (json_object_get(description, "env"), index, variable)
                list_add(arena, &image->variables, arena_string(arena, json_string_value(variable) ?: ""));
        image->digest = arena_string(arena, digest);
        image->store = store->path;
        image->root = arena_format(arena, "%s/%s/" IMAGE_ROOT, store->path, content);
        image->lock = take_fd(&lock);
        return 0;
}

int image_find(struct arena *arena, const char *name, struct found_image *image, cloche_error *error)
{
        scoped_store struct store store;
        scoped_fd int lock = -1;
        scoped_json json_t *entries = NULL;

        TRY(store_open(&store, arena, false, error));
        TRY(store_lock(&store, LOCK_SH, &lock, error));
        TRY(names_find(&store, name, &entries, error));
        int result = open_content(&store, entry_text(json_array_get(entries, 0), "digest"), image, error);
        return arena_check(
                arena, result < 0 && errno != ENOMEM ? fail_advising(error, "load the image again") : result,
                error);
}

void image_release(struct found_image *image)
{
        if (image->root)
                close_fd(&image->lock);
}
