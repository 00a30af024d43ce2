/* The back ends that have another program start the supervisor, as the keeper sees them. Each gives a pidfd
 * that ends with the sandbox. */
#pragma once

#include "backend/engine/handover.h"

int bwrap_start(struct order *order, int *pidfd, cloche_error *error);
int docker_start(struct order *order, int *pidfd, cloche_error *error);
int podman_start(struct order *order, int *pidfd, cloche_error *error);

/* The rest is what they share. */

struct engine_run {
        struct arena arena;
        const struct engine *engine;
        struct handover handover;
        const char *supervisor;
        string_list arguments;
        int process;    /* a pidfd */
        int status;     /* once it has ended */
        int complaints; /* what it printed */
        int guest;
        struct foothold foothold;
        uint64_t deadline;
        bool abandoned; /* the caller has gone, or has asked for something */
};

typedef LIST(int) descriptor_list;

#define ENGINE_RUN                                                                           \
        {                                                                                    \
                .process = -1, .complaints = -1, .guest = -1, .foothold = { -1, -1, -1, -1 } \
        }

int engine_run_prepare(struct engine_run *run, const struct order *order, cloche_error *error);
void engine_run_release(struct engine_run *run);

/* Runs the supervisor in a container. `add_own_options` may be NULL. */
int container_start(struct order *order, void (*add_own_options)(struct engine_run *run), int *pidfd,
                    cloche_error *error);

/* Adds to the arguments. */
#define engine_add(run, ...) engine_add_words(run, (const char *const[]){ __VA_ARGS__, NULL })
void engine_add_words(struct engine_run *run, const char *const *words);

/* The devices and links of every engine's /dev. */
bool engine_makes_anyway(const struct mount *mount);

/* Starts the engine with the arguments so far. `inherited` become its descriptors 3, 4 and so on. */
int engine_spawn(struct engine_run *run, int input, const descriptor_list *inherited, cloche_error *error);

/* Waits until `fd` is readable. Fails if the engine ends first or stalls. */
int engine_await(struct engine_run *run, int fd, cloche_error *error);

/* For a guest that is root only of a user namespace, in which 0 stands for the keeper's user. */
void engine_go_rootless(struct engine_run *run);

/* Waits for the guest's next word that it is ready. */
int engine_await_guest(struct engine_run *run, cloche_error *error);

/* Gives the guest its work, and waits until it has that. */
int engine_hand_over(struct engine_run *run, int *pidfd, cloche_error *error);
