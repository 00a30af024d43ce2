#include "relay/settings.h"

#include "network/protocol.h"

static int build_matcher(struct settings *settings, cloche_error *error)
{
        LIST(struct bytes) values = { 0 };

        list_each (secret, &settings->secrets)
                list_add(&settings->arena, &values, bytes_of(*secret));
        TRY(arena_check(&settings->arena, 0, error));
        return matcher_create(values.items, values.count, &settings->matcher, error);
}

int settings_read(int channel, struct settings *settings, cloche_error *error)
{
        struct message message = { 0 };
        struct helper_settings given = { 0 };

        TRY(channel_receive(channel, CHANNEL_WAIT, &message, error));
        TRY(message_read(&message, describe_helper_settings, &given, error));
        *settings = (struct settings){ .arena = message.arena, .secrets = given.secrets };
        list_each (variable, &given.variables)
                if (putenv((char *)*variable) != 0)
                        return fail_memory(error);
        TRY(network_resolve(&settings->arena, &given.options, &settings->network, error));
        return build_matcher(settings, error);
}
