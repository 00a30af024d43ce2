#include "plan/identity.h"

#include <sodium.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/lookup.h"
#include "base/path.h"
#include "digest/canonical.h"
#include "plan/view/image.h"
#include "plan/view/placement.h"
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
static const char *escape(struct plan *plan, const char *text)
{
        char *escaped = strchr(text, '{') ? arena_allocate(&plan->arena, 2 * strlen(text) + 1) : NULL;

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

static const char *template(struct plan *plan, const char *text)
{
        const cloche_spec *spec = plan->spec;
        const char *below;

        list_each (alias, &spec->aliases)
                if ((below = path_below(text, alias->path)))
                        return arena_format(&plan->arena, "%s%s", alias->placeholder, escape(plan, below));
        if (plan->workspace &&
            ((below = path_below(text, plan->workspace)) || (below = path_below(text, spec->workspace))))
                return arena_format(&plan->arena, WORKSPACE_PLACEHOLDER "%s", escape(plan, below));
        return escape(plan, text);
}

static json_t *describe_text(struct plan *plan, const char *text)
{
        return text ? json_text(bytes_of(template(plan, text))) : json_null();
}

/* A path in the worker's view, where a leading {worker} is meant as the placeholder. */
static const char *view_template(struct plan *plan, const char *path)
{
        const char *below = path_below(path, WORKER_PLACEHOLDER);

        return below ? arena_format(&plan->arena, WORKER_PLACEHOLDER "%s", escape(plan, below))
                     : template(plan, path);
}

/* These two note a failure in the arena, as its own functions do. */
static void append(struct plan *plan, json_t *array, json_t *item)
{
        plan->arena.exhausted |= json_array_append_new(array, item) < 0;
}

static void set(struct plan *plan, json_t *object, const char *key, json_t *value)
{
        plan->arena.exhausted |= json_object_set_new(object, key, value) < 0;
}

/* For lists whose order means nothing. */
static json_t *describe_set(struct plan *plan, const string_list *paths)
{
        json_t *array = json_array();
        string_list templates = { 0 };

        list_each (path, paths)
                list_add(&plan->arena, &templates, view_template(plan, *path));
        list_sort_unique(&templates);
        list_each (text, &templates)
                append(plan, array, json_text(bytes_of(*text)));
        return array;
}

static const char *search_path_template(struct plan *plan, const char *path)
{
        scoped_buffer struct buffer joined = { 0 };

        for (const char *end;; path = end + 1) {
                end = strchrnul(path, ':');
                buffer_format(&joined, "%s%.1s",
                              template(plan, arena_copy(&plan->arena,
                                                        (struct bytes){ path, (size_t)(end - path) })),
                              end);
                plan->arena.exhausted |= joined.exhausted;
                if (!*end)
                        return arena_copy(&plan->arena, buffer_bytes(&joined));
        }
}

static const char *value_template(struct plan *plan, const struct variable *variable)
{
        switch (variable->kind) {
        case VARIABLE_PUBLIC:
                return search_path_template(plan, variable->value);
        case VARIABLE_PRIVATE_PATH:
                return arena_format(&plan->arena, WORKER_PLACEHOLDER "%s", escape(plan, variable->value));
        case VARIABLE_IMPORTED:
                return IMPORTED_PLACEHOLDER;
        default:
                return variable->value;
        }
}

static void describe_process(struct plan *plan, json_t *launch)
{
        json_t *arguments = json_array(), *environment = json_object();

        list_each (argument, &plan->spec->arguments)
                append(plan, arguments, describe_text(plan, *argument));
        list_each (variable, &plan->variables)
                set(plan, environment, variable->name, json_text(bytes_of(value_template(plan, variable))));

        set(plan, launch, "program", describe_text(plan, plan->program));
        set(plan, launch, "args", arguments);
        set(plan, launch, "env", environment);
        set(plan, launch, "umask", json_sprintf("%04o", plan->spec->umask));
        set(plan, launch, "workdir", json_text(bytes_of(view_template(plan, plan->working_directory))));
        if (plan->spec->plain)
                set(plan, launch, "protocol", json_string("none"));
        set(plan, launch, "exec",
            plan->exec.wrapper ? json_pack("{soso}", "wrapper", describe_text(plan, plan->exec.wrapper),
                                           "killer", describe_text(plan, plan->exec.killer))
                               : json_object());
}

static void describe_sandbox(struct plan *plan, json_t *launch)
{
        const cloche_spec *spec = plan->spec;
        struct bytes profile = setting_choice("profile", spec->profile);
        json_t *volumes = json_array();
        string_list masks = { 0 };

        list_each (mask, &spec->masks)
                list_add(&plan->arena, &masks, mask->path);
        list_each (volume, &spec->volumes)
                append(plan, volumes,
                       json_text(bytes_of(arena_format(
                               &plan->arena, "%s:%s:%s", template(plan, volume->source),
                               view_template(plan, volume->target), volume->writable ? "rw" : "ro"))));

        set(plan, launch, "profile", json_text(profile));
        if (plan->image.digest)
                set(plan, launch, "image", json_string(plan->image.digest));
        set(plan, launch, "workspace", describe_text(plan, plan->workspace));
        set(plan, launch, "tool", describe_set(plan, &spec->tools));
        set(plan, launch, "read", describe_set(plan, &spec->reads));
        set(plan, launch, "write", describe_set(plan, &spec->writes));
        set(plan, launch, "mask", describe_set(plan, &masks));
        set(plan, launch, "volume", volumes);
        set(plan, launch, "tmpfs", describe_set(plan, &spec->tmpfs));
        set(plan, launch, "device", describe_set(plan, &spec->devices));
        set(plan, launch, "user",
            spec->user.given ? json_sprintf("%u:%u", spec->user.uid, spec->user.gid) : json_null());
        set(plan, launch, "network", json_string(plan->host_network ? "host" : "none"));
        plan->arena.exhausted |= json_object_update_new(launch, network_describe(&plan->network)) < 0;
}

static json_t *describe_time(uint64_t nanoseconds)
{
        return json_integer((json_int_t)((nanoseconds + MILLISECOND - 1) / MILLISECOND));
}

static void describe_limits(struct plan *plan, json_t *launch)
{
        static const char *const keys[LIMIT_COUNT] = { "memory", "pids",      "cpu_time_ms",
                                                       NULL,     "file_size", "tmp_size" };
        const cloche_spec *spec = plan->spec;
        json_t *limits = json_object();

        set(plan, limits, "grace_ms", describe_time(spec->grace));
        if (spec->timeout)
                set(plan, limits, "timeout_ms", describe_time(spec->timeout));
        if (spec->request_timeout)
                set(plan, limits, "request_timeout_ms", describe_time(spec->request_timeout));
        for (int i = 0; i < LIMIT_COUNT; i++)
                if (keys[i] && spec->limits[i] != UNLIMITED)
                        set(plan, limits, keys[i],
                            i == LIMIT_CPU_TIME ? describe_time(spec->limits[i])
                                                : json_integer((json_int_t)spec->limits[i]));
        if (spec->cpus)
                set(plan, limits, "cpus", describe_text(plan, spec->cpus));
        if (spec->log_limit_given)
                set(plan, limits, "log_limit", json_integer((json_int_t)spec->log_limit));
        set(plan, launch, "limits", limits);
}

void plan_leave_unhashed(struct plan *plan, const char *path)
{
        struct stat status;

        if (look_up(&plan->arena, path, &status) && S_ISREG(status.st_mode))
                list_add(&plan->arena, &plan->unhashed, (struct file_number){ status.st_dev, status.st_ino });
}

/* The identity may not depend on hidden values, and their hash would let anyone test a guess. */
static void find_unhashed(struct plan *plan)
{
        plan->unhashed.count = 0;
        list_each (path, &plan->secret_files)
                plan_leave_unhashed(plan, *path);
        list_each (cover, &plan->view.covers)
                if (cover->kind == COVER_MASK)
                        plan_leave_unhashed(plan, cover->path);
}

/* Null for a file that is not to be hashed. */
static int hash(struct plan *plan, const char *path, struct digest_cache *cache, json_t **hex,
                cloche_error *error)
{
        struct digest digest;
        struct stat status;

        *hex = json_null();
        if (!path || (stat(path, &status) == 0 && is_blanked(&plan->unhashed, &status)))
                return 0;
        TRY(digest_path_blanking(path, &plan->unhashed, cache, &digest, error));
        *hex = json_string(digest.hex);
        return 0;
}

static const char *behind_volumes(struct plan *plan, const char *path)
{
        list_each (volume, &plan->spec->volumes)
                if (path_below(path, volume->target))
                        return path_join(&plan->arena, volume->source, path_below(path, volume->target));
        return path;
}

const char *plan_argument_file(struct plan *plan, const char *path)
{
        const cloche_spec *spec = plan->spec;
        const char *folder = *plan->working_directory == '/' ? plan->working_directory : spec->program_folder;
        struct stat status;

        list_each (alias, &spec->aliases)
                if (path_below(path, alias->path))
                        return NULL;
        if (*path != '/' && folder)
                path = path_join(&plan->arena, folder, path);
        path = spec->image ? plan_host_path(plan, path) : behind_volumes(plan, path);
        /* The worker's /proc, /sys and /dev are not the caller's. */
        if (!path || path_below(path, "/proc") || path_below(path, "/sys") || after(path, "/dev/std") ||
            path_below(path, "/dev/fd"))
                return NULL;
        return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, R_OK) == 0 ? path : NULL;
}

