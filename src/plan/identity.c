#include "plan/identity.h"

#include <sodium.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/lookup.h"
#include "base/path.h"
#include "digest/canonical.h"
#include "plan/script.h"
#include "spec/settings.h"

#define WORKSPACE_PLACEHOLDER "{workspace}"

json_t *json_text(struct bytes text)
{
        if (is_utf8(text))
                return json_stringn_nocheck(text.data, text.size);

        size_t size = sodium_base64_ENCODED_LEN(text.size, sodium_base64_VARIANT_ORIGINAL);
        scoped_free char *encoded = malloc(size);
        if (!encoded)
                return NULL;
        sodium_bin2base64(encoded, size, (const unsigned char *)text.data, text.size,
                          sodium_base64_VARIANT_ORIGINAL);
        return json_pack("{ss}", "base64", encoded);
}

json_t *json_rlimit(uint64_t value)
{
        return value > INT64_MAX ? json_string_nocheck("unlimited") : json_integer((json_int_t)value);
}

size_t placeholder_size(const char *text)
{
        static const char *const placeholders[] = {
                WORKER_PLACEHOLDER,   WORKSPACE_PLACEHOLDER, SECRET_PLACEHOLDER, SECRET_FILE_PLACEHOLDER,
                IMPORTED_PLACEHOLDER, "{dataset}",           "{result}"
        };

        for (size_t i = 0; *text == '{' && i < COUNT(placeholders); i++)
                if (after(text, placeholders[i]))
                        return strlen(placeholders[i]);
        return 0;
}

/* Text that only looks like a placeholder gets a second pair of braces. */
static const char *escape(struct describer *describer, const char *text)
{
        char *escaped = strchr(text, '{') ? arena_allocate(&describer->arena, 2 * strlen(text) + 1) : NULL;

        for (char *end = escaped; escaped && *text;) {
                size_t size = placeholder_size(text);

                if (size)
                        end = stpcpy(mempcpy(stpcpy(end, "{"), text, size), "}");
                else
                        *end++ = *text;
                text += size ? size : 1;
        }
        return escaped ? escaped : text;
}

static const char *template(struct describer *describer, const char *text)
{
        const char *below;

        list_each (alias, &describer->plan->spelled.aliases)
                if ((below = path_below(text, alias->path)))
                        return arena_format(&describer->arena, "%s%s", alias->placeholder,
                                            escape(describer, below));
        if (describer->plan->workspace && ((below = path_below(text, describer->plan->workspace)) ||
                                           (below = path_below(text, describer->plan->spelled.workspace))))
                return arena_format(&describer->arena, WORKSPACE_PLACEHOLDER "%s", escape(describer, below));
        return escape(describer, text);
}

static json_t *describe_text(struct describer *describer, const char *text)
{
        return text ? json_text(bytes_of(template(describer, text))) : json_null();
}

/* A path in the worker's view, where a leading {worker} is meant as the placeholder. */
static const char *view_template(struct describer *describer, const char *path)
{
        const char *below = path_below(path, WORKER_PLACEHOLDER);

        return below ? arena_format(&describer->arena, WORKER_PLACEHOLDER "%s", escape(describer, below))
                     : template(describer, path);
}

/* append and set note a failure in the arena, so that the caller checks only once. */
static void append(struct describer *describer, json_t *array, json_t *item)
{
        describer->arena.exhausted |= json_array_append_new(array, item) < 0;
}

static void set(struct describer *describer, json_t *object, const char *key, json_t *value)
{
        describer->arena.exhausted |= json_object_set_new(object, key, value) < 0;
}

/* Sorted and without repeats, for lists whose order means nothing. */
static json_t *describe_set(struct describer *describer, const string_list *paths)
{
        json_t *array = json_array();
        string_list templates = { 0 };

        list_each (path, paths)
                list_add(&describer->arena, &templates, view_template(describer, *path));
        list_sort_unique(&templates);
        list_each (text, &templates)
                append(describer, array, json_text(bytes_of(*text)));
        return array;
}

