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

/* Never blocks. Fails if the helper has died; its descriptor is not to be polled again then. */
int network_read(struct network_helper *helper, network_notice notice, void *context, cloche_error *error);

/* Ends the helper and gives the notices that are left. It may be repeated. */
void network_stop(struct network_helper *helper, network_notice notice, void *context);

/* For the record, after network_stop and not redacted: {"used": [{"kind", "name", "count"}], "refused": [the
 * same], "unlisted": N}. NULL when memory runs out. */
json_t *network_record(const struct network_helper *helper);

/* Ends the helper if it still runs. */
void network_free(struct network_helper *helper);

DEFINE_SCOPED(struct network_helper *, network_free)

/* Listening: in the sandbox's network namespace, once its loopback is up */

/* Returns when the helper serves `ports`. Allocates nothing. The caller then closes `handover`. */
int network_listen(int handover, const uint16_t *ports, size_t count, cloche_error *error);
