/* The names of stored images. */
#include "store/store.h"

#include <sys/file.h>

#include "base/path.h"
#include "digest/digest.h"

enum {
        MAXIMUM_NAME = 512,
        SHORTEST_DIGEST = 12,
};

/* Engines spell out the registry and tag that their users leave away. */
static struct bytes short_name(const char *name)
{
        name = after(name, "docker.io/library/") ?: after(name, "docker.io/") ?: after(name, "localhost/") ?: name;
        return (struct bytes){ name, strlen(name) - (ends_with(name, ":latest") ? strlen(":latest") : 0) };
}

int name_check(const char *name, cloche_error *error)
{
        char printable[MAXIMUM_NAME + 1];

        text_printable(bytes_of(name), printable, sizeof printable);
        if (!*name || !same(name, printable))
                return fail(error, "an image's name must be 1 to %d bytes of printable UTF-8", MAXIMUM_NAME);
        /* Otherwise an archive could put its own files behind a digest that a launch has pinned. */
        if (after(short_name(name).data, DIGEST_PREFIX))
                return fail(error, "an image's name cannot start like a digest, as %s does", name);
        return 0;
}

const char *name_path(const struct store *store, const char *name)
{
        struct digest hash = digest_bytes(short_name(name));

        return path_join(store->arena, STORE_NAMES, hash.hex);
}

static int append_entry(const struct store *store, const char *path, json_t *entries, cloche_error *error)
{
        scoped_json json_t *entry = NULL;

        if (store_read(store, path, &entry, error) < 0)
                return errno == ENOMEM ? -1
                                       : fail_advising(error, "remove that file and load its image again");
        if (!entry_text(entry, "name") || !store_content_path(store, entry_text(entry, "digest")))
                return fail_as(error, CLOCHE_ERROR_SYSTEM,
                               "%s/%s is damaged; remove that file and load its image again", store->path,
                               path);
        return json_array_append(entries, entry) < 0 ? fail_memory(error) : 0;
}

int names_list(const struct store *store, json_t **entries, cloche_error *error)
{
        string_list paths = { 0 };

        if (!(*entries = json_array()))
                return fail_memory(error);
        TRY(store_entries(store, STORE_NAMES, &paths, error));
        list_each (path, &paths)
                TRY(append_entry(store, *path, *entries, error));
        return 0;
}

static int find_by_digest(const struct store *store, const char *name, json_t *found, cloche_error *error)
{
        const char *digits = after(name, DIGEST_PREFIX) ?: name;
        scoped_json json_t *all = NULL;
        json_t *entry;
        size_t index;

        if (strlen(digits) < SHORTEST_DIGEST)
                return 0;
        TRY(names_list(store, &all, error));
        json_array_foreach (all, index, entry) {
                const char *digest = entry_text(entry, "digest");

                if (!after(digest + strlen(DIGEST_PREFIX), digits))
                        continue;
                if (!same(digest, entry_text(json_array_get(found, 0), "digest") ?: digest))
                        return fail(error, "the digests of two images start with %s; give more digits", name);
                if (json_array_append(found, entry) < 0)
                        return fail_memory(error);
        }
        return 0;
}

int names_find(const struct store *store, const char *name, json_t **entries, cloche_error *error)
{
        const char *path = name_path(store, name);

        if (!(*entries = json_array()))
                return fail_memory(error);
        if (access(path_join(store->arena, store->path, path), F_OK) == 0 || errno != ENOENT)
                return append_entry(store, path, *entries, error);
        TRY(find_by_digest(store, name, *entries, error));
        if (json_array_size(*entries))
                return 0;
        return fail(
                error,
                "no image is called %s in %s; `cloche image ls` lists them and `cloche image load` adds one",
                name, store->path);
}

static int compare_entries(const void *a, const void *b)
{
        return strcmp(entry_text(*(json_t *const *)a, "name"), entry_text(*(json_t *const *)b, "name"));
}

static int export_sorted(struct arena *arena, char **json, cloche_error *error)
{
        scoped_store struct store store;
        scoped_fd int lock = -1;
        scoped_json json_t *entries = NULL, *sorted = json_array();
        LIST(json_t *) order = { 0 };
        json_t *entry;
        size_t index;

        TRY(store_open(&store, arena, false, error));
        TRY(store_lock(&store, LOCK_SH, &lock, error));
        TRY(names_list(&store, &entries, error));
        json_array_foreach (entries, index, entry)
                list_add(arena, &order, entry);
        list_sort(&order, compare_entries);
        list_each (next, &order)
                arena->exhausted |= json_array_append(sorted, *next) < 0;
        TRY(arena_check(arena, 0, error));
        return json_export(sorted, JSON_INDENT(2), json, error);
}

int cloche_image_list(char **json, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };

        return arena_check(&arena, export_sorted(&arena, json, error), error);
}
