#include "task/placeholders.h"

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

static void fill_paths(cloche_spec *spec, struct alias directory)
{
        const char **paths[] = { &spec->program,      &spec->workspace, &spec->workdir,
                                 &spec->private_root, &spec->record,    &spec->input_file };
        string_list *lists[] = { &spec->tools,  &spec->reads, &spec->writes,
                                 &spec->inputs, &spec->tmpfs, &spec->devices };

        for (size_t i = 0; i < COUNT(paths); i++)
                fill_word(spec, paths[i], directory);
        for (size_t i = 0; i < COUNT(lists); i++)
                fill_words(spec, lists[i], directory);
        list_each (mask, &spec->masks) {
                fill_word(spec, &mask->path, directory);
                fill_word(spec, &mask->folder, directory);
        }
        list_each (volume, &spec->volumes)
                fill_word(spec, &volume->source, directory);
        list_each (entry, &spec->entries)
                if (entry->kind == ENTRY_ENV_FILE)
                        fill_word(spec, &entry->value, directory);
}

void placeholders_fill(cloche_spec *spec, const char *dataset, const char *result)
{
        /* A spec's paths are absolute, so there a slash comes before the placeholder. */
        fill_paths(spec, (struct alias){ dataset, "/" DATASET_PLACEHOLDER });
        fill_paths(spec, (struct alias){ result, "/" RESULT_PLACEHOLDER });
        if (!spec->plain)
                return;
        fill_words(spec, &spec->arguments, (struct alias){ dataset, DATASET_PLACEHOLDER });
        fill_words(spec, &spec->arguments, (struct alias){ result, RESULT_PLACEHOLDER });
}
