#include "store/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/places.h"

#define VERSIONED_FOLDER "images/v1"

enum {
        DIGEST_DIGITS = 64,
};

static int locate(struct arena *arena, const char **path, cloche_error *error)
{
        const char *own = place_for_data(arena);

        if (!own)
                return fail(error, "cannot find the image store; set CLOCHE_HOME or HOME");
        return path_absolute(arena, NULL, path_join(arena, own, VERSIONED_FOLDER), path, error);
}

int store_open(struct store *store, struct arena *arena, bool create, cloche_error *error)
{
        static const char *const folders[] = { STORE_NAMES, STORE_CONTENT, STORE_WORK };

        *store = (struct store){ .arena = arena, .directory = -1 };
        TRY(locate(arena, &store->path, error));
        for (size_t i = 0; create && i < COUNT(folders); i++)
                if (make_private_directories(arena, path_join(arena, store->path, folders[i])) < 0) {
                        error_set(error, errno, "cannot create the image store %s", store->path);
                        return fail_advising(error, "set CLOCHE_HOME to a directory of your own");
                }

        const char *canonical = path_canonical(arena, store->path);
        if (!canonical && errno == ENOENT && !create)
                return 0;
        if (!canonical || (store->directory = open(canonical, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
                return fail_errno(error, "cannot open the image store %s", store->path);
        store->path = canonical;
        return 0;
}

void store_close(struct store *store)
{
        close_fd(&store->directory);
}

static int open_directory(const struct store *store, const char *path)
{
        return openat(store->directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int store_lock_directory(const struct store *store, const char *path, int operation)
{
        scoped_fd int directory = open_directory(store, path);

        return directory < 0 || TEMP_FAILURE_RETRY(flock(directory, operation)) < 0 ? -1
                                                                                    : take_fd(&directory);
}

int store_lock(const struct store *store, int operation, int *lock, cloche_error *error)
{
        if (store->directory >= 0 && (*lock = store_lock_directory(store, ".", operation)) < 0)
                return fail_errno(error, "cannot lock the image store %s", store->path);
        return 0;
}

int store_read(const struct store *store, const char *path, json_t **value, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };
        const char *file = path_join(store->arena, store->path, path);

        TRY(read_file(file, 16 * MIB, &text, error));
        return json_parse(buffer_bytes(&text), file, 0, value, error);
}

int store_write(const struct store *store, const char *path, const json_t *value, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };

        TRY(json_write(value, 0, &text, error));
        if (write_file_atomically(store->directory, path, buffer_bytes(&text), error) < 0)
                return fail_within(error, "%s", store->path);
        return 0;
}

int store_entries(const struct store *store, const char *folder, string_list *paths, cloche_error *error)
{
        scoped_dir DIR *listing = opendir(path_join(store->arena, store->path, folder));

        if (!listing && errno == ENOENT)
                return arena_check(store->arena, 0, error);
        for (struct dirent *entry; listing && (errno = 0, entry = readdir(listing));)
                if (*entry->d_name != '.')
                        list_add(store->arena, paths, path_join(store->arena, folder, entry->d_name));
        if (errno)
                return fail_errno(error, "cannot list %s/%s", store->path, folder);
        return arena_check(store->arena, 0, error);
}

const char *store_content_path(const struct store *store, const char *digest)
{
        const char *hex = digest ? after(digest, DIGEST_PREFIX) : NULL;

        return hex && strspn(hex, "0123456789abcdef") == DIGEST_DIGITS && !hex[DIGEST_DIGITS]
                       ? path_join(store->arena, STORE_CONTENT, hex)
                       : NULL;
}

int store_work_path(const struct store *store, const char **path, cloche_error *error)
{
        char name[33];

        TRY(random_name(name, sizeof name, error));
        *path = path_join(store->arena, STORE_WORK, name);
        return arena_check(store->arena, 0, error);
}
