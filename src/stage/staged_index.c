#include "stage/staged_index.h"

#include <nettle/sha1.h>
#include <nettle/sha2.h>

#include "base/path.h"
#include "plan/git/config.h"

const char *repository_common(struct arena *arena, const char *directory)
{
        const char *common = git_pointer(arena, path_join(arena, directory, "commondir"), "");

        return (common ? path_canonical(arena, common) : NULL) ?: directory;
}

size_t repository_hash_size(struct arena *arena, const char *directory)
{
        struct git_config config =
                git_config_read(arena, path_join(arena, repository_common(arena, directory), "config"));

        return same(git_config_value(&config, "extensions", "objectformat") ?: "sha1", "sha1")
                       ? SHA1_DIGEST_SIZE
                       : SHA256_DIGEST_SIZE;
}

struct index_file *staged_index_open(struct arena *arena, const char *directory)
{
        return index_file_open(arena, path_join(arena, directory, "index"),
                               repository_hash_size(arena, directory));
}

bool staged_index_tracks(struct index_file *index, const char *path)
{
        const struct git_entry *entry = index ? index_file_find(index, path) : NULL;

        return entry && same(entry->name, path);
}

int compare_entries(const void *a, const void *b)
{
        const struct git_entry *left = a, *right = b;

        return strcmp(left->name, right->name)
                       ?: (int)(left->flags & GIT_ENTRY_SIDE) - (int)(right->flags & GIT_ENTRY_SIDE);
}

bool entries_agree(const struct git_entry *a, size_t a_count, const struct git_entry *b, size_t b_count)
{
        for (size_t i = 0; a_count == b_count && i < a_count; i++)
                if (compare_entries(a + i, b + i) || a[i].mode != b[i].mode ||
                    (a[i].flags ^ b[i].flags) & GIT_ENTRY_INTENDED ||
                    memcmp(a[i].hash, b[i].hash, sizeof a->hash) != 0)
                        return false;
        return a_count == b_count;
}
