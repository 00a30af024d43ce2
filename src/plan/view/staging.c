#include "plan/view/staging.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>

#include "base/path.h"
#include "base/untrusted.h"
#include "plan/view/mask_names.h"

DEFINE_SCOPED(FILE *, endmntent)

/* An overlay shows one file system, so the worker would find other files there than the caller does. */
static int check_mounts_below(const char *directory, cloche_error *error)
{
        scoped(endmntent_pointer) FILE *mounts = setmntent("/proc/self/mounts", "re");
        char text[4 * PATH_MAX];

        if (!mounts)
                return fail_errno(error, "cannot read /proc/self/mounts");
        for (struct mntent mount; getmntent_r(mounts, &mount, text, sizeof text);)
                if (path_below(mount.mnt_dir, directory) && !same(mount.mnt_dir, directory))
                        return fail(error,
                                    "cannot stage %s: a file system is mounted below it, on %s; unmount "
                                    "that, or stage a folder that does not hold it",
                                    directory, mount.mnt_dir);
        return 0;
}

static bool is_callers(const struct stat *status)
{
        return status->st_uid == geteuid() && status->st_gid == getegid();
}

/* Before a file is changed the kernel copies it with its owner and group, and an ordinary user's sandbox has
 * only that user's. A shared checkout shows at its top that it has others. */
static int check_owners(struct arena *arena, const char *directory, cloche_error *error)
{
        struct stat status;

        if (geteuid() == 0 || !look_up(arena, directory, &status) || is_callers(&status))
                return 0;
        scoped_dir DIR *listing = opendir(directory);
        for (struct dirent *entry; listing && (entry = next_entry(arena, listing));) {
                const char *path = path_join(arena, directory, entry->d_name);

                if (path_is_plain(path) && look_at(arena, path, &status) && !is_callers(&status) &&
                    !S_ISLNK(status.st_mode) && access(path, W_OK) == 0)
                        return fail(
                                error,
                                "cannot stage %s: %s belongs to %u:%u, and the kernel takes only files of "
                                "the caller's own user and group into a stage; change that with chown "
                                "or chgrp, or the caller's group with newgrp",
                                directory, path, status.st_uid, status.st_gid);
        }
        return 0;
}

int stage_directory(struct planner *planner, const char *directory, cloche_error *error)
{
        layer_list *layers = &planner->view.layers;

        if (!planner->spec->stage || layers_locate(layers, directory).layer)
                return 0;
        TRY(check_mounts_below(directory, error));
        TRY(check_owners(planner->arena, directory, error));
        list_add(planner->arena, layers, (struct layer){ .lower = directory });
        return 0;
}

bool stage_note(struct view *view, string_list *list, const char *path)
{
        const char *canonical = view->layers.count ? view_locate_absent(view, path) : NULL;

        if (!canonical || !view_is_staged(view, canonical))
                return false;
        list_add(view->arena, list, canonical);
        return true;
}

static void veil(struct view *view, const char *path, const char *content)
{
        struct layered place = layers_locate(&view->layers, path);

        if (place.layer && *place.path)
                list_add(view->arena, &view->layers.items[place.layer - 1].veil,
                         (struct veiled){ place.path, content });
}

void stage_veil_if_missing(struct view *view, const char *path)
{
        const char *missing = NULL;
        struct stat status;

        /* The host may also make the folders on the way. */
        for (path = view->layers.count ? view_locate_absent(view, path) : "/";
             !same(path, "/") && !view->arena->exhausted && !look_at(view->arena, path, &status) &&
             errno == ENOENT;
             path = path_parent(view->arena, path))
                missing = path;
        if (missing)
                veil(view, missing, NULL);
}

/* A volume of a folder above a layer would show the directory itself in a second place. */
static void show_layer_in_outer_grants(struct view *view, const char *lower)
{
        for (size_t i = 0, count = view->placements.count; i < count; i++) {
                struct placement grant = view->placements.items[i];
                const char *below =
                        grant.rule.kind == RULE_SHOW ? path_below(lower, grant.rule.source) : NULL;

                if (!below || !*below || same(grant.rule.source, grant.rule.target))
                        continue;
                grant.rule.source = lower;
                grant.rule.target = path_join(view->arena, grant.rule.target, below);
                view_place(view, grant.rule, RANK_REPOSITORY);
        }
}

/* Git must be able to write its config and logs, so their filtered text is a file of the layer and no mount.
 */
static bool is_filtered_for_git(const struct view *view, const struct cover *cover)
{
        struct layered place = layers_locate(&view->layers, cover->path);

        return cover->kind == COVER_CONTENT && place.layer &&
               (place.layer > 1 || strstr(place.path, "/.git/"));
}

