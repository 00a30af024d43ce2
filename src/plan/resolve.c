#include "plan/resolve.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cpus.h"
#include "base/name.h"
#include "base/path.h"
#include "plan/steps.h"
#include "plan/view/staging.h"
#include "plan/view/watching.h"
#include "secret/secrets.h"
#include "store/add.h"

static int resolve_directory(struct planner *planner, const char *path, const char *role,
                             const char **canonical, cloche_error *error)
{
        struct stat status;

        if (!(*canonical = path_canonical(planner->arena, path)) || stat(*canonical, &status) < 0)
                return fail_errno(error, "cannot use %s as %s", path, role);
        errno = ENOTDIR;
        return S_ISDIR(status.st_mode) ? 0 : fail_errno(error, "cannot use %s as %s", path, role);
}

static int resolve_directories(struct planner *planner, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;
        const char *checked;

        if (spec->workspace)
                TRY(resolve_directory(planner, spec->workspace, "the workspace", &planner->plan->workspace,
                                      error));
        if (spec->private_root)
                TRY(resolve_directory(planner, spec->private_root, "--private-root", &checked, error));
        if (spec->workdir && !planner->plan->profile->sandboxed && *spec->workdir == '/')
                TRY(resolve_directory(planner, spec->workdir, "--workdir", &checked, error));

        planner->plan->working_directory = spec->workdir ? arena_string(planner->arena, spec->workdir)
                                           : planner->plan->workspace ? planner->plan->workspace
                                                                      : WORKER_PLACEHOLDER;
        return 0;
}

static int check_user(const cloche_spec *spec, cloche_error *error)
{
        if (spec->user.given && geteuid() != 0 &&
            (spec->user.uid != geteuid() || spec->user.gid != getegid()))
                return fail(error, "only root can pick another user with --user");
        return 0;
}

static int check_layers(const cloche_spec *spec, cloche_error *error)
{
        const char *writes_image = spec->commit           ? "--commit"
                                   : spec->writable_image ? "--writable-image"
                                                          : NULL;

        if (spec->stage && !spec->workspace)
                return fail(error, "--stage keeps the changes to a workspace; name one with -C");
        if (spec->stage)
                TRY(check_given_name("stage", spec->stage, error));
        if (writes_image && !spec->image)
                return fail(error, "%s needs an image; name one with --image", writes_image);
        if (spec->is_role && (spec->stage || spec->commit))
                return fail(error, "a task's role takes neither \"stage\" nor \"commit\", since it may run "
                                   "many times at once");
        if (spec->is_lasting && spec->commit)
                return fail(error, "--commit needs a worker that succeeds; use it with `cloche run`");
        return spec->commit ? name_check(spec->commit, error) : 0;
}

static int check_cpus(const cloche_spec *spec, cloche_error *error)
{
        cpu_set_t wanted, usable;

        if (spec->cpus && parse_cpus(spec->cpus, &wanted) &&
            sched_getaffinity(0, sizeof usable, &usable) == 0 && !cpus_within(&wanted, &usable))
                return fail(error, "--cpus lists a processor that the caller cannot use; it takes their "
                                   "numbers, as in 0,2-3, and not a count");
        return 0;
}

static int resolve_input_file(struct planner *planner, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;
        struct source *source = &planner->plan->input_file;

        if (!spec->input_file)
                return 0;
        if (spec->is_lasting || spec->terminal == TERMINAL_ON)
                return fail(error, "--stdin is for one launch without a terminal");

        scoped_fd int file = open(spec->input_file, O_PATH | O_CLOEXEC);
        if (file < 0 || faccessat(AT_FDCWD, spec->input_file, R_OK, AT_EACCESS) < 0)
                return fail_errno(error, "cannot use %s as standard input", spec->input_file);
        TRY(source_note(planner->arena, spec->input_file, file, source, error));
        if (!source->is_file)
                return fail(error,
                            "cannot use %s as standard input: --stdin needs a regular file; pass "
                            "anything else with < or |",
                            spec->input_file);
        return 0;
}

static void note_secret_file(struct planner *planner, const char *path)
{
        string_list *files = &planner->plan->secret_files;

        /* Secrets from one file are adjacent, so this takes each file once. */
        if (path && !(files->count && same(files->items[files->count - 1], path)))
                list_add(planner->arena, files, arena_string(planner->arena, path));
}

static bool is_shown(const struct view *view, const char *path)
{
        list_each (placement, &view->placements)
                if ((placement->rule.kind == RULE_SHOW || placement->rule.kind == RULE_DEVICE) &&
                    path_below(path, placement->rule.source))
                        return true;
        return false;
}

/* Notes the files that gave secrets to a batch's other jobs. There may be one for each job, so a file that
 * no grant shows is skipped without a system call. */
static void note_foreign_secret_files(struct planner *planner)
{
        list_each (path, &planner->spec->foreign_secret_files)
                if (!planner->plan->profile->sandboxed || is_shown(&planner->view, *path))
                        note_secret_file(planner, *path);
}

