#include "plan/kept.h"

#include "base/path.h"

/* /runtime is not kept: it holds the secret files, and programs count on finding it empty. */
const char *const kept_folders[] = { "/home", "/config", "/cache", "/data", "/state", NULL };

bool is_kept(const char *below)
{
        for (const char *const *folder = kept_folders; *folder; folder++) {
                const char *rest = after(below, *folder);

                /* The first entry of a search path ends at a colon. */
                if (rest && (!*rest || *rest == '/' || *rest == ':'))
                        return true;
        }
        return false;
}

bool shows_state(const struct rule *rule, const char *state)
{
        const char *kept = state && rule->kind == RULE_SHOW ? path_below(rule->source, state) : NULL;
        const char *place = path_below(rule->target, SANDBOX_PRIVATE_DIRECTORY);

        return kept && place && same(kept, place);
}
