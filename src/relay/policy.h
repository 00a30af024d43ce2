/* Judging what the worker asks for. Each refusal is tallied, and leaves the text of its answer in `refusal`.
 */
#pragma once

#include "relay/dial.h"
#include "relay/http.h"
#include "relay/settings.h"

/* The first one whose upstream that is, or NULL. */
const struct relay *find_relay(const struct network *network, const struct endpoint *target);

/* Whether --allow-host or --allow-port lets the worker reach it without a relay. Tallies nothing. */
bool is_granted(const struct network *network, const struct endpoint *target);

/* Each gives -1. The second is for a name that is allowed, but has only addresses that are not. */
int refuse_host(const struct network *network, const struct endpoint *target, cloche_error *refusal);
int refuse_private_host(const struct endpoint *target, cloche_error *refusal);

void refuse_name(const struct network *network, const char *host);
void tally_host(const struct endpoint *target);

/* How a worker's requests come in. */
struct entrance {
        enum {
                BY_PROXY,
                BY_URL,
                BY_NAME
        } kind;
        const struct relay *relay; /* by URL: whose */
        struct endpoint name;      /* by name: what the worker has connected to */
        bool secure;
};

/* Where an allowed request goes. */
struct verdict {
        struct course course;
        struct buffer target; /* its path and query */
        bool has_judged_path;
        const struct relay *adding; /* the first of those below that has a header */
        size_t relay_count;
        const struct relay *relays[MOST_PORTS_AND_RELAYS]; /* whose secrets it may get */
};

/* Gives 0, or the HTTP status of a refusal. Release the verdict's target in any case. */
unsigned judge_request(const struct network *network, const struct entrance *entrance,
                       const struct http_message *request, struct verdict *verdict, cloche_error *refusal);
