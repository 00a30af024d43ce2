#include "spec/apply.h"

#include <limits.h>

#include "base/cpus.h"
#include "base/file.h"
#include "base/path.h"
#include "base/words.h"
#include "network/network.h"

enum {
        MOST_SEEDS = 256,
};

static void *field(const struct assignment *assignment)
{
        return (char *)assignment->spec + assignment->setting->offset;
}

/* path_absolute resolves the links before a "..", after which the plan could not judge them any more. */
static int note_what_dots_leave(cloche_spec *spec, const char *folder, const char *text, cloche_error *error)
{
        const char *left;

        for (const char *dots = text; (dots = strstr(dots, "/..")) && dots - text < PATH_MAX; dots++)
                if (dots > text && (dots[3] == '/' || !dots[3])) {
                        left = arena_copy(&spec->values, (struct bytes){ text, (size_t)(dots - text) });
                        TRY(path_absolute(&spec->values, folder, left, &left, error));
                        list_add(&spec->values, &spec->destinations, left);
                }
        return 0;
}

int assignment_path(const struct assignment *assignment, const char *text, const char **path,
                    cloche_error *error)
{
        const char *folder = assignment->folder ?: assignment->spec->option_folder;
        const bool is_mask = assignment->setting && assignment->setting->apply == apply_mask;
        const bool names_roles_folder = assignment->spec->is_role && (path_below(text, DATASET_PLACEHOLDER) ||
                                                                      path_below(text, RESULT_PLACEHOLDER));

        if (names_roles_folder || (is_mask && path_below(text, WORKER_PLACEHOLDER)))
                folder = "/";
        /* On a command line the shell has done this. */
        if (assignment->folder && path_below(text, "~")) {
                folder = getenv("HOME");
                text += 1 + strspn(text + 1, "/");
                if (!folder || *folder != '/')
                        return fail(error, "cannot expand ~ because HOME is not set to an absolute path");
        }
        /* A mask only hides, wherever it leads. */
        if (assignment->setting && !is_mask)
                TRY(note_what_dots_leave(assignment->spec, folder, text, error));
        return path_absolute(&assignment->spec->values, folder, text, path, error);
}

/* A path as the worker sees it, which may lie below {worker}. */
static int view_path(const struct assignment *assignment, const char *text, const char **path,
                     cloche_error *error)
{
        const char *below = path_below(text, WORKER_PLACEHOLDER);

        if (below) {
                *path = arena_string(&assignment->spec->values, text);
        } else {
                TRY(assignment_path(assignment, text, path, error));
                below = same(*path, "/") ? "" : *path;
        }
        return path_is_plain(below) ? 0 : fail(error, "the path has an empty, . or .. component");
}

int apply_text(const struct assignment *assignment, cloche_error *error)
{
        (void)error;
        *(const char **)field(assignment) = arena_string(&assignment->spec->values, assignment->value);
        return 0;
}

int apply_path(const struct assignment *assignment, cloche_error *error)
{
        return assignment_path(assignment, assignment->value, field(assignment), error);
}

/* For a path that need not exist. A ".." that is left in it would hide where it leads from every later
 * comparison. */
static int check_dots_are_gone(const char *path, cloche_error *error)
{
        if (same(path, "/") || path_is_plain(path))
                return 0;
        return fail(error, "a .. follows a folder that is missing or closed; write the path without it");
}

/* A shell leaves the ~ of --state=~/DIR alone. Other options then miss their file, but this one would make a
 * folder named ~. */
int apply_state(const struct assignment *assignment, cloche_error *error)
{
        struct assignment expanding = *assignment;

        if (path_below(assignment->value, "~"))
                expanding.folder = "/";
        TRY(apply_path(&expanding, error));
        return check_dots_are_gone(assignment->spec->state, error);
}

int apply_view_path(const struct assignment *assignment, cloche_error *error)
{
        const char *path;

        TRY(view_path(assignment, assignment->value, &path, error));
        *(const char **)field(assignment) = path;
        return 0;
}

static int append(const struct assignment *assignment, const char *text)
{
        list_add(&assignment->spec->values, (string_list *)field(assignment), text);
        return 0;
}

int append_text(const struct assignment *assignment, cloche_error *error)
{
        (void)error;
        return append(assignment, arena_string(&assignment->spec->values, assignment->value));
}

int append_path(const struct assignment *assignment, cloche_error *error)
{
        const char *path;

        TRY(assignment_path(assignment, assignment->value, &path, error));
        return append(assignment, path);
}

int append_program(const struct assignment *assignment, cloche_error *error)
{
        return (strchr(assignment->value, '/') ? append_path : append_text)(assignment, error);
}