static const char *search_path_template(struct describer *describer, const char *path)
{
        scoped_buffer struct buffer joined = { 0 };

        for (const char *end;; path = end + 1) {
                end = strchrnul(path, ':');
                buffer_format(&joined, "%s%.1s",
                              template(describer, arena_copy(&describer->arena,
                                                             (struct bytes){ path, (size_t)(end - path) })),
                              end);
                describer->arena.exhausted |= joined.exhausted;
                if (!*end)
                        return arena_copy(&describer->arena, buffer_bytes(&joined));
        }
}

static const char *value_template(struct describer *describer, const struct variable *variable)
{
        switch (variable->kind) {
        case VARIABLE_PUBLIC:
                return search_path_template(describer, variable->value);
        case VARIABLE_PRIVATE_PATH:
                return arena_format(&describer->arena, WORKER_PLACEHOLDER "%s",
                                    escape(describer, variable->value));
        case VARIABLE_IMPORTED:
                return IMPORTED_PLACEHOLDER;
        default:
                return variable->value;
        }
}

static void describe_process(struct describer *describer, json_t *launch)
{
        json_t *arguments = json_array(), *environment = json_object();

        list_each (argument, &describer->plan->arguments)
                append(describer, arguments, describe_text(describer, *argument));
        list_each (variable, &describer->plan->variables)
                set(describer, environment, variable->name,
                    json_text(bytes_of(value_template(describer, variable))));

        set(describer, launch, "program", describe_text(describer, describer->plan->program));
        set(describer, launch, "args", arguments);
        set(describer, launch, "env", environment);
        set(describer, launch, "umask", json_sprintf("%04o", describer->plan->umask));
        set(describer, launch, "workdir",
            json_text(bytes_of(view_template(describer, describer->plan->working_directory))));
        if (describer->plan->speaks_no_protocol)
                set(describer, launch, "protocol", json_string("none"));
        set(describer, launch, "exec",
            describer->plan->exec.wrapper
                    ? json_pack("{soso}", "wrapper", describe_text(describer, describer->plan->exec.wrapper),
                                "killer", describe_text(describer, describer->plan->exec.killer))
                    : json_object());
}

static json_t *describe_seeds(struct describer *describer)
{
        json_t *seeds = json_array();
        string_list entries = { 0 };

        list_each (seed, &describer->plan->seeds)
                list_add(&describer->arena, &entries,
                         arena_format(&describer->arena, WORKER_PLACEHOLDER "%s=%s", seed->path,
                                      seed->content));
        list_sort_unique(&entries);
        list_each (entry, &entries)
                append(describer, seeds, json_text(bytes_of(*entry)));
        return seeds;
}

static void describe_sandbox(struct describer *describer, json_t *launch)
{
        struct bytes profile = setting_choice("profile", (int)describer->plan->profile_name);
        json_t *volumes = json_array();

        list_each (volume, &describer->plan->spelled.volumes)
                append(describer, volumes,
                       json_text(bytes_of(arena_format(
                               &describer->arena, "%s:%s:%s", template(describer, volume->source),
                               view_template(describer, volume->target), volume->writable ? "rw" : "ro"))));

        set(describer, launch, "profile", json_text(profile));
        if (describer->plan->image.digest)
                set(describer, launch, "image", json_string(describer->plan->image.digest));
        set(describer, launch, "workspace", describe_text(describer, describer->plan->workspace));
        if (describer->plan->state)
                set(describer, launch, "state", describe_text(describer, describer->plan->spelled.state));
        if (describer->plan->seeds.count)
                set(describer, launch, "seed", describe_seeds(describer));
        set(describer, launch, "tool", describe_set(describer, &describer->plan->spelled.tools));
        set(describer, launch, "read", describe_set(describer, &describer->plan->spelled.reads));
        set(describer, launch, "write", describe_set(describer, &describer->plan->spelled.writes));
        set(describer, launch, "mask", describe_set(describer, &describer->plan->spelled.masks));
        set(describer, launch, "volume", volumes);
        set(describer, launch, "tmpfs", describe_set(describer, &describer->plan->spelled.tmpfs));
        set(describer, launch, "device", describe_set(describer, &describer->plan->spelled.devices));
        if (describer->plan->allows_perf)
                set(describer, launch, "allow_perf", json_true());
        set(describer, launch, "user",
            describer->plan->user.given
                    ? json_sprintf("%u:%u", describer->plan->user.uid, describer->plan->user.gid)
                    : json_null());
        set(describer, launch, "network", json_string(describer->plan->host_network ? "host" : "none"));
        describer->arena.exhausted |=
                json_object_update_new(launch, network_describe(&describer->plan->network)) < 0;
}

