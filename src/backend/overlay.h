/* Layers as the kernel's overlays: the changes lie over a veil in memory, and that over the directory. */
#pragma once

#include "backend/builder.h"

/* Mounts the order's layers in the store, from where binds are cloned. */
int overlays_mount(struct builder *builder, cloche_error *error);

/* An overlay for the order's image, not yet attached. `veil` is a directory of the store that holds the mount
 * points `points`. The owner is sent the changes if it will commit them. */
int overlay_for_image(struct builder *builder, const char *veil, const string_list *points, int *overlay,
                      cloche_error *error);

/* Before a cover is mounted in a layer. Returns 1, or 0 if the layer's changes hide the file anyway. */
int overlay_prepare_cover(struct builder *builder, const struct mount *cover, cloche_error *error);
