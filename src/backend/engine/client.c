#include "backend/engine/client.h"

#include "base/path.h"
#include "plan/program.h"
#include "secret/looks.h"
#include "secret/secrets.h"

enum {
        /* A shorter secret may occur inside another value by chance. */
        SHORTEST_SECRET_SOUGHT_WITHIN = 6,
};

const char *client_setting(const struct engine *engine, const char *name)
{
        list_each (entry, &engine->environment) {
                const char *rest = *entry ? after(*entry, name) : NULL;

                if (rest && *rest == '=')
                        return rest[1] ? rest + 1 : NULL;
        }
        return NULL;
}

static bool holds(const char *value, const char *secret)
{
        return strlen(secret) < SHORTEST_SECRET_SOUGHT_WITHIN ? same(value, secret)
                                                              : strstr(value, secret) != NULL;
}

/* The secrets come from every source that exists so far: the image is sought before there is a plan, and
 * `cloche plan` has no values. */
static string_list gather_secrets(const struct engine_request *request, struct arena *arena)
{
        const cloche_secrets *secrets = request->secrets;
        string_list values = { 0 };

        for (size_t i = 0; i < cloche_secrets_count(secrets); i++)
                list_add(arena, &values, secrets_at(secrets, i)->value.data);
        list_each (import, &request->hidden_imports)
                list_add(arena, &values, import->value.data);
        list_each (entry, &request->spec->entries) {
                bool is_channel = entry->kind == ENTRY_VALUE && (same(entry->value, SECRET_PLACEHOLDER) ||
                                                                 same(entry->value, SECRET_FILE_PLACEHOLDER));
                const char *value = is_channel || entry->kind == ENTRY_IMPORT ? getenv(entry->name) : NULL;

                if (value && *value &&
                    (is_channel ? !secrets : looks_secret(bytes_of(entry->name), bytes_of(value))))
                        list_add(arena, &values, value);
        }
        return values;
}

static bool holds_secret(const char *entry, const string_list *secrets)
{
        const char *equals = strchr(entry, '=');

        if (!equals || looks_secret((struct bytes){ entry, (size_t)(equals - entry) }, bytes_of(equals + 1)))
                return true;
        list_each (secret, secrets)
                if (holds(equals + 1, *secret))
                        return true;
        return false;
}

void client_set(struct engine *engine, struct arena *arena, const char *entry)
{
        if (engine->environment.count)
                engine->environment.items[engine->environment.count - 1] = entry;
        list_add(arena, &engine->environment, NULL);
}

/* A client finds its engine and its settings through the caller's variables. */
static void keep_callers_variables(const struct engine_request *request, struct arena *arena,
                                   struct engine *engine)
{
        string_list hidden = gather_secrets(request, arena);

        for (char **entry = environ; entry && *entry; entry++)
                if (!holds_secret(*entry, &hidden))
                        client_set(engine, arena, arena_string(arena, *entry));
}

/* Blanks the image's variables. The engine would give them to its own hooks and to the supervisor, whose C
 * library obeys GLIBC_TUNABLES even in a static program. */
static void blank_image_variables(const struct engine_request *request, struct arena *arena,
                                  struct engine *engine)
{
        list_each (entry, &request->image_variables) {
                struct bytes name = { *entry, strcspn(*entry, "=") };

                if (is_variable_name(name))
                        list_add(arena, &engine->run_options,
                                 arena_format(arena, "--env=%.*s=", (int)name.size, name.data));
        }
}

int engine_locate(const char *name, const struct engine_request *request, struct arena *arena,
                  struct engine *engine, cloche_error *error)
{
        const char *path;
        cloche_error missing;

        (void)request;
        *engine = (struct engine){ 0 };
        if (find_program(arena, name, NULL, &path, &missing) < 0)
                return fail_as(error, CLOCHE_ERROR_UNSUPPORTED, "%s; install it, or choose another --backend",
                               missing.message);
        list_add(arena, &engine->command, path);
        list_add(arena, &engine->environment, NULL);
        return arena_check(arena, 0, error);
}

int client_locate(const char *name, const struct engine_request *request, struct arena *arena,
                  struct engine *engine, cloche_error *error)
{
        TRY(engine_locate(name, request, arena, engine, error));
        keep_callers_variables(request, arena, engine);
        blank_image_variables(request, arena, engine);
        return arena_check(arena, 0, error);
}

int client_check_address(const struct engine *engine, const char *variable, cloche_error *error)
{
        const char *address = client_setting(engine, variable);

        if (!address || after(address, "unix://"))
                return 0;
        return fail(error, "%s may name an engine on another machine; " LOCAL_ONLY, variable);
}

static int read_image(struct bytes answer, struct arena *arena, struct found_image *found,
                      cloche_error *error)
{
        scoped_json json_t *images = NULL;
        json_t *entry;
        size_t index;

        TRY(json_parse(answer, "the engine's answer", 0, &images, error));
        const json_t *image = json_array_get(images, 0);
        const char *id = json_string_value(json_object_get(image, "Id"));
        if (!id)
                return fail_as(error, CLOCHE_ERROR_SYSTEM, "the engine's answer has no image ID");
        /* Podman leaves the algorithm out. */
        found->digest = arena_format(arena, "%s%s", strchr(id, ':') ? "" : "sha256:", id);
        json_array_foreach (json_object_get(json_object_get(image, "Config"), "Env"), index, entry)
                if (json_is_string(entry))
                        list_add(arena, &found->variables, arena_string(arena, json_string_value(entry)));
        return arena_check(arena, 0, error);
}

int client_find_image(const struct engine *engine, const char *name, struct arena *arena,
                      struct found_image *found, cloche_error *error)
{
        scoped_buffer struct buffer answer = { 0 };

        if (engine_call(engine, (const char *[]){ "image", "inspect", "--", name, NULL }, -1, &answer,
                        error) == 0)
                return read_image(buffer_bytes(&answer), arena, found, error);
        /* Only the wording tells, since Docker and Podman have one status for every failure. */
        if (error &&
            (strcasestr(error->message, "no such image") || strstr(error->message, "image not known")))
                error_classify(error, CLOCHE_ERROR_REFUSED);
        error_prefix(error, "cannot use the image %s", name);
        return fail_advising(error, "Cloche pulls no image, so see that `%s images` lists it",
                             path_name(engine->command.items[0]));
}
