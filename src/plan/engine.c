/* Finds a launch's engine, and the image that it has. */
#include "plan/engine.h"

#include "base/file.h"
#include "base/path.h"
#include "digest/digest.h"
#include "plan/steps.h"
#include "secret/looks.h"
#include "secret/secrets.h"

#define LOCAL_ONLY "Cloche needs an engine on this machine, behind a unix:// socket"
/* Stands in for a HOME that is not set: the client would find the account's, which a static program cannot.
 */
#define NO_SETTINGS "/nonexistent"

enum {
        /* Shorter ones may stand inside another value by chance. */
        SHORTEST_SECRET_SOUGHT_WITHIN = 6,
};

/* As the client will find it. NULL if it is empty. */
static const char *setting(const struct engine *engine, const char *name)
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

/* An image is asked for before the plan has its variables, and a plan alone is made without the secrets. */
static string_list gather_secrets(const struct plan *plan, const cloche_secrets *secrets, struct arena *arena)
{
        string_list values = { 0 };

        for (size_t i = 0; i < cloche_secrets_count(secrets); i++)
                list_add(arena, &values, secrets_at(secrets, i)->value.data);
        list_each (import, &plan->hidden_imports)
                list_add(arena, &values, import->value.data);
        list_each (entry, &plan->spec->entries) {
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

/* A client finds its engine and its settings through the caller's variables. */
static void keep_callers_variables(const struct plan *plan, const cloche_secrets *secrets,
                                   struct arena *arena, struct engine *engine)
{
        string_list hidden = gather_secrets(plan, secrets, arena);

        for (char **entry = environ; entry && *entry; entry++)
                if (!holds_secret(*entry, &hidden))
                        list_add(arena, &engine->environment, arena_string(arena, *entry));
}

/* The engine would give them to the supervisor, whose C library obeys GLIBC_TUNABLES even in a static
 * program, and to its own hooks. */
static void blank_image_variables(const struct plan *plan, struct arena *arena, struct engine *engine)
{
        list_each (entry, &plan->image_variables) {
                struct bytes name = { *entry, strcspn(*entry, "=") };

                if (is_variable_name(name))
                        list_add(arena, &engine->run_options,
                                 arena_format(arena, "--env=%.*s=", (int)name.size, name.data));
        }
}

int engine_locate(const struct plan *plan, const cloche_secrets *secrets, struct arena *arena,
                  struct engine *engine, cloche_error *error)
{
        enum backend_name backend = (enum backend_name)plan->spec->backend;
        const char *path;
        cloche_error missing;

        *engine = (struct engine){ 0 };
        if (backend <= BACKEND_NATIVE)
                return 0;
        if (find_program(arena, backend_text(backend), NULL, &path, &missing) < 0)
                return fail_as(error, CLOCHE_ERROR_UNSUPPORTED, "%s; install it, or choose another --backend",
                               missing.message);
        list_add(arena, &engine->command, path);

        if (backend_is_container(backend)) {
                keep_callers_variables(plan, secrets, arena, engine);
                blank_image_variables(plan, arena, engine);
        }
        /* Whatever containers.conf says. */
        if (backend == BACKEND_PODMAN && !setting(engine, "CONTAINER_HOST"))
                list_add(arena, &engine->command, "--remote=false");
        if (backend == BACKEND_DOCKER && !setting(engine, "DOCKER_CONFIG") && !setting(engine, "HOME"))
                list_add(arena, &engine->environment, "DOCKER_CONFIG=" NO_SETTINGS);
        list_add(arena, &engine->environment, NULL);
        return arena_check(arena, 0, error);
}

static int check_address(const struct engine *engine, const char *variable, cloche_error *error)
{
        const char *address = setting(engine, variable);

        if (!address || after(address, "unix://"))
                return 0;
        return fail(error, "%s may name an engine on another machine; " LOCAL_ONLY, variable);
}

/* Leaves `document` NULL if there is no such file. */
static int read_docker_file(const struct engine *engine, struct arena *arena, const char *name,
                            json_t **document, cloche_error *error)
{
        const char *folder = setting(engine, "DOCKER_CONFIG")
                                     ?: path_join(arena, setting(engine, "HOME") ?: NO_SETTINGS, ".docker");
        const char *path = path_join(arena, folder, name);
        scoped_buffer struct buffer text = { 0 };

        /* The client goes on without one that it cannot read. */
        if (access(path, R_OK) < 0)
                return 0;
        TRY(read_file(path, 16 * MIB, &text, error));
        return text.size ? json_parse(buffer_bytes(&text), path, 0, document, error) : 0;
}

/* The client cannot be asked: it greets the engine even to print a context. */
static int check_docker_is_local(const struct engine *engine, struct arena *arena, cloche_error *error)
{
        const char *context = setting(engine, "DOCKER_CONTEXT"), *address = "";
        scoped_json json_t *settings = NULL, *description = NULL;

        TRY(check_address(engine, "DOCKER_HOST", error));
        if (!context && !setting(engine, "DOCKER_HOST")) {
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

static int check_podman_is_local(const struct engine *engine, cloche_error *error)
{
        if (setting(engine, "CONTAINER_CONNECTION"))
                return fail(error, "CONTAINER_CONNECTION may name an engine on another machine; " LOCAL_ONLY);
        return check_address(engine, "CONTAINER_HOST", error);
}

static int locate_local(struct plan *plan, const cloche_secrets *secrets, struct engine *engine,
                        cloche_error *error)
{
        TRY(engine_locate(plan, secrets, &plan->arena, engine, error));
        if (plan->spec->backend == BACKEND_DOCKER)
                return arena_check(&plan->arena, check_docker_is_local(engine, &plan->arena, error), error);
        return plan->spec->backend == BACKEND_PODMAN ? check_podman_is_local(engine, error) : 0;
}

int engine_check(struct plan *plan, const cloche_secrets *secrets, cloche_error *error)
{
        bool found_image = plan->spec->image && backend_is_container(plan->spec->backend);
        struct engine engine;

        return found_image ? 0 : locate_local(plan, secrets, &engine, error);
}

static int read_image(struct plan *plan, struct bytes answer, string_list *variables, cloche_error *error)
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
        plan->image.digest = arena_format(&plan->arena, "%s%s", strchr(id, ':') ? "" : "sha256:", id);
        json_array_foreach (json_object_get(json_object_get(image, "Config"), "Env"), index, entry)
                if (json_is_string(entry))
                        list_add(&plan->arena, variables,
                                 arena_string(&plan->arena, json_string_value(entry)));
        return arena_check(&plan->arena, 0, error);
}

int engine_find_image(struct plan *plan, const cloche_secrets *secrets, string_list *variables,
                      cloche_error *error)
{
        const char *name = plan->spec->image;
        scoped_buffer struct buffer answer = { 0 };
        struct engine engine;

        TRY(locate_local(plan, secrets, &engine, error));
        if (engine_call(&engine, (const char *[]){ "image", "inspect", "--", name, NULL }, -1, &answer,
                        error) == 0)
                return read_image(plan, buffer_bytes(&answer), variables, error);
        /* Docker's and Podman's words; their statuses are the same for every failure. */
        if (error &&
            (strcasestr(error->message, "no such image") || strstr(error->message, "image not known")))
                error_classify(error, CLOCHE_ERROR_REFUSED);
        error_prefix(error, "cannot use the image %s", name);
        return fail_advising(error, "Cloche pulls no image, so see that `%s images` lists it",
                             backend_text((enum backend_name)plan->spec->backend));
}
