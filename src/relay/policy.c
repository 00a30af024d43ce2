#include "relay/policy.h"

#include <stdio.h>
#include <strings.h>

#include "relay/tally.h"

enum {
        NAME_SIZE = 512,
        LONGEST_SHOWN_REQUEST = 256,
};

const struct relay *find_relay(const struct network *network, const struct endpoint *target)
{
        list_each (relay, &network->relays)
                if (endpoint_equals(&relay->endpoint, target))
                        return relay;
        return NULL;
}

bool is_granted(const struct network *network, const struct endpoint *target)
{
        bool is_localhost = same(target->host, "localhost") || same(target->host, "127.0.0.1");

        return grants_allow_name(&network->hosts, target) ||
               (is_localhost && network_grants_port(network, target->port));
}

static const char *name_host(const struct endpoint *target, char *name)
{
        snprintf(name, NAME_SIZE, "%s:%u", target->host, target->port);
        return name;
}

static const char *notice_for(const struct network *network, const char *host, const cloche_error *refusal)
{
        return list_has(&network->quiet_hosts, host) ? NULL : refusal->message;
}

static void word_refusal(const struct endpoint *target, const char *name, const char *cause,
                         cloche_error *refusal)
{
        bool usual_port = target->port == 80 || target->port == 443;

        error_set(refusal, 0, "refused a connection to %s%s; allow it with --allow-host %s", name, cause,
                  usual_port ? target->host : name);
}

int refuse_host(const struct network *network, const struct endpoint *target, cloche_error *refusal)
{
        char name[NAME_SIZE];

        word_refusal(target, name_host(target, name), "", refusal);
        tally_refused("host", name, notice_for(network, target->host, refusal));
        return -1;
}

int refuse_private_host(const struct endpoint *target, cloche_error *refusal)
{
        char name[NAME_SIZE];

        word_refusal(target, name_host(target, name), ", which has a loopback, link-local or private address",
                     refusal);
        tally_refused("host", name, refusal->message);
        return -1;
}

