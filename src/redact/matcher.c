#include "redact/matcher.h"

#include "redact/parts.h"
#include "secret/secrets.h"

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

static void add_pattern(struct matcher *matcher, const struct bytes *part, const struct form *form)
{
        struct pattern pattern = { .part = part, .form = form };
        char *room = arena_allocate(&matcher->arena, HEAD_SIZE + 1);

        if (!room)
                return;
        pattern_write(&pattern, room, HEAD_SIZE);
        if (form == &raw_form || pattern.size >= SHORTEST_PART)
                buffer_append(&matcher->lists[form->view], &pattern, sizeof pattern);
}

static void add_part(struct matcher *matcher, const struct bytes *part, bool with_forms)
{
        const struct form *forms[MOST_FORMS];
        size_t count = with_forms ? forms_of(*part, forms) : 0;

        if (!with_forms || needs_raw_view(*part))
                add_pattern(matcher, part, &raw_form);
        for (size_t i = 0; i < count; i++)
                add_pattern(matcher, part, forms[i]);
}

static void add_secrets(struct matcher *matcher, const struct bytes *values, size_t count)
{
        part_list whole = { 0 }, parts = { 0 };

        for (size_t i = 0; i < count; i++) {
                struct bytes copy = { arena_copy(&matcher->arena, values[i]), values[i].size };

                if (matcher->arena.exhausted)
                        return;
                if (copy.size >= SHORTEST_DISTINCT_SECRET)
                        parts_collect(&matcher->arena, copy, &parts);
                else if (copy.size)
                        list_add(&matcher->arena, &whole, copy);
        }
        list_each (value, &whole)
                add_part(matcher, value, false);
        list_each (part, &parts)
                add_part(matcher, part, part->size >= SHORTEST_PART);
}

int matcher_create(const struct bytes *values, size_t count, struct matcher **matcher, cloche_error *error)
{
        *matcher = NULL;
        if (!count)
                return 0;
        scoped(matcher_free_pointer) struct matcher *made = calloc(1, sizeof *made);
        if (!made)
                return fail_memory(error);
        add_secrets(made, values, count);
        for (enum view view = 0; view < VIEW_COUNT; view++) {
                struct buffer *list = &made->lists[view];

                TRY(buffer_check(list, error));
                made->views[view] = (struct patterns){ (struct pattern *)list->data,
                                                       list->size / sizeof(struct pattern) };
                patterns_sort(&made->views[view]);
        }
        sieve_build(&made->sieve, &made->arena, made->views);
        TRY(arena_check(&made->arena, 0, error));
        *matcher = take(made);
        return 0;
}

void matcher_free(struct matcher *matcher)
{
        if (!matcher)
                return;
        for (enum view view = 0; view < VIEW_COUNT; view++)
                buffer_release(&matcher->lists[view]);
        arena_release(&matcher->arena);
        explicit_bzero(matcher, sizeof *matcher);
        free(matcher);
}
