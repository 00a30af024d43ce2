#include "relay/dial.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdio.h>

#include "relay/policy.h"
#include "relay/tally.h"

static const char *either_variable(const char *first, const char *second)
{
        const char *value = getenv(first);

        return value ? value : getenv(second);
}

/* An address, with or without brackets, or a range in CIDR notation. */
static bool range_covers(char *entry, const char *host)
{
        struct in6_addr address, prefix;
        char *slash = strchr(entry, '/');
        uint64_t bits = 128;

        if (slash)
                *slash = '\0';
        bool parsed = host_address(host, &address) &&
                      (host_address(entry, &prefix) || inet_pton(AF_INET6, entry, &prefix) == 1) &&
                      (!slash || (parse_count(slash + 1, &bits) && bits <= 128));
        if (slash && !strchr(entry, ':'))
                bits += 96;
        return parsed && bits <= 128 && address_has_prefix(&address, &prefix, (unsigned)bits);
}

static bool entry_covers(struct bytes entry, const struct endpoint *target)
{
        char text[HOST_SIZE];
        struct endpoint named;

        snprintf(text, sizeof text, "%.*s", (int)entry.size, entry.data);
        if (!endpoint_parse(bytes_of(text + strspn(text, "*.")), &named))
                return same(text, "*") || range_covers(text, target->host);
        return (!named.port || named.port == target->port) &&
               (same(target->host, named.host) || host_is_below(target->host, named.host));
}

/* libcurl could decide this, but cannot say what it decided, and only a direct connection's address is ours
 * to judge. */
static const char *choose_parent(const struct endpoint *target, bool secure)
{
        const char *parent = secure ? either_variable("https_proxy", "HTTPS_PROXY")
                                    : either_variable("http_proxy", "HTTP_PROXY");

        if (!parent)
                parent = either_variable("all_proxy", "ALL_PROXY");
        if (!parent || host_is_loopback(target->host))
                return NULL;
        for (const char *rest = either_variable("no_proxy", "NO_PROXY"); rest && *rest;) {
                size_t size = strcspn(rest, ", \t");

                if (entry_covers((struct bytes){ rest, size }, target))
                        return NULL;
                rest += size + strspn(rest + size, ", \t");
        }
        return parent;
}

/* Judges the very address that is about to be connected to, so a name cannot change in between. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *peer)
{
        struct dial *dial = context;
        const void *raw = &peer->addr;
        struct in6_addr address = peer->family == AF_INET6
                                          ? ((const struct sockaddr_in6 *)raw)->sin6_addr
                                          : address_of_ipv4(((const struct sockaddr_in *)raw)->sin_addr);

        (void)purpose;
        if (dial->grants && !dial->parent && !grants_allow_address(dial->grants, &dial->target, &address)) {
                dial->refused_an_address = true;
                return CURL_SOCKET_BAD;
        }
        dial->tried_an_address = true;
        return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

static void trust_authorities(CURL *curl)
{
        const char *file = either_variable("CURL_CA_BUNDLE", "SSL_CERT_FILE"),
                   *folder = getenv("SSL_CERT_DIR");

        if (!folder)
                curl_easy_getinfo(curl, CURLINFO_CAPATH, &folder);
        /* Without the default bundle if there is a folder: that is read on demand, and a bundle whole for
         * each connection. */
        if (file || folder) {
                curl_easy_setopt(curl, CURLOPT_CAINFO, file);
                curl_easy_setopt(curl, CURLOPT_CAPATH, folder);
                curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, file);
                curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, folder);
        }
}

static void start_curl(void)
{
        curl_global_init(CURL_GLOBAL_DEFAULT);
}

CURL *dial_handle(void)
{
        /* On first use, to keep it out of the launch. */
        static pthread_once_t once = PTHREAD_ONCE_INIT;

        pthread_once(&once, start_curl);
        CURL *curl = curl_easy_init();
        if (!curl)
                return NULL;
        curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
        curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
        curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
        curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
        trust_authorities(curl);
        return curl;
}

void dial_prepare(CURL *curl, struct dial *dial, bool secure)
{
        dial->parent = choose_parent(&dial->target, secure);
        curl_easy_setopt(curl, CURLOPT_PROXY, dial->parent ? dial->parent : "");
        curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, dial);
}

static void explain_unreached(const struct dial *dial, CURL *curl, CURLcode code, cloche_error *error)
{
        long parents_status = 0;

        if (dial->parent)
                curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &parents_status);
        if (parents_status >= MHD_HTTP_MULTIPLE_CHOICES)
                error_set(error, 0, "it answered %ld", parents_status);
        else
                error_set(error, 0, "%s", curl_easy_strerror(code));
        error_prefix(error, "cannot reach %s:%u%s", dial->target.host, dial->target.port,
                     dial->parent ? " through the caller's proxy" : "");
        if (parents_status == MHD_HTTP_PROXY_AUTHENTICATION_REQUIRED)
                error_advise(error, "put its user and password in Cloche's own https_proxy");
        if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
                error_advise(error, "name its authority's certificate in Cloche's own SSL_CERT_FILE");
        if (code == CURLE_UNSUPPORTED_PROTOCOL && dial->parent)
                error_advise(error, "give Cloche's own https_proxy an http:// or socks5h:// URL");
}

unsigned dial_explain(const struct dial *dial, CURL *curl, CURLcode code, cloche_error *error)
{
        const char *fault = code == CURLE_BAD_CONTENT_ENCODING ? "it cannot be decoded" : dial->fault;

        if (dial->refused_an_address && !dial->tried_an_address) {
                refuse_private_host(&dial->target, error);
                return MHD_HTTP_FORBIDDEN;
        }
        if (code == CURLE_ABORTED_BY_CALLBACK) {
                error_set(error, 0, "no answer came in time after the worker had closed its side");
                return MHD_HTTP_BAD_GATEWAY;
        }
        if (fault)
                error_set(error, 0, "cannot pass on an answer from %s:%u: %s", dial->target.host,
                          dial->target.port, fault);
        else
                explain_unreached(dial, curl, code, error);
        /* Few clients show the text of a failed CONNECT, and a granted port has no way to send one. */
        tally_failed(error->message);
        return MHD_HTTP_BAD_GATEWAY;
}
