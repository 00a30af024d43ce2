#include "review/ignore.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/file.h"
#include "base/path.h"
#include "base/span.h"
#include "base/untrusted.h"
#include "base/words.h"
#include "plan/git/config.h"
#include "plan/git/index.h"
#include "stage/staged_index.h"

#define RULES_LIMIT (100 * MIB)
#define ANY_DEPTH "**"

struct ignore_rule {
        string_list components;
        bool is_anchored, lifts, is_for_folders;
};

struct checkout {
        const char *top, *directory;
        struct arena *arena;
        struct index_file *index;
        git_entry_list entries; /* in place of it, if it is split in two */
        bool is_opened;
};

struct ignore_scope {
        const struct ignore_scope *parent;
        const char *folder;
        struct checkout *checkout;
        LIST(struct ignore_rule) rules;
};

static struct bytes without_trailing_spaces(struct bytes line)
{
        size_t kept = 0;

        line.size -= line.size && line.data[line.size - 1] == '\r';
        for (size_t at = 0; at < line.size; at++) {
                if (line.data[at] == ' ')
                        continue;
                at += line.data[at] == '\\' && at + 1 < line.size;
                kept = at + 1;
        }
        return (struct bytes){ line.data, kept };
}

static void add_rule(struct arena *arena, struct ignore_scope *scope, const char *line)
{
        const char *pattern = arena_copy(arena, without_trailing_spaces(bytes_of(line)));
        struct ignore_rule rule = { .lifts = *pattern == '!', .is_for_folders = ends_with(pattern, "/") };

        pattern += rule.lifts;
        rule.components = split_words(arena, pattern, "/");
        rule.is_anchored = *pattern == '/' || rule.components.count > 1;
        if (*line == '#' || !rule.components.count)
                return;
        /* "a/" and two stars is all inside a, and not a itself. */
        if (rule.is_anchored && same(rule.components.items[rule.components.count - 1], ANY_DEPTH))
                list_add(arena, &rule.components, &*"*");
        list_add(arena, &scope->rules, rule);
}

static void add_rules(struct arena *arena, struct ignore_scope *scope, const char *path)
{
        scoped_fd int file = path ? open_regular(arena, path, &(struct stat){ 0 }) : -1;
        scoped_buffer struct buffer text = { 0 };

        if (file < 0 || !looked_up(arena, read_stream(file, path, RULES_LIMIT, &text, NULL) == 0))
                return;
        string_list lines = split_words(arena, without_bom(buffer_bytes(&text)).data, "\n");
        list_each (line, &lines)
                add_rule(arena, scope, *line);
}

static const char *in_home(struct arena *arena, const char *path)
{
        return getenv("HOME") ? path_join(arena, getenv("HOME"), path) : NULL;
}

static const char *users_rules(struct arena *arena, const char *repository)
{
        const char *own = getenv("XDG_CONFIG_HOME"), *folder = own && *own ? own : in_home(arena, ".config");
        const char *global = getenv("GIT_CONFIG_GLOBAL");
        const char *found = folder ? path_join(arena, folder, "git/ignore") : NULL;
        const char *const configs[] = {
                "/etc/gitconfig",
                folder && !global ? path_join(arena, folder, "git/config") : NULL,
                global ?: in_home(arena, ".gitconfig"),
                path_join(arena, repository, "config"),
        };

        for (size_t i = 0; i < COUNT(configs); i++) {
                struct git_config config =
                        configs[i] ? git_config_read(arena, configs[i]) : (struct git_config){ 0 };

                found = git_config_value(&config, "core", "excludesfile") ?: found;
        }
        return found && after(found, "~/") ? in_home(arena, found + 2) : found;
}

/* The rules of a folder above do not reach into another checkout. */
static void start_checkout(struct arena *arena, struct ignore_scope *scope, const char *entry)
{
        const char *directory = git_pointer(arena, entry, "gitdir: ") ?: entry;
        const char *repository = repository_common(arena, directory);

        scope->parent = NULL;
        if ((scope->checkout = arena_allocate(arena, sizeof *scope->checkout)))
                *scope->checkout = (struct checkout){ scope->folder, directory, .arena = arena };
        add_rules(arena, scope, users_rules(arena, repository));
        add_rules(arena, scope, path_join(arena, repository, "info/exclude"));
}

