/* The one place where secrets become a matcher. */
#include "redact/matcher.h"

#include <sys/param.h>

#include "redact/contents.h"

enum {
        /* The room for patterns, in bytes. Keys and files of settings stay below it. */
        BASIC_ROOM = 1024 * 1024,
        ROOM_PER_SECRET = 1024,
        /* What the parts, the patterns and the filters may take together, for each byte of secrets. */
        BUDGET_PER_BYTE = 10,
        LEAST_ENTRANCE_ROOM = 1024 * 1024,
        /* What each store of an automaton may take, where the parts and the patterns leave room. */
        ALLOWANCE_PER_BYTE = 3,
        LEAST_ALLOWANCE = 512 * 1024,
        USUAL_UNCOVERED_FORMS = 4,
        FEWEST_FORMS = 8, /* of a part that has encoded ones */
};

static size_t pattern_count(const struct matcher *matcher)
{
        return matcher->patterns.size / sizeof(struct pattern);
}

static size_t pattern_quota(const struct matcher *matcher)
{
        return (BASIC_ROOM + ROOM_PER_SECRET * matcher->secret_count) / sizeof(struct pattern);
}

static void measure(struct matcher *matcher, const struct pattern *pattern)
{
        entrance_measure(&matcher->entrances[form_at(pattern->form)->view], pattern);
        sieve_measure(&matcher->sieve, pattern);
}

static void add_to_filters(struct matcher *matcher, const struct pattern *pattern)
{
        entrance_add(&matcher->entrances[form_at(pattern->form)->view], pattern, &matcher->pending);
        sieve_add(&matcher->sieve, pattern, &matcher->pending);
}

/* Many forms differ only further on. */
static bool has_same_head(const struct pattern *a, const struct pattern *b)
{
        return memcmp(a->head, b->head, HEAD_SIZE) == 0 && form_at(a->form)->view == form_at(b->form)->view &&
               pattern_shortest_match(a) == pattern_shortest_match(b);
}

static void visit_distinct(struct matcher *matcher, const struct pattern *forms, size_t count,
                           void (*visit)(struct matcher *, const struct pattern *))
{
        for (const struct pattern *form = forms; form < forms + count; form++) {
                const struct pattern *other = forms;

                while (other < form && !has_same_head(other, form))
                        other++;
                if (other == form)
                        visit(matcher, form);
        }
}

/* A spare part keeps only the few patterns that the reserve does not cover. */
static void add_part(struct matcher *matcher, uint32_t index)
{
        const struct part *parts = parts_items(&matcher->parts);
        struct pattern forms[MOST_FORMS];
        const size_t count = patterns_of_part(forms, parts, index, matcher->memo);
        const size_t needed =
                parts[index].is_spare ? reserve_add(&matcher->reserve, &parts[index], forms, count) : count;

        buffer_append(&matcher->patterns, forms, needed * sizeof *forms);
        if (parts[index].is_spare)
                visit_distinct(matcher, forms, count, measure);
        explicit_bzero(forms, count * sizeof *forms);
}

static bool may_be_spare(const struct part *part)
{
        return (part->kind == PART_PIECE || part->kind == PART_VALUE || part->kind == PART_LINE) &&
               part->size >= SHORTEST_PART;
}

/* Once the parts before them have `quota` forms, parts go into the reserve. */
static void mark_spares(struct matcher *matcher, size_t quota)
{
        struct part *parts = parts_items(&matcher->parts);
        const size_t count = parts_count(&matcher->parts);
        uint8_t forms[MOST_FORMS];

        for (size_t index = 0, total = 0; count * MOST_FORMS > quota && index < count; index++) {
                parts[index].is_spare = total >= quota && may_be_spare(&parts[index]);
                if (total < quota)
                        total += forms_of_part(&parts[index], matcher->memo, forms);
        }
}

static int add_patterns(struct matcher *matcher, bool spares_all, cloche_error *error)
{
        const size_t count = parts_count(&matcher->parts);
        /* Patterns for a small share of the parts would take memory and save no time. */
        const size_t quota =
                !spares_all && count * FEWEST_FORMS < pattern_quota(matcher) ? pattern_quota(matcher) : 0;
        /* Past the quota come the rest of the part that fills it, the secrets, and what the reserve leaves.
         */
        const size_t beyond = (1 + matcher->secret_count) * MOST_FORMS + count * USUAL_UNCOVERED_FORMS;

        if (!(matcher->memo = malloc(sizeof *matcher->memo)))
                return fail_memory(error);
        memset(matcher->memo->is_known, false, sizeof matcher->memo->is_known);
        mark_spares(matcher, quota);
        reserve_start(&matcher->reserve, &matcher->parts);
        /* The memory is reserved at once, since growing would need it twice. What is not used is never
         * touched. */
        buffer_reserve(&matcher->patterns, MIN(quota + beyond, count * MOST_FORMS) * sizeof(struct pattern));
        for (uint32_t index = 0; index < count; index++)
                add_part(matcher, index);
        TRY(reserve_finish(&matcher->reserve, error));
        return buffer_check(&matcher->patterns, error);
}

