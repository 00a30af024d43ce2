/* The identity that release 0.1 gave a launch. Defaults have changed since, and a batch that it finished must
 * not run again for that. */
#include <fnmatch.h>

#include "base/path.h"
#include "plan/identity.h"
#include "secret/looks.h"

static bool is_named(struct describer *describer, const char *given, const char *path)
{
        const char *canonical = path_canonical(&describer->arena, given);

        return canonical ? same(canonical, path) : fnmatch(given, path, 0) == 0;
}

/* Whether release 0.1 would have masked this path. A wrong answer only changes the hash, so the job runs
 * again. */
static bool was_masked(struct describer *describer, const char *path)
{
        const char *below = describer->plan->workspace ? path_below(path, describer->plan->workspace) : NULL;

        if (below && (same(below, "/.env") || after(below, "/.env.")))
                return true;
        /* A .env that is a link was masked at its target. */
        if (describer->plan->workspace &&
            is_named(describer, path_join(&describer->arena, describer->plan->workspace, ".env"), path))
                return true;
        list_each (mask, &describer->plan->spelled.masks)
                if (is_named(describer, *mask, path))
                        return true;
        list_each (hidden, &describer->plan->spelled.hidden)
                if (is_named(describer, *hidden, path))
                        return true;
        return false;
}

static void find_unhashed(struct describer *describer, const cloche_secrets *secrets)
{
        for (size_t i = 0; i < cloche_secrets_count(secrets); i++) {
                const char *file = secrets_at(secrets, i)->file;

                /* Secrets from one file are adjacent, so this takes each file once. */
                if (file && !(i && same(file, secrets_at(secrets, i - 1)->file ?: "")))
                        leave_unhashed(describer, file);
        }
        list_each (cover, &describer->plan->access.covers)
                if (cover->kind == COVER_MASK && was_masked(describer, cover->path))
                        leave_unhashed(describer, cover->path);
}

static void restore_variables(struct describer *describer, json_t *environment)
{
        static const char *const locale_names[] = { "LANG", "LC_ALL" };

        for (size_t i = 0; i < COUNT(locale_names); i++) {
                const struct variable *variable = plan_variable(describer->plan, locale_names[i]);

                if (!variable || !variable->is_given)
                        describer->arena.exhausted |=
                                json_object_set_new(environment, locale_names[i], json_string("C")) < 0;
        }
        const struct variable *limit = plan_variable(describer->plan, "GOMEMLIMIT");
        if (limit && !limit->is_given && describer->plan->limits[LIMIT_MEMORY] != UNLIMITED)
                json_object_del(environment, "GOMEMLIMIT");
        /* Release 0.1 took an image's variable for public unless its name looked secret. */
        list_each (variable, &describer->plan->variables)
                if (variable->kind == VARIABLE_IMPORTED && !variable->is_given &&
                    !is_labelled_secret(bytes_of(variable->name), bytes_of(variable->value)))
                        describer->arena.exhausted |=
                                json_object_set_new(environment, variable->name,
                                                    json_text(bytes_of(variable->value))) < 0;
}

/* Release 0.1 set no variables for trusting the relay's certificate authority. */
static void remove_trust(struct describer *describer, json_t *environment)
{
        list_each (added, &describer->plan->network.trust_variables) {
                const char *value = json_string_value(json_object_get(environment, added->name));
                const char *own = value ? after(value, JAVA_TRUST_OPTION " ") : NULL;

                if (own)
                        describer->arena.exhausted |=
                                json_object_set_new(environment, added->name, json_string(own)) < 0;
                else if (value && same(value, added->value))
                        json_object_del(environment, added->name);
        }
}

int plan_describe_as_first_release(const struct plan *plan, const cloche_secrets *secrets,
                                   struct digest_cache *cache, json_t **description, cloche_error *error)
{
        scoped_describer struct describer describer = { .plan = plan, .is_of_first_release = true };
        scoped_json json_t *launch = NULL;

        find_unhashed(&describer, secrets);
        TRY(describe_launch(&describer, cache, &launch, error));
        restore_variables(&describer, json_object_get(launch, "env"));
        remove_trust(&describer, json_object_get(launch, "env"));
        json_object_del(launch, "protocol");
        TRY(arena_check(&describer.arena, 0, error));
        return identify_launch(launch, description, error);
}
