#include "stage/bases.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/path.h"
#include "digest/content.h"
#include "plan/survey/census.h"
#include "stage/records.h"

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
        /* The mtime counts too, because the ctime also changes when a file gains or loses a name
         * elsewhere. */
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
        struct facts now;

        pair->base = (struct base){
                .is_known = true, .mode = lower->mode, .inode = lower->inode, .changed = lower->changed
        };
        if (pair->is_masked || pair->leak)
                return 0;
        /* A whole folder, such as node_modules, must stay cheap to replace. */
        if (!pair->is_covered)
                TRY(digest_entry(&overlay->lower, pair->path, lower, &pair->base.digest, error));
        /* The digest must be of the file that those facts describe. */
        if (pair->base.digest) {
                TRY(facts_of(&overlay->lower, pair->path, &now, error));
                pair->base.is_lost = now.inode != lower->inode || now.changed != lower->changed;
        }
        if (!pair->base.digest && lower->links > 1)
                pair->base.modified = lower->modified;
        return 0;
}

static const char *census_path(struct stage *stage)
{
        return path_join(&stage->arena, stage->layers.items->folder, "census");
}

int census_store(struct stage *stage, struct bytes text, cloche_error *error)
{
        return write_file_atomically(AT_FDCWD, census_path(stage), text, error);
}

void census_remove(struct stage *stage)
{
        unlink(census_path(stage));
}

/* In the functions below, a NULL folder stands for the top of the layer. */
struct inquiry {
        struct overlay *overlay;
        struct facts top;
        bool has_read_census;
        struct buffer text;
        census census;
};

static void inquiry_release(struct inquiry *inquiry)
{
        buffer_release(&inquiry->text);
}

/* The census is read only once the host has changed a folder that matters. */
static const struct census_folder *look_in_census(struct inquiry *inquiry, const struct pair *folder)
{
        struct stage *stage = inquiry->overlay->stage;

        if (!inquiry->has_read_census && inquiry->overlay->layer == stage->layers.items) {
                scoped_fd int file = open(census_path(stage), O_RDONLY | O_CLOEXEC);

                if (file >= 0 && read_stream(file, "the census", 4096 * MIB, &inquiry->text, NULL) == 0)
                        inquiry->census = census_read(&stage->arena, buffer_bytes(&inquiry->text));
        }
        inquiry->has_read_census = true;
        return census_find(&inquiry->census, folder ? folder->path : "");
}

static bool was_touched(const struct inquiry *inquiry, const struct pair *folder)
{
        return (folder ? folder->lower.changed : inquiry->top.changed) > inquiry->overlay->stage->began;
}

/* Whether the host's folder may have had another path when the launch began. A rename touches both the
 * folder and the one that it goes to. */
static bool may_have_moved(struct inquiry *inquiry, const struct pair *folder)
{
        if (was_touched(inquiry, folder)) {
                const struct census_folder *listed = look_in_census(inquiry, folder);

                if (listed)
                        return listed->inode != (folder ? folder->lower.inode : inquiry->top.inode);
                if (!folder || was_touched(inquiry, folder->parent))
                        return true;
        }
        return folder && may_have_moved(inquiry, folder->parent);
}

static bool may_have_existed(struct inquiry *inquiry, const struct pair *pair)
{
        const struct census_folder *listed = look_in_census(inquiry, pair->parent);

        if (listed)
                return census_may_have(listed, path_name(pair->path));
        return !pair->parent || may_have_existed(inquiry, pair->parent);
}

/* The host has nothing at the path. Did the worker create the file, or did the host remove it meanwhile? */
static bool may_be_removed(struct inquiry *inquiry, const struct pair *pair)
{
        const struct pair *holder = pair->parent;

        while (holder && !S_ISDIR(holder->lower.mode))
                holder = holder->parent;
        return (was_touched(inquiry, holder) || may_have_moved(inquiry, holder)) &&
               may_have_existed(inquiry, pair);
}

static bool was_hidden_before(const struct pair *pair)
{
        const struct base *above = pair->parent ? &pair->parent->base : NULL;

        return above && (above->hid || (!above->mode && pair->is_covered && pair->lower.mode));
}

static int find_base(struct inquiry *inquiry, struct pair *pair, cloche_error *error)
{
        struct overlay *overlay = inquiry->overlay;

        /* All that the host had there was noted then. */
        if (was_hidden_before(pair)) {
                pair->base = (struct base){ .is_known = true, .hid = true };
                return 0;
        }
        if (!pair->lower.mode) {
                pair->base = (struct base){ .is_known = true,
                                            .is_lost = pair->type && may_be_removed(inquiry, pair) };
                return 0;
        }
        /* Both have made a folder of this name, which is no conflict. */
        if (S_ISDIR(pair->type) && S_ISDIR(pair->lower.mode) && was_touched(inquiry, pair) &&
            !may_have_existed(inquiry, pair)) {
                pair->base = (struct base){ .is_known = true };
                return 0;
        }
        TRY(base_take(overlay, pair, error));
        pair->base.is_lost |=
                pair->lower.changed > overlay->stage->began || may_have_moved(inquiry, pair->parent);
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
