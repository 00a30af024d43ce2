/* Network by grant. A worker's namespace has only a loopback. Ports are opened on it and handed to the helper
 * cloche-relay, which runs on the host's network and passes on what was granted. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "network/host.h"
#include "network/relay.h"

/* Resolving: pure, and all of it lives in the arena */

struct network_options {
        string_list hosts;  /* HOST[:PORT] */
        string_list ports;  /* in decimal */
        string_list relays; /* a preset's name, or the JSON text of a relay */
};

struct network_variable {
        const char *name, *value;
};

struct network {
        struct network_options options;
        host_grant_list hosts;
        LIST(struct relay) relays;

        /* On the worker's loopback: first the granted ones, then one for each relay, then the proxy's if
         * there are hosts. Empty if nothing is granted; none of the calls below is needed then. */
        LIST(uint16_t) ports;
        size_t granted_port_count;

        LIST(struct network_variable) variables; /* public, though a placeholder has a secret's name */
        string_list secrets;                     /* names of those that must not enter the sandbox */
};

bool network_is_preset(const char *name);

/* `options` and its strings must outlive `network`. */
int network_resolve(struct arena *arena, const struct network_options *options, struct network *network,
                    cloche_error *error);

/* For the resolved launch: {"allow_host", "allow_port", "relays"}. NULL when memory runs out. */
json_t *network_describe(const struct network *network);

/* Running: on the host */

struct network_helper;

/* Refuses a relay's secret that is unbound or cannot stand in a header. It acquires nothing, and
 * network_start begins with it. */
int network_check_secrets(const struct network *network, const cloche_secrets *secrets, cloche_error *error);

/* Does not wait for the helper to come up. `handover` is for network_listen: the caller passes it to the
 * supervisor and closes its own copy. */
int network_start(const struct network *network, const cloche_secrets *secrets,
                  struct network_helper **helper, int *handover, cloche_error *error);

/* Readable when network_read has something to do. */
int network_fd(const struct network_helper *helper);

/* One line, without prefix or line end. It holds the worker's text, printable but not redacted. */
typedef void (*network_notice)(void *context, const char *line);

/* Never blocks. Gives 1 once what network_finish began is done, and else 0. Fails if the helper has died, or
 * if some of what the worker sent has not arrived. After 1 or a failure, stop polling the descriptor. */
int network_read(struct network_helper *helper, network_notice notice, void *context, cloche_error *error);

/* The sandbox's processes have ended, and what they sent is still to be delivered. Never blocks, and may be
 * repeated. Call network_read next: if no connection was open, it gives 1 at once. An upstream that stalls is
 * given up. */
void network_finish(struct network_helper *helper);

/* After network_finish, gives up what is left, which network_read then reports. Before, it does nothing. Safe
 * in a signal handler and from another thread. */
void network_abandon(const struct network_helper *helper);

/* For the record, after network_read is done and not redacted: {"used": [{"kind", "name", "count"}],
 * "refused": [the same], "unlisted": N}. NULL when memory runs out. */
json_t *network_record(const struct network_helper *helper);

/* Ends the helper if it still runs. */
void network_free(struct network_helper *helper);

DEFINE_SCOPED(struct network_helper *, network_free)

/* Listening: in the sandbox's network namespace, once its loopback is up */

/* Returns when the helper serves `ports`. Allocates nothing. The caller then closes `handover`. */
int network_listen(int handover, const uint16_t *ports, size_t count, cloche_error *error);
