/* The one place where bound secrets and guessed values become a matcher. */
#include "redact/redact.h"

enum {
        LONGEST_HOST_NAME = 253,
};

typedef LIST(struct bytes) value_list;

/* As a terminal writes it. A longer secret has this among its encoded forms. */
static void add_with_returns(struct arena *arena, value_list *values, struct bytes value)
{
        char *converted = arena_allocate(arena, 2 * value.size);
        size_t size = 0;

        for (size_t i = 0; converted && i < value.size; i++) {
                if (value.data[i] == '\n')
                        converted[size++] = '\r';
                converted[size++] = value.data[i];
        }
        list_add(arena, values, { converted, size });
}

static void add_lowered(struct arena *arena, value_list *values, struct bytes value)
{
        char *lowered = arena_allocate(arena, value.size);

        for (size_t i = 0; lowered && i < value.size; i++)
                lowered[i] = (char)(value.data[i] >= 'A' && value.data[i] <= 'Z' ? value.data[i] | 0x20
                                                                                 : value.data[i]);
        if (lowered && memcmp(lowered, value.data, value.size) != 0)
                list_add(arena, values, { lowered, value.size });
}

static void add_value(struct arena *arena, value_list *values, struct bytes value, bool in_host_names)
{
        bool is_short = value.size < SHORTEST_DISTINCT_SECRET;

        list_add(arena, values, value);
        if (is_short && memchr(value.data, '\n', value.size))
                add_with_returns(arena, values, value);
        if (!is_short && in_host_names && value.size <= LONGEST_HOST_NAME)
                add_lowered(arena, values, value);
}

int matcher_of(struct matcher_sources sources, struct matcher **matcher, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        value_list values = { 0 };

        *matcher = NULL;
        list_each (guess, &sources.guessed)
                add_value(&arena, &values, guess->value, sources.in_host_names);
        for (size_t i = 0; i < cloche_secrets_count(sources.bound); i++)
                if (secrets_at(sources.bound, i)->value.size >= sources.shortest_bound)
                        add_value(&arena, &values, secrets_at(sources.bound, i)->value,
                                  sources.in_host_names);
        TRY(arena_check(&arena, 0, error));
        return matcher_create(values.items, values.count, matcher, error);
}
