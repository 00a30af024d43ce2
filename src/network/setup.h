/* What a sandbox must set up for its network grants, and the calls with which its supervisor does it. */
#pragma once

#include "base/wire.h"

/* In memory, and in a part of the view that no grant can hold. */
#define NETWORK_FOLDER "/dev/cloche"
#define MOVED_NETWORK_FOLDER ".net" /* in the private directory of a sandbox without mounts */
#define ROOTS_FILE NETWORK_FOLDER "/roots.pem"
#define AUTHORITY_FILE NETWORK_FOLDER "/authority.pem"
#define KEY_STORE_FILE NETWORK_FOLDER "/roots.jks"
#define AGENT_SOCKET NETWORK_FOLDER "/ssh-agent"

/* Where systems keep their certificate authorities in one file. */
#define SYSTEM_BUNDLES                                                                                      \
        "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", \
                "/etc/ssl/cert.pem"

struct door;

struct network_setup {
        bool needed;             /* if not, nothing is granted, and no helper is started */
        LIST(struct door) doors; /* the TCP ones, sorted by port */
        uint16_t spare_port;     /* one that no door has */
        bool resolves;           /* it gets a resolver and the range of addresses for names */
        bool trusts;             /* it gets the files that name the helper's certificate authority */
        bool lends_agent;
        bool publishes;
};

void network_setup_describe(struct wire *wire, struct network_setup *setup);

/* A sandbox without mounts has NETWORK_FOLDER in its private directory, and so `text` must name it there. For
 * any other sandbox `private_directory` is NULL. */
const char *network_relocate(struct arena *arena, const char *text, const char *private_directory);

/* Whether network_listen needs the capabilities of the namespace's owner. */
bool network_needs_privilege(const struct network_setup *setup);

/* `handover` comes from network_start. None of these waits for the helper to load. */

/* In the sandbox's network namespace, once its loopback is up. */
int network_listen(int handover, const struct network_setup *setup, cloche_error *error);

/* The same from outside, for a process that has one thread and owns the namespace. */
int network_listen_in(int namespace, int handover, const struct network_setup *setup, cloche_error *error);

/* In the finished view, as the worker's user. Unless the setup publishes, `handover` can be closed then.
 * `private_directory` is as for network_relocate. */
int network_furnish(int handover, const struct network_setup *setup, const char *private_directory,
                    cloche_error *error);

/* Whenever `handover` is readable. Never blocks. Gives false once the helper has gone. */
bool network_serve(int handover);
