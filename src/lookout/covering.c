#include "lookout/covering.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "broker/lookout.h"
#include "lookout/scope.h"
#include "lookout/table.h"

/* As in is_cover_needed of plan/view/arrange.c, a grant below what a mask matches is an exception to it. */
string_list covering_targets(const struct covering *covering, const struct finding *finding)
{
        string_list targets = { 0 };

        list_each (rule, &covering->plan->access.rules) {
                const char *target = target_under(covering->plan, covering->round, rule, finding->canonical);

                if (target &&
                    !(finding->match && rule->kind == RULE_SHOW && path_below(rule->source, finding->match)))
                        list_add(covering->round, &targets, covering->in_place ? finding->canonical : target);
        }
        return targets;
}

/* As in place_cover of plan/view/arrange.c, a system file that only root can read is hidden whole. */
static bool may_show_content(const struct covering *covering, const char *canonical)
{
        struct stat status;

        return geteuid() != 0 || access_grants(&covering->plan->access, canonical) ||
               (look_up(covering->round, canonical, &status) && (status.st_mode & S_IROTH));
}

/* NULL if no path that leads to the file has earned a cover. Two different texts give a mask. */
static const char *text_due(const struct covering *covering, const char *canonical)
{
        const char *path, *due = NULL;
        json_t *text;

        json_object_foreach (json_object_get(covering->earned, canonical), path, text)
                due = due && !same(due, json_string_value(text)) ? "" : json_string_value(text);
        return due && !may_show_content(covering, canonical) ? "" : due;
}

static int update(struct covering *covering, const struct finding *finding, cloche_error *error)
{
        const char *due = text_due(covering, finding->canonical);
        const char *present = table_text(covering->texts, finding->canonical);
        const string_list targets = covering_targets(covering, finding);

        if (due && present && same(due, present))
                return 0;
        if (due) {
                table_put_text(covering->round, &covering->texts, finding->canonical, due);
        } else {
                json_object_del(covering->texts, finding->canonical);
                json_object_del(covering->earned, finding->canonical);
        }
        TRY(arena_check(covering->round, 0, error));
        list_each (target, &targets)
                TRY(channel_write(covering->channel, 0, describe_late_cover,
                                  &(struct late_cover){ .target = *target, .content = due }, error));
        return 0;
}

static int update_file(struct covering *covering, const char *canonical, cloche_error *error)
{
        return update(covering, &(struct finding){ .canonical = canonical }, error);
}

/* The canonical path of the file for which `path` has earned a cover, or NULL. */
static const char *file_covered_for(const struct covering *covering, const char *path)
{
        const char *canonical = table_text(covering->files, path);

        return canonical ? arena_string(covering->round, canonical) : NULL;
}

static void withdraw(struct covering *covering, const char *path, const char *canonical)
{
        json_object_del(covering->files, path);
        json_object_del(json_object_get(covering->earned, canonical), path);
}

static int take_off(struct covering *covering, const struct finding *finding, cloche_error *error)
{
        const char *covered = file_covered_for(covering, finding->path);

        /* A stage's overlay may go on showing the file that the host has removed or replaced. */
        if (covered && layers_locate(&covering->plan->access.layers, covered).layer)
                return 0;
        if (covered) {
                withdraw(covering, finding->path, covered);
                return update_file(covering, covered, error);
        }

        /* A mount follows its file, as from an editor's temporary name to one that needs no cover. */
        const bool may_have_brought_cover =
                finding->inode && json_object_del(covering->inodes, finding->inode) == 0;
        return may_have_brought_cover ? update_file(covering, finding->canonical, error) : 0;
}

int covering_set(struct covering *covering, const struct finding *finding, const char *content,
                 cloche_error *error)
{
        if (!content)
                return take_off(covering, finding, error);

        const char *former = file_covered_for(covering, finding->path);
        if (former)
                withdraw(covering, finding->path, former);
        table_put_text(covering->round, &covering->files, finding->path, finding->canonical);
        table_put_inner(covering->round, &covering->earned, finding->canonical, finding->path, content);
        table_put_text(covering->round, &covering->inodes, finding->inode, "");
        TRY(update(covering, finding, error));
        return former && !same(former, finding->canonical) ? update_file(covering, former, error) : 0;
}

int covering_set_twin(struct covering *covering, const char *canonical, const char *content,
                      cloche_error *error)
{
        /* It stands among the paths that have earned the file a cover, and can be none of them. */
        static const char as_twin[] = "twin";

        if (content)
                table_put_inner(covering->round, &covering->earned, canonical, as_twin, content);
        else
                json_object_del(json_object_get(covering->earned, canonical), as_twin);
        return update_file(covering, canonical, error);
}

bool covering_protects(const struct covering *covering, const char *canonical)
{
        const char *path;
        json_t *unused;

        json_object_foreach (covering->read_only, path, unused)
                if (path_below(canonical, path))
                        return true;
        return false;
}

int covering_protect(struct covering *covering, const char *canonical, cloche_error *error)
{
        const string_list targets = covering_targets(covering, &(struct finding){ .canonical = canonical });

        if (covering_protects(covering, canonical))
                return 0;
        /* The worker's processes stand in a grant's own mount, and would not notice another on top. */
        list_each (rule, &covering->plan->access.rules)
                if (rule->kind == RULE_SHOW && rule->writable && same(rule->source, canonical))
                        return fail(error, "cannot make %s read-only, which git obeys by now", canonical);
        table_put_text(covering->round, &covering->read_only, canonical, "");
        TRY(arena_check(covering->round, 0, error));
        list_each (target, &targets)
                TRY(channel_write(covering->channel, 0, describe_late_cover,
                                  &(struct late_cover){ .target = *target, .is_read_only = true }, error));
        return 0;
}

const char *inode_key(struct arena *arena, const struct stat *status)
{
        return arena_format(arena, "%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

void covering_release(struct covering *covering)
{
        json_decref(take(covering->files));
        json_decref(take(covering->earned));
        json_decref(take(covering->texts));
        json_decref(take(covering->inodes));
        json_decref(take(covering->read_only));
}
