/* Refuses paths that lead through a planted link to somewhere the user did not mean. A link may be planted
 * wherever a worker can write: in the "changeable" directories. */
#include "plan/view/guards.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "plan/view/view.h"
#include "plan/view/watching.h"
#include "secret/secrets.h"

static void note_changeable(struct planner *planner, const char *path)
{
        const char *canonical = path_canonical(planner->arena, path);

        if (canonical)
                list_add(planner->arena, &planner->changeable, canonical);
}

/* Returns them sorted. Few launches meet a link, so the list is made only on first use. */
static const string_list *changeable_directories(struct planner *planner)
{
        const cloche_spec *spec = planner->spec;

        if (planner->changeable.count)
                return &planner->changeable;
        if (planner->plan->workspace)
                list_add(planner->arena, &planner->changeable, planner->plan->workspace);
        /* A command in a lasting sandbox gets its directories from the sandbox's rules. A new launch has
         * no rules yet, and gets them from its spec. */
        list_each (rule, &planner->plan->access.rules)
                if (rule->kind == RULE_SHOW && rule->writable)
                        list_add(planner->arena, &planner->changeable, rule->source);
        list_each (path, &spec->writes)
                note_changeable(planner, *path);
        list_each (path, &spec->outputs)
                note_changeable(planner, *path);
        if (planner->plan->state)
                list_add(planner->arena, &planner->changeable, planner->plan->state);
        list_each (volume, &spec->volumes)
                if (volume->writable)
                        note_changeable(planner, volume->source);
        list_sort_unique(&planner->changeable);
        return &planner->changeable;
}

/* The nearest changeable directory above a link, or NULL. */
static const char *changeable_around(struct planner *planner, const char *link)
{
        const string_list *directories = changeable_directories(planner);

        for (const char *path = link; directories->count && !same(path, "/");) {
                path = path_parent(planner->arena, path);
                if (sorted_has(directories, path))
                        return path;
        }
        return NULL;
}

bool may_be_planted(struct planner *planner, const char *path)
{
        return changeable_around(planner, path) || sorted_has(&planner->changeable, path);
}

const char *planted_link(struct planner *planner)
{
        list_each (link, &planner->view.followed)
                if (changeable_around(planner, *link))
                        return *link;
        return NULL;
}

void note_planted_way(struct planner *planner, const char *planted, const char *target)
{
        list_add(planner->arena, &planner->linked_paths, { .link = planted, .target = target });
}

static int fail_for_link(const struct linked_path *path, const char *fault, cloche_error *error)
{
        if (!path->spelled)
                return fail(error,
                            "%s, which a worker could have written, leads %s; if you mean that, name it: %s",
                            path->link, fault, path->target);
        return fail(error, "cannot use %s: %s is a link that leads %s; if you mean its target, name that: %s",
                    path->spelled, path->link, fault, path->target);
}

/* Judges the links that view_locate has just followed to `path.target`. */
static int judge_followed(struct planner *planner, struct linked_path path, cloche_error *error)
{
        list_each (link, &planner->view.followed) {
                const char *around = changeable_around(planner, *link);
                bool is_workspace =
                        around && planner->plan->workspace && same(around, planner->plan->workspace);

                path.link = *link;
                if (!around)
                        continue;
                if (!path_below(path.target, around))
                        return fail_for_link(
                                &path, is_workspace ? "out of the workspace" : "out of a writable grant",
                                error);
                if (path.writable && is_workspace && same(path.target, around))
                        return fail_for_link(&path, "to the whole workspace", error);
                list_add(planner->arena, &planner->linked_paths, path);
        }
        return 0;
}

int judge_links(struct planner *planner, struct grant *grant, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;
        size_t before = planner->linked_paths.count;

        if (!planner->plan->workspace && !spec->writes.count && !spec->outputs.count &&
            !spec->volumes.count && !spec->state)
                return 0;
        /* With `within`, a link that another worker makes from now on fails the launch. */
        if (!(grant->within = view_locate(&planner->view, grant->path)))
                return fail_to_show(grant, error);
        TRY(judge_followed(planner,
                           (struct linked_path){ .spelled = grant->path,
                                                 .target = grant->within,
                                                 .writable = grant->writable },
                           error));
        grant->by_link = planner->linked_paths.count > before;
        return 0;
}

/* What does not exist yet will be made in the nearest folder that does. */
static int judge_destination(struct planner *planner, const char *spelled, const char *folder,
                             cloche_error *error)
{
        while (!same(folder, "/") && !look_up(planner->arena, folder, &(struct stat){ 0 }))
                folder = path_parent(planner->arena, folder);

        const char *target = view_locate(&planner->view, folder);
        if (!target)
                return 0;
        target = path_join(planner->arena, target, path_below(spelled, folder) ?: "");
        return judge_followed(planner,
                              (struct linked_path){ .spelled = spelled, .target = target, .writable = true },
                              error);
}

