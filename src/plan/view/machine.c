/* Adds what programs expect of any machine and a bare sandbox would lack, such as /run and an entry in
 * /etc/passwd. A grant or a mask of the user's at one of these places wins. */
#include "plan/steps.h"

#include "base/path.h"
#include "plan/view/stand_ins.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.@$+\\ -"

static void provide_directory(struct view *view, const char *path, enum rule_kind kind)
{
        if (view_is_free(view, path))
                view_place(view,
                           (struct rule){ .kind = kind, .target = path, .directory = true, .writable = true },
                           RANK_SYSTEM);
}

static void link_var_run(struct view *view)
{
        if (!view_is_free(view, "/var/run"))
                return;
        list_each (placement, &view->placements) {
                const char *below = path_below(placement->rule.target, "/var/run");

                if (below)
                        placement->rule.target = path_join(view->arena, "/run", below);
        }
        view_place(view, (struct rule){ .kind = RULE_LINK, .target = "/var/run", .source = "/run" },
                   RANK_SYSTEM);
}

/* Some systems keep their certificates elsewhere, and only links to them in /etc. */
static int show_certificates(struct view *view, cloche_error *error)
{
        static const char *const paths[] = { "/var/lib/ca-certificates", "/etc/ssl/certs", SYSTEM_BUNDLES };

        for (size_t i = 0; i < COUNT(paths); i++) {
                const char *canonical = view_locate(view, paths[i]);

                if (canonical && view_is_free(view, canonical))
                        TRY(view_show(
                                view,
                                &(struct grant){ .path = paths[i], .rank = RANK_SYSTEM, .optional = true },
                                error));
        }
        return 0;
}

int complete_system(struct planner *planner, cloche_error *error)
{
        struct view *view = &planner->view;

        show_capacity(planner);
        provide_directory(view, "/run", RULE_SCRATCH);
        link_var_run(view);
        /* An image has a /var of its own. */
        if (planner->spec->image) {
                provide_directory(view, "/var/tmp", RULE_SCRATCH);
                return 0;
        }
        provide_directory(view, "/var", RULE_SCRATCH);
        provide_directory(view, "/var/log", RULE_FOLDER);
        provide_directory(view, "/var/tmp", RULE_FOLDER);
        return planner->plan->profile->allows_network ? show_certificates(view, error) : 0;
}

/* The name for the worker's entry in /etc/passwd. A static program cannot ask a directory service such as
 * LDAP, so the name comes from the launch's USER, if that is well formed. */
static const char *user_name(const struct plan *plan)
{
        const struct variable *user = plan_variable(plan, "USER");
        bool is_plain = user && (user->kind == VARIABLE_PUBLIC || user->kind == VARIABLE_IMPORTED);

        const char *name = is_plain ? user->value : "";
        bool is_well_formed = *name && *name != '-' && !name[strspn(name, NAME_CHARACTERS)];

        return is_well_formed ? name : DEFAULT_USER_NAME;
}

/* A login shell sets a PATH of its own. Returns a line for /etc/profile that puts the tools first again. */
static const char *restoring_tools(struct planner *planner)
{
        const char *lines = "";

        if (!planner->tool_path || !*planner->tool_path || plan_variable(planner->plan, "PATH")->is_given)
                return NULL;
        for (const char *rest = planner->tool_path; *rest;) {
                int size = (int)strcspn(rest, "'");

                lines = arena_format(planner->arena, "%s%.*s%s", lines, size, rest,
                                     rest[size] ? "'\\''" : "");
                rest += size + !!rest[size];
        }
        return arena_format(planner->arena, "PATH='%s'\"$PATH\"\n", lines);
}

static void ask_for(struct planner *planner, const char *path, const char *addition)
{
        struct plan *plan = planner->plan;
        const struct rule wish = stand_in_for(path, addition);

        if (!addition)
                return;
        /* The host cannot look into an engine's image, so the supervisor makes the stand-in later. */
        if (planner->spec->image && !plan->image.root) {
                if (!access_holder(&plan->access, path))
                        access_insert(&plan->access, planner->arena, wish);
                return;
        }
        rule_list rules = make_stand_ins(
                &(struct layout){ planner->arena, plan->image.root, NULL, &plan->access }, &wish);
        list_each (rule, &rules)
                access_insert(&plan->access, planner->arena, *rule);
}

void provide_stand_ins(struct planner *planner)
{
        const char *name = user_name(planner->plan);
        const uid_t uid = planner->spec->as_root ? 0 : geteuid();
        const gid_t gid = planner->spec->as_root ? 0 : getegid();
        /* A worker that installs packages must be able to add users and ssh settings, and a stand-in would
         * be read-only. */
        const bool installs = planner->plan->image.writable && uid == 0;

        if (!installs) {
                ask_for(planner, SYSTEM_USERS,
                        arena_format(planner->arena, "%s:x:%u:%u::" SANDBOX_HOME ":/bin/sh",
                                     uid ? name : "root", uid, gid));
                ask_for(planner, SYSTEM_GROUPS,
                        arena_format(planner->arena, "%s:x:%u:", gid ? name : "root", gid));
        }
        ask_for(planner, LOGIN_SCRIPT, restoring_tools(planner));
        ask_for(planner, SSH_SETTINGS, planner->ssh_settings ?: installs ? NULL : "");
}
