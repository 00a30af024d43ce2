#include "plan/git/index.h"

#include <nettle/sha1.h>
#include <nettle/sha2.h>

#include "base/path.h"
#include "base/sorted.h"
#include "base/untrusted.h"
#include "plan/git/config.h"
#include "plan/git/repository.h"

enum {
        WORD_SIZE = 8,
        WORD_BITS = 64,
        BITMAP_HEADER_SIZE = 8,
        BITMAP_TRAILER_SIZE = 4,
};

static uint64_t word_at(const unsigned char *bytes)
{
        return (uint64_t)number_at(bytes) << 32 | number_at(bytes + 4);
}

/* Takes a bitmap in the EWAH format off the front of `data`, and gives its first `count` bits, or NULL. Each
 * marker word stands for a run of equal words, and says how many literal words follow. */
static bool *take_bitmap(struct arena *arena, struct bytes *data, size_t count)
{
        const unsigned char *start = (const unsigned char *)data->data;
        size_t words = data->size < BITMAP_HEADER_SIZE ? 0 : number_at(start + 4), literals = 0, bit = 0;
        size_t size = BITMAP_HEADER_SIZE + words * WORD_SIZE + BITMAP_TRAILER_SIZE;
        bool *bits = arena_allocate(arena, count + 1);

        if (!bits || size > data->size)
                return data->size ? NULL : bits;
        for (size_t i = 0; i < words; i++) {
                uint64_t word = word_at(start + BITMAP_HEADER_SIZE + i * WORD_SIZE);
                uint64_t length = literals ? WORD_BITS : (word >> 1 & UINT32_MAX) * WORD_BITS;

                for (uint64_t j = 0; j < length && bit < count; j++)
                        bits[bit++] = word >> (literals ? j : 0) & 1;
                literals = literals ? literals - 1 : word >> 33;
        }
        *data = (struct bytes){ data->data + size, data->size - size };
        return bits;
}

static bool read_shared(struct arena *arena, const char *const *directories, struct bytes name,
                        git_entry_list *shared)
{
        char hash[2 * GIT_HASH_LIMIT + 1];
        struct index_file *file = NULL;

        text_hex(name.data, name.size, hash);
        for (; *directories && !file; directories++)
                file = index_file_open(arena, arena_format(arena, "%s/sharedindex.%s", *directories, hash),
                                       name.size);
        bool complete = file ? index_file_read_all(file, shared) : !hash[strspn(hash, "0")];
        index_file_close(file);
        return complete;
}

/* The extension names the shared file, and marks the entries there that are deleted and those that are
 * replaced. The replacements come first among the `changes`, without names, and the additions follow. */
static bool merge(struct arena *arena, const char *const *directories, size_t hash_size,
                  git_entry_list changes, struct bytes link, git_entry_list *merged)
{
        git_entry_list shared = { 0 };
        bool complete = read_shared(arena, directories, (struct bytes){ link.data, hash_size }, &shared);
        size_t used = 0;

        link = (struct bytes){ link.data + hash_size, link.size - hash_size };
        const bool *deleted = take_bitmap(arena, &link, shared.count);
        const bool *replaced = take_bitmap(arena, &link, shared.count);
        if (!complete || !deleted || !replaced)
                return false;
        for (size_t i = 0; i < shared.count; i++) {
                struct git_entry entry =
                        replaced[i] && used < changes.count ? changes.items[used++] : shared.items[i];

                entry.name = shared.items[i].name;
                if (!deleted[i])
                        list_add(arena, merged, entry);
        }
        while (used < changes.count)
                list_add(arena, merged, changes.items[used++]);
        list_sort(merged, compare_strings);
        return true;
}

bool git_index_read(struct arena *arena, const char *path, const char *const *directories, size_t hash_size,
                    git_entry_list *entries)
{
        struct index_file *file = index_file_open(arena, path, hash_size);
        git_entry_list own = { 0 };
        bool complete = file && index_file_read_all(file, &own);
        struct bytes link = complete ? index_file_extension(file, "link") : bytes_of("");

        index_file_close(file);
        if (link.size >= hash_size)
                return merge(arena, directories, hash_size, own, link, entries);
        *entries = own;
        return complete;
}

