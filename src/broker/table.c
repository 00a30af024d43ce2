/* The sets of rules, in the order in which they apply. */
#include "broker/rule.h"

enum {
        ALWAYS = 0,
};

/* Those that only watch come first, then the exceptions to the refusals, and everything else after those. */
static const struct {
        unsigned chosen_by;
        const struct rule_set *set;
} table[] = {
        { RULES_EXPLAIN, &watching_calls },
        { RULES_EXPLAIN, &watching_files },
        { RULES_EXPLAIN, &watching_network },
        { RULES_PERF, &perf_events },
        { RULES_MODES_AND_OWNERS | RULES_AS_ROOT, &judged_modes_and_owners },
        { RULES_LANDLOCK, &enclosed_attributes },
        { ALWAYS, &refusals },
        { RULES_EXPLAIN | RULES_AS_ROOT | RULES_LANDLOCK, &restarting_shells },
        { RULES_MEMORY, &limited_memory },
        { RULES_OWNERS, &refused_owners },
        { RULES_ROOTS_OWNERS, &pretended_owners },
        { RULES_AS_ROOT, &pretended_ids },
        { RULES_AS_ROOT, &overridden_modes },
        { RULES_AS_ROOT, &writable_folders },
        { RULES_LAYER, &renames_in_layers },
        { RULES_LAYER, &packs_in_layers },
        { RULES_LANDLOCK, &refused_listeners },
        { RULES_LANDLOCK, &enclosed_opening },
        { RULES_LANDLOCK, &enclosed_substitutes },
        { RULES_SIZES, &sizes_of_substitutes },
        { RULES_LANDLOCK, &enclosed_naming },
        { RULES_LANDLOCK, &enclosed_sockets },
        { RULES_LANDLOCK, &enclosed_datagrams },
        { RULES_LOOPBACK, &addressed_datagrams },
        { RULES_LOOPBACK, &confined_sockets },
        { RULES_LANDLOCK, &enclosed_processes },
        { RULES_LANDLOCK, &enclosed_ipc },
        { RULES_SIGNALS, &enclosed_signals },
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

/* A rule with the same tests that only tells the handler. */
static void add_witness(struct arena *arena, call_rule_list *rules, const struct call_rule *rule,
                        verdict (*handler)(struct call *call))
{
        struct call_rule *witness = arena_allocate(arena, sizeof *witness);

        if (!witness)
                return;
        *witness = *rule;
        witness->handler = handler;
        add_rule(arena, rules, witness);
}

static void add_set(struct arena *arena, struct rulebook *book, const struct rule_set *set,
                    const struct broker_order *order)
{
        for (size_t i = 0; i < set->count; i++) {
                const struct call_rule *rule = with_own_ids(arena, &set->rules[i], order);

                if (rule->number == NO_SUCH_CALL)
                        continue;
                if (book->hears_refusals && rule->error && !rule->handler)
                        add_witness(arena, &book->rules, rule, book->hears_refusals);
                add_rule(arena, &book->rules, rule);
        }
        book->needed_for = book->needed_for ?: set->needed_for;
        book->hears_refusals = book->hears_refusals ?: set->hears_refusals;
        book->needs_threads |= has_handlers(set) && !set->is_quick;
        book->watches_start |= set->watches_start;
}

struct rulebook rulebook_for(struct arena *arena, const struct broker_order *order)
{
        struct rulebook book = { 0 };

        for (size_t i = 0; i < COUNT(table); i++)
                if (table[i].chosen_by == ALWAYS || (order->sets & table[i].chosen_by))
                        add_set(arena, &book, table[i].set, order);
        return book;
}