static bool is_checkout(struct arena *arena, const char *folder)
{
        return look_at(arena, path_join(arena, folder, ".git"), &(struct stat){ 0 });
}

struct ignore_scope *ignore_enter(struct arena *arena, struct ignore_scope *parent, const char *folder)
{
        struct ignore_scope *scope = arena_allocate(arena, sizeof *scope);
        const char *own = path_join(arena, folder, ".gitignore");
        struct stat status;

        if (!scope)
                return NULL;
        *scope = (struct ignore_scope){ parent, folder, .checkout = parent ? parent->checkout : NULL };
        if (is_checkout(arena, folder))
                start_checkout(arena, scope, path_join(arena, folder, ".git"));
        if (look_at(arena, own, &status) && S_ISREG(status.st_mode))
                add_rules(arena, scope, own);
        return scope;
}

/* If the checkout around the workspace ignores the workspace as a whole, its rules do not apply inside. */
static struct ignore_scope *scope_above(struct arena *arena, const char *folder)
{
        if (same(folder, "/") || is_checkout(arena, folder))
                return NULL;

        const char *parent = path_parent(arena, folder);
        struct ignore_scope *outer = scope_above(arena, parent);
        if (!outer && !is_checkout(arena, parent))
                return NULL;
        struct ignore_scope *scope = ignore_enter(arena, outer, parent);
        return ignore_matches(scope, folder, true) ? NULL : scope;
}

struct ignore_scope *ignore_for_workspace(struct arena *arena, const char *workspace)
{
        return ignore_enter(arena, scope_above(arena, workspace), workspace);
}

static const char *next_component(const char *path)
{
        const char *end = strchrnul(path, '/');

        return end + (*end == '/');
}

static bool first_component_matches(const char *pattern, const char *path)
{
        char name[NAME_MAX + 1];
        size_t size = strcspn(path, "/");

        if (size > NAME_MAX)
                return false;
        *(char *)mempcpy(name, path, size) = '\0';
        return fnmatch(pattern, name, 0) == 0;
}

/* After a mismatch only the last ANY_DEPTH needs to take more, so no path makes this slow. */
static bool components_match(const string_list *patterns, const char *path)
{
        const char *retry = NULL;
        size_t at = 0, after_retry = 0;

        while (*path) {
                if (at < patterns->count && same(patterns->items[at], ANY_DEPTH)) {
                        after_retry = ++at;
                        retry = path;
                } else if (at < patterns->count && first_component_matches(patterns->items[at], path)) {
                        at++;
                        path = next_component(path);
                } else if (retry) {
                        at = after_retry;
                        path = retry = next_component(retry);
                } else {
                        return false;
                }
        }
        return at == patterns->count;
}

bool ignore_matches(const struct ignore_scope *scope, const char *path, bool is_folder)
{
        for (; scope; scope = scope->parent)
                for (size_t i = scope->rules.count; i--;) {
                        const struct ignore_rule *rule = &scope->rules.items[i];

                        if ((is_folder || !rule->is_for_folders) &&
                            (rule->is_anchored ? components_match(&rule->components,
                                                                  path_below(path, scope->folder) + 1)
                                               : fnmatch(*rule->components.items, path_name(path), 0) == 0))
                                return !rule->lifts;
                }
        return false;
}

static void open_index(struct checkout *checkout)
{
        struct arena *arena = checkout->arena;
        const char *directory = checkout->directory;

        checkout->is_opened = true;
        if (git_index_may_be_split(arena, directory))
                git_index_read(arena, path_join(arena, directory, "index"),
                               (const char *[]){ directory, NULL }, repository_hash_size(arena, directory),
                               &checkout->entries);
        else
                checkout->index = staged_index_open(arena, directory);
}

bool ignore_is_tracked(const struct ignore_scope *scope, const char *path)
{
        struct checkout *checkout = scope ? scope->checkout : NULL;

        if (!checkout)
                return false;
        if (!checkout->is_opened)
                open_index(checkout);

        const char *name = path_below(path, checkout->top) + 1;
        const git_entry_list *entries = &checkout->entries;
        return entries->count ? bsearch(&name, entries->items, entries->count, sizeof *entries->items,
                                        compare_strings) != NULL
                              : staged_index_tracks(checkout->index, name);
}
