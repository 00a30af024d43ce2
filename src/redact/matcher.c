/* The one place where secrets become a matcher. */
#include "redact/matcher.h"

#include <sys/param.h>

#include "redact/contents.h"

enum {
        /* The room for the encoded forms of parts, in bytes. Keys and files of settings stay below it. */
        BASIC_ROOM = 1024 * 1024,
        ROOM_PER_SECRET = 1024,
        /* What the parts, the patterns and the filters may take together, for each byte of secrets. */
        BUDGET_PER_BYTE = 15,
        FILTER_BYTES_PER_KEY = 16,
        /* Of each view's automaton, for the states that have many patterns. */
        ALLOWANCE_PER_BYTE = 2,
        MOST_PLAIN_FORMS = 3,
};

/* Whether dropping colour and carriage returns could spoil an occurrence of `part`. */
static bool needs_raw_view(struct bytes part)
{
        if (memchr(part.data, ESCAPE, part.size) || memchr(part.data, '\r', part.size))
                return true;
        for (enum colour_state before = AFTER_ESCAPE; before <= AFTER_PARENTHESIS; before++) {
                enum colour_state state = before;

                if (!is_visible(&state, part.data[0]))
                        return true;
        }
        return false;
}

static size_t pattern_count(const struct matcher *matcher)
{
        return matcher->patterns.size / sizeof(struct pattern);
}

static size_t pattern_room(const struct matcher *matcher)
{
        return (BASIC_ROOM + ROOM_PER_SECRET * matcher->secret_count) / sizeof(struct pattern);
}

/* Returns false if the pattern is too short to be told from chance. */
static bool make_pattern(const struct matcher *matcher, uint32_t index, uint8_t form, struct pattern *pattern)
{
        const struct part *parts = parts_items(&matcher->parts);

        *pattern = (struct pattern){ .part = index,
                                     .form = form,
                                     .beginning = form == FORM_VISIBLE ? parts[index].beginning & 0x7f : 0 };
        pattern_write_head(pattern, parts);
        return pattern->size >= SHORTEST_PART || form == FORM_RAW || form == FORM_NAMED ||
               form == FORM_FRAMED;
}

