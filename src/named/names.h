/* A sandbox's name is a socket in a folder that no sandbox shows.
 *
 * The name is in use while somebody listens there, so it needs no other state. A socket without a listener is
 * what a killed sandbox leaves, and whoever meets it says so and removes it. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/name.h"

struct claim {
        char name[LONGEST_GIVEN_NAME + 1];
        int runtime, listener;
        int watch; /* becomes readable when the socket's file has changed; may be -1 */
        ino_t inode;
};

#define NO_CLAIM ((struct claim){ .runtime = -1, .listener = -1, .watch = -1 })

/* Release the claim whether or not this succeeds. The listener does not block. */
int name_claim(const char *name, struct claim *claim, cloche_error *error);

/* False once the socket was removed, as at the end of a login. Nobody could stop the sandbox then. */
bool claim_holds(const struct claim *claim);

/* If the sandbox `has_died`, the socket stays for the next caller to learn of that. */
void claim_release(struct claim *claim, bool has_died);

/* Does not check who listens. */
int name_connect(const char *name, int *channel, cloche_error *error);

/* Sorted; some may be dead. */
int claimed_names(struct arena *arena, string_list *names, cloche_error *error);
