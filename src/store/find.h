/* Finding a stored image for a launch. */
#pragma once

#include "base/arena.h"

struct stored_image {
        const char *digest;
        string_list environment;  /* NAME=VALUE */
        const char *root, *store; /* canonical */
        int lock;                 /* keeps `root` from being removed */
};

int image_find(struct arena *arena, const char *name, struct stored_image *image, cloche_error *error);

/* Accepts one that is all zeros. */
void image_release(struct stored_image *image);
