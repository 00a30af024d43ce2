/* What root may do whatever a file's mode, for --as-root on a writable image. */
#pragma once

#include <stdbool.h>

/* Whether a file is the image's, and not a grant's or a private folder's. */
bool lies_in_image(int file);
