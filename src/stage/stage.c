#include "stage/stage.h"

#include "base/path.h"
#include "base/places.h"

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

int stage_open(struct stage *stage, const struct stage_request *request, cloche_error *error)
{
        TRY(stage_find(stage, request->name, STAGE_CREATE, error));
        TRY(stage_read(stage, error));
        TRY(add_layers(stage, &request->lowers, error));
        add_copies(&stage->arena, &stage->masked, &request->masked);
        add_copies(&stage->arena, &stage->unscanned, &request->secret_names);
        stage->is_unclosed = true;
        return stage_write(stage, error);
}

int stage_close(struct stage *stage, const struct matcher *matcher, cloche_error *error)
{
        list_each (layer, &stage->layers)
                TRY(scan_folder(&stage->arena, layer->upper, matcher, &stage->leaks, error));
        stage->is_unclosed = false;
        return stage_write(stage, error);
}

void stage_cancel(struct stage *stage)
{
        if (stage->is_new)
                stage_discard(stage, NULL);
}
