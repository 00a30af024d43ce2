#include "stage/stage.h"

#include "base/path.h"
#include "base/places.h"
#include "stage/bases.h"
#include "stage/snapshot.h"

const struct stage_layer *stage_layer_over(const struct stage *stage, const char *lower)
{
        list_each (layer, &stage->layers)
                if (same(layer->lower, lower))
                        return layer;
        return NULL;
}

static int add_layers(struct stage *stage, const string_list *lowers, cloche_error *error)
{
        struct arena *arena = &stage->arena;

        if (!stage->is_new && !same(stage->layers.items->lower, *lowers->items))
                return fail(error, "the stage %s lies over %s; launch it there, or choose another name",
                            stage->name, stage->layers.items->lower);
        list_each (lower, lowers) {
                if (stage_layer_over(stage, *lower))
                        continue;
                stage_add_layer(stage, *lower);
                TRY(arena_check(arena, 0, error));

                const struct stage_layer *layer = stage_layer_over(stage, *lower);
                if (make_private_directories(arena, layer->folder) < 0 ||
                    make_private_directories(arena, layer->upper) < 0 ||
                    make_private_directories(arena, layer->work) < 0)
                        return fail_errno(error, "cannot create %s", layer->folder);
        }
        return 0;
}

static void add_copies(struct arena *arena, string_list *list, const string_list *more)
{
        list_each (text, more)
                list_add(arena, list, arena_string(arena, *text));
        list_sort_unique(list);
}

static int read_file_clock(const struct stage *stage, int64_t *now, cloche_error *error)
{
        struct statx status;

        if (futimens(stage->lock, NULL) < 0 ||
            statx(stage->lock, "", AT_EMPTY_PATH, STATX_CTIME, &status) < 0)
                return fail_errno(error, "cannot write to %s", stage->path);
        *now = nanoseconds_of(status.stx_ctime);
        return 0;
}

/* Gives a time that no earlier change of a file exceeds, and every later one does. Since Linux 6.13 a file
 * whose ctime was just read gets a new one at once; before, that takes until the clock's next tick. */
static int mark_time(const struct stage *stage, int64_t *time, cloche_error *error)
{
        int64_t later;

        TRY(read_file_clock(stage, time, error));
        TRY(read_file_clock(stage, time, error));
        for (;; usleep(200)) {
                TRY(read_file_clock(stage, &later, error));
                if (later != *time)
                        return 0;
        }
}

/* Scans the host's file too, since a patch prints what was changed or removed. Git's own files are never
 * printed. */
static int scan_pair(struct overlay *overlay, const struct pair *pair, const struct matcher *matcher,
                     struct leak *leak, cloche_error *error)
{
        const struct tree_entry upper = { pair->path, pair->type, pair->is_too_deep };
        const struct tree_entry lower = { pair->path, pair->lower.mode & S_IFMT, false };
        bool is_gits = after(pair->path, ".git/") || strstr(pair->path, "/.git/") ||
                       overlay->layer != overlay->stage->layers.items;
        struct leak below;

        *leak = (struct leak){ .path = pair->path };
        if (pair->type)
                TRY(scan_entry(&overlay->upper, &upper, matcher, leak, error));
        /* What the caller cannot read, or the host has just removed, is no reason to fail. */
        if (!leak->count && lower.type && !is_gits && !pair->is_masked &&
            scan_entry(&overlay->lower, &lower, matcher, &below, NULL) == 0)
                *leak = below;
        return 0;
}

/* Notes the leaks whose secrets this launch knows. Only for those can it tell at its end that they are
 * gone. */
static int recognize_leaks(struct overlay *overlay, const struct matcher *matcher, cloche_error *error)
{
        struct leak found;

        if (!matcher || !overlay->stage->leaks.count)
                return 0;
        TRY(overlay_list(overlay, error));
        list_each (pair, &overlay->pairs)
                if (pair->leak) {
                        TRY(scan_pair(overlay, pair, matcher, &found, error));
                        pair->leak->is_recognized = found.count >= pair->leak->count;
                }
        return 0;
}

static int each_snapshot(struct overlay *overlay, int (*step)(struct snapshot *, cloche_error *),
                         cloche_error *error)
{
        struct snapshot snapshot;

        list_each (repository, &overlay->stage->repositories)
                if (snapshot_locate(&snapshot, overlay, repository))
                        TRY(step(&snapshot, error));
        return 0;
}

