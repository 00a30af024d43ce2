#include "plan/view/stand_ins.h"

#include <strings.h>

#include "base/file.h"
#include "base/matches.h"
#include "base/untrusted.h"
#include "base/words.h"

enum {
        MOST_SSH_FILES = 64,
        /* Some clusters list thousands of users, and each launch would copy them all. The start of the
         * file is enough, since the system's own accounts come first. */
        MOST_KEPT_BYTES = 64 * 1024,
        ID_FIELD = 2,
        HOME_FIELD = 5,
};

struct amending {
        const struct layout *layout;
        struct arena *arena;
        rule_list rules;
        string_list visited;
};

struct original {
        const char *path; /* in the sandbox, without links */
        const char *text; /* NULL if the worker could not read it */
        struct stat status;
        bool can_be_replaced; /* it is a regular file, or missing from a directory where one can be added */
};

/* Whether a stand-in may replace this file. It never replaces one that the user has granted by name, that
 * lies in a volume, that is masked, or that the worker can write. */
static bool is_the_systems(const struct spot *spot)
{
        const struct rule *holder = spot->holder;

        if (!holder)
                return true;
        bool is_read_only_bind = holder->kind == RULE_SHOW && !holder->writable;
        bool is_granted_by_name = holder->granted && !holder->directory;

        return is_read_only_bind && shows_host_in_place(holder) && !is_granted_by_name;
}

static struct original read_original(const struct amending *amending, const char *path)
{
        scoped_buffer struct buffer text = { 0 };
        struct original original = { 0 };
        struct spot spot;

        if (layout_follow(amending->layout, path, &spot) < 0 || !is_the_systems(&spot))
                return original;
        errno = ENOENT;
        scoped_fd int file =
                spot.on_host ? open_regular(amending->arena, spot.on_host, &original.status) : -1;

        original.path = spot.path;
        original.can_be_replaced = S_ISREG(original.status.st_mode) || (errno == ENOENT && !spot.holder);
        /* Root can read what the worker cannot, and must not copy that out for it. */
        if (file >= 0 && (original.status.st_mode & S_IROTH) &&
            read_stream(file, path, 64 * MIB, &text, NULL) == 0)
                original.text = arena_copy(amending->arena, buffer_bytes(&text));
        return original;
}

static void replace(struct amending *amending, const struct original *original, const char *content)
{
        list_add(amending->arena, &amending->rules, stand_in_for(original->path, content));
}

/* A field of a line in /etc/passwd or /etc/group, counted from 0. Its data is NULL if the line is too
 * short. */
static struct bytes field_of(const char *line, int number)
{
        for (; number; number--, line++)
                if (*(line += strcspn(line, ":\n")) != ':')
                        return (struct bytes){ 0 };
        return (struct bytes){ line, strcspn(line, ":\n") };
}

static const char *next_line(const char *line)
{
        line = strchrnul(line, '\n');
        return line + !!*line;
}

/* The first line that agrees with `entry` in this field, or NULL. */
static const char *find_entry(const char *text, const char *entry, int number)
{
        struct bytes wanted = field_of(entry, number);

        for (const char *line = text; *line; line = next_line(line)) {
                struct bytes field = field_of(line, number);

                if (field.data && field.size == wanted.size && !memcmp(field.data, wanted.data, field.size))
                        return line;
        }
        return NULL;
}

/* The line with the same ID as `entry`, or NULL. Where an image lacks root, Podman adds a line with the
 * name "0", which does not count. */
static const char *find_own_entry(const struct original *original, const char *entry)
{
        const char *own = original->text ? find_entry(original->text, entry, ID_FIELD) : NULL;

        return own && !after(own, "0:") ? own : NULL;
}

/* `entry` takes the place of `former`, which may be NULL. */
static void replace_entry(struct amending *amending, const struct original *original, const char *former,
                          const char *entry)
{
        scoped_buffer struct buffer text = { 0 };

        if (!former)
                buffer_format(&text, "%s\n", entry);
        for (const char *line = original->text ?: ""; *line; line = next_line(line))
                if (line == former)
                        buffer_format(&text, "%s\n", entry);
                else if (text.size < MOST_KEPT_BYTES)
                        buffer_append(&text, line, (size_t)(next_line(line) - line));
        amending->arena->exhausted |= text.exhausted;
        replace(amending, original, arena_copy(amending->arena, buffer_bytes(&text)));
}

static void add_entry(struct amending *amending, const struct original *original, const char *entry)
{
        bool name_is_taken = original->text && find_entry(original->text, entry, 0);

        if (name_is_taken)
                entry = arena_format(amending->arena, DEFAULT_USER_NAME "%s", strchrnul(entry, ':'));
        if (original->can_be_replaced)
                replace_entry(amending, original, NULL, entry);
}

