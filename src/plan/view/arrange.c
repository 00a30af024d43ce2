/* Orders a view's placements, and lays the covers over the binds that show them. */
#include "plan/view/view.h"

#include <sys/stat.h>

#include "base/path.h"
#include "plan/kept.h"

enum {
        MAXIMUM_GRANTS = 10000,
};

/* Parents first. For one target: grants before covers, and the one that should win before the others. */
static int compare_placements(const void *left, const void *right)
{
        const struct placement *a = left, *b = right;
        int order = path_compare(a->rule.target, b->rule.target);

        if (order)
                return order;
        if (!a->within != !b->within)
                return a->within ? 1 : -1;
        if (a->within)
                return (int)b->cover - (int)a->cover;
        return a->rank != b->rank ? (int)b->rank - (int)a->rank : a->number < b->number ? 1 : -1;
}

static int compare_covers(const void *a, const void *b)
{
        return path_compare(((const struct cover *)a)->path, ((const struct cover *)b)->path);
}

static void place_cover(struct view *view, const struct placement *bind, const struct cover *cover,
                        const char *below)
{
        struct rule rule = { .kind = RULE_READ_ONLY,
                             .directory = S_ISDIR(cover->mark.type),
                             .mark = cover->mark,
                             .covered = cover->path,
                             .source = cover->path,
                             .target = path_join(view->arena, bind->rule.target, below) };

        /* The sandbox's /proc is not the host's. */
        if (bind->rule.kind == RULE_PROC)
                rule.covered = NULL;
        if (cover->kind >= COVER_CONTENT) {
                /* Root's private files among the system's are not the worker's to read, in any form. */
                rule.source = bind->rule.granted || cover->is_public ? cover->content : "";
                rule.kind = *rule.source && !rule.directory ? RULE_FILTER : RULE_HIDE;
        }
        list_add(view->arena, &view->placements,
                 (struct placement){ .rule = rule, .within = bind->number, .cover = cover->kind });
}

/* Returns the number of covers that no bind had shown before. */
static size_t place_covers(struct view *view, struct placement bind)
{
        size_t new_covers = 0;

        if (!bind.rule.source || bind.rule.kind == RULE_LINK || bind.rank == RANK_HELPER)
                return 0;
        for (size_t i = first_cover_from(&view->covers, bind.rule.source); i < view->covers.count; i++) {
                struct cover *cover = &view->covers.items[i];
                const char *below = path_below(cover->path, bind.rule.source);

                if (!below)
                        break;
                place_cover(view, &bind, cover, below);
                new_covers += !cover->is_placed;
                cover->is_placed = true;
        }
        return new_covers;
}

/* The number of the bind whose files are seen through this placement, or 0. */
static size_t bind_behind(const struct placement *placement)
{
        return !placement->within                       ? placement->number
               : placement->rule.kind == RULE_READ_ONLY ? placement->within
                                                        : 0;
}

static bool is_needed(const struct placement *placement, const struct placement *holder)
{
        const struct rule *rule = &placement->rule;

        if (!holder)
                return !placement->within;
        bool same_target = same(rule->target, holder->rule.target);
        if (placement->within)
                return bind_behind(holder) == placement->within && !(same_target && holder->within) &&
                       (rule->kind != RULE_READ_ONLY || holder->rule.writable);
        if (same_target)
                return false;
        if (placement->rank == RANK_LINK)
                return !shows_host(&holder->rule) && holder->rule.kind != RULE_LINK;
        if (rule->kind != RULE_SHOW || placement->rank > RANK_SYSTEM || !shows_host(&holder->rule) ||
            !same(holder->rule.source, holder->rule.target))
                return true;
        /* It is shown already. The system stays read-only even below a grant that is not. */
        return placement->rank == RANK_SYSTEM && holder->rank != RANK_SYSTEM;
}

/* Cloche makes no mount point in a directory of the host. */
static int check_mount_point(struct view *view, const struct rule *rule, const struct rule *holder,
                             cloche_error *error)
{
        struct stat status;

        if (!holder->directory && !shows_host(holder))
                return fail(error, "cannot mount on %s: %s is not a directory", rule->target, holder->target);
        if (!shows_host(holder) || shows_state(holder, view->state) ||
            (shows_host(rule) && same(holder->source, holder->target) && same(rule->source, rule->target)))
                return 0;
        const char *point = path_join(view->arena, holder->source, path_below(rule->target, holder->target));
        if (stat(point, &status) < 0)
                return fail(error, "cannot mount on %s: it would have to be created in %s; create it first",
                            rule->target, holder->source);
        if (S_ISDIR(status.st_mode) != rule->directory)
                return fail(error, "cannot mount on %s: one is a directory and the other is not",
                            rule->target);
        return 0;
}

/* A cover for a whole bind takes the bind's place. */
static void absorb(struct placement *bind, const struct placement *cover)
{
        if (cover->rule.kind == RULE_READ_ONLY) {
                bind->rule.writable = false;
                return;
        }
        *bind = *cover;
        /* A volume's mount point is another file than the one that is covered. */
        if (bind->rule.covered && !same(bind->rule.target, bind->rule.covered))
                bind->rule.covered = NULL;
}

/* Walks the sorted placements with the chain of those that hold the current one, and keeps what is needed. */
static int keep_needed(struct view *view, cloche_error *error)
{
        struct placement *all = view->placements.items;
        LIST(size_t) chain = { 0 };
        size_t kept = 0;

        list_each (placement, &view->placements) {
                while (chain.count &&
                       !path_below(placement->rule.target, all[chain.items[chain.count - 1]].rule.target))
                        chain.count--;
                struct placement *holder = chain.count ? &all[chain.items[chain.count - 1]] : NULL;

                if (!is_needed(placement, holder))
                        continue;
                if (holder && same(placement->rule.target, holder->rule.target)) {
                        absorb(holder, placement);
                        continue;
                }
                if (holder && !placement->within)
                        TRY(check_mount_point(view, &placement->rule, &holder->rule, error));
                list_add(view->arena, &chain, kept);
                all[kept++] = *placement;
        }
        view->placements.count = kept;
        return 0;
}

int view_finish(struct view *view, struct access *access, cloche_error *error)
{
        size_t count = view->placements.count, asked = 0;

        list_each (placement, &view->placements)
                asked += placement->rank > RANK_SYSTEM;
        if (view->locked)
                return fail(error, "cannot look for what to hide in %s; make it accessible with chmod u+rx",
                            view->locked);

        list_sort(&view->covers, compare_covers);
        for (size_t i = 0; i < count && asked <= MAXIMUM_GRANTS; i++)
                asked += place_covers(view, view->placements.items[i]);
        if (asked > MAXIMUM_GRANTS)
                return fail(error, "the launch needs more than the limit of 10,000 mounts; grant or mask "
                                   "whole directories");
        list_sort(&view->placements, compare_placements);
        TRY(arena_check(view->arena, 0, error));
        TRY(keep_needed(view, error));

        *access = (struct access){ .covers = view->covers, .shows_set_group_id = view->shows_set_group_id };
        list_reserve(view->arena, &access->rules, view->placements.count + 1);
        list_each (placement, &view->placements)
                list_add(view->arena, &access->rules, placement->rule);
        return 0;
}