static void sort_into_views(struct matcher *matcher)
{
        struct pattern *next = (struct pattern *)matcher->patterns.data, *end = next + pattern_count(matcher);
        const struct part *parts = parts_items(&matcher->parts);

        for (enum view view = 0; view < VIEW_DECODED; view++) {
                struct entrance *entrance = &matcher->entrances[view];
                struct pattern *first = next;

                for (struct pattern *pattern = first; pattern < end; pattern++)
                        if (form_at(pattern->form)->view == view)
                                patterns_swap(pattern, next++);
                entrance->patterns = (struct patterns){ first, (size_t)(next - first), parts };
                patterns_sort(&entrance->patterns);
                if (matcher->reserve.count && view != VIEW_NAMED)
                        entrance->reserve = &matcher->reserve;
        }
}

static void visit_heads(struct matcher *matcher, void (*visit)(struct matcher *, const struct pattern *))
{
        for (enum view view = 0; view < VIEW_DECODED; view++) {
                struct patterns all = matcher->entrances[view].patterns;

                for (size_t i = 0; i < all.count; i++)
                        if (!i || !has_same_head(&all.items[i], &all.items[i - 1]))
                                visit(matcher, &all.items[i]);
        }
}

/* The heads of the reserve's forms were not kept, and so are written out again. */
static void add_spares_to_filters(struct matcher *matcher)
{
        const struct part *parts = parts_items(&matcher->parts);
        struct pattern forms[MOST_FORMS];

        for (uint32_t index = 0; index < parts_count(&matcher->parts); index++)
                if (parts[index].is_spare)
                        visit_distinct(matcher, forms, patterns_of_part(forms, parts, index, matcher->memo),
                                       add_to_filters);
        explicit_bzero(forms, sizeof forms);
}

/* What the parts, the patterns and the filters so far have left of the budget. */
static size_t measure_room(const struct matcher *matcher)
{
        size_t budget = BUDGET_PER_BYTE * matcher->secrets_size;
        size_t used = matcher->parts.arena.size + parts_count(&matcher->parts) * sizeof(struct part) +
                      matcher->reserve.copies * sizeof(uint32_t) + matcher->patterns.size;

        return budget - MIN(used, budget);
}

/* Smaller stores are emptied more often. That costs only time. */
static size_t find_allowance(const struct matcher *matcher)
{
        return LEAST_ALLOWANCE + MIN(measure_room(matcher) / 2, ALLOWANCE_PER_BYTE * matcher->secrets_size);
}

static int build_filters(struct matcher *matcher, cloche_error *error)
{
        const size_t least_room = MAX(LEAST_ENTRANCE_ROOM, ROOM_PER_SECRET * matcher->secret_count);
        struct arena *arena = &matcher->parts.arena;

        if (matcher->entrances[VIEW_RAW].size)
                sieve_measure_raw(&matcher->sieve, &matcher->parts);
        /* Where room is short, the filters get fuller and not larger. That costs only time. */
        sieve_make_filters(&matcher->sieve, arena, pattern_quota(matcher) / 4, measure_room(matcher) / 2);
        for (enum view view = 0; view < VIEW_DECODED; view++)
                entrance_make_filter(&matcher->entrances[view], arena,
                                     MAX(measure_room(matcher), least_room));
        TRY(arena_check(arena, 0, error));
        visit_heads(matcher, add_to_filters);
        add_spares_to_filters(matcher);
        set_pending(&matcher->pending);
        for (enum view view = VIEW_DECODED; view < VIEW_COUNT; view++)
                matcher->entrances[view] = matcher->entrances[VIEW_VISIBLE];
        return 0;
}

static void add_secret(struct matcher *matcher, struct bytes value, const char *guessed_name,
                       bool in_host_names)
{
        matcher->secret_count++;
        matcher->secrets_size += value.size;
        collect_secret(&matcher->parts, value, guessed_name, in_host_names);
}

int matcher_build(struct matcher_sources sources, bool spares_all, struct matcher **matcher,
                  cloche_error *error)
{
        scoped(matcher_free_pointer) struct matcher *made = NULL;

        *matcher = NULL;
        if (!sources.value_count && !sources.guessed.count && !cloche_secrets_count(sources.bound))
                return 0;
        if (!(made = calloc(1, sizeof *made)))
                return fail_memory(error);
        for (size_t i = 0; i < sources.value_count; i++)
                add_secret(made, sources.values[i], NULL, sources.in_host_names);
        for (size_t i = 0; i < cloche_secrets_count(sources.bound); i++)
                if (secrets_at(sources.bound, i)->value.size >= sources.shortest_bound)
                        add_secret(made, secrets_at(sources.bound, i)->value, NULL, sources.in_host_names);
        list_each (guess, &sources.guessed)
                add_secret(made, guess->value, guess->name, sources.in_host_names);
        TRY(parts_finish(&made->parts, error));
        if (!parts_count(&made->parts))
                return 0;

        sieve_start(&made->sieve);
        TRY(add_patterns(made, spares_all, error));
        ends_build(&made->ends, &made->parts);
        sort_into_views(made);
        visit_heads(made, measure);
        TRY(build_filters(made, error));
        made->allowance = find_allowance(made);
        *matcher = take(made);
        return 0;
}

int matcher_of(struct matcher_sources sources, struct matcher **matcher, cloche_error *error)
{
        return matcher_build(sources, false, matcher, error);
}

void matcher_free(struct matcher *matcher)
{
        if (!matcher)
                return;
        buffer_release(&matcher->patterns);
        if (matcher->memo)
                explicit_bzero(matcher->memo->is_known, sizeof matcher->memo->is_known);
        free(matcher->memo);
        reserve_release(&matcher->reserve);
        parts_release(&matcher->parts);
        explicit_bzero(matcher, sizeof *matcher);
        free(matcher);
}
