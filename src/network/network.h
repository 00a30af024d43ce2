/* Network by grant. A worker's namespace has only a loopback. Sockets are opened on it and handed to the
 * helper cloche-relay, which runs on the host's network and passes on what was granted. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "network/doors.h"
#include "network/host.h"
#include "network/relay.h"

/* Resolving: pure, and all of it lives in the arena */

enum {
        MOST_PORTS_AND_RELAYS = 256,
};

struct network_options {
        string_list hosts;        /* HOST[:PORT] */
        string_list quiet_hosts;  /* names */
        string_list ports;        /* in decimal */
        string_list relays;       /* a preset's name, or the JSON text of a relay */
        string_list injections;   /* NAME@HOST[:PORT] */
        string_list publications; /* [HOSTPORT:]PORT */
        bool ssh_agent;
};

struct network_variable {
        const char *name, *value;
};

#define JAVA_OPTIONS "JAVA_TOOL_OPTIONS"
#define JAVA_TRUST_OPTION "-Djavax.net.ssl.trustStore=" KEY_STORE_FILE

struct publication {
        uint16_t outer, inner;
};

struct network {
        struct network_options options;
        host_grant_list hosts;
        string_list quiet_hosts; /* spelled as in an endpoint */
        LIST(uint16_t) ports;
        LIST(struct relay) relays; /* the injections too */
        LIST(struct publication) publications;
        string_list
                names; /* sorted: the exact ones among hosts and relays, which get addresses in this order */

        struct network_setup setup;
        LIST(struct network_variable) variables;       /* public, though a placeholder has a secret's name */
        LIST(struct network_variable) trust_variables; /* defaults, which the user's own replace */
        string_list secrets;                           /* names of those that must not enter the sandbox */
};

bool network_is_preset(const char *name);

/* `options` and its strings must outlive `network`. */
int network_resolve(struct arena *arena, const struct network_options *options, struct network *network,
                    cloche_error *error);

/* For the resolved launch: {"allow_host", "allow_port", "relays"}, and "publish" and "ssh_agent" where they
 * are used. NULL when memory runs out. */
json_t *network_describe(const struct network *network);

bool network_grants_port(const struct network *network, uint16_t port);

/* The address at which a worker finds `host`. False for a name that is not among the exact ones. */
bool network_inner_address(const struct network *network, const char *host, struct in6_addr *address);

/* For a sandbox whose setup resolves. */
#define RESOLVER_SETTINGS "nameserver 127.0.0.1\n"
#define LOOPBACK_NAMES "127.0.0.1 localhost\n::1 localhost\n"

/* What such a sandbox keeps of a hosts file: the names of its own loopback. NULL if that is all of it. */
const char *network_filter_hosts(struct arena *arena, const struct network *network, struct bytes text);

/* Running: on the host */

struct network_helper;

/* Refuses a relay's secret that is unbound or cannot stand in a header. It acquires nothing, and
 * network_start begins with it. */
int network_check_secrets(const struct network *network, const cloche_secrets *secrets, cloche_error *error);

/* `handover` is for the calls of setup.h: the caller passes it to the supervisor and closes its own copy.
 *
 * The helper's process is not started yet, since a short launch that connects nowhere would only pay for it.
 * network_read starts it at the first connection, or after a few milliseconds. */
int network_start(const struct network *network, const cloche_secrets *secrets,
                  struct network_helper **helper, int *handover, cloche_error *error);

/* Starts the process now, for a caller that may not get round to network_read. */
int network_wake(struct network_helper *helper, cloche_error *error);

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

/* Gives up what is left after network_finish, which may be still to come. network_read then reports it. Safe
 * in a signal handler and from another thread. */
void network_abandon(const struct network_helper *helper);

/* Each notice is given once. After this, it is given once more. */
void network_renew_notices(struct network_helper *helper);

/* For the record, after network_read is done and not redacted: {"used": [{"kind", "name", "count"}],
 * "refused": [the same], "unlisted": N}. NULL when memory runs out. */
json_t *network_record(const struct network_helper *helper);

/* Ends the helper if it still runs. */
void network_free(struct network_helper *helper);

DEFINE_SCOPED(struct network_helper *, network_free)
