/* The plan of one command in a lasting sandbox: the sandbox's own, with the command's program and variables.
 */
#include "plan/resolve.h"

#include "base/path.h"
#include "base/words.h"
#include "plan/steps.h"
#include "plan/view/guards.h"

/* The only settings that a command takes. All others belong to the sandbox, so a command can widen
 * nothing. */
static const char *const settings_of_commands[] = {
        "env",       "env-file", "public", "override", "workdir", "timeout",
        "log-limit", "tty",      "no-tty", "record",   "spec",    NULL,
};

static bool is_named_in(const cloche_spec *command, const struct variable *variable)
{
        list_each (entry, &command->entries)
                if (entry->kind != ENTRY_ENV_FILE && same(entry->name, variable->name))
                        return entry->kind != ENTRY_IMPORT || entry->content || getenv(entry->name);
        return variable->is_given;
}

static int lay_over(struct plan *plan, const struct plan *sandbox, const cloche_spec *command,
                    cloche_error *error)
{
        typeof(plan->variables) own = plan->variables;

        plan->variables = (typeof(own)){ 0 };
        list_each (variable, &own) {
                const struct variable *before = plan_variable(sandbox, variable->name);

                if (!is_named_in(command, variable))
                        continue;
                if (variable_is_channel(variable))
                        return fail(error,
                                    "a command cannot declare the secret %s; bind it when the sandbox starts",
                                    variable->name);
                if (before && variable_is_channel(before))
                        return fail(error, "%s is a secret of the sandbox, which a command cannot replace",
                                    variable->name);
                list_add(&plan->arena, &plan->variables, *variable);
        }
        const struct plan given = *plan;
        list_each (variable, &sandbox->variables)
                if (!given.variables.count || !plan_variable(&given, variable->name))
                        list_add(&plan->arena, &plan->variables, *variable);
        list_sort(&plan->variables, compare_strings);
        return 0;
}

/* Finds the program on the host, so that the record can hold its hash. This gives up at the first
 * directory that only the sandbox has, since the supervisor might find the program there. */
static void find_program_to_hash(struct plan *plan)
{
        const struct variable *path = plan_variable(plan, "PATH");
        const char *start = plan_realize(&plan->arena, plan->working_directory, SANDBOX_PRIVATE_DIRECTORY);
        bool is_bare = !strchr(plan->program, '/');
        string_list directories =
                split_words(&plan->arena, is_bare ? path->value : start, is_bare ? ":" : "");

        if (*plan->program == '/' || (is_bare && path->kind == VARIABLE_PRIVATE_PATH))
                return;
        list_each (directory, &directories) {
                const char *candidate =
                        path_join(&plan->arena, *directory, after(plan->program, "./") ?: plan->program);
                const char *file = **directory == '/' ? plan_host_path(plan, &plan->arena, candidate) : NULL;

                if (file && access(file, X_OK) == 0)
                        plan->program = candidate;
                if (!file || plan->program == candidate)
                        return;
        }
}

int check_command_settings(const cloche_spec *command, cloche_error *error)
{
        TRY(check_spec_is_whole(command, error));
        TRY(spec_allow_only(command, settings_of_commands, "a command in a sandbox", error));
        return check_program_is_named(command, error);
}

/* Checks the command's files for links that the sandbox's earlier commands may have planted. */
static int judge_files(struct planner *planner, const struct plan *sandbox, cloche_error *error)
{
        planner->view = (struct view){ .arena = planner->arena, .covers = sandbox->access.covers };
        TRY(judge_destinations(planner, error));
        return judge_sources(planner, error);
}

static int resolve_command(struct planner *planner, const struct plan *sandbox, cloche_error *error)
{
        const cloche_spec *command = planner->spec;
        struct plan *plan = planner->plan;

        TRY(check_command_settings(command, error));
        settle_command(planner);
        plan->program = arena_string(&plan->arena, command->program);
        if (command->workdir)
                plan->working_directory = arena_string(&plan->arena, command->workdir);
        /* The command's variables go through the same rules as a launch's, and then replace those of the
         * sandbox that have the same names. */
        if (command->entries.count || (command->workdir && *command->workdir != '/')) {
                plan->variables = (typeof(plan->variables)){ 0 };
                TRY(resolve_environment(planner, error));
                TRY(lay_over(plan, sandbox, command, error));
        }
        if (sandbox->profile->sandboxed)
                TRY(judge_files(planner, sandbox, error));
        if (command->record || command->keep_record)
                find_program_to_hash(plan);
        return 0;
}

int plan_command(const struct plan *sandbox, const cloche_spec *command, struct plan *plan,
                 cloche_error *error)
{
        /* The image's variables are among the sandbox's already. */
        const struct premises premises = { .image = &(struct found_image){ 0 } };
        struct planner planner = {
                .spec = command, .premises = &premises, .plan = plan, .arena = &plan->arena
        };

        *plan = *sandbox;
        plan->is_of_command = true;
        plan->arena = (struct arena){ 0 };
        plan->directories = (string_list){ 0 };
        /* These lists are shared with the sandbox. Without spare capacity, adding to them makes a copy. */
        plan->hidden_imports.capacity = plan->hidden_imports.count;
        plan->env_files = (source_list){ 0 };
        plan->secret_files.capacity = plan->secret_files.count;
        return arena_check(&plan->arena, resolve_command(&planner, sandbox, error), error);
}
