#include "task/placeholders.h"

#include "base/lookup.h"
#include "base/path.h"

static void fill_word(cloche_spec *spec, const char **word, struct alias directory)
{
        const char *below = *word ? path_below(*word, directory.placeholder) : NULL;

        if (below)
                *word = arena_format(&spec->arena, "%s%s", directory.path, below);
}

static void fill_words(cloche_spec *spec, string_list *words, struct alias directory)
{
        list_each (word, words)
                fill_word(spec, word, directory);
}

typedef LIST(const char **) place_list;

/* Where the spec keeps each path of the host that may start with a placeholder. A path may be NULL. */
static place_list list_paths(cloche_spec *spec)
{
        const char **paths[] = { &spec->program,      &spec->workspace, &spec->workdir,
                                 &spec->private_root, &spec->record,    &spec->input_file };
        string_list *lists[] = { &spec->tools,  &spec->reads, &spec->writes,
                                 &spec->inputs, &spec->tmpfs, &spec->devices };
        struct arena *arena = &spec->arena;
        place_list places = { 0 };

        for (size_t i = 0; i < COUNT(paths); i++)
                list_add(arena, &places, paths[i]);
        for (size_t i = 0; i < COUNT(lists); i++)
                list_each (path, lists[i])
                        list_add(arena, &places, path);
        list_each (mask, &spec->masks) {
                list_add(arena, &places, &mask->path);
                list_add(arena, &places, &mask->folder);
        }
        list_each (volume, &spec->volumes)
                list_add(arena, &places, &volume->source);
        list_each (entry, &spec->entries)
                if (entry->kind == ENTRY_ENV_FILE)
                        list_add(arena, &places, &entry->value);
        return places;
}

/* A file that really has such a name may be meant, as in a folder of templates. */
static int check_path(struct arena *arena, const char *path, const char *placeholder, cloche_error *error)
{
        for (const char *at = path; (at = strstr(at, placeholder)); at++) {
                const char *end = strchrnul(at, '/');
                const char *start = arena_copy(arena, (struct bytes){ path, (size_t)(end - path) });
                bool is_filled = *start == '/' && same(start + 1, placeholder);

                if (!is_filled && !look_up(arena, start, &(struct stat){ 0 }))
                        return fail(error,
                                    "cannot use %s: %s must be the whole first part of a path, as in %s/NAME",
                                    path, placeholder, placeholder);
        }
        return 0;
}

int placeholders_check(cloche_spec *spec, cloche_error *error)
{
        const place_list places = list_paths(spec);

        list_each (place, &places) {
                TRY(check_path(&spec->arena, **place ?: "", DATASET_PLACEHOLDER, error));
                TRY(check_path(&spec->arena, **place ?: "", RESULT_PLACEHOLDER, error));
        }
        return 0;
}

void placeholders_fill(cloche_spec *spec, const char *dataset, const char *result)
{
        const place_list places = list_paths(spec);

        /* A spec's paths are absolute, so there a slash comes before the placeholder. */
        list_each (place, &places) {
                fill_word(spec, *place, (struct alias){ dataset, "/" DATASET_PLACEHOLDER });
                fill_word(spec, *place, (struct alias){ result, "/" RESULT_PLACEHOLDER });
        }
        if (!spec->plain)
                return;
        fill_words(spec, &spec->arguments, (struct alias){ dataset, DATASET_PLACEHOLDER });
        fill_words(spec, &spec->arguments, (struct alias){ result, RESULT_PLACEHOLDER });
}
