/* Masks the dot entries of the caller's home. They hold keys, and code that the caller's programs run. */
#include "plan/view/guards.h"

#include <pwd.h>
#include <stdio.h>

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/steps.h"
#include "plan/view/watching.h"

DEFINE_SCOPED(FILE *, fclose)

/* Reads the file itself, because getpwuid loads libraries that a static program cannot use. */
static struct passwd find_in_passwd(struct arena *arena, const char *users, const char *user)
{
        scoped_buffer struct buffer text = { 0 };
        struct passwd entry, *found;
        const uid_t own = geteuid();
        char line[4096];

        /* The file is parsed in memory, since libc would otherwise make a system call for each line. */
        if (!looked_up(arena, read_file(users, 64 * MIB, &text, NULL) == 0) || !text.size)
                return (struct passwd){ 0 };
        scoped(fclose_pointer) FILE *file = fmemopen(text.data, text.size, "r");
        looked_up(arena, file);
        while (file && fgetpwent_r(file, &entry, line, sizeof line, &found) == 0)
                if (user ? same(entry.pw_name, user) : entry.pw_uid == own)
                        return (struct passwd){ .pw_name = (char *)arena_string(arena, entry.pw_name),
                                                .pw_dir = (char *)arena_string(arena, entry.pw_dir) };
        return (struct passwd){ 0 };
}

const char *home_in_passwd(struct arena *arena, const char *users, const char *user)
{
        return find_in_passwd(arena, users, user).pw_dir;
}

const char *name_in_passwd(struct arena *arena)
{
        return find_in_passwd(arena, SYSTEM_USERS, NULL).pw_name;
}

const char *find_home(struct planner *planner)
{
        const char *home = getenv("HOME");

        if (!home || *home != '/')
                home = home_in_passwd(planner->arena, SYSTEM_USERS, NULL);
        return home && *home == '/' ? path_canonical(planner->arena, home) : NULL;
}

/* One name of the home, and the granted directory that holds it. */
struct home {
        const char *path, *shown;
};

static int mask_entries(struct planner *planner, const char *directory, const struct home *home,
                        cloche_error *error);

static int mask_entry(struct planner *planner, const char *entry, const struct home *home,
                      cloche_error *error)
{
        struct view *view = &planner->view;
        const char *target = view_locate(view, entry), *path = NULL;
        const string_list names = target ? names_in_view(view, target) : (string_list){ 0 };
        bool is_tool = false;
        struct stat status;

        /* An entry that is a link is masked at its target. A target outside the grant, such as /dev/null,
         * is left alone, and so is the home itself. */
        list_each (name, &names) {
                if (view_names(view, *name) || path_below(home->path, *name))
                        return 0;
                is_tool |= view_grants(view, *name, RANK_TOOL);
                if (!path && path_below(*name, home->shown))
                        path = *name;
        }
        if (!path || !look_up(planner->arena, path, &status))
                return 0;
        if (is_tool)
                view_cover(view, path, COVER_READ_ONLY, NULL);
        else if (S_ISDIR(status.st_mode) && same(path, entry) && git_tracks_below(planner, path))
                return mask_entries(planner, path, home, error);
        else if (!S_ISREG(status.st_mode) || !git_tracks(planner, path))
                hide_by_default(planner, path, NULL);
        return 0;
}

static int mask_entries(struct planner *planner, const char *directory, const struct home *home,
                        cloche_error *error)
{
        bool is_home = same(directory, home->path);
        scoped_dir DIR *listing = NULL;

        TRY(view_search(&planner->view, directory, &listing, error));
        watchlist_add_glob(&planner->view, directory, is_home ? ".*" : "*");
        list_add(planner->arena, &planner->view.watchlist.spared,
                 path_join(planner->arena, directory, ".git"));
        for (struct dirent *entry; listing && (entry = next_entry(planner->arena, listing));) {
                const char *name = entry->d_name, *path = path_join(planner->arena, directory, name);

                /* Below a dot folder, every entry counts. A .git has guards of its own. */
                bool is_private = !is_home || *name == '.';

                if (!is_private || same(name, ".") || same(name, "..") || same(name, ".git"))
                        continue;
                list_add(planner->arena, &planner->view.watchlist.spared, path);
                TRY(mask_entry(planner, path, home, error));
        }
        return 0;
}

bool holds_home(struct planner *planner, const char *folder)
{
        if (!planner->home)
                return false;

        const string_list names =
                host_names(&planner->view.host_mounts, planner->arena, planner->home, ALL_NAMES);
        list_each (name, &names)
                if (path_below(*name, folder))
                        return true;
        return false;
}

int mask_home(struct planner *planner, cloche_error *error)
{
        if (!planner->home)
                return 0;

        const string_list names = names_in_view(&planner->view, planner->home);
        list_each (name, &names) {
                const struct rule *bind = bind_holding(&planner->view, *name);

                if (bind)
                        TRY(mask_entries(planner, *name, &(struct home){ *name, bind->source }, error));
        }
        return 0;
}