/* These keys appear only when they are used, so that other launches keep their identity. */
static void describe_layers(struct describer *describer, json_t *launch)
{
        const struct plan *plan = describer->plan;

        if (plan->stage.name)
                set(describer, launch, "stage", json_text(bytes_of(plan->stage.name)));
        if (plan->image.writable)
                set(describer, launch, "writable_image", json_true());
        if (plan->commit)
                set(describer, launch, "commit", json_text(bytes_of(plan->commit)));
        if (plan->as_root)
                set(describer, launch, "as_root", json_true());
}

static json_t *describe_time(uint64_t nanoseconds)
{
        return json_integer((json_int_t)((nanoseconds + MILLISECOND - 1) / MILLISECOND));
}

static void describe_rlimit_wishes(struct describer *describer, json_t *limits)
{
        const struct rlimit_wishes *wishes = &describer->plan->rlimits;
        scoped_json json_t *given = json_object();

        for (int resource = 0; resource < RLIM_NLIMITS; resource++)
                if (wishes->given[resource])
                        set(describer, given, rlimit_name(resource), json_rlimit(wishes->values[resource]));
        if (json_object_size(given))
                set(describer, limits, "rlimit", take(given));
}

static void describe_limits(struct describer *describer, json_t *launch)
{
        static const char *const keys[LIMIT_COUNT] = { "memory",    "pids",     "cpu_time_ms", NULL,
                                                       "file_size", "tmp_size", "output_limit" };
        json_t *limits = json_object();

        set(describer, limits, "grace_ms", describe_time(describer->plan->grace));
        if (describer->plan->timeout)
                set(describer, limits, "timeout_ms", describe_time(describer->plan->timeout));
        if (describer->plan->request_timeout)
                set(describer, limits, "request_timeout_ms", describe_time(describer->plan->request_timeout));
        for (int i = 0; i < LIMIT_COUNT; i++)
                if (keys[i] && describer->plan->limits[i] != UNLIMITED)
                        set(describer, limits, keys[i],
                            i == LIMIT_CPU_TIME ? describe_time(describer->plan->limits[i])
                                                : json_integer((json_int_t)describer->plan->limits[i]));
        if (describer->plan->cores)
                set(describer, limits, "cores", json_integer((json_int_t)describer->plan->cores));
        else if (describer->plan->cpus)
                set(describer, limits, "cpus", describe_text(describer, describer->plan->cpus));
        if (describer->plan->log_limit_given)
                set(describer, limits, "log_limit", json_integer((json_int_t)describer->plan->log_limit));
        describe_rlimit_wishes(describer, limits);
        set(describer, launch, "limits", limits);
}

void leave_unhashed(struct describer *describer, const char *path)
{
        struct stat status;

        if (look_up(&describer->arena, path, &status) && S_ISREG(status.st_mode))
                list_add(&describer->arena, &describer->unhashed,
                         (struct file_number){ status.st_dev, status.st_ino });
}

