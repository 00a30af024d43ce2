/* Jansson's objects as tables whose keys and texts are any bytes. A table starts as NULL. The arena remembers
 * if memory runs out. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

/* Takes `value`. */
static inline void table_put(struct arena *arena, json_t **table, const char *key, json_t *value)
{
        *table = *table ?: json_object();
        arena->exhausted |= json_object_set_new_nocheck(*table, key, value) < 0;
}

static inline void table_put_text(struct arena *arena, json_t **table, const char *key, const char *text)
{
        table_put(arena, table, key, json_string_nocheck(text));
}

/* For a table of tables. */
static inline void table_put_inner(struct arena *arena, json_t **table, const char *key,
                                   const char *inner_key, const char *text)
{
        json_t *inner = json_incref(json_object_get(*table, key));

        table_put_text(arena, &inner, inner_key, text);
        table_put(arena, table, key, inner);
}

/* NULL if the key is not there. */
static inline const char *table_text(const json_t *table, const char *key)
{
        return json_string_value(json_object_get(table, key));
}

/* Copies, so that the table may change while they are used. */
static inline string_list table_keys(struct arena *arena, json_t *table)
{
        string_list keys = { 0 };

        for (void *entry = json_object_iter(table); entry; entry = json_object_iter_next(table, entry))
                list_add(arena, &keys, arena_string(arena, json_object_iter_key(entry)));
        return keys;
}
