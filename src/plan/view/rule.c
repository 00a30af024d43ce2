#include "plan/view/rule.h"

#include "base/path.h"
#include "base/sorted.h"

const struct rule *access_holder(const struct access *access, const char *path)
{
        const struct rule *holder = NULL;

        list_each (rule, &access->rules)
                if (path_below(path, rule->target))
                        holder = rule;
        return holder;
}

void access_insert(struct access *access, struct arena *arena, struct rule rule)
{
        rule_list *rules = &access->rules;
        size_t position = 0, count = rules->count;

        while (position < count && path_compare(rules->items[position].target, rule.target) < 0)
                position++;
        if (position == count || !same(rules->items[position].target, rule.target)) {
                list_add(arena, rules, rule);
                if (rules->count == count)
                        return;
                memmove(rules->items + position + 1, rules->items + position,
                        (count - position) * sizeof rule);
        }
        rules->items[position] = rule;
}

bool access_shows(const struct access *access, const char *path)
{
        const struct rule *holder = access_holder(access, path);

        return holder && shows_host_in_place(holder);
}

bool access_grants(const struct access *access, const char *path)
{
        list_each (rule, &access->rules)
                if (rule->kind == RULE_SHOW && rule->granted && path_below(path, rule->source))
                        return true;
        return false;
}

bool access_lets_write(const struct access *access, const char *path)
{
        const struct rule *innermost = NULL;

        list_each (rule, &access->rules) {
                bool has_source = rule->kind == RULE_SHOW || rule->kind == RULE_READ_ONLY;

                if (!has_source || !path_below(path, rule->source))
                        continue;
                if (!innermost || path_below(rule->source, innermost->source))
                        innermost = rule;
        }
        return innermost && innermost->writable;
}

static int compare_cover_to_path(const void *cover, const void *path)
{
        return path_compare(((const struct cover *)cover)->path, path);
}

size_t first_cover_from(const cover_list *covers, const char *path)
{
        return list_first_not_before(covers, path, compare_cover_to_path);
}
