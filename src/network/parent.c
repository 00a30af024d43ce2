#include "network/parent.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#include "base/span.h"
#include "network/relay.h"

enum {
        /* As curl has it. */
        USUAL_PORT = 1080,
};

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

const char *parent_choose(const struct endpoint *target, bool secure)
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

/* The parent always gets the name, whether or not the scheme asks for that. */
static void read_scheme(const char **url, struct parent *parent)
{
        static const struct {
                const char *scheme;
                enum parent_kind kind;
                bool keeps_names;
        } kinds[] = {
                { "http://", PARENT_HTTP, false },     { "https://", PARENT_HTTPS, false },
                { "socks://", PARENT_SOCKS4, false },  { "socks4://", PARENT_SOCKS4, false },
                { "socks4a://", PARENT_SOCKS4, true }, { "socks5://", PARENT_SOCKS5, false },
                { "socks5h://", PARENT_SOCKS5, true },
        };

        for (size_t i = 0; i < COUNT(kinds); i++)
                if (strncasecmp(*url, kinds[i].scheme, strlen(kinds[i].scheme)) == 0) {
                        *url += strlen(kinds[i].scheme);
                        parent->kind = kinds[i].kind;
                        parent->keeps_names = kinds[i].keeps_names;
                        return;
                }
        parent->kind = strstr(*url, "://") ? PARENT_NONE : PARENT_HTTP;
}

static void append_unescaped(struct buffer *text, const char *at, const char *end)
{
        while (at < end) {
                int byte = *at == '%' && end - at > 2 ? hex_byte(at + 1) : -1;

                buffer_append(text, byte < 0 ? at : &(char){ (char)byte }, 1);
                at += byte < 0 ? 1 : 3;
        }
}

bool parent_parse(const char *url, struct parent *parent)
{
        *parent = (struct parent){ 0 };
        read_scheme(&url, parent);

        const char *login_end = strrchr(url, '@'), *host = login_end ? login_end + 1 : url;
        if (login_end) {
                const char *colon = skip_to(url, login_end, ":");

                append_unescaped(&parent->login, url, colon);
                parent->user_size = parent->login.size;
                buffer_append(&parent->login, ":", 1);
                append_unescaped(&parent->login, colon + 1, login_end);
        }
        if (!endpoint_parse((struct bytes){ host, strcspn(host, "/") }, &parent->endpoint))
                return false;
        parent->endpoint.port = parent->endpoint.port ?: parent->kind == PARENT_HTTPS ? 443 : USUAL_PORT;
        return parent->kind != PARENT_NONE && !parent->login.exhausted;
}
