#include "plan/candidates.h"

#include "secret/names.h"

static int compare_candidates(const void *left, const void *right)
{
        const struct candidate *a = left, *b = right;
        int order = strcmp(a->variable.name, b->variable.name);

        return order                       ? order
               : a->origin != b->origin    ? (int)a->origin - (int)b->origin
               : a->position < b->position ? -1
                                           : 1;
}

static bool agree(const struct variable *a, const struct variable *b)
{
        return !variable_is_channel(b) &&
               (a->kind == VARIABLE_PRIVATE_PATH) == (b->kind == VARIABLE_PRIVATE_PATH) &&
               same(a->value, b->value);
}

/* The weigh functions decide between two candidates for one name. They return 1 if the later one wins, 0
 * if the earlier one does, and -1 for a refusal. */

static int weigh_against_network(const struct planner *planner, const struct candidate *held,
                                 const struct variable *network, cloche_error *error)
{
        if (held->origin == ORIGIN_FIXED || held->origin == ORIGIN_REGIONAL)
                return fail(error, "%s is fixed; give the relay another variable", network->name);
        /* A relay's secret stays outside, whatever was declared or imported under its name. */
        if (list_has(&planner->plan->network.secrets, network->name))
                return 1;
        if (held->origin == ORIGIN_ENTRY && held->variable.kind != VARIABLE_IMPORTED &&
            !agree(network, &held->variable))
                return fail(error, "%s is set by --allow-host or --relay; replace it with --override",
                            network->name);
        return held->origin != ORIGIN_OVERRIDE;
}

static int weigh_against_fixed(const struct candidate *fixed, const struct candidate *entry,
                               cloche_error *error)
{
        const char *name = fixed->variable.name;

        if (agree(&fixed->variable, &entry->variable))
                return 0;
        if (fixed->origin != ORIGIN_OVERRIDE)
                return fail(error, "%s is fixed; replace it on purpose with --override %s=VALUE", name, name);
        if (entry->from_file && !variable_is_channel(&entry->variable))
                return 0;
        return fail(error, "%s is given both with --override and without; keep one", name);
}

static int weigh_entries(const struct variable *held, const struct variable *next, cloche_error *error)
{
        if (held->kind == next->kind || (!variable_is_channel(held) && !variable_is_channel(next)))
                return 1;
        if (held->kind == VARIABLE_IMPORTED || next->kind == VARIABLE_IMPORTED)
                return variable_is_channel(next);
        return fail(error, "the secret %s is also %s; keep one", held->name,
                    variable_is_channel(held) && variable_is_channel(next) ? "declared as a file"
                                                                           : "given a public value");
}

static int weigh(const struct planner *planner, const struct candidate *held, const struct candidate *next,
                 cloche_error *error)
{
        if (next->origin == ORIGIN_NETWORK)
                return weigh_against_network(planner, held, &next->variable, error);
        if (held->origin == ORIGIN_REGIONAL && next->origin == ORIGIN_OVERRIDE)
                return weigh_against_fixed(next, held, error) < 0 ? -1 : 1;
        if (next->origin != ORIGIN_ENTRY || held->origin == ORIGIN_DEFAULT)
                return 1;
        if (held->origin == ORIGIN_ENTRY)
                return weigh_entries(&held->variable, &next->variable, error);
        return weigh_against_fixed(held, next, error);
}

/* LC_ALL overrides every other locale variable. So if the caller chose one of those, Cloche's default
 * LC_ALL follows it or is removed. */
static void settle_locale(struct planner *planner, bool has_chosen_category)
{
        const struct variable *language = plan_variable(planner->plan, "LANG");
        size_t index = (size_t)(plan_variable(planner->plan, "LC_ALL") - planner->plan->variables.items);
        struct variable *all = &planner->plan->variables.items[index];

        if (all->is_given || (!has_chosen_category && !*language->value))
                return;
        if (!has_chosen_category && is_standard_locale(language->value))
                all->value = language->value;
        else
                memmove(all, all + 1, (--planner->plan->variables.count - index) * sizeof *all);
}

int choose_variables(struct planner *planner, candidate_list *candidates, cloche_error *error)
{
        bool has_chosen_category = false;

        list_sort(candidates, compare_candidates);
        for (size_t i = 0; i < candidates->count;) {
                struct candidate *all = candidates->items, winner = all[i];

                while (++i < candidates->count && same(all[i].variable.name, winner.variable.name)) {
                        int later_wins = weigh(planner, &winner, &all[i], error);

                        TRY(later_wins);
                        if (later_wins)
                                winner = all[i];
                }
                list_add(planner->arena, &planner->plan->variables, winner.variable);
                if (winner.origin == ORIGIN_REGIONAL || winner.origin == ORIGIN_OVERRIDE)
                        has_chosen_category |= is_locale_category(winner.variable.name);
        }
        TRY(arena_check(planner->arena, 0, error));
        settle_locale(planner, has_chosen_category);
        return 0;
}
