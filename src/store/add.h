/* Storing an image that the library makes itself, and not from an archive. */
#pragma once

#include "digest/digest.h"

struct built_image {
        struct digest digest;
        uint64_t size;
};

/* Fills the empty directory `root`, and describes the result. */
typedef int (*image_builder)(void *context, const char *root, struct built_image *image, cloche_error *error);

/* Refuses a name that no image can have. */
int name_check(const char *name, cloche_error *error);

/* As safe as a load: the store stays as it was unless this succeeds. `variables` are NAME=VALUE. */
int image_add(const char *name, const string_list *variables, image_builder build, void *context,
              cloche_error *error);
