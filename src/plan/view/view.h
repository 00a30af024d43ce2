/* A view collects grants and covers, in any order and spelling, and turns them into one ordered list of
 * rules.
 *
 * Links on the way to a granted path are rebuilt as links, so that each bind has a canonical source. A
 * cover names a canonical path too, and so lands in every bind that shows it, under whatever name. */
#pragma once

#include "base/scoped.h"
#include "plan/view/host_mounts.h"
#include "plan/view/rule.h"
#include "plan/view/watchlist.h"

/* Of two rules for one target, the higher rank is taken. */
enum rank {
        RANK_LINK,
        RANK_TOOL, /* left out, like a link, where the view shows it already */
        RANK_SYSTEM,
        RANK_REPOSITORY, /* of a linked worktree or a submodule */
        RANK_INPUT,
        RANK_WORKSPACE,
        RANK_READ,
        RANK_WRITE,
        RANK_VOLUME,
        RANK_HELPER, /* no cover applies */
};

/* A rule that may still lose to another. It is either a grant, or a cover over one bind. */
struct placement {
        struct rule rule;
        enum rank rank;
        bool by_link;  /* see struct grant */
        size_t number; /* from 1, in the order of arrival */
        size_t within; /* for a cover: the number of the bind that it was made for; else 0 */
        enum cover_kind cover;
};

struct view {
        struct arena *arena;
        LIST(struct placement) placements;
        cover_list covers;
        layer_list layers;
        struct staging stage;
        struct watchlist watchlist;
        struct host_mounts host_mounts;
        bool shows_set_group_id;
        bool is_preview;           /* it is for no launch, so no missing path is created */
        const char *last_resolved; /* a path without links, as far as the last look-up came */
        const char *state;         /* the plan's state folder, in which the launch may make mount points */
        string_list followed; /* where each link lies that the last view_show or view_locate went through */
        const char *dead_end; /* where the last view_locate that failed would have led */
        const char *locked;   /* a locked directory of the caller's that view_locate met, or NULL */
};

struct grant {
        const char *path;
        const char *target; /* NULL for its own path */
        const char *within; /* if set, the canonical directory that no link may lead out of */
        enum rank rank;
        bool writable;
        bool device;
        bool optional; /* it need not exist */
        bool by_link;  /* reached through a planted link (guards.h), so it lifts no cover */
};

int view_show(struct view *view, const struct grant *grant, cloche_error *error);

/* Reports errno as the reason why the grant's path cannot be shown. */
int fail_to_show(const struct grant *grant, cloche_error *error);

/* Refuses the places that the sandbox itself needs. */
int view_check_target(const char *target, cloche_error *error);

/* Adds a rule that has no source on the host. */
void view_place(struct view *view, struct rule rule, enum rank rank);

/* `path` is canonical; if nothing is there, there is nothing to cover. `content` is for COVER_CONTENT. */
void view_cover(struct view *view, const char *path, enum cover_kind kind, const char *content);

/* Masks a folder that the launch will make before anything is mounted. */
void view_mask_coming_folder(struct view *view, const char *path);

/* The canonical form of a path that is to be covered, or NULL. If a locked directory of the caller's bars
 * the way, view_finish will fail: one worker could have locked it, for the next to unlock and read. */
const char *view_locate(struct view *view, const char *path);

/* The same for a path whose last parts need not exist. Never NULL. */
const char *view_locate_absent(struct view *view, const char *path);

/* Lists a directory in search of what to cover. `listing` stays NULL if a worker can reach nothing there. */
int view_search(struct view *view, const char *directory, DIR **listing, cloche_error *error);

/* Whether a grant of this rank has named this canonical path. A writable volume counts for RANK_WRITE. */
bool view_grants(const struct view *view, const char *path, enum rank rank);

/* The outermost bind that shows this canonical path of the host, or NULL. */
const struct rule *bind_holding(const struct view *view, const char *path);

/* Whether a bind shows this canonical path of the host, or something in it. */
bool view_shows_part_of(const struct view *view, const char *path);

/* The same for a path that must exist. Like view_locate, it refuses a way that a worker may have locked. */
bool view_reaches(struct view *view, const char *path);

/* A path that is canonical as far as it exists, and those of its other names that a bind may show. */
string_list names_in_view(struct view *view, const char *path);

/* The same, with the host's mounts of what lies inside the path. */
string_list names_and_parts_in_view(struct view *view, const char *path);

/* Whether nothing is placed at this path of the worker's, nor above it but a directory of Cloche's own. */
bool view_is_free(const struct view *view, const char *path);

/* Whether the user named this canonical path in a grant of any kind. */
bool view_names(const struct view *view, const char *path);

/* Whether the worker has this canonical path through a layer, so that no change of its own reaches the host.
 */
static inline bool view_is_staged(const struct view *view, const char *path)
{
        return layers_locate(&view->layers, path).layer;
}

/* Decides which placements stand, and gives them as rules. Afterwards placement N is that of rule N. */
int view_finish(struct view *view, struct access *access, cloche_error *error);
