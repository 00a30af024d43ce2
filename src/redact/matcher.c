/* The one place where secrets become a matcher. */
#include "redact/matcher.h"

#include <sys/param.h>

#include "redact/contents.h"

/* The room for the patterns of parts, in bytes. Keys and files of settings stay below it; of a long list of
 * short lines, the last ones are hidden only as they stand. */
enum {
        BASIC_ROOM = 1024 * 1024,
        ROOM_PER_SECRET = 1024,
        ROOM_PER_BYTE = 7,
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

static void add_pattern(struct matcher *matcher, uint32_t index, uint8_t form)
{
        const struct part *parts = parts_items(&matcher->parts);
        struct pattern *pattern = (struct pattern *)matcher->patterns.data + pattern_count(matcher);
        char room[HEAD_SIZE + 1];

        *pattern = (struct pattern){ .part = index,
                                     .form = form,
                                     .beginning = form == FORM_VISIBLE ? parts[index].beginning & 0x7f : 0 };
        pattern_write(pattern, parts, room, HEAD_SIZE);
        if (pattern->size >= SHORTEST_PART || form == FORM_RAW || form == FORM_NAMED || form == FORM_FRAMED)
                matcher->patterns.size += sizeof *pattern;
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

/* Stops when there are `most` patterns. */
static void add_encoded_forms(struct matcher *matcher, enum part_kind kind, size_t most)
{
        const struct part *parts = parts_items(&matcher->parts);
        struct escapes_memo memo = { 0 };
        uint8_t forms[MOST_FORMS];

        for (uint32_t index = 0; index < parts_count(&matcher->parts) && pattern_count(matcher) < most;
             index++)
                if (parts[index].kind == kind && parts[index].size >= SHORTEST_PART)
                        for (size_t i = 0, count = forms_of(part_bytes(&parts[index]), &memo, forms);
                             i < count; i++)
                                add_pattern(matcher, index, forms[i]);
        explicit_bzero(&memo, sizeof memo);
}

static int add_patterns(struct matcher *matcher, cloche_error *error)
{
        size_t count = parts_count(&matcher->parts), whole_count = 0;
        size_t room = (BASIC_ROOM + ROOM_PER_SECRET * matcher->secret_count +
                       ROOM_PER_BYTE * matcher->secrets_size) /
                      sizeof(struct pattern);

        for (size_t i = 0; i < count; i++)
                whole_count += parts_items(&matcher->parts)[i].kind <= PART_PIECE;
        /* All at once, since growing would need the memory twice. What is not used is never touched. */
        size_t most =
                MIN(count * MOST_FORMS, count * MOST_PLAIN_FORMS + (whole_count + 1) * MOST_FORMS + room);
        if (!buffer_reserve(&matcher->patterns, (most + 1) * sizeof(struct pattern)))
                return fail_memory(error);

        add_encoded_forms(matcher, PART_SECRET, SIZE_MAX);
        add_encoded_forms(matcher, PART_PIECE, SIZE_MAX);
        room += pattern_count(matcher);
        for (uint32_t index = 0; index < count; index++)
                add_plain_forms(matcher, index);
        add_encoded_forms(matcher, PART_VALUE, room);
        add_encoded_forms(matcher, PART_LINE, room);
        return 0;
}

static void sort_into_views(struct matcher *matcher)
{
        struct pattern *next = (struct pattern *)matcher->patterns.data, *end = next + pattern_count(matcher);

        for (enum view view = 0; view < VIEW_DECODED; view++) {
                struct pattern *first = next;

                for (struct pattern *pattern = first; pattern < end; pattern++)
                        if (form_at(pattern->form)->view == view)
                                patterns_swap(pattern, next++);
                matcher->views[view] =
                        (struct patterns){ first, (size_t)(next - first), parts_items(&matcher->parts) };
                patterns_sort(&matcher->views[view]);
                entrance_build(&matcher->entrances[view], &matcher->parts.arena, matcher->views[view]);
        }
        for (enum view view = VIEW_DECODED; view < VIEW_COUNT; view++) {
                matcher->entrances[view] = matcher->entrances[VIEW_VISIBLE];
                matcher->views[view] = matcher->views[VIEW_VISIBLE];
        }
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
        TRY(add_patterns(made, error));
        sort_into_views(made);
        sieve_build(&made->sieve, &made->parts.arena, made->views);
        TRY(arena_check(&made->parts.arena, 0, error));
        *matcher = take(made);
        return 0;
}

void matcher_free(struct matcher *matcher)
{
        if (!matcher)
                return;
        buffer_release(&matcher->patterns);
        parts_release(&matcher->parts);
        explicit_bzero(matcher, sizeof *matcher);
        free(matcher);
}