/* The names under which programs save a file's old or new content beside it. */
static void veil_copies(struct view *view, const char *path)
{
        string_list copies = backups_of(view->arena, path);

        if (strlen(path_name(path)) + strlen(".lock") <= NAME_MAX)
                list_add(view->arena, &copies, arena_format(view->arena, "%s.lock", path));
        list_each (copy, &copies)
                stage_veil_if_missing(view, *copy);
}

/* A path of --mask that got no cover was missing then, and may be back by now, or is a link that leads
 * nowhere yet. */
static void veil_uncovered_masks(struct view *view)
{
        string_list covered = { 0 };
        struct stat status;

        list_each (cover, &view->covers)
                if (cover->kind == COVER_MASK)
                        list_add(view->arena, &covered, cover->path);
        list_sort_unique(&covered);
        list_each (path, &view->stage.masked) {
                if (sorted_has(&covered, *path))
                        continue;
                bool exists = look_at(view->arena, *path, &status);

                if (exists ? !S_ISLNK(status.st_mode) : errno == ENOENT)
                        veil(view, *path, NULL);
                else if (exists && !view_locate(view, *path) && path_is_plain(view->dead_end))
                        stage_veil_if_missing(view, view->dead_end);
        }
}

void fit_view_to_stage(struct planner *planner)
{
        struct view *view = &planner->view;
        size_t kept = 0;

        if (!view->layers.count)
                return;
        list_each (layer, &view->layers)
                show_layer_in_outer_grants(view, layer->lower);
        veil_uncovered_masks(view);
        stage_veil_if_missing(view, path_join(view->arena, planner->plan->workspace, ".env"));
        stage_veil_if_missing(view, path_join(view->arena, planner->plan->workspace, ".env.local"));
        list_each (cover, &view->covers) {
                if (cover->kind != COVER_READ_ONLY && S_ISREG(cover->mark.type) &&
                    view_is_staged(view, cover->path))
                        veil_copies(view, cover->path);
                if (is_filtered_for_git(view, cover))
                        veil(view, cover->path, cover->content);
                else
                        view->covers.items[kept++] = *cover;
        }
        view->covers.count = kept;
}

/* Through a layer, a socket or a FIFO would not lead to the host's process. */
static bool is_plain_file(struct arena *arena, const struct rule *rule)
{
        struct stat status;

        return rule->directory || !look_up(arena, rule->source, &status) || S_ISREG(status.st_mode);
}

static struct layered locate_rule(const struct view *view, const struct placement *placement)
{
        const struct rule *rule = &placement->rule;
        const char *path =
                rule->kind == RULE_SHOW && placement->rank != RANK_HELPER ? rule->source : rule->covered;
        struct layered place = path ? layers_locate(&view->layers, path) : (struct layered){ 0 };

        /* A state folder in the workspace is not the project's, and outlasts a stage that is thrown away. */
        if (shows_state(rule, view->state))
                return (struct layered){ 0 };
        /* A cover for the whole layer is mounted outside it. */
        if (place.layer && (rule->kind == RULE_SHOW ? is_plain_file(view->arena, rule) : *place.path))
                return place;
        return (struct layered){ 0 };
}

static int compare_veiled(const void *a, const void *b)
{
        return path_compare(((const struct veiled *)a)->path, ((const struct veiled *)b)->path);
}

void settle_stage(struct planner *planner)
{
        struct view *view = &planner->view;
        struct plan *plan = planner->plan;

        if (!view->layers.count)
                return;
        for (size_t i = 0; i < plan->access.rules.count; i++)
                plan->access.rules.items[i].staged = locate_rule(view, &view->placements.items[i]);
        list_each (cover, &view->covers)
                if (cover->kind != COVER_READ_ONLY && view_is_staged(view, cover->path))
                        list_add(view->arena, &view->stage.masked, cover->path);
        list_each (layer, &view->layers)
                list_sort(&layer->veil, compare_veiled);
        plan->access.layers = view->layers;
        plan->stage = view->stage;
        list_sort_unique(&plan->stage.repositories);
        plan->stage.name = arena_string(planner->arena, planner->spec->stage);
}

void leave_program_to_stage(struct planner *planner)
{
        struct plan *plan = planner->plan;

        if (!plan->stage.name || !plan->program_error.status || *plan->program != '/')
                return;
        const struct rule *holder =
                access_holder(&plan->access, view_locate_absent(&planner->view, plan->program));
        if (holder && holder->staged.layer)
                plan->program_error = (cloche_error){ 0 };
}
