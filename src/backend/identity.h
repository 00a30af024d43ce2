/* Who a worker is on the host, and who it seems to be inside. */
#pragma once

#include "backend/obstacles.h"
#include "backend/order.h"

struct identity {
        enum {
                ROUTE_AS_CALLER,
                ROUTE_AS_OTHER_USER, /* root becomes the worker's user first, and goes on as any user would */
                ROUTE_PRIVILEGED,    /* root builds the sandbox, and enters a user namespace last */
        } route;
        uid_t uid, inner_uid;
        gid_t gid, inner_gid;
        bool maps_grants;
        bool keeps_groups; /* on the privileged route, where they are usually root's */
        bool is_host_root;
};

/* Fails with errno, and says what on this host may be in the way. */
#define fail_in_namespaces(error, step) (error_set(error, errno, step), fail_for_namespaces(error))

int identity_choose(const struct order *order, struct identity *identity, cloche_error *error);

/* Makes the worker the owner of `name` in `directory`, or of the descriptor itself for "". Sets errno. */
int identity_give(const struct identity *identity, int directory, const char *name);

/* Gives the worker its pipes, or it could not open /dev/stdout. */
int identity_give_streams(const struct identity *identity, cloche_error *error);

/* Without a user namespace: becomes the worker's user, if that is another. */
int identity_assume(const struct identity *identity, cloche_error *error);

/* In a user namespace that this process has just created: maps the inner identity to its own. */
int identity_map_self(const struct identity *identity, cloche_error *error);

/* For root: a user namespace in which `uid` and `gid` stand for the worker's user. `proc` is a /proc of this
 * PID namespace. */
int identity_namespace(const struct identity *identity, int proc, uid_t uid, gid_t gid, int *namespace,
                       cloche_error *error);

/* For root: becomes the inner identity of such a namespace. */
int identity_enter(const struct identity *identity, int namespace, cloche_error *error);