static void add_pattern(struct matcher *matcher, uint32_t index, uint8_t form)
{
        if (make_pattern(matcher, index, form,
                         (struct pattern *)matcher->patterns.data + pattern_count(matcher)))
                matcher->patterns.size += sizeof(struct pattern);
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

/* A spare is measured for the filters at once, since writing it out again is costly. */
static void add_spare(struct matcher *matcher, uint32_t index, uint8_t form)
{
        struct buffer *spares = &matcher->spares[form_at(form)->view];
        struct pattern pattern;

        /* As for the patterns, all the memory is reserved at once. */
        if (!spares->data)
                buffer_reserve(spares, parts_count(&matcher->parts) * MOST_FORMS * sizeof(struct spare));
        if (!make_pattern(matcher, index, form, &pattern))
                return;
        struct spare spare = spare_of(&pattern);
        measure(matcher, &pattern);
        buffer_append(spares, &spare, sizeof spare);
}

static void add_plain_forms(struct matcher *matcher, uint32_t index)
{
        const struct part *part = &parts_items(&matcher->parts)[index];

        if (part->kind == PART_NAMED || part->kind == PART_FRAMED)
                return add_pattern(matcher, index, part->kind == PART_NAMED ? FORM_NAMED : FORM_FRAMED);
        if (part->kind == PART_SHORT || part->size < SHORTEST_PART)
                return add_pattern(matcher, index, FORM_RAW);
        if (needs_raw_view(part_bytes(part)))
                add_pattern(matcher, index, FORM_RAW);
        add_pattern(matcher, index, FORM_VISIBLE);
        if (part->end)
                add_pattern(matcher, index, FORM_END);
}

/* Once there are `most` patterns, the others become spares. */
static void add_encoded_forms(struct matcher *matcher, struct escapes_memo *memo, enum part_kind kind,
                              size_t most)
{
        const struct part *parts = parts_items(&matcher->parts);
        uint8_t forms[MOST_FORMS];

        for (uint32_t index = 0; index < parts_count(&matcher->parts); index++)
                if (parts[index].kind == kind && parts[index].size >= SHORTEST_PART)
                        for (size_t i = 0, count = forms_of(part_bytes(&parts[index]), memo, forms);
                             i < count; i++)
                                (pattern_count(matcher) < most ? add_pattern : add_spare)(matcher, index,
                                                                                          forms[i]);
}

static int add_patterns(struct matcher *matcher, cloche_error *error)
{
        size_t count = parts_count(&matcher->parts), whole_count = 0;
        size_t room = pattern_room(matcher);

        for (size_t i = 0; i < count; i++)
                whole_count += parts_items(&matcher->parts)[i].kind <= PART_PIECE;
        /* The memory is reserved at once, since growing would need it twice. What is not used is never
         * touched. */
        size_t most = MIN(count * MOST_FORMS, count * MOST_PLAIN_FORMS + whole_count * MOST_FORMS + room);
        if (count > MOST_SPARE_PARTS ||
            !buffer_reserve(&matcher->patterns, (most + 1) * sizeof(struct pattern)))
                return fail_memory(error);

        struct escapes_memo memo;
        memset(memo.is_known, false, sizeof memo.is_known);
        add_encoded_forms(matcher, &memo, PART_SECRET, SIZE_MAX);
        add_encoded_forms(matcher, &memo, PART_PIECE, SIZE_MAX);
        room += pattern_count(matcher);
        for (uint32_t index = 0; index < count; index++)
                add_plain_forms(matcher, index);
        add_encoded_forms(matcher, &memo, PART_VALUE, room);
        add_encoded_forms(matcher, &memo, PART_LINE, room);
        explicit_bzero(memo.is_known, sizeof memo.is_known);
        return 0;
}

static int sort_into_views(struct matcher *matcher, cloche_error *error)
{
        struct pattern *next = (struct pattern *)matcher->patterns.data, *end = next + pattern_count(matcher);
        const struct part *parts = parts_items(&matcher->parts);

        for (enum view view = 0; view < VIEW_DECODED; view++) {
                struct entrance *entrance = &matcher->entrances[view];
                const struct buffer *spares = &matcher->spares[view];
                struct pattern *first = next;

                for (struct pattern *pattern = first; pattern < end; pattern++)
                        if (form_at(pattern->form)->view == view)
                                patterns_swap(pattern, next++);
                entrance->patterns = (struct patterns){ first, (size_t)(next - first), parts };
                entrance->reserve = (struct reserve){ (struct spare *)spares->data,
                                                      spares->size / sizeof(struct spare), parts };
                patterns_sort(&entrance->patterns);
                TRY(buffer_check(spares, error));
                TRY(reserve_sort(entrance->reserve, error));
        }
        return 0;
}

/* Many forms differ only further on. */
static bool has_same_head(const struct pattern *a, const struct pattern *b)
{
        return memcmp(a->head, b->head, HEAD_SIZE) == 0 &&
               pattern_shortest_match(a) == pattern_shortest_match(b);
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

static void add_spares_to_filters(struct matcher *matcher, const struct reserve *reserve)
{
        struct pattern before = { 0 };

        for (size_t i = 0; i < reserve->count; i++) {
                struct pattern pattern = reserve_next_pattern(reserve, i);

                if (!has_same_head(&pattern, &before))
                        add_to_filters(matcher, &pattern);
                before = pattern;
        }
}

/* With more keys, the filters get fuller and not larger. That costs only time. */
static size_t count_affordable_keys(const struct matcher *matcher)
{
        size_t budget = BUDGET_PER_BYTE * matcher->secrets_size;
        size_t used = matcher->parts.arena.size + matcher->parts.list.size + matcher->patterns.size;

        for (enum view view = 0; view < VIEW_DECODED; view++)
                used += matcher->spares[view].size;
        return pattern_room(matcher) + (budget - MIN(used, budget)) / FILTER_BYTES_PER_KEY;
}

static int build_filters(struct matcher *matcher, cloche_error *error)
{
        size_t most_keys = count_affordable_keys(matcher);
        struct arena *arena = &matcher->parts.arena;

        visit_heads(matcher, measure);
        sieve_measure_raw(&matcher->sieve, matcher->entrances[VIEW_RAW].patterns);
        sieve_make_filters(&matcher->sieve, arena, most_keys);
        for (enum view view = 0; view < VIEW_DECODED; view++)
                entrance_make_filter(&matcher->entrances[view], arena, most_keys);
        TRY(arena_check(arena, 0, error));
        visit_heads(matcher, add_to_filters);
        for (enum view view = 0; view < VIEW_DECODED; view++)
                add_spares_to_filters(matcher, &matcher->entrances[view].reserve);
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

int matcher_of(struct matcher_sources sources, struct matcher **matcher, cloche_error *error)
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

        made->allowance = BASIC_ROOM + ALLOWANCE_PER_BYTE * made->secrets_size;
        ends_build(&made->ends, &made->parts);
        sieve_start(&made->sieve);
        TRY(add_patterns(made, error));
        TRY(sort_into_views(made, error));
        TRY(build_filters(made, error));
        *matcher = take(made);
        return 0;
}

void matcher_free(struct matcher *matcher)
{
        if (!matcher)
                return;
        buffer_release(&matcher->patterns);
        for (enum view view = 0; view < VIEW_DECODED; view++)
                buffer_release(&matcher->spares[view]);
        parts_release(&matcher->parts);
        explicit_bzero(matcher, sizeof *matcher);
        free(matcher);
}
