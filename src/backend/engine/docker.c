/* What is particular to Docker. */
#include "backend/engine/client.h"
#include "backend/engine/engine.h"
#include "base/file.h"
#include "base/path.h"
#include "digest/digest.h"

/* Stands in for a HOME that is not set. The client would look the home up in the user database, and a static
 * program cannot do the same to check its settings. */
#define NO_SETTINGS "/nonexistent"

int docker_locate(const char *name, const struct engine_request *request, struct arena *arena,
                  struct engine *engine, cloche_error *error)
{
        TRY(client_locate(name, request, arena, engine, error));
        if (!client_setting(engine, "DOCKER_CONFIG") && !client_setting(engine, "HOME"))
                client_set(engine, arena, "DOCKER_CONFIG=" NO_SETTINGS);
        return arena_check(arena, 0, error);
}

/* Leaves `document` NULL if there is no such file. */
static int read_docker_file(const struct engine *engine, struct arena *arena, const char *name,
                            json_t **document, cloche_error *error)
{
        const char *folder =
                client_setting(engine, "DOCKER_CONFIG")
                        ?: path_join(arena, client_setting(engine, "HOME") ?: NO_SETTINGS, ".docker");
        const char *path = path_join(arena, folder, name);
        scoped_buffer struct buffer text = { 0 };

        /* The client goes on without one that it cannot read. */
        if (access(path, R_OK) < 0)
                return 0;
        TRY(read_file(path, 16 * MIB, &text, error));
        return text.size ? json_parse(buffer_bytes(&text), path, 0, document, error) : 0;
}

/* Reads the client's files itself. The client cannot be asked, since it contacts the engine even to print a
 * context. */
int docker_check(const struct engine *engine, struct arena *arena, cloche_error *error)
{
        const char *context = client_setting(engine, "DOCKER_CONTEXT"), *address = "";
        scoped_json json_t *settings = NULL, *description = NULL;

        TRY(client_check_address(engine, "DOCKER_HOST", error));
        if (!context && !client_setting(engine, "DOCKER_HOST")) {
                TRY(read_docker_file(engine, arena, "config.json", &settings, error));
                context = json_string_value(json_object_get(settings, "currentContext"));
        }
        if (!context || !*context || same(context, "default"))
                return 0;
        struct digest folder = digest_bytes(bytes_of(context));
        TRY(read_docker_file(engine, arena, arena_format(arena, "contexts/meta/%s/meta.json", folder.hex),
                             &description, error));
        if (json_unpack(description, "{s{s{ss}}}", "Endpoints", "docker", "Host", &address) == 0 &&
            after(address, "unix://"))
                return 0;
        return fail(error, "Docker's context may name an engine on another machine; " LOCAL_ONLY);
}

int docker_start(struct order *order, int *pidfd, cloche_error *error)
{
        return container_start(order, NULL, pidfd, error);
}
