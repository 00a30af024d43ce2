/* Presets: launch files with a name, from the user's folder or from those that come with Cloche. */
#include <limits.h>

#include "base/file.h"
#include "base/lookup.h"
#include "base/path.h"
#include "base/places.h"
#include "base/process.h"
#include "base/suggest.h"
#include "spec/apply.h"
#include "spec/launch_file.h"

#define SUFFIX ".json"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

enum {
        LONGEST_NAME = 64,
        DEEPEST_NESTING = 16,
};

/* A preset that is being applied, and the one that named it. */
struct preset_chain {
        const char *name;
        int depth;
        const struct preset_chain *outer;
};

static bool is_preset_name(const char *name)
{
        return *name && *name != '.' && !name[strspn(name, NAME_CHARACTERS)] && strlen(name) <= LONGEST_NAME;
}

static const char *shipped_folder(struct arena *arena)
{
        char path[PATH_MAX];

        return locate_beside("presets", path) ? arena_string(arena, path) : PRESET_DIRECTORY;
}

/* NULL if the folder surely has none. One that cannot be looked at is not passed over for another. */
static const char *find_in(struct arena *arena, const char *folder, const char *name)
{
        const char *path = folder ? arena_format(arena, "%s/%s" SUFFIX, folder, name) : NULL;
        struct stat status;

        if (!path || lstat(path, &status) == 0)
                return path;
        /* After `su`, HOME may still be another user's. */
        bool is_anothers = errno == EACCES && access(folder, F_OK) < 0;
        return errno == ENOENT || errno == ENOTDIR || is_anothers ? NULL : path;
}

static string_list list_names(struct arena *arena)
{
        const char *folders[] = { shipped_folder(arena), place_for_presets(arena) };
        string_list names = { 0 };

        for (size_t i = 0; i < COUNT(folders) && folders[i]; i++) {
                scoped_dir DIR *listing = opendir(folders[i]);

                for (struct dirent *file; looked_up(arena, listing) && (file = next_entry(arena, listing));) {
                        if (!ends_with(file->d_name, SUFFIX))
                                continue;
                        const char *name = arena_copy(
                                arena, (struct bytes){ file->d_name, strlen(file->d_name) - strlen(SUFFIX) });
                        if (is_preset_name(name))
                                list_add(arena, &names, name);
                }
        }
        list_sort_unique(&names);
        return names;
}

static int fail_for_unknown(struct arena *arena, const char *name, cloche_error *error)
{
        struct suggestion best = { .typed = bytes_of(name) };
        string_list names = list_names(arena);

        list_each (known, &names)
                suggestion_consider(&best, *known);
        error_set(error, 0, "there is no preset %s", name);
        return best.name ? fail_advising(error, "did you mean %s?", best.name)
                         : fail_advising(error, "`cloche presets` lists them");
}

int apply_preset(const struct assignment *assignment, cloche_error *error)
{
        cloche_spec *spec = assignment->spec;
        struct arena *arena = &spec->values;
        const struct preset_chain *outer = spec->preset_in_progress;
        struct preset_chain link = { assignment->value, .depth = outer ? outer->depth + 1 : 1, outer };

        if (!is_preset_name(link.name))
                return fail(error, "expected one preset's name; a launch file's path goes to --spec");
        if (link.depth > DEEPEST_NESTING)
                return fail(error, "presets are nested more than %d deep", DEEPEST_NESTING);

        /* A preset of the user's that names itself builds on the shipped one that it replaces. */
        bool builds_on_shipped = outer && same(outer->name, link.name);
        const char *path = builds_on_shipped ? NULL : find_in(arena, place_for_presets(arena), link.name);
        if (!path && !(path = find_in(arena, shipped_folder(arena), link.name)))
                return builds_on_shipped ? fail(error, "%s names itself, but no shipped preset has that name",
                                                link.name)
                                         : fail_for_unknown(arena, link.name, error);
        /* Each applies once, so two presets can both build on a third. */
        if (list_has(&spec->presets, path))
                return 0;
        list_add(arena, &spec->presets, path);

        spec->preset_in_progress = &link;
        int result = launch_file_apply(spec, path, error);
        spec->preset_in_progress = outer;
        return result;
}

/* NULL when memory runs out. A damaged preset is listed too, and using it says what is wrong. */
static json_t *describe_preset(struct arena *arena, const char *name)
{
        const char *own = find_in(arena, place_for_presets(arena), name);
        const char *path = own ?: find_in(arena, shipped_folder(arena), name) ?: "";
        scoped_buffer struct buffer text = { 0 };
        scoped_json json_t *launch = NULL;
        char printable[PATH_MAX];
        cloche_error ignored;
        struct stat status;

        if (look_up(arena, path, &status) && S_ISREG(status.st_mode) &&
            read_file(path, SPEC_SIZE_LIMIT, &text, &ignored) == 0)
                json_parse(buffer_bytes(&text), path, 0, &launch, &ignored);
        text_printable(bytes_of(path), printable, sizeof printable);
        // clang-format off
        return json_pack("{ss ss sb ss?}",
                "name", name,
                "path", printable,
                "shipped", !own,
                "description", json_string_value(json_object_get(launch, "description")));
        // clang-format on
}

int cloche_preset_list(char **json, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_json json_t *presets = json_array();
        string_list names = list_names(&arena);

        list_each (name, &names)
                arena.exhausted |= json_array_append_new(presets, describe_preset(&arena, *name)) < 0;
        TRY(arena_check(&arena, 0, error));
        return json_export(presets, JSON_INDENT(2), json, error);
}
