#include "stage/bases.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/path.h"
#include "digest/content.h"
#include "stage/records.h"
#include "stage/staged_index.h"

/* A larger file is known by its ctime alone, so that removing one stays quick. */
#define LARGEST_HASHED (64 * MIB)
#define NO_DIGEST "-"

static int digest_entry(struct tree *tree, const char *path, const struct facts *facts, const char **hex,
                        cloche_error *error)
{
        char scratch[CONTENT_SCRATCH_SIZE];
        struct digest digest;
        struct stat status;
        const char *text;

        *hex = NULL;
        if (S_ISLNK(facts->mode)) {
                if (tree_read_link(tree, path, &text) < 0)
                        return tree_fail(tree, path, error);
                *hex = arena_string(tree->arena, digest_bytes(bytes_of(text)).hex);
        } else if (S_ISREG(facts->mode) && facts->size <= LARGEST_HASHED) {
                scoped_fd int file = tree_open_entry(tree, path, O_RDONLY);

                if (file < 0 && errno == EACCES)
                        return 0;
                if (file < 0 || fstat(file, &status) < 0 ||
                    content_digest(file, &status, WHOLE_FILE, NULL, scratch, &digest) < 0)
                        return tree_fail(tree, path, error);
                *hex = arena_string(tree->arena, digest.hex);
        }
        return 0;
}

int base_matches(const struct pair *pair, struct tree *tree, const struct facts *facts, bool *matches,
                 cloche_error *error)
{
        const struct base *base = &pair->base;
        /* The ctime of a file also changes when it gains or loses a name elsewhere. */
        bool is_untouched =
                facts->changed == base->changed || (base->modified && facts->modified == base->modified);
        const char *digest;

        *matches = false;
        if (base->is_lost || facts->mode != base->mode)
                return 0;
        *matches = !base->mode || S_ISDIR(base->mode) || (facts->inode == base->inode && is_untouched);
        if (*matches || !base->digest)
                return 0;
        TRY(digest_entry(tree, pair->path, facts, &digest, error));
        *matches = digest && same(digest, base->digest);
        return 0;
}

int base_take(struct overlay *overlay, struct pair *pair, cloche_error *error)
{
        const struct facts *lower = &pair->lower;

        pair->base = (struct base){
                .is_known = true, .mode = lower->mode, .inode = lower->inode, .changed = lower->changed
        };
        if (pair->is_masked || pair->leak)
                return 0;
        /* A whole folder, such as node_modules, must stay cheap to replace. */
        if (!pair->is_covered)
                TRY(digest_entry(&overlay->lower, pair->path, lower, &pair->base.digest, error));
        if (!pair->base.digest && lower->links > 1)
                pair->base.modified = lower->modified;
        return 0;
}

/* A file that the worker renamed is a copy too, and its old name is then gone or has a new file. */
static bool may_have_renamed(struct overlay *overlay)
{
        list_each (pair, &overlay->pairs)
                if (S_ISREG(pair->lower.mode) &&
                    !(S_ISREG(pair->type) && overlay_copied(overlay, pair->path)))
                        return true;
        return false;
}

struct inquiry {
        struct overlay *overlay;
        struct facts top;
        bool has_asked, may_have_renamed;
        const char *directory; /* git's, whose index is open */
        struct index_file *index;
};

static void inquiry_release(struct inquiry *inquiry)
{
        index_file_close(inquiry->index);
}

static bool is_tracked(struct inquiry *inquiry, const char *path)
{
        struct stage *stage = inquiry->overlay->stage;
        const char *absolute = overlay_path(inquiry->overlay, path), *directory = NULL, *name = NULL;

        list_each (repository, &stage->repositories) {
                const char *below = path_below(absolute, path_parent(&stage->arena, repository->directory));

                if (below && *below && same(path_name(repository->directory), ".git") &&
                    (!name || below > name)) {
                        directory = repository->directory;
                        name = below + 1;
                }
        }
        if (directory && directory != inquiry->directory) {
                index_file_close(inquiry->index);
                inquiry->index = staged_index_open(&stage->arena, inquiry->directory = directory);
        }
        return directory && staged_index_tracks(inquiry->index, name);
}