int append_view_path(const struct assignment *assignment, cloche_error *error)
{
        const char *path;

        TRY(view_path(assignment, assignment->value, &path, error));
        return append(assignment, path);
}

int apply_choice(const struct assignment *assignment, cloche_error *error)
{
        struct bytes choice;

        for (int i = 0; (choice = setting_choice(assignment->setting->name, i)).size; i++)
                if (strlen(assignment->value) == choice.size &&
                    !memcmp(assignment->value, choice.data, choice.size)) {
                        *(int *)field(assignment) = i;
                        return 0;
                }
        return fail(error, "expected %s", assignment->setting->value);
}

static int apply_quantity(const struct assignment *assignment, bool (*parse)(const char *, uint64_t *),
                          uint64_t least, const char *expected, cloche_error *error)
{
        uint64_t quantity;

        if (!parse(assignment->value, &quantity) || quantity < least)
                return fail(error, "expected %s", expected);
        *(uint64_t *)field(assignment) = quantity;
        return 0;
}

int apply_duration(const struct assignment *assignment, cloche_error *error)
{
        return apply_quantity(assignment, parse_duration, 0, "a time such as 500ms, 30s, 5m or 1h", error);
}

int apply_time_limit(const struct assignment *assignment, cloche_error *error)
{
        return apply_quantity(assignment, parse_duration, 1, "a time above 0, such as 500ms, 30s or 5m",
                              error);
}

int apply_size_limit(const struct assignment *assignment, cloche_error *error)
{
        return apply_quantity(assignment, parse_size, 1, "a size above 0, such as 64K, 512M or 2G", error);
}

int apply_count_limit(const struct assignment *assignment, cloche_error *error)
{
        return apply_quantity(assignment, parse_count, 1, "a whole number above 0", error);
}

int apply_cpus(const struct assignment *assignment, cloche_error *error)
{
        cpu_set_t cpus;

        if (!parse_cpus(assignment->value, &cpus))
                return fail(error, "expected a list of processors such as 0,2-3");
        assignment->spec->limits[LIMIT_CPUS] = (uint64_t)CPU_COUNT(&cpus);
        return apply_text(assignment, error);
}

int apply_rlimit(const struct assignment *assignment, cloche_error *error)
{
        return rlimit_parse(assignment->value, &assignment->spec->rlimits, error);
}

int apply_log_limit(const struct assignment *assignment, cloche_error *error)
{
        uint64_t limit;

        if (!parse_size(assignment->value, &limit))
                return fail(error, "expected a size such as 4096, 64K or 1M");
        assignment->spec->log_limit = limit;
        assignment->spec->log_limit_given = true;
        return 0;
}

int apply_umask(const struct assignment *assignment, cloche_error *error)
{
        unsigned long mode = strtoul(assignment->value, NULL, 8);

        if (assignment->value[strspn(assignment->value, "01234567")] || mode > 0777)
                return fail(error, "expected an octal mode from 000 to 777");
        assignment->spec->umask = (unsigned)mode;
        return 0;
}

int apply_user(const struct assignment *assignment, cloche_error *error)
{
        const char *value = assignment->value, *colon = strchrnul(value, ':');
        const char *user =
                arena_copy(&assignment->spec->values, (struct bytes){ value, (size_t)(colon - value) });
        uint64_t uid, gid;

        if (!parse_count(user, &uid) || !parse_count(*colon ? colon + 1 : user, &gid) || uid >= UINT32_MAX ||
            gid >= UINT32_MAX)
                return fail(error, "expected UID or UID:GID as numbers");
        assignment->spec->user = (struct user){ true, (uid_t)uid, (gid_t)gid };
        return 0;
}

int apply_mask(const struct assignment *assignment, cloche_error *error)
{
        cloche_spec *spec = assignment->spec;
        const char *value = assignment->value, *glob = strpbrk(value, "*?[");
        struct mask mask = { 0 };

        TRY(assignment_path(assignment, value, &mask.path, error));
        if (glob) {
                while (glob > value && glob[-1] != '/')
                        glob--;
                const char *folder =
                        arena_copy(&spec->values, (struct bytes){ value, (size_t)(glob - value) });
                TRY(assignment_path(assignment, folder, &mask.folder, error));
                mask.glob = arena_string(&spec->values, glob);
        }
        TRY(check_dots_are_gone(glob ? mask.folder : mask.path, error));
        list_add(&spec->values, &spec->masks, mask);
        return 0;
}

