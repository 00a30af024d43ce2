/* Says which files need no mask by default because git tracks them. Whatever is in doubt is untracked. */
#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <stdio.h>

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "digest/content.h"
#include "plan/git/index.h"
#include "secret/content.h"

#define FILE_SIZE_LIMIT MIB

static bool is_blob(const struct git_index *index, const struct git_entry *entry, struct bytes content)
{
        const struct nettle_hash *algorithm =
                index->hash_size == SHA1_DIGEST_SIZE ? &nettle_sha1 : &nettle_sha256;
        union {
                struct sha1_ctx sha1;
                struct sha256_ctx sha256;
        } state;
        unsigned char hash[GIT_HASH_LIMIT];
        char header[32];

        algorithm->init(&state);
        algorithm->update(&state, (size_t)snprintf(header, sizeof header, "blob %zu", content.size) + 1,
                          (const uint8_t *)header);
        algorithm->update(&state, content.size, (const uint8_t *)content.data);
        hash_finish(algorithm, &state, hash);
        explicit_bzero(&state, sizeof state);
        return memcmp(hash, entry->hash, index->hash_size) == 0;
}

/* Git may have checked it out with other line endings. */
static bool holds_blob(const struct git_index *index, const struct git_entry *entry, struct bytes content)
{
        scoped_buffer struct buffer stored = { 0 };

        if (is_blob(index, entry, content))
                return true;
        for (const char *at = content.data, *end = at + content.size; at < end;) {
                const char *line_end = memmem(at, (size_t)(end - at), "\r\n", 2) ?: end;

                buffer_append(&stored, at, (size_t)(line_end - at));
                at = line_end + (line_end < end);
        }
        return !stored.exhausted && stored.size < content.size &&
               is_blob(index, entry, buffer_bytes(&stored));
}

enum tracking {
        UNTRACKED,
        CHANGED,
        UNCHANGED,
};

/* A worker may have written the index. That is safe, because it can enter a file's hash only if it knows
 * the content already. */
static enum tracking read_tracked(struct planner *planner, const char *path, struct buffer *content)
{
        struct git_index *index = git_index_above(planner, path);
        const char *name = index ? path_below(path, index->checkout) + 1 : NULL;
        const struct git_entry *entry = index ? git_index_find(index, name) : NULL;
        struct stat status;

        if (!entry || !same(entry->name, name) || !S_ISREG(entry->mode))
                return UNTRACKED;
        scoped_fd int file = open_regular(planner->arena, path, &status);
        /* The checkout must belong to the caller or to the file's owner, since anybody can make a
         * /tmp/.git. */
        if (file < 0 || (index->owner != status.st_uid && index->owner != geteuid()) ||
            read_stream(file, path, FILE_SIZE_LIMIT, content, &(cloche_error){ 0 }) < 0)
                return UNTRACKED;
        if (index->is_own && holds_blob(index, entry, buffer_bytes(content)))
                return UNCHANGED;
        /* `git add` lists a masked file as empty, which must not lift the mask for the next launch. */
        return content->size && is_blob(index, entry, bytes_of("")) ? UNTRACKED : CHANGED;
}

bool git_tracks(struct planner *planner, const char *path)
{
        scoped_buffer struct buffer content = { 0 };
        enum tracking tracking = read_tracked(planner, path, &content);

        return tracking == UNCHANGED || (tracking == CHANGED && !text_holds_secret(buffer_bytes(&content)));
}

bool git_has_content(struct planner *planner, const char *path)
{
        scoped_buffer struct buffer content = { 0 };

        return read_tracked(planner, path, &content) == UNCHANGED;
}

bool git_tracks_below(struct planner *planner, const char *directory)
{
        struct git_index *index = git_index_above(planner, directory);

        return index && git_index_lists(planner->arena, index, directory);
}
