/* Removing what a worker left behind. */
#pragma once

/* Removes `name` in `directory` and all below it, however deep and whatever its modes, with a few
 * descriptors. Follows no link and enters no other mount. Returns 0, also if it is gone already, or -1 with
 * errno set. */
int remove_tree(int directory, const char *name);
