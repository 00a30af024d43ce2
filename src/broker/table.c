/* The sets of rules, in the order in which they apply. */
#include "broker/rule.h"

enum {
        ALWAYS = 0,
};

/* Exceptions to the refusals stand before them, and everything else after. */
static const struct {
        unsigned chosen_by;
        const struct rule_set *set;
} table[] = {
        { RULES_PERF, &perf_events },
        { RULES_SET_GROUP_ID | RULES_AS_ROOT, &judged_modes_and_owners },
        { ALWAYS, &refusals },
        { RULES_OWNERS, &refused_owners },
        { RULES_ROOTS_OWNERS, &pretended_owners },
        { RULES_AS_ROOT, &pretended_identities },
        { RULES_LAYER, &renames_in_layers },
};

static bool has_handlers(const struct rule_set *set)
{
        for (size_t i = 0; i < set->count; i++)
                if (set->rules[i].handler)
                        return true;
        return false;
}

unsigned sets_without_handlers(unsigned sets)
{
        for (size_t i = 0; i < COUNT(table); i++)
                if ((sets & table[i].chosen_by) && has_handlers(table[i].set))
                        sets &= ~table[i].chosen_by;
        return sets;
}

/* By insertion, since qsort may change the order of a number's rules. */
static void add_rule(struct arena *arena, call_rule_list *rules, const struct call_rule *rule)
{
        size_t place = rules->count;

        list_add(arena, rules, rule);
        if (place == rules->count)
                return;
        for (; place > 0 && rules->items[place - 1]->number > rule->number; place--)
                rules->items[place] = rules->items[place - 1];
        rules->items[place] = rule;
}

static const struct call_rule *with_own_ids(struct arena *arena, const struct call_rule *rule,
                                            const struct broker_order *order)
{
        struct call_rule *copy = NULL;

        for (size_t i = 0; i < COUNT(rule->tests); i++) {
                if (rule->tests[i].source == CONSTANT)
                        continue;
                if (!copy && (copy = arena_allocate(arena, sizeof *copy)))
                        *copy = *rule;
                if (copy)
                        copy->tests[i].value = rule->tests[i].source == OWN_USER ? order->uid : order->gid;
        }
        return copy ?: rule;
}

struct rulebook rulebook_for(struct arena *arena, const struct broker_order *order)
{
        struct rulebook book = { 0 };

        for (size_t i = 0; i < COUNT(table); i++) {
                const struct rule_set *set = table[i].set;

                if (table[i].chosen_by != ALWAYS && !(order->sets & table[i].chosen_by))
                        continue;
                for (size_t j = 0; j < set->count; j++)
                        if (set->rules[j].number != NO_SUCH_CALL)
                                add_rule(arena, &book.rules, with_own_ids(arena, &set->rules[j], order));
                book.needed_for = book.needed_for ?: set->needed_for;
                book.has_handlers |= has_handlers(set);
                book.watches_start |= set->watches_start;
        }
        return book;
}
