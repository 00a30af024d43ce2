/* The public calls on stages. Those that compare files need libgit2, and so run in the helper cloche-stage.
 */
#include <fcntl.h>
#include <limits.h>
#include <time.h>

#include "base/clock.h"
#include "base/process.h"
#include "stage/harmless.h"
#include "stage/overlay.h"
#include "stage/reviewer.h"

#define KNOWN_FLAGS (CLOCHE_STAGE_STAT | CLOCHE_STAGE_JSON | CLOCHE_STAGE_TERMINAL | CLOCHE_STAGE_COLOUR)

enum {
        BLOCK_SIZE = 512,
};

struct call {
        const char *action, *name;
        const char *const *paths;
        unsigned flags;
        cloche_sink sink;
        void *context;
};

/* What finds the store, and git's rules for ignored files. */
static string_list helper_environment(struct arena *arena)
{
        static const char *const names[] = { "CLOCHE_HOME", "HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME",
                                             "GIT_CONFIG_GLOBAL" };
        string_list variables = { 0 };

        for (size_t i = 0; i < COUNT(names); i++)
                if (getenv(names[i]))
                        list_add(arena, &variables, arena_format(arena, "%s=%s", names[i], getenv(names[i])));
        list_add(arena, &variables, NULL);
        return variables;
}

static int start_helper(const struct call *call, int output, int failure, int *process, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        const int fds[] = { [REVIEWER_INPUT] = -1,
                            [REVIEWER_OUTPUT] = output,
                            [REVIEWER_MESSAGES] = -1,
                            [REVIEWER_ERROR] = failure };
        string_list arguments = { 0 }, environment = helper_environment(&arena);
        char helper[PATH_MAX];

        TRY(helper_locate("cloche-stage", helper, error));
        list_add(&arena, &arguments, &*helper);
        list_add(&arena, &arguments, call->action);
        list_add(&arena, &arguments, arena_format(&arena, "%d", getpid()));
        list_add(&arena, &arguments, arena_format(&arena, "%u", call->flags));
        list_add(&arena, &arguments, call->name ?: "");
        for (const char *const *path = call->paths; path && *path; path++)
                list_add(&arena, &arguments, *path);
        list_add(&arena, &arguments, NULL);
        TRY(arena_check(&arena, 0, error));
        return process_spawn(
                &(struct process_start){ helper, arguments.items, environment.items, fds, REVIEWER_FD_COUNT },
                process, error);
}

static int pass_output(const struct call *call, int output, cloche_error *error)
{
        char piece[16 * 1024];

        for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(output, piece, sizeof piece)));)
                if (size < 0 || (call->sink && call->sink(call->context, piece, (size_t)size) < 0))
                        return fail_errno(error, "cannot write the output");
        return 0;
}

static int hear_outcome(int failure, cloche_error *error)
{
        cloche_error outcome;

        if (TEMP_FAILURE_RETRY(read(failure, &outcome, sizeof outcome)) != sizeof outcome)
                return fail_as(error, CLOCHE_ERROR_SYSTEM, "the helper cloche-stage ended early; try again");
        return outcome.status ? fail_with(error, &outcome) : 0;
}

static int open_pipe(int *reader, int *writer, cloche_error *error)
{
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
                return fail_errno(error, "cannot make a pipe to cloche-stage");
        *reader = ends[0];
        *writer = ends[1];
        return 0;
}

static int call_helper(const struct call *call, cloche_error *error)
{
        scoped_fd int output = -1, far_output = -1, outcome = -1, far_outcome = -1;
        int process = -1;

        if (call->flags & ~(unsigned)KNOWN_FLAGS)
                return fail(error, "unknown flags for a stage");
        TRY(open_pipe(&output, &far_output, error));
        TRY(open_pipe(&outcome, &far_outcome, error));
        TRY(start_helper(call, far_output, far_outcome, &process, error));
        close_fd(&far_output);
        close_fd(&far_outcome);

        int result = pass_output(call, output, error) < 0 ? -1 : hear_outcome(outcome, error);
        /* That ends the helper, if it still writes. */
        close_fd(&output);
        process_reap(&process);
        return result;
}

