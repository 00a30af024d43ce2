/* --inherit: the few settings of the caller's that a worker may share. Their values are public and
 * recorded, so each is refused if it is malformed or looks secret. */
#include "plan/steps.h"

#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "base/untrusted.h"
#include "plan/git/author.h"
#include "plan/view/guards.h"
#include "secret/looks.h"
#include "secret/names.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define ZONE_FOLDER "zoneinfo/"

enum {
        LONGEST_VALUE = 255,
};

static const char *callers(const char *name)
{
        const char *value = getenv(name);

        return value && *value ? value : NULL;
}

/* `characters` are those that the value may have, or NULL for any. A NULL value leaves the worker's
 * default. */
static int inherit(struct planner *planner, const char *name, const char *value, const char *characters,
                   cloche_error *error)
{
        if (!value)
                return 0;
        if (strlen(value) > LONGEST_VALUE || (characters && value[strspn(value, characters)]) ||
            looks_secret(bytes_of(name), bytes_of(value)))
                return fail(error, "cannot inherit %s: its value is malformed or looks secret; correct it",
                            name);
        list_add(planner->arena, &planner->plan->inherited,
                 arena_format(planner->arena, "%s=%s", name, value));
        return 0;
}

/* The caller's LC_ALL becomes LANG. Alone that means the same, and an option can still set one category. */
static int inherit_locale(struct planner *planner, cloche_error *error)
{
        static const char characters[] = WORD "@";
        const char *all = callers("LC_ALL");

        TRY(inherit(planner, "LANG", all ?: callers("LANG"), characters, error));
        for (char **entry = environ; !all && entry && *entry; entry++) {
                const char *name = arena_copy(planner->arena, (struct bytes){ *entry, strcspn(*entry, "=") });

                if (is_locale_category(name))
                        TRY(inherit(planner, name, callers(name), characters, error));
        }
        return inherit(planner, "LANGUAGE", callers("LANGUAGE"), WORD "@:", error);
}

/* Gives the zone's name if the system has one, so that it is the same in an image and on a cluster's node. */
static const char *system_time_zone(struct arena *arena)
{
        char text[PATH_MAX] = "";

        if (readlink("/etc/localtime", text, sizeof text - 1) > 0 && strstr(text, ZONE_FOLDER))
                return arena_string(arena, strstr(text, ZONE_FOLDER) + strlen(ZONE_FOLDER));
        return looked_up(arena, access("/etc/localtime", R_OK) == 0) ? ":/etc/localtime" : NULL;
}

/* Reads /proc, because umask() can tell the value only by changing it, which other threads would notice. */
static int inherit_umask(struct planner *planner, cloche_error *error)
{
        static const char label[] = "\nUmask:";
        char status[512];

        read_start(planner->arena, "/proc/thread-self/status", status, sizeof status);
        if (!strstr(status, label))
                return fail(error, "cannot read the caller's umask from /proc; give it with --umask");
        planner->plan->umask = (unsigned)strtoul(strstr(status, label) + strlen(label), NULL, 8);
        return 0;
}

/* A user of a directory service is not in /etc/passwd, and only USER or LOGNAME gives the name. */
static int inherit_user(struct planner *planner, cloche_error *error)
{
        static const char characters[] = WORD "@$+\\ ";
        const char *name = name_in_passwd(planner->arena) ?: callers("USER") ?: callers("LOGNAME");

        TRY(inherit(planner, "USER", name, characters, error));
        return inherit(planner, "LOGNAME", name, characters, error);
}

static int inherit_git_author(struct planner *planner, cloche_error *error)
{
        const struct git_people people = git_find_people(planner);
        const struct {
                const char *variable, *configured;
        } parts[] = {
                { "GIT_AUTHOR_NAME", people.author.name },
                { "GIT_AUTHOR_EMAIL", people.author.email ?: callers("EMAIL") },
                { "GIT_COMMITTER_NAME", people.committer.name },
                { "GIT_COMMITTER_EMAIL", people.committer.email ?: callers("EMAIL") },
        };

        for (size_t i = 0; i < COUNT(parts); i++)
                TRY(inherit(planner, parts[i].variable, callers(parts[i].variable) ?: parts[i].configured,
                            NULL, error));
        return 0;
}

int resolve_inherited(struct planner *planner, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;

        planner->plan->umask = spec->umask;
        if (spec->knows_inherited) {
                list_each (entry, &spec->inherited)
                        list_add(planner->arena, &planner->plan->inherited,
                                 arena_string(planner->arena, *entry));
                return 0;
        }
        if (spec->inherits[INHERIT_UMASK] && !cloche_spec_has(spec, "umask"))
                TRY(inherit_umask(planner, error));
        if (spec->inherits[INHERIT_LOCALE])
                TRY(inherit_locale(planner, error));
        if (spec->inherits[INHERIT_TIMEZONE])
                TRY(inherit(planner, "TZ", callers("TZ") ?: system_time_zone(planner->arena), WORD "/:+,<>",
                            error));
        if (spec->inherits[INHERIT_USER])
                TRY(inherit_user(planner, error));
        return spec->inherits[INHERIT_GIT_AUTHOR] ? inherit_git_author(planner, error) : 0;
}
