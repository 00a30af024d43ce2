#include "plan/view/layer.h"

#include "base/path.h"

struct layered layers_locate(const layer_list *layers, const char *path)
{
        list_each (layer, layers)
                if (path_below(path, layer->lower))
                        return (struct layered){ (unsigned)(layer - layers->items) + 1,
                                                 path_below(path, layer->lower) };
        return (struct layered){ 0 };
}