/* Java, ssh and others look for the home in /etc/passwd, whatever HOME says. */
static void amend_users(struct amending *amending, const struct original *users, const char *entry)
{
        const char *own = find_own_entry(users, entry);
        struct bytes home = own ? field_of(own, HOME_FIELD) : (struct bytes){ 0 };
        struct bytes new_home = field_of(entry, HOME_FIELD);

        if (!home.data) {
                add_entry(amending, users, entry);
                return;
        }
        const char *rest = home.data + home.size;
        replace_entry(amending, users, own,
                      arena_format(amending->arena, "%.*s%.*s%.*s", (int)(home.data - own), own,
                                   (int)new_home.size, new_home.data, (int)strcspn(rest, "\n"), rest));
}

static void amend_groups(struct amending *amending, const struct original *groups, const char *entry)
{
        if (!find_own_entry(groups, entry))
                add_entry(amending, groups, entry);
}

static void append(struct amending *amending, const struct original *original, const char *lines)
{
        if (original->text && *lines)
                replace(amending, original, arena_format(amending->arena, "%s\n%s", original->text, lines));
}

static void copy_included(struct amending *amending, const char *settings);

/* ssh insists that an included file belongs to root or to the user, and in a user namespace root's files
 * seem to belong to "nobody". So the worker gets its own copy of each file that ssh would accept outside. */
static void copy_ssh_file(struct amending *amending, const char *path)
{
        if (amending->visited.count > MOST_SSH_FILES)
                return;
        struct original file = read_original(amending, path);
        if (!file.text || list_has(&amending->visited, file.path))
                return;
        list_add(amending->arena, &amending->visited, file.path);
        if (file.status.st_uid == 0 && !(file.status.st_mode & (S_IWGRP | S_IWOTH)))
                replace(amending, &file, file.text);
        copy_included(amending, file.text);
}

static void copy_matches(struct amending *amending, const char *word)
{
        struct arena *arena = amending->arena;
        const char *pattern = *word == '/' ? word : path_join(arena, path_parent(arena, SSH_SETTINGS), word);
        const char *folder = path_parent(arena, pattern);
        const char *on_host = layout_host_path(amending->layout, folder);
        string_list matches = { 0 };

        if (on_host)
                matches = path_matches(arena, path_join(arena, on_host, path_name(pattern)));
        list_each (match, &matches)
                copy_ssh_file(amending, path_join(arena, folder, path_name(*match)));
}

static void copy_included(struct amending *amending, const char *settings)
{
        for (const char *line = settings; *(line += strspn(line, " \t")); line = next_line(line)) {
                if (strncasecmp(line, "include", strlen("include")) != 0)
                        continue;
                const char *patterns = line + strlen("include");
                string_list words = split_words(
                        amending->arena,
                        arena_copy(amending->arena, (struct bytes){ patterns, strcspn(patterns, "#\n") }),
                        " \t\r=\"'");

                list_each (word, &words)
                        copy_matches(amending, *word);
        }
}

static void amend_ssh(struct amending *amending, const struct original *settings, const char *lines)
{
        if (!settings->text)
                return;
        list_add(amending->arena, &amending->visited, settings->path);
        append(amending, settings, lines);
        copy_included(amending, settings->text);
}

rule_list make_stand_ins(const struct layout *layout, const struct rule *wish)
{
        static const struct {
                const char *path, *fallback; /* openSUSE keeps its defaults in /usr/etc */
                void (*amend)(struct amending *, const struct original *, const char *addition);
        } files[] = {
                { SYSTEM_USERS, NULL, amend_users },
                { SYSTEM_GROUPS, NULL, amend_groups },
                { LOGIN_SCRIPT, "/usr" LOGIN_SCRIPT, append },
                { SSH_SETTINGS, "/usr" SSH_SETTINGS, amend_ssh },
        };
        struct amending amending = { .layout = layout, .arena = layout->arena };

        for (size_t i = 0; i < COUNT(files); i++) {
                if (!same(wish->target, files[i].path))
                        continue;
                struct original original = read_original(&amending, files[i].path);
                if (!original.text && files[i].fallback)
                        original = read_original(&amending, files[i].fallback);
                files[i].amend(&amending, &original, wish->source);
        }
        return amending.rules;
}

static bool meets_a_mount(const mount_list *mounts, const char *path)
{
        list_each (mount, mounts)
                if (path_below(path, mount->target) || path_below(mount->target, path))
                        return true;
        return false;
}

int fit_to_engines_image(struct arena *arena, const char *root, mount_list *mounts, cloche_error *error)
{
        mount_list kept = { 0 };
        rule_list wishes = { 0 };

        list_each (mount, mounts)
                if (mount->stands_in)
                        list_add(arena, &wishes, stand_in_for(mount->target, mount->source));
                else
                        list_add(arena, &kept, *mount);
        TRY(layout_fit_late(arena, root, &kept, error));
        list_each (wish, &wishes) {
                rule_list rules = make_stand_ins(&(struct layout){ .arena = arena, .root = root }, wish);

                list_each (rule, &rules)
                        if (!meets_a_mount(&kept, rule->target))
                                list_add(arena, &kept, mount_of(rule, true));
        }
        *mounts = kept;
        return arena_check(arena, 0, error);
}