void refuse_name(const struct network *network, const char *host)
{
        cloche_error refusal;

        error_set(&refusal, 0, "refused to look up %s; allow it with --allow-host %s[:PORT]", host, host);
        tally_refused("host", host, notice_for(network, host, &refusal));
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

static int refuse_named(const struct relay *relay, const char *method, const char *path,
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

/* `path` is NULL if it cannot be normalised. */
static int refuse_route(const struct relay *relay, const char *method, const char *path,
                        cloche_error *refusal)
{
        if (!path)
                return refuse_unnamed(relay, "a malformed or ambiguous path", refusal);
        /* Shown whole or not at all: redaction cannot know the cut end of a secret. */
        if (strlen(method) + strlen(path) + strlen(relay->origin) > LONGEST_SHOWN_REQUEST)
                return refuse_unnamed(relay, "a long path", refusal);
        return refuse_named(relay, method, path, refusal);
}

static void consider_relay(const struct relay *relay, const char *method, const char *path,
                           struct verdict *verdict)
{
        bool takes_all = relay_has_every_route(relay) && star_covers_method(method);
        const char *route = takes_all ? EVERY_ROUTE : path ? relay_find_route(relay, method, path) : NULL;
        char name[NAME_SIZE];

        if (!route || (relay->header && verdict->adding))
                return;
        tally_used("route", name_route(relay, route, name));
        verdict->relays[verdict->relay_count++] = relay;
        verdict->has_judged_path |= !takes_all;
        if (relay->header)
                verdict->adding = relay;
}

/* Under an upstream's name, each of its relays whose route fits has its say. What fits none still passes if
 * the host is allowed as well, but without any secret. */
static int judge_course(const struct network *network, const struct relay *only, const char *method,
                        const char *target, struct verdict *verdict, cloche_error *refusal)
{
        struct course *course = &verdict->course;
        const struct relay *concerned = NULL;
        scoped_free char *path = strndup(target, strcspn(target, "?"));
        const char *normal = path && path_normalise(path) ? path : NULL;

        list_each (relay, &network->relays)
                if (only ? relay == only
                         : endpoint_equals(&relay->endpoint, &course->target) &&
                                    relay->secure == (course->kind == COURSE_HTTPS)) {
                        concerned = concerned ?: relay;
                        consider_relay(relay, method, normal, verdict);
                }
        if (!verdict->relay_count && (only || !is_granted(network, &course->target)))
                return concerned ? refuse_route(concerned, method, normal, refusal)
                                 : refuse_host(network, &course->target, refusal);
        if (!verdict->relay_count && grants_allow_name(&network->hosts, &course->target))
                course->grants = &network->hosts;
        if (normal && verdict->has_judged_path) {
                buffer_append(&verdict->target, normal, strlen(normal));
                target += strcspn(target, "?");
        }
        buffer_append(&verdict->target, target, strlen(target));
        return 0;
}

/* A server that hosts several names would hand the secret to the one that is named. */
static bool names_another_server(const struct entrance *entrance, const struct http_message *request)
{
        const char *host = http_find_field(request, "Host", NULL);
        struct endpoint named;

        return host && (!endpoint_parse(bytes_of(host), &named) || !same(named.host, entrance->name.host) ||
                        (named.port && named.port != entrance->name.port));
}

static int refuse_other_server(const struct endpoint *target, cloche_error *refusal)
{
        char name[NAME_SIZE];

        snprintf(name, sizeof name, "a request to %s:%u for another host", target->host, target->port);
        error_set(refusal, 0, "refused %s; its Host must name the server that it is sent to", name);
        tally_refused("route", name, refusal->message);
        return -1;
}

static int check_form(const struct http_message *request, cloche_error *refusal)
{
        size_t host_count;

        if (request->parser.method == HTTP_CONNECT)
                return fail(refusal, "this method cannot be passed on here");
        if (!has_plain_framing(request) || (request->is_old && request->chunked))
                return fail(refusal, "the request's length is unclear; send Content-Length or chunks");
        if (http_find_field(request, "Host", &host_count) && host_count > 1)
                return fail(refusal, "the request names two hosts");
        if (strpbrk(buffer_bytes(&request->start).data, " \t#"))
                return fail(refusal, "the URL holds a space or a #; escape it");
        return 0;
}

static int check_no_upgrade(const struct http_message *request, cloche_error *refusal)
{
        const char *protocol = http_find_field(request, "Upgrade", NULL);

        /* Clients offer h2c with ordinary requests, and expect an ordinary answer if it is not taken up. */
        if (protocol && strcasecmp(protocol, "h2c") != 0)
                return fail(refusal, "only plain HTTP/1.1 passes here; send the request without Upgrade");
        return 0;
}

unsigned judge_request(const struct network *network, const struct entrance *entrance,
                       const struct http_message *request, struct verdict *verdict, cloche_error *refusal)
{
        const char *target = buffer_bytes(&request->start).data;
        struct endpoint *endpoint = &verdict->course.target, in_url;
        bool secure = entrance->secure, is_whole = url_parse(target, &secure, &in_url, &target);
        scoped_buffer struct buffer rooted = { 0 };

        if (check_form(request, refusal) < 0)
                return HTTP_STATUS_BAD_REQUEST;
        if (check_no_upgrade(request, refusal) < 0)
                return HTTP_STATUS_UPGRADE_REQUIRED;
        if (!is_whole && (entrance->kind == BY_PROXY || (*target != '/' && !same(target, "*")))) {
                error_set(refusal, 0,
                          entrance->kind == BY_PROXY ? "this proxy takes a whole URL, or CONNECT"
                                                     : "the request's target is malformed");
                return HTTP_STATUS_BAD_REQUEST;
        }
        *endpoint = entrance->kind == BY_PROXY ? in_url : entrance->name;
        verdict->course.kind =
                (entrance->kind == BY_PROXY ? secure : entrance->secure) ? COURSE_HTTPS : COURSE_HTTP;
        if (is_whole && *target != '/') {
                buffer_format(&rooted, "/%s", target);
                target = buffer_bytes(&rooted).data;
        }
        bool is_elsewhere = (is_whole && !endpoint_equals(&in_url, endpoint)) ||
                            (entrance->kind == BY_NAME && names_another_server(entrance, request));
        int result = is_elsewhere ? refuse_other_server(endpoint, refusal)
                                  : judge_course(network, entrance->relay,
                                                 llhttp_method_name(request->parser.method), target, verdict,
                                                 refusal);
        return result < 0 ? HTTP_STATUS_FORBIDDEN : 0;
}
