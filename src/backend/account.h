/* Who a worker is on the host, and who it seems to be inside. */
#pragma once

#include "backend/obstacles.h"
#include "spec/spec.h"

struct account {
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

/* With `as_root` the worker seems to be root, whoever it is on the host. */
int account_choose(const struct user *user, bool sandboxed, bool as_root, struct account *account,
                   cloche_error *error);

/* Makes the worker the owner of `name` in `directory`, or of the descriptor itself for "". Sets errno. */
int account_give(const struct account *account, int directory, const char *name);

/* Gives the worker its pipes, or it could not open /dev/stdout. */
int account_give_streams(const struct account *account, const int *fds, size_t count, cloche_error *error);

/* Without a user namespace: becomes the worker's user, if that is another. */
int account_assume(const struct account *account, cloche_error *error);

/* In a user namespace that this process has just created: maps the inner user to its own. */
int account_map_self(const struct account *account, cloche_error *error);

/* For root: a user namespace in which `uid` and `gid` stand for the worker's user. `proc` is a /proc of this
 * PID namespace. */
int account_namespace(const struct account *account, int proc, uid_t uid, gid_t gid, int *namespace,
                      cloche_error *error);

/* For root: becomes the inner user of such a namespace. */
int account_enter(const struct account *account, int namespace, cloche_error *error);
