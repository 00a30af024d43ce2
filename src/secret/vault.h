/* Storage for secret values: pages of their own, left out of core dumps, kept from swap as far as the limit
 * on locked memory allows, and wiped on release. */
#pragma once

#include "base/text.h"

struct vault {
        struct vault_block *blocks;
};

/* A copy that is followed by a NUL and never moves, or NULL with errno set. */
const char *vault_store(struct vault *vault, struct bytes value);

void vault_release(struct vault *vault);
