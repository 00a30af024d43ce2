#include "plan/git/author.h"

#include <fnmatch.h>

#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/guard.h"
#include "plan/git/repository.h"

struct reading {
        struct arena *arena;
        struct git_location location; /* of the workspace's repository; all NULL without one */
        struct git_config local;
        size_t files;
        struct git_person user, author, committer;
};

/* Finds the workspace's repository as git would. A `gitdir:` file counts only if the repository names the
 * checkout as its own. */
static struct git_location locate_repository(struct planner *planner)
{
        struct arena *arena = planner->arena;
        struct stat entry;

        for (const char *top = planner->plan->workspace; top && !same(top, "/");
             top = path_parent(arena, top))
                if (look_at(arena, path_join(arena, top, ".git"), &entry)) {
                        struct git_location found = git_locate(&planner->view, top, &entry);

                        return S_ISDIR(entry.st_mode) || found.vouches ? found : (struct git_location){ 0 };
                }
        return (struct git_location){ 0 };
}

/* A pattern that ends in a slash stands for all below. Unlike git's, a single star may cross a slash. */
static bool matches(struct arena *arena, const char *pattern, const char *text, int flags)
{
        return text && fnmatch(arena_format(arena, "%s%s", pattern, ends_with(pattern, "/") ? "*" : ""), text,
                               flags) == 0;
}

static bool matches_repository(const struct reading *reading, const char *pattern, const char *file,
                               int flags)
{
        struct arena *arena = reading->arena;

        /* The repository's path is canonical, so the part that stands for a folder must be too. */
        if (after(pattern, "~/") || after(pattern, "./")) {
                const char *folder = *pattern == '~' ? git_expand_home(arena, "~") : path_parent(arena, file);

                pattern = arena_format(arena, "%s%s", path_canonical(arena, folder) ?: folder, pattern + 1);
        } else if (*pattern != '/') {
                pattern = arena_format(arena, "*/%s", after(pattern, "**/") ?: pattern);
        }
        return matches(arena, pattern, reading->location.directory, flags);
}

static bool has_remote(const struct reading *reading, const char *pattern)
{
        list_each (setting, &reading->local.settings)
                if (git_is_setting(setting, "remote", "url") && fnmatch(pattern, setting->value, 0) == 0)
                        return true;
        return false;
}

static bool is_on_branch(const struct reading *reading, const char *pattern)
{
        char head[512];

        read_start(reading->arena, path_join(reading->arena, reading->location.directory, "HEAD"), head,
                   sizeof head);
        head[strcspn(head, "\r\n")] = '\0';
        return matches(reading->arena, pattern, after(head, "ref: refs/heads/"), 0);
}

static bool holds(const struct reading *reading, const char *condition, const char *file)
{
        const char *pattern;

        if (!condition || !reading->location.directory)
                return false;
        if ((pattern = after(condition, "gitdir:")))
                return matches_repository(reading, pattern, file, 0);
        if ((pattern = after(condition, "gitdir/i:")))
                return matches_repository(reading, pattern, file, FNM_CASEFOLD);
        if ((pattern = after(condition, "hasconfig:remote.*.url:")))
                return has_remote(reading, pattern);
        return (pattern = after(condition, "onbranch:")) && is_on_branch(reading, pattern);
}

static void note_person(struct git_person *person, const char *section, const struct git_setting *setting)
{
        if (setting->subsection)
                return;
        if (git_is_setting(setting, section, "name"))
                person->name = *setting->value ? setting->value : NULL;
        if (git_is_setting(setting, section, "email"))
                person->email = *setting->value ? setting->value : NULL;
}

static void read_config(struct reading *reading, const char *file, int depth)
{
        if (depth > MAXIMUM_DEPTH || ++reading->files > MAXIMUM_VISITS)
                return;
        const struct git_config config = git_config_read(reading->arena, file);

        list_each (setting, &config.settings) {
                note_person(&reading->user, "user", setting);
                note_person(&reading->author, "author", setting);
                note_person(&reading->committer, "committer", setting);
                if (git_is_setting(setting, "include", "path") ||
                    (git_is_setting(setting, "includeif", "path") &&
                     holds(reading, setting->subsection, file)))
                        read_config(reading, git_included_path(reading->arena, file, setting->value),
                                    depth + 1);
        }
}

static struct git_person or_user(struct git_person person, struct git_person user)
{
        return (struct git_person){ person.name ?: user.name, person.email ?: user.email };
}

struct git_people git_find_people(struct planner *planner)
{
        struct arena *arena = planner->arena;
        struct reading reading = { arena, .location = locate_repository(planner) };
        const char *repository = reading.location.repository, *global = getenv("GIT_CONFIG_GLOBAL");
        const char *local = repository ? path_join(arena, repository, "config") : NULL;
        const char *files[] = { getenv("GIT_CONFIG_SYSTEM") ?: "/etc/gitconfig",
                                global ? NULL : git_in_config_home(arena, "git/config"),
                                global ?: git_expand_home(arena, "~/.gitconfig"), local };

        if (local)
                reading.local = git_config_read(arena, local);
        for (size_t i = 0; i < COUNT(files); i++)
                if (files[i] && *files[i] == '/')
                        read_config(&reading, files[i], 0);
        return (struct git_people){ or_user(reading.author, reading.user),
                                    or_user(reading.committer, reading.user) };
}