static void keep_secret_files_in_memory(struct planner *planner)
{
        static const struct rule runtime = { .kind = RULE_SCRATCH,
                                             .writable = true,
                                             .directory = true,
                                             .target = SANDBOX_PRIVATE_DIRECTORY "/runtime" };

        list_each (variable, &planner->plan->variables)
                if (planner->spec->private_root && variable->kind == VARIABLE_SECRET_FILE) {
                        view_place(&planner->view, runtime, RANK_SYSTEM);
                        return;
                }
}

/* Makes a missing --workdir, as `docker run` does, but never inside a directory of the host. */
static int provide_working_directory(struct planner *planner, cloche_error *error)
{
        const char *path = planner->spec->workdir;

        if (!path || *path != '/' || same(path, "/"))
                return 0;
        list_each (rule, &planner->plan->access.rules)
                if (path_below(rule->target, path))
                        return 0;
        const struct rule *holder = access_holder(&planner->plan->access, path);
        /* In a stage the directory may exist although the host lacks it. */
        if (holder && holder->kind == RULE_SHOW && !holder->staged.layer &&
            access(path_join(planner->arena, holder->source, path_below(path, holder->target)), F_OK) < 0)
                return fail(error, "cannot start in %s: it would have to be created in %s; create it first",
                            path, holder->source);
        if (holder && holder->kind != RULE_SCRATCH && holder->kind != RULE_FOLDER)
                return 0;

        const struct rule scratch = { .kind = RULE_SCRATCH,
                                      .writable = true,
                                      .directory = true,
                                      .target = planner->plan->working_directory };
        access_insert(&planner->plan->access, planner->arena, scratch);
        return 0;
}

/* The steps that do not depend on the image. */
static int resolve_settings(struct planner *planner, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;
        const cloche_secrets *secrets = planner->premises->secrets;

        TRY(check_spec_is_whole(spec, error));
        list_each (path, &spec->secret_files)
                note_secret_file(planner, path_canonical(planner->arena, *path));
        for (size_t i = 0; i < cloche_secrets_count(secrets); i++)
                note_secret_file(planner, secrets_at(secrets, i)->file);

        TRY(resolve_profile(planner, error));
        TRY(check_user(spec, error));
        planner->plan->user = spec->user;
        TRY(check_layers(spec, error));
        TRY(check_cpus(spec, error));
        TRY(rlimits_check(&spec->rlimits, error));
        TRY(resolve_input_file(planner, error));
        TRY(resolve_exec_helpers(planner, error));
        TRY(resolve_directories(planner, error));
        TRY(resolve_state(planner, error));
        return settle_network(planner, error);
}

static int resolve(struct planner *planner, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;

        TRY(resolve_settings(planner, error));
        settle_image(planner);
        if (!spec->is_lasting)
                TRY(resolve_program(planner, error));
        TRY(resolve_tools(planner, error));
        TRY(resolve_inherited(planner, error));
        resolve_seeds(planner);
        TRY(resolve_environment(planner, error));
        TRY(resolve_grants(planner, error));
        note_foreign_secret_files(planner);
        if (!planner->plan->profile->sandboxed)
                return 0;
        TRY(complete_system(planner, error));
        show_state(planner);
        TRY(show_network(planner, error));
        keep_secret_files_in_memory(planner);
        TRY(resolve_masks(planner, error));
        planner->plan->watchlist = watchlist_finish(planner);
        fit_view_to_stage(planner);
        if (spec->image)
                TRY(fit_view_to_image(planner, error));
        TRY(view_finish(&planner->view, &planner->plan->access, error));
        settle_stage(planner);
        provide_stand_ins(planner);
        if (!spec->image)
                TRY(provide_working_directory(planner, error));
        else if (planner->plan->program)
                TRY(find_program_in_view(planner, error));
        leave_program_to_stage(planner);
        return 0;
}

static struct planner begin(const cloche_spec *spec, const struct premises *premises, struct plan *plan)
{
        *plan = (struct plan){ 0 };
        return (struct planner){ .spec = spec,
                                 .premises = premises,
                                 .plan = plan,
                                 .arena = &plan->arena,
                                 .view = { &plan->arena, .host_mounts.text = premises->mount_table,
                                           .is_preview = premises->is_preview } };
}

int plan_check_settings(const cloche_spec *spec, const struct premises *premises, cloche_error *error)
{
        scoped_plan struct plan plan;
        struct planner planner = begin(spec, premises, &plan);

        return arena_check(&plan.arena, resolve_settings(&planner, error), error);
}

int plan_resolve(const cloche_spec *spec, const struct premises *premises, struct plan *plan,
                 cloche_error *error)
{
        struct planner planner = begin(spec, premises, plan);
        int result = resolve(&planner, error);

        git_close_indexes(&planner.git);
        plan->host_mounts = planner.view.host_mounts;
        if (result == 0) {
                list_sort_unique(&plan->hidden_by_default);
                settle_command(&planner);
                settle_sandbox(&planner);
        }
        return arena_check(&plan->arena, result, error);
}