int judge_destinations(struct planner *planner, cloche_error *error)
{
        const char *record = planner->spec->record;

        list_each (path, &planner->spec->destinations)
                TRY(judge_destination(planner, *path, *path, error));
        if (planner->spec->state)
                TRY(judge_destination(planner, planner->spec->state, planner->spec->state, error));
        if (planner->spec->private_root)
                TRY(judge_destination(planner, planner->spec->private_root, planner->spec->private_root,
                                      error));
        /* Only the record's folder is judged: if the record's own name is a link, writing replaces that
         * link. */
        return record ? judge_destination(planner, record, path_parent(planner->arena, record), error) : 0;
}

/* Whether the link lies outside `ruled` and leads into it. A link that lies inside already gains nothing. */
static bool leads_into(const struct linked_path *path, const char *ruled)
{
        return path_below(path->target, ruled) && !path_below(path->link, ruled);
}

static bool is_named_as_read_only(const struct placement *grant)
{
        bool only_reads = grant->rank == RANK_READ || grant->rank == RANK_INPUT;

        return grant->rule.kind == RULE_SHOW && only_reads && !grant->by_link;
}

int check_links_lift_nothing(struct planner *planner, cloche_error *error)
{
        list_each (path, &planner->linked_paths) {
                list_each (cover, &planner->view.covers)
                        if ((path->writable || cover->kind != COVER_READ_ONLY) &&
                            leads_into(path, cover->path))
                                return fail_for_link(path,
                                                     cover->kind == COVER_READ_ONLY ? "to something read-only"
                                                                                    : "to something hidden",
                                                     error);
                list_each (grant, &planner->view.placements)
                        if (path->writable && is_named_as_read_only(grant) &&
                            leads_into(path, grant->rule.source))
                                return fail_for_link(path, "to something read-only", error);
        }
        return 0;
}

/* Whether a worker could change where `spelled` leads, which view_locate has just followed. */
static bool is_way_changeable(struct planner *planner, const char *spelled, const char *target)
{
        return planted_link(planner) || changeable_around(planner, target) ||
               changeable_around(planner, spelled);
}

/* The path is followed only once, since a worker could change it between two looks. */
static int judge_source(struct planner *planner, struct source source, cloche_error *error)
{
        if (names_descriptor(source.spelled))
                return 0;
        const char *found = view_locate(&planner->view, source.spelled),
                   *target = found ?: planner->view.dead_end;

        if (found || source.opened)
                TRY(judge_followed(
                        planner, (struct linked_path){ .spelled = source.spelled, .target = target }, error));
        if (source.opened && !same(source.opened, target) &&
            is_way_changeable(planner, source.spelled, target))
                return fail(error,
                            "cannot use %s: it no longer leads to the file that was read, and a worker could "
                            "have swapped a link; if you mean that file, name it: %s",
                            source.spelled, source.opened);
        return 0;
}

int judge_sources(struct planner *planner, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;
        const cloche_secrets *secrets = planner->premises->secrets;
        size_t of_grants = planner->linked_paths.count;
        struct source last = { 0 };

        list_each (source, &spec->sources)
                TRY(judge_source(planner, *source, error));
        list_each (source, &planner->plan->env_files)
                TRY(judge_source(planner, *source, error));
        if (spec->input_file)
                TRY(judge_source(planner, planner->plan->input_file, error));
        list_each (path, &spec->secret_files) {
                struct source unread = { 0 };

                TRY(path_absolute(planner->arena, NULL, *path, &unread.spelled, error));
                TRY(judge_source(planner, unread, error));
        }
        for (size_t i = 0; i < cloche_secrets_count(secrets); i++) {
                const struct source source = secrets_at(secrets, i)->source;

                /* Secrets from one file are adjacent, so this judges each file once. */
                bool is_repeat = source.opened && last.opened && same(source.spelled, last.spelled) &&
                                 same(source.opened, last.opened);
                if (source.opened && !is_repeat)
                        TRY(judge_source(planner, source, error));
                last = source;
        }
        TRY(check_links_lift_nothing(planner, error));
        planner->linked_paths.count = of_grants;
        return 0;
}

bool worker_may_replace(const struct view *view, const char *path)
{
        list_each (grant, &view->placements)
                if (grant->rule.kind == RULE_SHOW && grant->rule.writable &&
                    path_below(path, grant->rule.source))
                        return true;
        return false;
}

int protect_launch_files(struct planner *planner, cloche_error *error)
{
        struct view *view = &planner->view;
        struct stat status;

        list_each (spelled, &planner->spec->launch_files) {
                const char *file = view_locate(view, *spelled);

                /* The host may have removed it as soon as it was read. */
                if (!file && errno == ENOENT && !names_descriptor(*spelled))
                        watchlist_add_own_file(view, view_locate_absent(view, view->dead_end), S_IFREG);
                if (!file || !look_up(planner->arena, file, &status) || !S_ISREG(status.st_mode) ||
                    view_grants(view, file, RANK_WRITE))
                        continue;
                /* A mount cannot keep a link from being replaced, so a link on the way is refused. */
                list_each (link, &view->followed)
                        if (worker_may_replace(view, *link))
                                return fail(
                                        error,
                                        "cannot protect %s: the worker could replace the link %s; name its "
                                        "target: %s",
                                        *spelled, *link, file);
                view_cover(view, file, COVER_READ_ONLY, NULL);
                watchlist_add_own_file(view, file, S_IFREG);
        }
        return 0;
}
