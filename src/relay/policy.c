#include "relay/policy.h"

#include <stdio.h>

#include "relay/tally.h"

enum {
        NAME_SIZE = 512,
        LONGEST_SHOWN_REQUEST = 256,
};

static const char *name_host(const struct endpoint *target, char *name)
{
        snprintf(name, NAME_SIZE, "%s:%u", target->host, target->port);
        return name;
}

static int refuse_host(const struct endpoint *target, const char *cause, cloche_error *refusal)
{
        char name[NAME_SIZE];
        bool usual_port = target->port == 80 || target->port == 443;

        name_host(target, name);
        error_set(refusal, 0, "refused a connection to %s%s; allow it with --allow-host %s", name, cause,
                  usual_port ? target->host : name);
        tally_refused("host", name, refusal->message);
        return -1;
}

int judge_host(const struct settings *settings, const struct endpoint *target, cloche_error *refusal)
{
        return grants_allow_name(&settings->network.hosts, target) ? 0 : refuse_host(target, "", refusal);
}

int refuse_private_host(const struct endpoint *target, cloche_error *refusal)
{
        return refuse_host(target, ", which has a loopback, link-local or private address", refusal);
}

void tally_host(const struct endpoint *target)
{
        char name[NAME_SIZE];

        tally_used("host", name_host(target, name));
}

/* "POST /chat" becomes "POST https://api.example.org/v1/chat". */
static const char *name_route(const struct relay *relay, const char *route, char *name)
{
        const char *path = strchr(route, ' ') + 1;

        snprintf(name, NAME_SIZE, "%.*s%s%s%s", (int)(path - route), route, relay->origin, relay->base, path);
        return name;
}

static int refuse_route(const struct relay *relay, const char *method, const char *path,
                        cloche_error *refusal)
{
        const char *below = after(path, relay->base);
        char name[NAME_SIZE];

        snprintf(name, sizeof name, "%s %s%s", method, relay->origin, path);
        if (below && below[0] == '/')
                error_set(refusal, 0, "refused %s; allow it with \"%s %s\" in the routes of a --relay FILE",
                          name, method, below);
        else
                error_set(refusal, 0, "refused %s, which is not below the upstream of its --relay", name);
        tally_refused("route", name, refusal->message);
        return -1;
}

static int refuse_unnamed(const struct relay *relay, const char *what, cloche_error *refusal)
{
        char name[NAME_SIZE];

        snprintf(name, sizeof name, "%s to %s", what, relay->origin);
        error_set(refusal, 0, "refused %s; only the routes of its --relay pass", name);
        tally_refused("route", name, refusal->message);
        return -1;
}

int judge_route(const struct relay *relay, const char *method, char *path, cloche_error *refusal)
{
        char name[NAME_SIZE];

        if (!path_normalise(path))
                return refuse_unnamed(relay, "a malformed or ambiguous path", refusal);
        const char *route = relay_find_route(relay, method, path);
        if (route) {
                tally_used("route", name_route(relay, route, name));
                return 0;
        }
        /* Shown whole or not at all: redaction cannot know the cut end of a secret. */
        if (strlen(method) + strlen(path) + strlen(relay->origin) > LONGEST_SHOWN_REQUEST)
                return refuse_unnamed(relay, "a long path", refusal);
        return refuse_route(relay, method, path, refusal);
}