int cloche_stage_diff(const char *name, const char *const paths[], unsigned flags, cloche_sink sink,
                      void *context, cloche_error *error)
{
        return call_helper(&(struct call){ "diff", name, paths, flags, sink, context }, error);
}

int cloche_stage_apply(const char *name, const char *const paths[], unsigned flags, cloche_sink sink,
                       void *context, cloche_error *error)
{
        return call_helper(&(struct call){ "apply", name, paths, flags, sink, context }, error);
}

/* A worker may be running, so what cannot be looked at is left out. */
static uint64_t size_on_disk(struct stage *stage)
{
        uint64_t size = 0;
        struct stat status;

        list_each (layer, &stage->layers) {
                scoped_tree struct tree tree = NO_TREE;

                if (tree_open(&tree, &stage->arena, layer->upper, NULL) == 0)
                        tree_list(&tree, "", NULL);
                list_each (entry, &tree.entries)
                        if (fstatat(tree.root, entry->path, &status, AT_SYMLINK_NOFOLLOW) == 0)
                                size += (uint64_t)status.st_blocks * BLOCK_SIZE;
        }
        return size;
}

static json_t *describe(struct stage *stage)
{
        time_t created = (time_t)(stage->created / (int64_t)SECOND);
        bool is_in_use = stage_is_in_use(stage);
        json_t *entry = json_object();
        char text[32];

        strftime(text, sizeof text, "%FT%TZ", gmtime_r(&created, &(struct tm){ 0 }));
        json_object_set_new(entry, "name", json_string(stage->name));
        json_object_set_new(entry, "workspace", path_as_json(&stage->arena, stage->layers.items->lower));
        json_object_set_new(entry, "created", json_string(text));
        json_object_set_new(entry, "age", json_integer(time(NULL) > created ? time(NULL) - created : 0));
        json_object_set_new(entry, "size", json_integer((json_int_t)size_on_disk(stage)));
        json_object_set_new(entry, "in_use", json_boolean(is_in_use));
        json_object_set_new(entry, "unscanned", json_boolean(stage->is_unclosed || stage->unscanned.count));
        return entry;
}

/* A stage that cannot be read is still listed by name, and does not hide the others. */
static int add_entry(json_t *entries, const char *name, cloche_error *error)
{
        scoped_stage struct stage stage = NO_STAGE;
        cloche_error failure;

        if (stage_find(&stage, name, STAGE_READ, NULL) < 0)
                return 0;
        int result = stage_read(&stage, &failure);
        if (result == 0 && stage.is_new)
                return 0;
        json_t *entry =
                result < 0 ? json_pack("{ssss}", "name", name, "error", failure.message) : describe(&stage);
        return json_array_append_new(entries, entry) < 0 ? fail_memory(error) : 0;
}

int cloche_stage_list(char **json, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_json json_t *entries = json_array();
        string_list names = { 0 };
        const char *folder;

        TRY(stages_folder(&arena, &folder, error));
        scoped_dir DIR *listing = opendir(folder);
        if (!listing && errno != ENOENT)
                return fail_errno(error, "cannot list %s", folder);
        for (struct dirent *entry; listing && (entry = readdir(listing));)
                list_add(&arena, &names, arena_string(&arena, entry->d_name));
        TRY(arena_check(&arena, 0, error));
        list_sort_unique(&names);
        list_each (name, &names)
                TRY(add_entry(entries, *name, error));
        return json_export(entries, JSON_ENSURE_ASCII, json, error);
}

int cloche_stage_remove(const char *name, cloche_error *error)
{
        scoped_stage struct stage stage = NO_STAGE;

        TRY(stage_find(&stage, name, STAGE_CHANGE, error));
        return stage_discard(&stage, error);
}
