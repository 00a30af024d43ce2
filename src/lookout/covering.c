#include "lookout/covering.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "broker/lookout.h"
#include "lookout/scope.h"
#include "lookout/table.h"

/* As in the plan, a grant below what a mask matches is an exception to it. */
static string_list targets_of(const struct covering *covering, const struct finding *finding)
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

bool covering_reaches(const struct covering *covering, const struct finding *finding)
{
        return targets_of(covering, finding).count > 0;
}

/* As in the plan, a system file that only root can read is hidden whole. */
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
        const string_list targets = targets_of(covering, finding);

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
                                  &(struct late_cover){ *target, due }, error));
        return 0;
}

int covering_set(struct covering *covering, const struct finding *finding, const char *content,
                 cloche_error *error)
{
        const char *former = table_text(covering->files, finding->path);

        /* A stage's overlay may go on showing the file that the host has removed or replaced. */
        if (!content && former && layers_locate(&covering->plan->access.layers, former).layer)
                return 0;
        former = former ? arena_string(covering->round, former) : NULL;
        json_object_del(covering->files, finding->path);
        if (former)
                json_object_del(json_object_get(covering->earned, former), finding->path);
        if (content) {
                json_t *texts = json_incref(json_object_get(covering->earned, finding->canonical));

                table_put_text(covering->round, &covering->files, finding->path, finding->canonical);
                table_put_text(covering->round, &texts, finding->path, content);
                table_put(covering->round, &covering->earned, finding->canonical, texts);
                table_put_text(covering->round, &covering->inodes, finding->inode, "");
                TRY(update(covering, finding, error));
        } else if (!former && finding->inode && json_object_del(covering->inodes, finding->inode) == 0) {
                /* A mount follows its file, as from an editor's temporary name to one that needs no cover. */
                former = finding->canonical;
        }
        if (!former || (content && same(former, finding->canonical)))
                return 0;
        return update(covering, &(struct finding){ .canonical = former }, error);
}

void covering_release(struct covering *covering)
{
        json_decref(take(covering->files));
        json_decref(take(covering->earned));
        json_decref(take(covering->texts));
        json_decref(take(covering->inodes));
}
