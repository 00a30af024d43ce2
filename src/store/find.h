/* Finding a stored image for a launch. */
#pragma once

#include "base/arena.h"

/* All zeros for none. An engine's image has only the first two. */
struct found_image {
        const char *digest;
        string_list variables;    /* NAME=VALUE */
        const char *root, *store; /* canonical */
        int lock;                 /* keeps `root` from being removed */
};

int image_find(struct arena *arena, const char *name, struct found_image *image, cloche_error *error);
void image_release(struct found_image *image);