int apply_volume(const struct assignment *assignment, cloche_error *error)
{
        cloche_spec *spec = assignment->spec;
        scoped_free char *copy = strdup(assignment->value);
        char *mode = copy;

        if (!copy)
                return fail_memory(error);
        const char *source = strsep(&mode, ":"), *target = strsep(&mode, ":");
        if (!*source || !target || (mode && !same(mode, "ro") && !same(mode, "rw")))
                return fail(error, "expected SRC:DEST, SRC:DEST:ro or SRC:DEST:rw");
        if (*target != '/' && !path_below(target, WORKER_PLACEHOLDER))
                return fail(error, "DEST must be absolute or start with " WORKER_PLACEHOLDER);

        struct volume volume = { .writable = !mode || same(mode, "rw") };
        TRY(assignment_path(assignment, source, &volume.source, error));
        TRY(view_path(assignment, target, &volume.target, error));
        list_add(&spec->values, &spec->volumes, volume);
        return 0;
}

int apply_relay(const struct assignment *assignment, cloche_error *error)
{
        cloche_spec *spec = assignment->spec;
        scoped_buffer struct buffer text = { 0 };
        scoped_json json_t *relay = NULL;
        struct source source;
        const char *path;

        if (network_is_preset(assignment->value))
                return append_text(assignment, error);
        TRY(assignment_path(assignment, assignment->value, &path, error));
        if (source_read(&spec->values, path, SPEC_SIZE_LIMIT, &text, &source, error) < 0)
                return fail_advising(error, "expected %s", assignment->setting->value);
        TRY(json_parse(buffer_bytes(&text), path, 0, &relay, error));
        list_add(&spec->values, &spec->sources, source);
        list_add(&spec->values, &spec->launch_files, path);
        return assign_relay(assignment, relay, error);
}

int apply_inherit(const struct assignment *assignment, cloche_error *error)
{
        static const char *const names[INHERITABLE_COUNT] = { "locale", "timezone", "umask", "user",
                                                              "git-author" };
        string_list words = split_words(&assignment->spec->values, assignment->value, ", ");
        bool inherits[INHERITABLE_COUNT];
        size_t known = 0;

        memcpy(inherits, assignment->spec->inherits, sizeof inherits);
        list_each (word, &words)
                for (size_t i = 0; i < COUNT(names); i++)
                        if (same(*word, names[i])) {
                                inherits[i] = true;
                                known++;
                        }
        if (!known || known < words.count)
                return fail(error,
                            "expected some of locale, timezone, umask, user and git-author, with commas "
                            "between them; a variable is imported with -e KEY");
        memcpy(assignment->spec->inherits, inherits, sizeof inherits);
        return 0;
}

int apply_seed(const struct assignment *assignment, cloche_error *error)
{
        const char *value = assignment->value, *equals = strchr(value, '=');
        const char *path =
                arena_copy(&assignment->spec->values, (struct bytes){ value, strcspn(value, "=") });
        const char *below = path_below(path, WORKER_PLACEHOLDER);

        if (!equals || !below || !*below || !path_is_plain(below))
                return fail(error,
                            "expected " WORKER_PLACEHOLDER "/PATH=TEXT, with no empty, . or .. component");
        if (assignment->spec->seeds.count >= MOST_SEEDS)
                return fail(error, "a launch can have %d seeds; show more files with --volume", MOST_SEEDS);
        return append_text(assignment, error);
}

int apply_switch(const struct assignment *assignment, cloche_error *error)
{
        (void)error;
        *(bool *)field(assignment) = true;
        return 0;
}

int apply_tty(const struct assignment *assignment, cloche_error *error)
{
        (void)error;
        assignment->spec->terminal = TERMINAL_ON;
        return 0;
}

int apply_no_tty(const struct assignment *assignment, cloche_error *error)
{
        (void)error;
        assignment->spec->terminal = TERMINAL_OFF;
        return 0;
}

int apply_exec_helper(const struct assignment *assignment, cloche_error *error)
{
        assignment->spec->exec_given = true;
        return apply_text(assignment, error);
}

int apply_no_exec(const struct assignment *assignment, cloche_error *error)
{
        (void)error;
        assignment->spec->exec_given = true;
        assignment->spec->exec = (struct exec_helpers){ 0 };
        return 0;
}

int apply_protocol(const struct assignment *assignment, cloche_error *error)
{
        if (!same(assignment->value, "1") && !same(assignment->value, "none"))
                return fail(error, "expected 1 or none");
        assignment->spec->plain = same(assignment->value, "none");
        return 0;
}

int apply_spec(const struct assignment *assignment, cloche_error *error)
{
        return cloche_spec_load(assignment->spec, assignment->value, error);
}
