/* Copying a spec: for a caller, and to leave behind the values that later ones have replaced. */
#include "spec/spec.h"

/* A spec whose values take less is never moved. */
#define COMPACTION_FLOOR ((size_t)64 * 1024)

#define copy_items(arena, list)                                \
        do {                                                   \
                typeof(*(list)) original = *(list);            \
                *(list) = (typeof(*(list))){ 0 };              \
                list_each (original_item, &original)           \
                        list_add(arena, list, *original_item); \
        } while (0)

static void copy_text(struct arena *arena, const char **text)
{
        if (*text)
                *text = arena_string(arena, *text);
}

static void copy_texts(struct arena *arena, cloche_spec *spec)
{
        const char **texts[] = { &spec->program,     &spec->program_folder, &spec->workspace,
                                 &spec->workdir,     &spec->private_root,   &spec->image,
                                 &spec->cpus,        &spec->record,         &spec->exec.wrapper,
                                 &spec->exec.killer, &spec->option_folder,  &spec->state,
                                 &spec->stage,       &spec->commit,         &spec->input_file };
        string_list *lists[] = { &spec->arguments,       &spec->public_names,
                                 &spec->tools,           &spec->reads,
                                 &spec->writes,          &spec->inputs,
                                 &spec->tmpfs,           &spec->devices,
                                 &spec->allowed_hosts,   &spec->allowed_ports,
                                 &spec->injections,      &spec->publications,
                                 &spec->relays,          &spec->outputs,
                                 &spec->hidden,          &spec->secret_files,
                                 &spec->launch_files,    &spec->destinations,
                                 &spec->plain_entries,   &spec->foreign_secret_files,
                                 &spec->seeds,           &spec->presets,
                                 &spec->optional_relays, &spec->inherited,
                                 &spec->quiet_hosts };

        for (size_t i = 0; i < COUNT(texts); i++)
                copy_text(arena, texts[i]);
        for (size_t i = 0; i < COUNT(lists); i++) {
                copy_items(arena, lists[i]);
                list_each (item, lists[i])
                        copy_text(arena, item);
        }
}

static void copy_paths(struct arena *arena, cloche_spec *spec)
{
        copy_items(arena, &spec->masks);
        list_each (mask, &spec->masks) {
                copy_text(arena, &mask->path);
                copy_text(arena, &mask->folder);
                copy_text(arena, &mask->glob);
        }
        copy_items(arena, &spec->volumes);
        list_each (volume, &spec->volumes) {
                copy_text(arena, &volume->source);
                copy_text(arena, &volume->target);
        }
        copy_items(arena, &spec->sources);
        list_each (source, &spec->sources)
                *source = source_copy(arena, *source);
        copy_items(arena, &spec->aliases);
        list_each (alias, &spec->aliases) {
                copy_text(arena, &alias->path);
                copy_text(arena, &alias->placeholder);
        }
}

/* Makes a shallow copy deep. If memory runs out, it releases what it took and leaves `spec` unusable. */
static bool own_values(cloche_spec *spec)
{
        struct arena *arena = &spec->values;

        *arena = (struct arena){ 0 };
        copy_texts(arena, spec);
        copy_paths(arena, spec);
        if (spec->host.input.size)
                spec->host.input.data = arena_copy(arena, spec->host.input);
        copy_items(arena, &spec->entries);
        list_each (entry, &spec->entries) {
                copy_text(arena, &entry->name);
                copy_text(arena, &entry->value);
        }
        spec->compacted_size = arena->size;
        if (!arena->exhausted)
                return true;
        arena_release(arena);
        return false;
}

cloche_spec *cloche_spec_copy(const cloche_spec *spec)
{
        cloche_spec *copy = malloc(sizeof *copy);

        if (!copy)
                return NULL;
        *copy = *spec;
        /* If the original lost a setting to a shortage, the copy must not launch either. */
        copy->arena = (struct arena){ .exhausted = spec->arena.exhausted, .trouble = spec->arena.trouble };
        if (own_values(copy))
                return copy;
        free(copy);
        return NULL;
}

/* Without the memory for it, the spec stays where it is. */
static void compact(cloche_spec *spec)
{
        spec_drop_replaced_entries(spec);

        cloche_spec moved = *spec;
        if (!own_values(&moved))
                return;
        arena_release(&spec->values);
        *spec = moved;
}

int spec_finish_change(cloche_spec *spec, int result, cloche_error *error)
{
        /* Planning looks for a shortage in `arena` alone. */
        spec->arena.exhausted |= spec->values.exhausted;
        spec->arena.trouble = spec->arena.trouble ?: spec->values.trouble;
        /* Only when the size has doubled, so that the cost stays linear. */
        if (spec->values.size > COMPACTION_FLOOR + 2 * spec->compacted_size)
                compact(spec);
        return arena_check(&spec->arena, result, error);
}