static const char *program_file(struct plan *plan)
{
        if (plan->program_error.status || *plan->program != '/')
                return NULL;
        if (!plan->spec->image && !plan->is_of_command)
                return plan->program;
        const char *file = plan_host_path(plan, plan->program);
        return file && access(file, F_OK) == 0 ? file : NULL;
}

static int describe_content(struct plan *plan, struct digest_cache *cache, json_t *launch,
                            cloche_error *error)
{
        scoped_json json_t *inputs = json_array();
        const string_list *arguments = &plan->spec->arguments;
        json_t *hex;

        list_each (entry, &plan->spec->entries)
                if (entry->kind == ENTRY_ENV_FILE)
                        plan_leave_unhashed(plan, entry->value);
        TRY(hash(plan, program_file(plan), cache, &hex, error));
        set(plan, launch, "program_sha256", hex);
        TRY(hash(plan, arguments->count ? plan_argument_file(plan, arguments->items[0]) : NULL, cache, &hex,
                 error));
        set(plan, launch, "script_sha256", hex);
        list_each (path, &plan->spec->inputs) {
                TRY(hash(plan, *path, cache, &hex, error));
                append(plan, inputs, json_pack("{soso}", "path", describe_text(plan, *path), "sha256", hex));
        }
        set(plan, launch, "input", take(inputs));
        return 0;
}

int plan_describe_launch(struct plan *plan, struct digest_cache *cache, json_t **described,
                         cloche_error *error)
{
        scoped_json json_t *launch = json_pack("{si}", "version", 1);

        describe_process(plan, launch);
        describe_sandbox(plan, launch);
        describe_limits(plan, launch);
        TRY(arena_check(&plan->arena, describe_content(plan, cache, launch, error), error));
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

int plan_describe(struct plan *plan, struct digest_cache *cache, json_t **description, cloche_error *error)
{
        scoped_json json_t *launch = NULL;

        find_unhashed(plan);
        TRY(plan_describe_launch(plan, cache, &launch, error));
        return identify_launch(launch, description, error);
}

int cloche_plan(const cloche_spec *spec, char **json, cloche_error *error)
{
        scoped_plan struct plan plan;
        scoped_json json_t *description = NULL;

        TRY(plan_resolve(spec, NULL, &plan, error));
        if (plan.program_error.status)
                return fail_with(error, &plan.program_error);
        TRY(plan_describe(&plan, NULL, &description, error));
        return json_export(description, JSON_INDENT(2), json, error);
}