bool git_index_may_be_split(struct arena *arena, const char *directory)
{
        scoped_dir DIR *listing = opendir(directory);

        for (struct dirent *entry; looked_up(arena, listing) && (entry = next_entry(arena, listing));)
                if (after(entry->d_name, "sharedindex."))
                        return true;
        return false;
}

static bool open_entries(struct arena *arena, const char *directory, struct git_index *index)
{
        const char *path = path_join(arena, directory, "index");

        if (!(index->file = index_file_open(arena, path, index->hash_size)))
                return errno == ENOENT || errno == ENOTDIR;
        if (!git_index_may_be_split(arena, directory))
                return true;
        index_file_close(take(index->file));
        return git_index_read(arena, path, (const char *[]){ directory, NULL }, index->hash_size,
                              &index->merged);
}

static void open_index(struct planner *planner, struct git_index *index, const struct stat *entry)
{
        struct arena *arena = planner->arena;
        struct git_location location = git_locate(&planner->view, index->checkout, entry);

        index->owner = entry->st_uid;
        if (!(index->repository = location.repository))
                return;
        struct git_config config = git_config_read(arena, path_join(arena, location.repository, "config"));
        const char *format = git_config_value(&config, "extensions", "objectformat") ?: "sha1";

        index->is_own = location.vouches || path_below(location.directory, index->checkout);
        index->hash_size = same(format, "sha1") ? SHA1_DIGEST_SIZE : SHA256_DIGEST_SIZE;
        index->unreadable = config.unreadable || !(same(format, "sha1") || same(format, "sha256")) ||
                            !open_entries(arena, location.directory, index);
}

static struct git_index *index_of(struct planner *planner, const char *checkout)
{
        struct arena *arena = planner->arena;
        struct stat entry;

        list_each (index, &planner->git.indexes)
                if (same((*index)->checkout, checkout))
                        return *index;
        if (!look_at(arena, path_join(arena, checkout, ".git"), &entry))
                return NULL;

        struct git_index *index = arena_allocate(arena, sizeof *index);
        if (!index)
                return NULL;
        index->checkout = checkout;
        list_add(arena, &planner->git.indexes, index);
        if (arena->exhausted)
                return NULL;
        open_index(planner, index, &entry);
        return index;
}

struct git_index *git_index_above(struct planner *planner, const char *path)
{
        struct git_index *index = NULL;

        while (!index && !same(path, "/") && !planner->arena->exhausted)
                index = index_of(planner, path = path_parent(planner->arena, path));
        return index;
}

void git_close_indexes(struct git_state *git)
{
        list_each (index, &git->indexes)
                index_file_close((*index)->file);
        git->indexes.count = 0;
}

const struct git_entry *git_index_find(struct git_index *index, const char *prefix)
{
        const struct git_entry *entry = index->file ? index_file_find(index->file, prefix) : NULL;

        const size_t position = list_first_not_before(&index->merged, &prefix, compare_strings);

        if (position < index->merged.count)
                entry = &index->merged.items[position];
        return entry && after(entry->name, prefix) ? entry : NULL;
}

git_entry_list git_index_entries(struct git_index *index)
{
        git_entry_list entries = index->merged;

        if (index->file && !index_file_read_all(index->file, &entries))
                index->unreadable = true;
        return entries;
}

static bool has_name(struct git_index *index, const char *name)
{
        const struct git_entry *entry = git_index_find(index, name);

        return entry && same(entry->name, name);
}

bool git_index_lists(struct arena *arena, struct git_index *index, const char *path)
{
        const char *name = path_below(path, index->checkout) + 1;

        if (has_name(index, name) || git_index_find(index, arena_format(arena, "%s/", name)))
                return true;
        for (const char *slash = name; (slash = strchr(slash, '/'));)
                if (has_name(index, arena_copy(arena, (struct bytes){ name, (size_t)(++slash - name) })))
                        return true;
        return false;
}