static int begin_layer(struct stage *stage, const struct stage_layer *layer, const struct matcher *matcher,
                       cloche_error *error)
{
        scoped_overlay struct overlay overlay = NO_OVERLAY;

        TRY(overlay_open(&overlay, stage, layer, error));
        overlay.upper.may_unlock = true;
        TRY(recognize_leaks(&overlay, matcher, error));
        /* A killed launch's changes get their bases while its census is still there. */
        if (stage->is_unclosed) {
                TRY(overlay_list(&overlay, error));
                TRY(bases_load(&overlay, error));
                TRY(bases_store(&overlay, error));
        }
        return each_snapshot(&overlay, snapshot_begin, error);
}

static int begin(struct stage *stage, const struct stage_request *request, cloche_error *error)
{
        struct arena *arena = &stage->arena;
        int64_t now;

        TRY(add_layers(stage, &request->lowers, error));
        add_copies(arena, &stage->masked, &request->masked);
        add_copies(arena, &stage->guarded, &request->guarded);
        add_copies(arena, &stage->secret_names, &request->secret_names);
        list_each (directory, &request->repositories)
                stage_add_repository(stage, *directory);
        TRY(arena_check(arena, 0, error));
        TRY(mark_time(stage, &now, error));
        list_each (layer, &stage->layers)
                TRY(begin_layer(stage, layer, request->matcher, error));
        TRY(census_store(stage, request->census, error));

        if (stage->is_new)
                stage->created = now;
        /* The index that a killed launch wrote has no base, and is judged by that launch's beginning. */
        if (!stage->is_unclosed)
                stage->began = now;
        stage->before = (struct stage_doubts){ stage->is_unclosed, stage->unscanned };
        stage->unscanned = (string_list){ 0 };
        add_copies(arena, &stage->unscanned, &stage->before.unscanned);
        add_copies(arena, &stage->unscanned, &request->secret_names);
        stage->is_unclosed = true;
        return stage_write(stage, error);
}

int stage_open(struct stage *stage, const struct stage_request *request, cloche_error *error)
{
        TRY(stage_find(stage, request->name, STAGE_CREATE, error));
        TRY(stage_read(stage, error));
        if (begin(stage, request, error) == 0)
                return 0;
        if (stage->is_new)
                stage_discard(stage, NULL);
        return -1;
}

static int note_leak(struct overlay *overlay, struct pair *pair, const struct matcher *matcher,
                     leak_list *leaks, cloche_error *error)
{
        struct arena *arena = &overlay->stage->arena;
        struct leak *found = arena_allocate(arena, sizeof *found);
        const struct leak *old = pair->leak && !pair->leak->is_recognized ? pair->leak : NULL;
        struct facts facts;

        if (!found)
                return fail_memory(error);
        TRY(scan_pair(overlay, pair, matcher, found, error));
        pair->leak = old || found->count ? found : NULL;
        if (!pair->leak)
                return 0;
        TRY(facts_of(&overlay->upper, pair->path, &facts, error));
        found->path = old && old->is_in_name ? old->path : overlay_path(overlay, found->path);
        found->is_in_name |= old && old->is_in_name;
        found->count += old ? old->count : 0;
        found->inode = pair->type ? facts.inode : 0;
        found->born = facts.born;
        list_add(arena, leaks, *found);
        return 0;
}

static int end_layer(struct stage *stage, const struct stage_layer *layer, const struct matcher *matcher,
                     leak_list *leaks, cloche_error *error)
{
        scoped_overlay struct overlay overlay = NO_OVERLAY;

        TRY(overlay_open(&overlay, stage, layer, error));
        overlay.upper.may_unlock = true;
        TRY(overlay_list(&overlay, error));
        TRY(each_snapshot(&overlay, snapshot_end, error));
        list_each (pair, &overlay.pairs)
                if (matcher || pair->leak)
                        TRY(note_leak(&overlay, pair, matcher, leaks, error));
        TRY(bases_load(&overlay, error));
        return bases_store(&overlay, error);
}

int stage_close(struct stage *stage, const struct matcher *matcher, cloche_error *error)
{
        string_list unscanned = { 0 };
        leak_list leaks = { 0 };

        list_each (layer, &stage->layers)
                TRY(end_layer(stage, layer, matcher, &leaks, error));
        list_each (name, &stage->unscanned)
                if (!list_has(&stage->secret_names, *name))
                        list_add(&stage->arena, &unscanned, *name);
        stage->leaks = leaks;
        stage->unscanned = unscanned;
        stage->is_unclosed = false;
        census_remove(stage);
        return stage_write(stage, error);
}

void stage_cancel(struct stage *stage)
{
        stage->is_unclosed = stage->before.is_unclosed;
        stage->unscanned = stage->before.unscanned;
        if (stage->is_new)
                stage_discard(stage, NULL);
        else
                stage_write(stage, NULL);
}
