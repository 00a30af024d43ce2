#include "relay/settings.h"

#include "base/clock.h"
#include "base/file.h"
#include "network/protocol.h"

static int add_credential(struct settings *settings, const struct relay *relay, const char *secret,
                          cloche_error *error)
{
        const char *mark = strstr(relay->header, SECRET_MARK);
        struct bytes value = bytes_of(secret);
        struct credential credential = {
                .relay = relay,
                .header = arena_format(&settings->arena, "%.*s%s%s", (int)(mark - relay->header),
                                       relay->header, secret, mark + strlen(SECRET_MARK)),
        };

        TRY(matcher_create(&value, 1, &credential.matcher, error));
        list_add(&settings->arena, &settings->credentials, credential);
        return 0;
}

int settings_read(int fd, struct settings *settings, cloche_error *error)
{
        scoped_buffer struct buffer items = { 0 };
        struct arena *arena = &settings->arena;
        struct network_options options = { 0 };
        string_list secrets = { 0 };

        settings->patience = 60 * SECOND;
        TRY(read_stream(fd, "its settings", 64 * MIB, &items, error));
        for (size_t at = 0; at < items.size; at += strlen(items.data + at) + 1) {
                const char *text = arena_string(arena, items.data + at + 1);
                char tag = items.data[at];

                if (tag == SETTING_HOST)
                        list_add(arena, &options.hosts, text);
                else if (tag == SETTING_PORT)
                        list_add(arena, &options.ports, text);
                else if (tag == SETTING_RELAY)
                        list_add(arena, &options.relays, text);
                else if (tag == SETTING_SECRET)
                        list_add(arena, &secrets, text);
                else if (!(tag == SETTING_VARIABLE && putenv((char *)text) == 0) &&
                         !(tag == SETTING_PATIENCE && parse_duration(text, &settings->patience)))
                        return fail(error, "it does not understand its settings; install Cloche whole");
        }
        TRY(network_resolve(arena, &options, &settings->network, error));
        if (secrets.count != settings->network.relays.count)
                return fail(error, "its settings are incomplete");
        for (size_t i = 0; i < secrets.count; i++)
                TRY(add_credential(settings, &settings->network.relays.items[i], secrets.items[i], error));
        return arena_check(arena, 0, error);
}
