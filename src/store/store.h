/* The image store, CLOCHE_HOME/images/v1:
 *
 *      names/HASH              {"name", "digest", "size"}; HASH is that of the name, so no name is a path
 *      content/HEX/root        the files of the image with this digest, which never change
 *      content/HEX/image.json  {"env"}
 *      work/RANDOM             what is being unpacked or removed
 *
 * Locks are flock()s on directories, and so end with their holder. The store's own is held only to read or
 * rename: shared to find an image, exclusive to change anything. A launch shares the lock of its content, and
 * a load holds that of its work directory; what nobody names or locks is rubbish. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "store/add.h"
#include "store/loader.h"

#define STORE_NAMES "names"
#define STORE_CONTENT "content"
#define STORE_WORK "work"
#define IMAGE_DESCRIPTION "image.json"

struct store {
        struct arena *arena;
        const char *path; /* canonical, if it exists */
        int directory;    /* -1 while nothing was ever loaded */
};

#define scoped_store scoped(store_close)

/* Close the store whether or not this succeeds. */
int store_open(struct store *store, struct arena *arena, bool create, cloche_error *error);
void store_close(struct store *store);

/* `operation` is flock()'s. Closing `lock` releases it. */
int store_lock(const struct store *store, int operation, int *lock, cloche_error *error);

/* Returns a descriptor that holds the lock of a directory in the store, or -1 with errno set. */
int store_lock_directory(const struct store *store, const char *path, int operation);

int store_read(const struct store *store, const char *path, json_t **value, cloche_error *error);
int store_write(const struct store *store, const char *path, const json_t *value, cloche_error *error);
int store_entries(const struct store *store, const char *folder, string_list *paths, cloche_error *error);

/* Where in the store an image's files lie. NULL for what is no digest. */
const char *store_content_path(const struct store *store, const char *digest);

/* A path below STORE_WORK that is not in use. */
int store_work_path(const struct store *store, const char **path, cloche_error *error);

/* names.c; the caller holds the store's lock. */

const char *name_path(const struct store *store, const char *name);

/* The entries that `name` stands for: its own, or else all with that digest or the start of it. */
int names_find(const struct store *store, const char *name, json_t **entries, cloche_error *error);
int names_list(const struct store *store, json_t **entries, cloche_error *error);

static inline const char *entry_text(const json_t *entry, const char *key)
{
        return json_string_value(json_object_get(entry, key));
}

/* remove.c */

/* Removes the rubbish. It takes the store's lock itself. */
int store_sweep(const struct store *store, cloche_error *error);
