/* Guards git's config files, and the paths that their settings name. */
#include "plan/git/guard.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/commands.h"
#include "plan/git/credentials.h"
#include "plan/git/repository.h"
#include "plan/view/guards.h"
#include "plan/view/watching.h"

const char *git_expand_home(struct arena *arena, const char *path)
{
        if (*path != '~')
                return path;
        const char *rest = strchrnul(path, '/');
        const char *user = arena_copy(arena, (struct bytes){ path + 1, (size_t)(rest - path - 1) });
        const char *home = *user ? home_in_passwd(arena, SYSTEM_USERS, user) : getenv("HOME");

        return home ? path_join(arena, home, rest) : path;
}

const char *git_in_config_home(struct arena *arena, const char *name)
{
        const char *folder = getenv("XDG_CONFIG_HOME");

        return path_join(arena, folder && *folder ? folder : git_expand_home(arena, "~/.config"), name);
}

const char *git_included_path(struct arena *arena, const char *file, const char *value)
{
        const char *path = git_expand_home(arena, value);

        return *path == '/' ? path : path_join(arena, path_parent(arena, file), path);
}

static void note_path(const struct guard *guard, string_list *paths, const char *spelling)
{
        const char *path = git_expand_home(guard->arena, spelling);

        /* Each costs a look-up in every checkout, so guard_directory refuses more than the limit. */
        if (*path && paths->count <= MAXIMUM_VISITS && !list_has(paths, path))
                list_add(guard->arena, paths, path);
}

static void note_credential_helper(const struct guard *guard, const char *command)
{
        string_list files = files_of_credential_helper(guard->arena, command);

        if (!files.count && strstr(command, "store")) {
                list_add(guard->arena, &files, "~/.git-credentials");
                list_add(guard->arena, &files, git_in_config_home(guard->arena, "git/credentials"));
        }
        list_each (file, &files)
                note_path(guard, &guard->findings->named.credentials, *file);
}

static bool is_given(const struct view *view, const char *path)
{
        return view_grants(view, path, RANK_READ) || view_grants(view, path, RANK_VOLUME);
}

/* Whoever gives a worker a key, or the .ssh that holds it, means it to be used. */
static bool is_given_key(const struct guard *guard, const char *spelling)
{
        struct view *view = &guard->planner->view;
        const char *path = git_expand_home(guard->arena, spelling);
        const char *key = *path == '/' || guard->checkout ? locate_from(view, guard->checkout, path) : NULL;
        const char *folder = key ? path_parent(guard->arena, key) : NULL;

        return key && (is_given(view, key) || (same(path_name(folder), ".ssh") && is_given(view, folder)));
}

static void note_ssh_command(const struct guard *guard, const char *command)
{
        const string_list files = files_of_ssh_command(guard->arena, command);

        list_each (file, &files)
                if (!is_given_key(guard, *file))
                        note_path(guard, &guard->findings->named.credentials, *file);
}

bool git_is_setting(const struct git_setting *setting, const char *section, const char *key)
{
        return strcasecmp(setting->section, section) == 0 && strcasecmp(setting->key, key) == 0 &&
               setting->value;
}

static bool is_include(const struct git_setting *setting)
{
        return git_is_setting(setting, "include", "path") || git_is_setting(setting, "includeif", "path");
}

static void note_named_path(const struct guard *guard, const struct git_setting *setting)
{
        struct git_named *named = &guard->findings->named;

        if (git_is_setting(setting, "credential", "helper"))
                note_credential_helper(guard, setting->value);
        else if (git_is_setting(setting, "core", "sshcommand"))
                note_ssh_command(guard, setting->value);
        else if (git_is_setting(setting, "http", "cookiefile") || git_is_setting(setting, "http", "sslkey"))
                note_path(guard, &named->credentials, setting->value);
        else if (git_is_setting(setting, "core", "hookspath"))
                note_path(guard, &named->hooks, setting->value);
}

static void filter_config(const struct guard *guard, const char *path, const struct git_config *config)
{
        struct view *view = &guard->planner->view;
        const char *addition = guard->is_late ? NULL : settings_for_lfs(guard, path, config);
        const char *clean = addition ? git_config_extended(guard->arena, config, addition)
                                     : git_config_without_credentials(guard->arena, config, !guard->checkout);
        bool may_copy = may_copy_out(config->is_public, config->owner, guard->owner);

        /* The caller's config is shown as it is on request, or as a file of a checkout of dotfiles. */
        if (clean && !guard->checkout &&
            (view_grants(view, path, RANK_READ) || git_has_content(guard->planner, path)))
                return;
        if (clean)
                view_cover(view, path, COVER_CONTENT, may_copy ? clean : "");
}

