#include "lookout/scope.h"

#include "base/path.h"
#include "plan/rejudge.h"

const char *target_under(const struct plan *plan, struct arena *arena, const struct rule *rule,
                         const char *path)
{
        const char *below = shows_host(rule) ? path_below(path, rule->source) : NULL;
        const char *target = below ? path_join(arena, rule->target, below) : NULL;

        return target && access_holder(&plan->access, target) == rule ? target : NULL;
}

bool scope_has_file(const struct plan *plan, struct arena *arena, const char *path)
{
        list_each (rule, &plan->access.rules)
                if (lets_write_host(rule) && target_under(plan, arena, rule, path))
                        return false;
        return true;
}

bool scope_is_everything(const struct plan *plan)
{
        list_each (rule, &plan->access.rules)
                if (rule->kind == RULE_SHOW && lets_write_host(rule))
                        return false;
        return true;
}

bool scope_enters(const struct plan *plan, struct arena *arena, const char *folder)
{
        list_each (rule, &plan->access.rules)
                if (rule->directory && shows_host(rule) && !lets_write_host(rule) &&
                    (path_below(rule->source, folder) || target_under(plan, arena, rule, folder)))
                        return true;
        return false;
}

bool is_masked_link(const struct plan *plan, const struct watched_file *file)
{
        return file->kind == WATCHED_BY_NAME && file->canonical && !same(file->path, file->canonical) &&
               plan_hides(plan, file->canonical);
}

bool scope_is_empty(const struct plan *plan, struct arena *arena)
{
        const struct watchlist *list = &plan->watchlist;

        list_each (survey, &list->surveys)
                if (scope_enters(plan, arena, survey->root))
                        return false;
        list_each (glob, &list->globs)
                if (scope_enters(plan, arena, glob->folder))
                        return false;
        list_each (file, &list->files)
                if (is_masked_link(plan, file))
                        return false;
        /* The host can point a checkout's config at hooks that the worker could write. */
        list_each (checkout, &list->checkouts)
                if (!scope_is_everything(plan) &&
                    scope_has_file(plan, arena, path_join(arena, *checkout, ".git")))
                        return false;
        /* Every launch reads the system's config. That alone is not worth a watch. */
        list_each (file, &list->files)
                if (file->canonical && !plan_hides(plan, file->canonical) &&
                    access_grants(&plan->access, file->canonical) &&
                    scope_has_file(plan, arena, file->canonical))
                        return false;
        return true;
}

bool grants_a_folder(const struct plan *plan)
{
        list_each (rule, &plan->access.rules)
                if (rule->kind == RULE_SHOW && rule->granted && rule->directory)
                        return true;
        return false;
}

/* Launches filter some of the system's files, which nobody links into a project. Those are not worth a watch.
 */
bool may_get_twins(const struct plan *plan, const struct cover *cover)
{
        if (cover->kind == COVER_READ_ONLY || !S_ISREG(cover->mark.type))
                return false;
        return (!cover->is_placed || access_grants(&plan->access, cover->path)) && grants_a_folder(plan);
}

const char *writable_grant_of(const struct plan *plan, const char *path)
{
        const char *grant = NULL;

        list_each (rule, &plan->access.rules)
                if (rule->kind == RULE_SHOW && lets_write_host(rule) &&
                    path_below(grant ?: path, rule->source))
                        grant = rule->source;
        return grant;
}
