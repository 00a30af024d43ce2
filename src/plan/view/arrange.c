/* Finishes a view: orders its placements, lays each cover over the binds that show its path, and drops
 * what is needless. The "holder" of a placement is the nearest one at or above its target. */
#include "plan/view/view.h"

#include <sys/stat.h>

#include "base/path.h"
#include "plan/kept.h"

enum {
        MAXIMUM_GRANTS = 10000,
};

/* Parents come first. Among placements with the same target, grants come before covers, and within each
 * group the one that wins comes first: the stronger cover, the higher rank, or else the later grant. */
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
        if (a->rank != b->rank)
                return (int)b->rank - (int)a->rank;
        return a->number < b->number ? 1 : -1;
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

        /* The sandbox has a /proc of its own, so no file of the host lies under this cover. */
        if (bind->rule.kind == RULE_PROC)
                rule.covered = NULL;
        if (cover->kind >= COVER_CONTENT) {
                /* A system file that only root can read is hidden whole. Even its filtered text would
                 * show the worker more than the file's mode allows. */
                bool may_show_content = bind->rule.granted || cover->is_public;

                rule.source = may_show_content ? cover->content : "";
                rule.kind = *rule.source && !rule.directory ? RULE_FILTER : RULE_HIDE;
        }
        list_add(view->arena, &view->placements,
                 (struct placement){ .rule = rule, .within = bind->number, .cover = cover->kind });
}

/* Places each cover whose path this bind shows. Returns how many of them no earlier bind had shown. */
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

/* The number of the bind whose files the worker sees through this placement; 0 for a mask or a filter. */
static size_t bind_behind(const struct placement *placement)
{
        if (!placement->within)
                return placement->number;
        return placement->rule.kind == RULE_READ_ONLY ? placement->within : 0;
}

static bool is_cover_needed(const struct placement *cover, const struct placement *holder)
{
        /* Otherwise a mask or another grant lies between the cover and the bind that it was made for. */
        bool bind_shows_here = bind_behind(holder) == cover->within;
        bool has_stronger_cover = holder->within && same(cover->rule.target, holder->rule.target);
        bool is_read_only_already = cover->rule.kind == RULE_READ_ONLY && !holder->rule.writable;

        return bind_shows_here && !has_stronger_cover && !is_read_only_already;
}

static bool is_grant_needed(const struct placement *grant, const struct placement *holder)
{
        /* For one target, the grant that wins was sorted first. */
        if (same(grant->rule.target, holder->rule.target))
                return false;
        /* A link is rebuilt only in a directory of Cloche's own. A bind brings the host's links with it. */
        if (grant->rank == RANK_LINK)
                return !shows_host(&holder->rule) && holder->rule.kind != RULE_LINK;

        bool is_tool_or_system = grant->rule.kind == RULE_SHOW && grant->rank <= RANK_SYSTEM;
        bool is_shown_already = shows_host_in_place(&holder->rule);
        /* The system's files stay read-only even below a writable grant, so they keep their own bind. */
        bool is_system_below_grant = grant->rank == RANK_SYSTEM && holder->rank != RANK_SYSTEM;

        return !(is_tool_or_system && is_shown_already) || is_system_below_grant;
}

/* `holder` is NULL if nothing lies at or above the placement's target. */
static bool is_needed(const struct placement *placement, const struct placement *holder)
{
        if (placement->within)
                return holder && is_cover_needed(placement, holder);
        return !holder || is_grant_needed(placement, holder);
}

/* Cloche makes no mount point in a directory of the host, so a target there must exist already. */
static int check_mount_point(struct view *view, const struct rule *rule, const struct rule *holder,
                             cloche_error *error)
{
        struct stat status;

        if (!holder->directory && !shows_host(holder))
                return fail(error, "cannot mount on %s: %s is not a directory", rule->target, holder->target);

        bool can_be_made = !shows_host(holder) || shows_state(holder, view->state);
        bool is_its_own_mount_point = shows_host_in_place(holder) && shows_host_in_place(rule);
        if (can_be_made || is_its_own_mount_point)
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
        /* A volume shows the covered file at another path, so the file under this mount is not the covered
         * one. */
        if (bind->rule.covered && !same(bind->rule.target, bind->rule.covered))
                bind->rule.covered = NULL;
}

/* Walks the sorted placements and keeps those that are needed. `chain` is a stack of the kept placements
 * that lie above the current one, with the nearest on top. */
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