/* In a running sandbox, the host may be about to make what is missing. */
static void reserve(const struct guard *guard, const char *spelling, mode_t type)
{
        reserve_path(&guard->planner->view, spelling, guard->is_late ? 0 : type);
        if (guard->is_late && type)
                list_add(guard->arena, &guard->planner->git.reserved, { spelling, type });
}

/* For a path from which git takes commands: the worker can change neither it nor a link on the way to it. */
static void protect_obeyed(const struct guard *guard, const char *spelling, mode_t type)
{
        reserve(guard, spelling, type);
        list_add(guard->arena, &guard->planner->git.obeyed, spelling);
}

static struct git_config guard_included(const struct guard *guard, const char *spelling, int depth)
{
        struct arena *arena = guard->arena;

        if (depth && !guard->writable && guard->findings->visited.count <= MAXIMUM_VISITS)
                protect_obeyed(guard, spelling, S_IFREG);
        /* Most do not exist, and one call says so. */
        bool is_absent = !look_up(arena, spelling, &(struct stat){ 0 }) && errno == ENOENT;
        const char *path = is_absent ? NULL : view_locate(&guard->planner->view, spelling);
        const struct watched_file watched = { spelling,
                                              guard->checkout ? WATCHED_CONFIG : WATCHED_CALLERS_CONFIG,
                                              guard->owner, path };

        if (guard->findings->visited.count <= MAXIMUM_VISITS)
                watchlist_add(&guard->planner->view, watched);
        if (!is_first_visit(guard, path))
                return (struct git_config){ 0 };
        struct git_config config = git_config_read(arena, path);
        filter_config(guard, path, &config);
        list_each (setting, &config.settings) {
                note_named_path(guard, setting);
                if (is_include(setting) && depth < MAXIMUM_DEPTH)
                        guard_included(guard, git_included_path(arena, spelling, setting->value), depth + 1);
        }
        return config;
}

struct git_config guard_config(const struct guard *guard, const char *path)
{
        return guard_included(guard, path, 0);
}

/* The settings that GIT_SSH_COMMAND, GIT_CONFIG_COUNT, GIT_CONFIG_KEY_0, GIT_CONFIG_VALUE_0 and so on give
 * the caller's git. */
static void guard_environment(const struct guard *guard)
{
        struct arena *arena = guard->arena;
        const long count = strtol(getenv("GIT_CONFIG_COUNT") ?: "", NULL, 10);

        note_ssh_command(guard, getenv("GIT_SSH_COMMAND") ?: "");
        for (long i = 0; i < count; i++) {
                const char *given = getenv(arena_format(arena, "GIT_CONFIG_KEY_%ld", i));
                const char *value = getenv(arena_format(arena, "GIT_CONFIG_VALUE_%ld", i));

                if (!given || !strchr(given, '.'))
                        return;
                const struct git_setting setting = {
                        .section = arena_copy(arena, (struct bytes){ given, strcspn(given, ".") }),
                        .key = strrchr(given, '.') + 1,
                        .value = value,
                };
                note_named_path(guard, &setting);
                if (is_include(&setting) && *git_expand_home(arena, value) == '/')
                        guard_config(guard, git_expand_home(arena, value));
        }
}

void guard_callers_config(struct planner *planner, bool has_grants)
{
        struct arena *arena = planner->arena;
        struct findings findings = { 0 };
        struct guard guard = { planner, arena, .owner = geteuid(), .writable = true, .findings = &findings };
        const char *paths[] = { "/etc/gitconfig", getenv("GIT_CONFIG_SYSTEM"), getenv("GIT_CONFIG_GLOBAL"),
                                git_expand_home(arena, "~/.gitconfig"),
                                git_in_config_home(arena, "git/config") };

        for (size_t i = 0; i < (has_grants ? COUNT(paths) : 1); i++)
                if (paths[i] && *paths[i] == '/')
                        guard_config(&guard, paths[i]);
        if (has_grants)
                guard_environment(&guard);
        planner->git.named_by_caller = findings.named;
        cover_named(&guard, &findings.named, NULL);
}

/* A hook that is a link runs its target, which may lie anywhere. */
static void protect_linked_hooks(const struct guard *guard, const char *folder)
{
        scoped_dir DIR *listing = opendir(folder);

        for (struct dirent *entry; listing && (entry = next_entry(guard->arena, listing));)
                if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
                        protect_obeyed(guard, path_join(guard->arena, folder, entry->d_name), S_IFREG);
}

