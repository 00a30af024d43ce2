/* Gets a supervisor running for an order.
 *
 * In general a keeper does that: a process on the host that acquires what lies outside the sandbox, has a
 * back end start the supervisor, and clears up after it whatever became of the caller. */
#pragma once

#include "backend/engine/client.h"
#include "backend/order.h"
#include "plan/plan.h"

/* The choices of --backend in their order, followed by the back end of a profile without a sandbox. */
enum backend_name {
        BACKEND_AUTO,
        BACKEND_NATIVE,
        BACKEND_BWRAP,
        BACKEND_DOCKER,
        BACKEND_PODMAN,
        BACKEND_LANDLOCK,
        BACKEND_NONE,
};

/* One thing that a back end enforces, as a record names it. */
struct control {
        const char *name, *mechanism;
        bool is_of_network; /* and so not in force on the host's network */
};

struct backend {
        const char *name; /* as --backend spells it */

        /* These run in the caller, and only find_image contacts the engine. Each is NULL where it does not
         * apply: there is no engine, nothing to check, or the images come from the store. */
        int (*locate)(const char *name, const struct engine_request *request, struct arena *arena,
                      struct engine *engine, cloche_error *error);
        int (*check)(const struct engine *engine, struct arena *arena, cloche_error *error);
        int (*find_image)(const struct engine *engine, const char *name, struct arena *arena,
                          struct found_image *found, cloche_error *error);

        /* These run in the caller, and may be NULL. check_plan refuses what the back end cannot render, and
         * complete adds to an order what only this back end needs. */
        int (*check_plan)(const cloche_spec *spec, const struct plan *plan, cloche_error *error);
        void (*complete)(const struct plan *plan, struct order *order);

        /* In the keeper: starts the supervisor, and gives a pidfd that ends with the sandbox. */
        int (*start)(struct order *order, int *pidfd, cloche_error *error);

        /* Whether Cloche can build this order's sandbox with no other program. May be NULL for "never". */
        bool (*is_native)(const struct order *order);

        bool starts_as_worker; /* root's keeper becomes the worker's user, and goes on as any user would */
        bool has_own_cgroup;
        bool lacks_namespaces;          /* so the worker has the host's paths, users and loopback */
        const struct control *controls; /* ended by one without a name */
};

/* By the number that an order or an outcome holds. */
const struct backend *backend_at(unsigned number);

/* The number for --backend's choice, or for a profile without a sandbox. */
unsigned backend_choose(int choice, const struct plan *plan);

/* What to tell the user about that choice, or NULL. A process is told only once. */
const char *backend_notice(int choice, unsigned chosen);

/* Whether the order needs nothing but a native sandbox, so that a keeper on the host would have at most a
 * cgroup to clear up. It does not ask whether the host allows that. */
bool backend_needs_only_cgroup(const struct order *order);

/* Spawns the helper cloche-supervisor as the keeper, and sends it the order on the near end of the order's
 * channel. */
int backend_spawn(struct order *order, int channel, int *pidfd, cloche_error *error);

/* Called first in a forked copy of the caller, to wipe what the copy must not know. */
struct forgetting {
        void (*forget)(void *context);
        void *context;
};

/* As backend_spawn, but forks. That saves the exec, and the keeper too if there is nothing to keep. Only for
 * a process with one thread. */
int backend_fork(struct order *order, struct forgetting forgetting, int *pidfd, cloche_error *error);

/* The keeper's whole life, once it holds no descriptors but the order's. */
_Noreturn void keep(struct order *order);

/* Where a keeper that was spawned finds its channel. */
enum {
        KEEPER_CHANNEL_FD = 3,
};

/* Whether this process is small enough for backend_fork. A program keeps the high-water mark of the memory
 * that it replaces, so a large supervisor would show in every worker's max_rss_bytes. */
bool backend_should_fork(size_t process_text_size);
