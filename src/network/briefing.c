#include "network/briefing.h"

#include <sys/stat.h>

#include "network/protocol.h"
#include "secret/secrets.h"

int network_check_secrets(const struct network *network, const cloche_secrets *secrets, cloche_error *error)
{
        list_each (name, &network->secrets) {
                const struct secret *secret = secrets_find(secrets, *name);

                if (!secret)
                        return fail(error, "a relay needs the secret %s; bind it with --secret %s", *name,
                                    *name);
                if (!fits_header(secret->value.data))
                        return fail(error,
                                    "the secret %s holds a line break or another control character, which a "
                                    "relay cannot put in a header; bind the bare value",
                                    *name);
        }
        return 0;
}

static int check_agent(cloche_error *error)
{
        const char *path = getenv("SSH_AUTH_SOCK");
        struct stat status;

        if (!path || *path != '/' || stat(path, &status) < 0 || !S_ISSOCK(status.st_mode))
                return fail(error, "--ssh-agent finds no agent at SSH_AUTH_SOCK; start one with "
                                   "`eval $(ssh-agent)`, and give it a key with ssh-add");
        return 0;
}

static int send_settings(int channel, const struct network *network, const cloche_secrets *secrets,
                         cloche_error *error)
{
        static const char *const inherited[] = {
                "http_proxy",     "HTTP_PROXY",    "https_proxy", "HTTPS_PROXY",   "all_proxy",
                "ALL_PROXY",      "no_proxy",      "NO_PROXY",    "SSL_CERT_FILE", "SSL_CERT_DIR",
                "CURL_CA_BUNDLE", "SSH_AUTH_SOCK", "RES_OPTIONS",
        };
        scoped(arena_release) struct arena arena = { 0 };
        struct helper_settings settings = { .options = network->options };

        list_each (relay, &network->relays)
                list_add(&arena, &settings.secrets, secrets_find(secrets, relay->secret)->value.data);
        for (size_t i = 0; i < COUNT(inherited); i++) {
                const char *value = getenv(inherited[i]);

                if (value && *value)
                        list_add(&arena, &settings.variables,
                                 arena_format(&arena, "%s=%s", inherited[i], value));
        }
        TRY(arena_check(&arena, 0, error));
        return channel_write(channel, HELPER_SETTINGS, describe_helper_settings, &settings, error);
}

/* On both addresses of `localhost`, so that a browser cannot end up at another program's server. */
static int publish(int channel, int watch, const struct network *network, size_t index, cloche_error *error)
{
        const uint16_t port = network->publications.items[index].outer;
        const struct in6_addr addresses[] = { address_of_number(INADDR_LOOPBACK), IN6ADDR_LOOPBACK_INIT };

        for (size_t i = 0; i < COUNT(addresses); i++) {
                struct door door = { DOOR_PUBLISHED, addresses[i], port, (uint16_t)index };
                scoped_fd int fd = open_bound_socket(SOCK_STREAM, &door.address, port);

                if (fd >= 0) {
                        TRY(hand_over_door(channel, watch, (struct open_door){ door, fd }, error));
                } else if (fd < 0 && errno != EAFNOSUPPORT) {
                        error_set(error, errno, "cannot publish on the host's port %u", port);
                        return fail_advising(error, "choose another with --publish HOSTPORT:PORT");
                }
        }
        return 0;
}

int brief_helper(int channel, int watch, const struct network *network, const cloche_secrets *secrets,
                 cloche_error *error)
{
        if (network->options.ssh_agent)
                TRY(check_agent(error));
        TRY(send_settings(channel, network, secrets, error));
        for (size_t i = 0; i < network->publications.count; i++)
                TRY(publish(channel, watch, network, i, error));
        return 0;
}