/* The host has nothing at the path. Did the worker create the file, or did the host remove it meanwhile? */
static int was_removed(struct inquiry *inquiry, const struct pair *pair, bool *removed, cloche_error *error)
{
        struct overlay *overlay = inquiry->overlay;
        const struct pair *holder = pair->parent;
        struct facts upper;

        while (holder && !holder->lower.mode && holder->base.is_lost)
                holder = holder->parent;
        if (!pair->type || (holder ? holder->lower.changed : inquiry->top.changed) <= overlay->stage->began)
                return 0;
        if (S_ISDIR(pair->type)) {
                *removed = overlay_copied(overlay, pair->path);
                return 0;
        }
        *removed = is_tracked(inquiry, pair->path);
        if (*removed || !S_ISREG(pair->type) || !overlay_copied(overlay, pair->path))
                return 0;
        if (!inquiry->has_asked)
                inquiry->may_have_renamed = may_have_renamed(overlay);
        inquiry->has_asked = true;
        TRY(facts_of(&overlay->upper, pair->path, &upper, error));
        *removed = !inquiry->may_have_renamed && upper.links == 1;
        return 0;
}

static bool was_hidden_before(const struct pair *pair)
{
        const struct base *above = pair->parent ? &pair->parent->base : NULL;

        return above && (above->hid || (!above->mode && pair->is_covered && pair->lower.mode));
}

static int find_base(struct inquiry *inquiry, struct pair *pair, cloche_error *error)
{
        struct overlay *overlay = inquiry->overlay;
        /* A folder that the host moved in keeps the old times of its files. */
        bool may_be_moved =
                pair->is_covered && pair->parent->lower.changed > overlay->stage->began && !pair->is_in_upper;

        /* All that the host had there was noted then. */
        if (was_hidden_before(pair)) {
                pair->base = (struct base){ .is_known = true, .hid = true };
                return 0;
        }
        if (!pair->lower.mode) {
                pair->base.is_known = true;
                return was_removed(inquiry, pair, &pair->base.is_lost, error);
        }
        TRY(base_take(overlay, pair, error));
        pair->base.is_lost = may_be_moved || pair->lower.changed > overlay->stage->began;
        return 0;
}

static const char *bases_path(const struct overlay *overlay)
{
        return path_join(&overlay->stage->arena, overlay->layer->folder, "bases");
}

static void read_base(struct overlay *overlay, const char *record)
{
        struct base base = { .is_known = true };
        const char *rest = after(record, "base ") ?: "";

        base.is_lost = record_number(&rest);
        base.hid = record_number(&rest);
        base.mode = (mode_t)record_number(&rest);
        base.inode = (uint64_t)record_number(&rest);
        base.changed = record_number(&rest);
        base.modified = record_number(&rest);
        base.digest = record_word(&overlay->stage->arena, &rest);
        if (same(base.digest, NO_DIGEST))
                base.digest = NULL;

        struct pair *pair = overlay_pair(overlay, rest);
        if (pair)
                pair->base = base;
}

int bases_load(struct overlay *overlay, cloche_error *error)
{
        scoped(inquiry_release) struct inquiry inquiry = { .overlay = overlay };
        string_list records = { 0 };

        TRY(records_read(&overlay->stage->arena, bases_path(overlay), &records, error));
        list_each (record, &records)
                read_base(overlay, *record);
        TRY(facts_of(&overlay->lower, "", &inquiry.top, error));
        list_each (pair, &overlay->pairs)
                if (!pair->base.is_known)
                        TRY(find_base(&inquiry, pair, error));
        return arena_check(&overlay->stage->arena, 0, error);
}

int bases_store(struct overlay *overlay, cloche_error *error)
{
        scoped_buffer struct buffer records = { 0 };
        const char *path = bases_path(overlay);

        list_each (pair, &overlay->pairs) {
                const struct base *base = &pair->base;

                if (base->is_known && !(pair->leak && pair->leak->is_in_name))
                        record_add(&records, "base %d %d %u %" PRId64 " %" PRId64 " %" PRId64 " %s %s",
                                   base->is_lost, pair->hides, base->mode, (int64_t)base->inode,
                                   base->changed, base->modified, base->digest ?: NO_DIGEST, pair->path);
        }
        TRY(arena_check(&overlay->stage->arena, 0, error));
        return records_write(path, &records, error);
}
