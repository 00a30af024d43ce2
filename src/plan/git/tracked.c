/* Says which files need no mask by default because git tracks them, and keeps a commit from damaging those
 * that have one nonetheless. Whatever is in doubt is untracked. */
#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <stdio.h>

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "digest/content.h"
#include "plan/git/config.h"
#include "plan/git/index.h"
#include "plan/git/objects.h"
#include "plan/view/guards.h"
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

/* NULL unless the index, which may be NULL, lists this path as a regular file. */
static const struct git_entry *find_file(struct git_index *index, const char *path)
{
        const char *name = index ? path_below(path, index->checkout) + 1 : NULL;
        const struct git_entry *entry = index ? git_index_find(index, name) : NULL;

        return entry && same(entry->name, name) && S_ISREG(entry->mode) ? entry : NULL;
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
        const struct git_entry *entry = find_file(index, path);
        struct stat status;

        if (!entry)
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
        const enum tracking tracking = read_tracked(planner, path, &content);
        const bool is_filled_in = tracking == CHANGED && text_holds_secret(buffer_bytes(&content));

        planner->git.has_filled_in_file |= is_filled_in;
        return tracking != UNTRACKED && !is_filled_in;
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

static bool may_commit(struct planner *planner, const struct git_index *index)
{
        const struct view *view = &planner->view;

        /* Where --mask hides tracked content, the repository is hidden or read-only by now. */
        if (index->is_settled)
                return false;
        list_each (cover, &view->covers)
                if (cover->kind == COVER_MASK && path_below(index->repository, cover->path))
                        return false;
        return view_is_staged(view, index->repository) ||
               (list_has(&planner->git.writable, index->repository) &&
                worker_may_replace(view, index->repository));
}

/* Git would pass the stored text through such a filter, which may encrypt it a second time. */
static bool has_own_filter(struct arena *arena, const struct git_index *index)
{
        const struct git_config config =
                git_config_read(arena, path_join(arena, index->repository, "config"));

        list_each (setting, &config.settings)
                if (same(setting->section, "filter") && !same(setting->subsection ?: "", "lfs"))
                        return true;
        return false;
}

static bool masks_objects(struct planner *planner, const struct git_index *index)
{
        const char *objects = path_join(planner->arena, index->repository, "objects");

        list_each (cover, &planner->view.covers)
                if (cover->kind == COVER_MASK && path_below(cover->path, objects))
                        return true;
        return false;
}

/* The text that git tracks, or NULL. Mostly the file itself gives it, even if the object lies elsewhere. */
static const char *tracked_text(struct planner *planner, const char *path, const struct git_index *index,
                                const struct git_entry *entry)
{
        struct arena *arena = planner->arena;
        scoped_buffer struct buffer content = { 0 }, stored = { 0 };
        const char *text = read_tracked(planner, path, &content) == UNCHANGED
                                   ? arena_copy(arena, buffer_bytes(&content))
                                   : file_without_secrets(arena, path);

        if (text && holds_blob(index, entry, bytes_of(text)))
                return text;
        if (has_own_filter(arena, index) || masks_objects(planner, index) ||
            !git_object_read(arena, index, entry->hash, &stored))
                return NULL;
        text = arena_copy(arena, buffer_bytes(&stored));
        return is_blob(index, entry, bytes_of(text)) ? text : NULL;
}

/* Makes the cover show the content that git tracks, which the worker can read in the repository anyway. */
static bool show_as_tracked(struct planner *planner, struct cover *cover, const struct git_index *index,
                            const struct git_entry *entry)
{
        /* A filtered file is not executable, so git would commit another mode. In an unfinished merge, it
         * would take one side for the result. */
        const bool would_differ = entry->mode & S_IXUSR || entry->flags & GIT_ENTRY_SIDE;
        struct stat status;

        if (!index->is_own || would_differ || !look_up(planner->arena, cover->path, &status) ||
            !may_copy_out(status.st_mode & S_IROTH, status.st_uid, index->owner))
                return false;

        const char *text = tracked_text(planner, cover->path, index, entry);
        if (!text)
                return false;
        cover->kind = COVER_CONTENT;
        cover->content = text;
        return true;
}

static int keep_out_of_commits(struct planner *planner, struct cover *cover, cloche_error *error)
{
        struct git_index *index = git_index_above(planner, cover->path);
        const struct git_entry *found = find_file(index, cover->path);

        if (!found || !may_commit(planner, index))
                return 0;

        /* A copy, since the next search in the index overwrites the entry. */
        const struct git_entry entry = *found;
        const bool is_passed_over = entry.flags & (GIT_ENTRY_ASSUMED | GIT_ENTRY_SKIPPED);
        if (is_passed_over || holds_blob(index, &entry, bytes_of(cover->content)) ||
            show_as_tracked(planner, cover, index, &entry))
                return 0;
        /* A stage loses nothing until `apply`, which holds back the commits that change a guarded path. */
        if (view_is_staged(&planner->view, index->repository)) {
                list_add(planner->arena, &planner->view.stage.guarded, cover->path);
                return 0;
        }
        return fail(
                error,
                "cannot mask or filter %s while its repository is writable: git tracks it, so a commit would "
                "lose what is hidden; run `git update-index --skip-worktree` on it, or show it with --read",
                cover->path);
}

int keep_covers_out_of_commits(struct planner *planner, cloche_error *error)
{
        struct view *view = &planner->view;

        if (!planner->plan->profile->shows_git || (!planner->git.writable.count && !view->layers.count))
                return 0;
        list_each (cover, &view->covers)
                if (cover->kind != COVER_READ_ONLY && S_ISREG(cover->mark.type) &&
                    bind_holding(view, cover->path))
                        TRY(keep_out_of_commits(planner, cover, error));
        return 0;
}