/* Secret and masked files stay out of the identity, since their hash would let anyone test a guess. */
static void find_unhashed(struct describer *describer)
{
        list_each (path, &describer->plan->secret_files)
                leave_unhashed(describer, *path);
        list_each (cover, &describer->plan->access.covers)
                if (cover->kind == COVER_MASK)
                        leave_unhashed(describer, cover->path);
}

/* Gives JSON's null for a file that is not to be hashed. */
static int hash(struct describer *describer, const char *path, struct digest_cache *cache, json_t **hex,
                cloche_error *error)
{
        struct digest digest;
        struct stat status;

        *hex = json_null();
        if (!path || (stat(path, &status) == 0 && is_blanked(&describer->unhashed, &status)))
                return 0;
        TRY(digest_path_blanking(path, &describer->unhashed, cache, &digest, error));
        *hex = json_string(digest.hex);
        return 0;
}

static const char *program_file(struct describer *describer)
{
        if (describer->plan->program_error.status || *describer->plan->program != '/')
                return NULL;
        if (!describer->plan->image.digest && !describer->plan->is_of_command && !describer->plan->stage.name)
                return describer->plan->program;
        const char *file = plan_host_path(describer->plan, &describer->arena, describer->plan->program);
        return file && access(file, F_OK) == 0 ? file : NULL;
}

static const char *script_file(struct describer *describer)
{
        const struct plan *plan = describer->plan;

        if (!describer->is_of_first_release)
                return plan_script_file(plan, &describer->arena);
        return plan->arguments.count ? plan_argument_file(plan, &describer->arena, plan->arguments.items[0])
                                     : NULL;
}

static int describe_content(struct describer *describer, struct digest_cache *cache, json_t *launch,
                            cloche_error *error)
{
        scoped_json json_t *inputs = json_array();
        json_t *hex;

        list_each (path, &describer->plan->spelled.env_files)
                leave_unhashed(describer, *path);
        TRY(hash(describer, program_file(describer), cache, &hex, error));
        set(describer, launch, "program_sha256", hex);
        TRY(hash(describer, script_file(describer), cache, &hex, error));
        set(describer, launch, "script_sha256", hex);
        if (describer->plan->input_file.opened) {
                TRY(hash(describer, describer->plan->input_file.opened, cache, &hex, error));
                set(describer, launch, "stdin",
                    json_pack("{soso}", "path", describe_text(describer, describer->plan->input_file.spelled),
                              "sha256", hex));
        }
        list_each (path, &describer->plan->spelled.inputs) {
                TRY(hash(describer, *path, cache, &hex, error));
                append(describer, inputs,
                       json_pack("{soso}", "path", describe_text(describer, *path), "sha256", hex));
        }
        set(describer, launch, "input", take(inputs));
        return 0;
}

int describe_launch(struct describer *describer, struct digest_cache *cache, json_t **described,
                    cloche_error *error)
{
        scoped_json json_t *launch = json_pack("{si}", "version", 1);

        describe_process(describer, launch);
        describe_sandbox(describer, launch);
        describe_layers(describer, launch);
        describe_limits(describer, launch);
        TRY(arena_check(&describer->arena, describe_content(describer, cache, launch, error), error));
        *described = take(launch);
        return 0;
}

int identify_launch(json_t *launch, json_t **description, cloche_error *error)
{
        scoped_buffer struct buffer hashed = { 0 };

        buffer_append(&hashed, "launch", sizeof "launch");
        TRY(json_write_canonical(launch, &hashed, error));
        struct digest digest = digest_bytes(buffer_bytes(&hashed));
        *description = json_pack("{ss+sO}", "identity", "cloche1-launch-", digest.hex, "launch", launch);
        return *description ? 0 : fail_memory(error);
}

int plan_describe(const struct plan *plan, struct digest_cache *cache, json_t **description,
                  cloche_error *error)
{
        scoped_describer struct describer describer = { .plan = plan };
        scoped_json json_t *launch = NULL;

        find_unhashed(&describer);
        TRY(describe_launch(&describer, cache, &launch, error));
        return identify_launch(launch, description, error);
}
