#include "image/whiteout.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/tree.h"

#define OPAQUE WHITEOUT_PREFIX ".opq"

struct key {
        char text[32 + NAME_MAX];
};

/* By inode, since links give a directory several paths. The name "" stands for the directory itself. */
static int make_key(int directory, const char *name, struct key *key)
{
        struct stat status;

        TRY(fstat(directory, &status));
        snprintf(key->text, sizeof key->text, "%ju/%s", (uintmax_t)status.st_ino, name);
        return 0;
}

static int is_added(const json_t *additions, int directory, const char *name)
{
        struct key key;

        return make_key(directory, name, &key) < 0 ? -1 : json_object_get(additions, key.text) != NULL;
}

int note_entry(json_t *additions, int directory, const char *name)
{
        struct key key;

        TRY(make_key(directory, name, &key));
        errno = ENOMEM;
        return json_object_set_new_nocheck(additions, key.text, json_true());
}

int note_directory(json_t *additions, int directory, bool is_root)
{
        int added = is_added(additions, directory, "");

        if (added)
                return added;
        TRY(note_entry(additions, directory, ""));
        if (is_root)
                return 0;
        scoped_fd int parent = openat(directory, "..", O_PATH | O_CLOEXEC);
        return parent < 0 ? -1 : note_directory(additions, parent, false);
}

static int remove_lower(const json_t *additions, int directory, const char *name);

static int remove_lower_entries(const json_t *additions, int directory)
{
        scoped_dir DIR *listing = fdopendir(openat(directory, ".", O_RDONLY | O_CLOEXEC));

        for (struct dirent *entry; listing && (errno = 0, entry = readdir(listing));)
                if (!same(entry->d_name, ".") && !same(entry->d_name, ".."))
                        TRY(remove_lower(additions, directory, entry->d_name));
        return errno ? -1 : 0;
}

static int remove_lower(const json_t *additions, int directory, const char *name)
{
        scoped_fd int child = openat(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        if (child < 0 && errno != ENOTDIR)
                return errno == ENOENT ? 0 : -1;
        int added = child < 0 ? is_added(additions, directory, name) : is_added(additions, child, "");
        TRY(added);
        if (!added)
                return remove_tree(directory, name);
        return child < 0 ? 0 : remove_lower_entries(additions, child);
}

int apply_whiteout(const json_t *additions, int directory, const char *name)
{
        if (same(name, OPAQUE))
                return remove_lower_entries(additions, directory);
        errno = EXDEV;
        return !*name || same(name, ".") || same(name, "..") ? -1 : remove_lower(additions, directory, name);
}
