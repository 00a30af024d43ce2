/* Unpacks one tar into a directory, over what is there. */
#pragma once

#include "digest/digest.h"

enum tar_role {
        TAR_ARCHIVE, /* what the user gave: nothing else vouches for it */
        TAR_LAYER,   /* has whiteouts, and a digest to be checked against */
};

/* Owners, devices, pipes, extended attributes and set-id bits are dropped, and the owner may read everything.
 * `digest` is that of the expanded tar. */
int layer_unpack(int tar, enum tar_role role, const char *step, int root, struct digest *digest,
                 cloche_error *error);
