#include "lookout/ways.h"

#include "base/path.h"
#include "lookout/table.h"
#include "plan/view/view.h"

const char *locate_entry(struct arena *arena, const char *path)
{
        const char *folder = path_parent(arena, path), *canonical = path_canonical(arena, folder);

        if (!canonical && !same(folder, "/") && !arena->exhausted)
                canonical = locate_entry(arena, folder);
        return path_join(arena, canonical ?: "/", path_name(path));
}

void ways_add(struct sentry *sentry, const char *folder)
{
        struct arena *round = &sentry->round;

        for (; !same(folder, "/") && !round->exhausted; folder = path_parent(round, folder)) {
                table_put_text(round, &sentry->folders_on_way, folder, "");
                if (access(folder, F_OK) == 0)
                        break;
        }
        if (!changes_has_folder(&sentry->changes, folder))
                table_put_text(round, &sentry->folders_to_watch, folder, "");
}

void ways_follow_links(struct sentry *sentry, const char *path)
{
        struct arena *round = &sentry->round;
        struct view view = { .arena = round };
        const char *end = view_locate(&view, path) ?: locate_entry(round, view.dead_end);

        if (view.followed.count)
                list_add(round, &view.followed, end);
        list_each (step, &view.followed) {
                if (same(*step, path))
                        continue;
                table_put_inner(round, &sentry->linked_paths, *step, path, "");
                ways_add(sentry, path_parent(round, *step));
        }
}

string_list ways_take_linked(struct sentry *sentry, const char *path)
{
        const string_list paths = table_keys(&sentry->round, json_object_get(sentry->linked_paths, path));

        json_object_del(sentry->linked_paths, path);
        return paths;
}

void ways_watch(struct sentry *sentry)
{
        const string_list folders = table_keys(&sentry->round, sentry->folders_to_watch);

        json_object_clear(sentry->folders_to_watch);
        list_each (folder, &folders) {
                if (!changes_has_folder(&sentry->changes, *folder))
                        changes_catch_up(&sentry->changes, *folder);
                /* It may have gone before it got its watch. */
                if (access(*folder, F_OK) < 0 && errno == ENOENT)
                        ways_add(sentry, *folder);
        }
}
