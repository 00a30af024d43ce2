/* For the keeper of a sandbox whose view bubblewrap has built. `view` is that mount namespace. */
#pragma once

#include "base/error.h"

/* bubblewrap lets the host's later mounts into the view, where they would be writable and have no masks. This
 * stops that. */
int separate_view(int view, cloche_error *error);
