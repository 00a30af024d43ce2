#include "plan/steps.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cpus.h"
#include "base/path.h"
#include "plan/view/image.h"
#include "secret/secrets.h"

static int resolve_directory(struct plan *plan, const char *path, const char *role, const char **canonical,
                             cloche_error *error)
{
        struct stat status;

        if (!(*canonical = path_canonical(&plan->arena, path)) || stat(*canonical, &status) < 0)
                return fail_errno(error, "cannot use %s as %s", path, role);
        errno = ENOTDIR;
        return S_ISDIR(status.st_mode) ? 0 : fail_errno(error, "cannot use %s as %s", path, role);
}

static int resolve_directories(struct plan *plan, cloche_error *error)
{
        const cloche_spec *spec = plan->spec;
        const char *checked;

        if (spec->workspace)
                TRY(resolve_directory(plan, spec->workspace, "the workspace", &plan->workspace, error));
        if (spec->private_root)
                TRY(resolve_directory(plan, spec->private_root, "--private-root", &checked, error));
        if (spec->workdir && !plan->profile->sandboxed && *spec->workdir == '/')
                TRY(resolve_directory(plan, spec->workdir, "--workdir", &checked, error));

        plan->working_directory = spec->workdir     ? arena_string(&plan->arena, spec->workdir)
                                  : plan->workspace ? plan->workspace
                                                    : WORKER_PLACEHOLDER;
        return 0;
}

static int check_user(const cloche_spec *spec, cloche_error *error)
{
        if (spec->user.given && geteuid() != 0 &&
            (spec->user.uid != geteuid() || spec->user.gid != getegid()))
                return fail(error, "only root can pick another identity with --user");
        return 0;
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

static void note_secret_file(struct plan *plan, const char *path)
{
        string_list *files = &plan->secret_files;

        /* The secrets of one file come in a row. */
        if (path && !(files->count && same(files->items[files->count - 1], path)))
                list_add(&plan->arena, files, arena_string(&plan->arena, path));
}

static void keep_secret_files_in_memory(struct plan *plan)
{
        static const struct mount runtime = { .kind = MOUNT_SCRATCH,
                                              .writable = true,
                                              .directory = true,
                                              .target = SANDBOX_PRIVATE_DIRECTORY "/runtime" };

        list_each (variable, &plan->variables)
                if (plan->spec->private_root && variable->kind == VARIABLE_SECRET_FILE) {
                        view_place(&plan->view, runtime, RANK_SYSTEM);
                        return;
                }
}

/* As `docker run` does, but never in a directory of the host. */
static int provide_working_directory(struct plan *plan, cloche_error *error)
{
        const char *path = plan->spec->workdir;

        if (!path || *path != '/' || same(path, "/"))
                return 0;
        list_each (mount, &plan->view.mounts)
                if (path_below(mount->target, path))
                        return 0;
        const struct mount *holder = view_holder(&plan->view, path);
        if (holder && holder->kind == MOUNT_BIND &&
            access(path_join(&plan->arena, holder->source, path_below(path, holder->target)), F_OK) < 0)
                return fail(error, "cannot start in %s: it would have to be created in %s; create it first",
                            path, holder->source);
        if (!holder || holder->kind == MOUNT_SCRATCH)
                list_add(&plan->arena, &plan->view.mounts,
                         (struct mount){ .kind = MOUNT_SCRATCH,
                                         .writable = true,
                                         .directory = true,
                                         .create = true,
                                         .target = plan->working_directory });
        return 0;
}

int check_spec_is_whole(const cloche_spec *spec, cloche_error *error)
{
        TRY(arena_check(&spec->arena, 0, error));
        if (spec->damaged)
                return fail(error, "this spec holds part of a launch file that was refused; start a new one");
        return 0;
}

static int resolve(struct plan *plan, const cloche_secrets *secrets, cloche_error *error)
{
        const cloche_spec *spec = plan->spec;

        TRY(check_spec_is_whole(spec, error));
        list_each (path, &spec->secret_files)
                note_secret_file(plan, path_canonical(&plan->arena, *path));
        for (size_t i = 0; i < cloche_secrets_count(secrets); i++)
                note_secret_file(plan, secrets_at(secrets, i)->file);

        TRY(resolve_profile(plan, error));
        TRY(check_user(spec, error));
        TRY(check_cpus(spec, error));
        TRY(resolve_exec_helpers(plan, error));
        TRY(resolve_directories(plan, error));
        TRY(network_resolve(&plan->arena,
                            &(struct network_options){ spec->allowed_hosts, spec->allowed_ports, spec->relays,
                                                       spec->injections, spec->publications,
                                                       spec->ssh_agent },
                            &plan->network, error));
        TRY(resolve_image(plan, secrets, error));
        if (!spec->is_lasting)
                TRY(resolve_program(plan, error));
        TRY(resolve_tools(plan, error));
        TRY(resolve_environment(plan, error));
        TRY(resolve_grants(plan, error));
        if (!plan->profile->sandboxed)
                return 0;
        TRY(show_network(plan, error));
        keep_secret_files_in_memory(plan);
        TRY(resolve_masks(plan, error));
        if (!spec->image) {
                TRY(view_finish(&plan->view, error));
                return provide_working_directory(plan, error);
        }
        TRY(fit_view_to_image(plan, error));
        TRY(view_finish(&plan->view, error));
        return plan->program ? find_program_in_view(plan, error) : 0;
}

int plan_resolve(const cloche_spec *spec, const cloche_secrets *secrets, struct plan *plan,
                 cloche_error *error)
{
        *plan = (struct plan){ .spec = spec, .view.arena = &plan->arena };
        int result = resolve(plan, secrets, error);

        git_close_indexes(&plan->git);
        return arena_check(&plan->arena, result, error);
}

void plan_release(struct plan *plan)
{
        image_release(&plan->stored_image);
        arena_release(&plan->arena);
}

const char *plan_realize(struct arena *arena, const char *path, const char *private_directory)
{
        const char *below = path_below(path, WORKER_PLACEHOLDER);

        return below ? path_join(arena, private_directory, below) : path;
}
