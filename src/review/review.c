#include "review/review.h"

#include <inttypes.h>

#include "base/path.h"

const char *from_workspace(const struct review *review, const char *path)
{
        const char *below = path_below(path, review->stage.layers.items->lower);

        return below ? below + !!*below : path;
}

const char *shown_path(const struct review *review, const struct area *area, const struct pair *pair)
{
        bool is_secret = pair->leak && pair->leak->is_in_name;

        return from_workspace(review,
                              is_secret ? pair->leak->path : overlay_path(&area->overlay, pair->path));
}

/* Links are followed only on the way to the workspace: inside it, the stage may have something else. */
static const char *within_workspace(struct review *review, const char *path)
{
        const char *workspace = review->stage.layers.items->lower;

        for (const char *end = path; !path_below(path, workspace); end = strchrnul(end + 1, '/')) {
                const char *start = path_canonical(
                        review->arena, arena_format(review->arena, "/%.*s", (int)(end - path), path));

                if (start && path_below(start, workspace))
                        return from_workspace(review, path_join(review->arena, start, end));
                if (!*end)
                        return NULL;
        }
        return from_workspace(review, path);
}

static int add_path(struct review *review, const char *given, cloche_error *error)
{
        const char *workspace = review->stage.layers.items->lower, *here = path_canonical(review->arena, "."),
                   *path;

        if (!*given)
                return fail(error, "a path cannot be empty; write . for the whole workspace");
        TRY(path_absolute(review->arena, here && path_below(here, workspace) ? here : workspace, given, &path,
                          error));
        if (!(path = within_workspace(review, path)))
                return fail(error, "%s lies outside %s, the workspace of the stage %s", given, workspace,
                            review->stage.name);
        list_add(review->arena, &review->paths, path);
        return 0;
}

int review_open(struct review *review, const char *const *paths, cloche_error *error)
{
        struct stage *stage = &review->stage;

        review->arena = &stage->arena;
        TRY(stage_read(stage, error));
        if (stage->is_new)
                return fail(error, "there is no stage %s", stage->name);
        review->temporary = arena_format(review->arena, ".cloche-%" PRIx64, stage->created);
        for (; *paths; paths++)
                TRY(add_path(review, *paths, error));
        list_sort_unique(&review->paths);
        list_reserve(review->arena, &review->areas, stage->layers.count);
        TRY(arena_check(review->arena, 0, error));
        list_each (layer, &stage->layers)
                TRY(overlay_open(&review->areas.items[review->areas.count++].overlay, stage, layer, error));
        return 0;
}

int review_make(struct review *review, cloche_error *error)
{
        list_each (area, &review->areas)
                TRY(find_changes(review, area, error));
        TRY(choose_changes(review, error));
        TRY(find_histories(review, error));
        return arena_check(review->arena, 0, error);
}
