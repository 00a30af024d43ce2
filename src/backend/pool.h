/* The templates that a caller keeps warm; see template.h. Any number of threads may share a pool.
 *
 * A launch is planned in full whether or not it comes from a pool. It takes a template only if its mounts are
 * the same as the template's and still show the same files, so it sees what a cold launch would. */
#pragma once

#include "backend/order.h"

struct pool_template;

/* The host's present table of mounts, which a pool reads only after a change. NULL if it has none to give.
 * `pool` may be NULL. */
const char *pool_mount_table(cloche_pool *pool, struct arena *arena);

/* Sends the order to a template that is ready for it, and gives that. NULL means a cold launch; the pool may
 * then start a template for the next one. It never waits for one. */
struct pool_template *pool_dispatch(cloche_pool *pool, const struct order *order);

/* Once the order's processes have ended. The pool may have been freed meanwhile. Accepts NULL. */
void pool_give_back(struct pool_template *entry);