void protect_own_hooks(const struct guard *guard, const char *repository)
{
        const char *hooks = path_join(guard->arena, repository, "hooks");
        struct stat status;

        if (guard->writable || !look_at(guard->arena, hooks, &status))
                return;
        if (S_ISLNK(status.st_mode))
                protect_obeyed(guard, hooks, S_IFDIR);
        protect_linked_hooks(guard, hooks);
}

/* Husky's hooks lie in .husky/_, and only call the scripts of the same name in .husky. */
static const char *holder_of_hooks(struct arena *arena, const char *path)
{
        return ends_with(path, "/_") ? arena_copy(arena, (struct bytes){ path, strlen(path) - strlen("/_") })
                                     : path;
}

static bool is_written(struct view *view, const char *folder, const char *path)
{
        return view_grants(view, locate_from(view, folder, path) ?: "", RANK_WRITE);
}

static bool has_written_path(const struct guard *guard, const string_list *paths)
{
        struct view *view = &guard->planner->view;

        list_each (path, paths)
                if (is_written(view, guard->checkout, *path) ||
                    is_written(view, guard->checkout, holder_of_hooks(guard->arena, *path)))
                        return true;
        return false;
}

bool worker_chooses_what_git_runs(const struct guard *guard, const char *repository)
{
        return is_written(&guard->planner->view, repository, "hooks") ||
               has_written_path(guard, &guard->findings->visited) ||
               has_written_path(guard, &guard->findings->named.hooks) ||
               has_written_path(guard, &guard->planner->git.named_by_caller.hooks);
}

/* NULL if the path is not of the kind that cover_named takes this time. */
static const char *full_path(struct arena *arena, const char *checkout, const char *path)
{
        if (*path == '/')
                return checkout ? NULL : path;
        return checkout ? path_join(arena, checkout, path) : NULL;
}

/* A setting may name /dev/null, or a folder if it has a variable that is not set. */
static void mask_store(struct view *view, const char *path)
{
        const char *file = locate_from(view, NULL, path);
        struct stat status;

        if (!file && path)
                watchlist_add(view, (struct watched_file){ path, .kind = WATCHED_STORE });
        else if (file && !view_grants(view, file, RANK_READ) && look_up(view->arena, file, &status) &&
                 !S_ISDIR(status.st_mode) && !S_ISCHR(status.st_mode))
                view_cover(view, file, COVER_MASK, NULL);
}

void git_judge_again(struct planner *planner, const struct watched_file *file)
{
        struct arena *arena = planner->arena;
        struct findings findings = { 0 };
        /* A relative path in the config starts at the checkout. */
        const char *repository = strstr(file->path, "/.git/") ?: path_name(file->path) - 1;
        const char *checkout =
                arena_copy(arena, (struct bytes){ file->path, (size_t)(repository - file->path) });
        const struct guard guard = { planner,
                                     arena,
                                     .checkout = file->kind == WATCHED_CALLERS_CONFIG ? NULL : checkout,
                                     .owner = file->owner,
                                     .writable = true,
                                     .findings = &findings,
                                     .is_late = true };

        if (file->kind == WATCHED_STORE)
                mask_store(&planner->view, file->path);
        else if (file->kind == WATCHED_LOG)
                filter_log(&guard, file->path);
        else
                guard_config(&guard, file->path);
        list_each (path, &findings.named.credentials) {
                const char *store = **path == '/' ? *path : full_path(arena, guard.checkout, *path);

                if (store)
                        watchlist_add(&planner->view, (struct watched_file){ store, .kind = WATCHED_STORE });
        }
}

void cover_named(const struct guard *guard, const struct git_named *named, const char *checkout)
{
        struct view *view = &guard->planner->view;

        list_each (path, &named->credentials)
                mask_store(view, full_path(guard->arena, checkout, *path));
        list_each (path, &named->hooks) {
                const char *hooks = full_path(guard->arena, checkout, holder_of_hooks(guard->arena, *path));

                if (hooks && guard->writable) {
                        /* A build must be able to delete a checkout that it has made. */
                        reserve(guard, hooks, checkout ? 0 : S_IFDIR);
                } else if (hooks) {
                        protect_obeyed(guard, hooks, S_IFDIR);
                        protect_linked_hooks(guard, hooks);
                }
        }
}
