#include "plan/view/layout.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/scoped.h"

enum {
        MAXIMUM_LINKS = 40,
};

static const struct rule *find_holder(const struct view *view, const char *path)
{
        const struct placement *best = NULL;

        list_each (next, &view->placements) {
                if (!path_below(path, next->rule.target))
                        continue;
                bool is_nearer = !best || path_below(next->rule.target, best->rule.target);
                bool is_outranked =
                        best && same(next->rule.target, best->rule.target) && next->rank < best->rank;
                if (is_nearer && !is_outranked)
                        best = next;
        }
        return best ? &best->rule : NULL;
}

static struct spot locate(const struct layout *layout, const char *path)
{
        const struct rule *holder = layout->view     ? find_holder(layout->view, path)
                                    : layout->access ? access_holder(layout->access, path)
                                                     : NULL;
        struct spot spot = { .path = path, .holder = holder };

        if (!holder)
                spot.on_host = layout->root ? path_join(layout->arena, layout->root, path) : NULL;
        else if (holder->kind == RULE_SHOW || holder->kind == RULE_READ_ONLY)
                spot.on_host = path_join(layout->arena, holder->source, path_below(path, holder->target));
        return spot;
}

/* `text` is NULL if there is no link. */
static int read_link(const struct layout *layout, struct spot spot, const char **text)
{
        char content[PATH_MAX];
        /* A bind's source is canonical already, so its top is no link. */
        bool is_top = spot.holder && spot.holder->kind == RULE_SHOW && same(spot.holder->target, spot.path);
        ssize_t size = spot.on_host && !is_top ? readlink(spot.on_host, content, sizeof content) : 0;

        *text = size > 0 ? arena_copy(layout->arena, (struct bytes){ content, (size_t)size })
                : spot.holder && spot.holder->kind == RULE_LINK ? spot.holder->source
                                                                : NULL;
        return size >= 0 || errno == EINVAL || errno == ENOENT ? 0 : -1;
}

int layout_follow(const struct layout *layout, const char *path, struct spot *spot)
{
        struct arena *arena = layout->arena;
        const char *resolved = "/", *link;

        for (int links = 0; *(path += strspn(path, "/"));) {
                const char *name = arena_copy(arena, (struct bytes){ path, strcspn(path, "/") });

                path += strcspn(path, "/");
                if (same(name, ".") || same(name, "..")) {
                        resolved = name[1] ? path_parent(arena, resolved) : resolved;
                        continue;
                }
                const char *next = path_join(arena, resolved, name);
                TRY(read_link(layout, locate(layout, next), &link));
                errno = ELOOP;
                if (link && ++links > MAXIMUM_LINKS)
                        return -1;
                resolved = !link ? next : *link == '/' ? "/" : resolved;
                path = link ? arena_format(arena, "%s%s", link, path) : path;
        }
        *spot = locate(layout, resolved);
        return 0;
}

const char *layout_host_path(const struct layout *layout, const char *path)
{
        struct spot spot;

        if (layout_follow(layout, path, &spot) < 0)
                return NULL;
        errno = ENOENT;
        return spot.on_host;
}

/* What the image has at these places is hidden, even a link. */
static bool is_in_frame(const char *target)
{
        static const char *const frame[] = { "/dev", "/proc",    "/sys",     "/tmp",
                                             "/run", "/var/run", "/var/tmp", SANDBOX_PRIVATE_DIRECTORY };

        for (size_t i = 0; i < COUNT(frame); i++)
                if (path_below(target, frame[i]))
                        return true;
        return false;
}

static bool has_entries(const char *directory)
{
        scoped_dir DIR *listing = opendir(directory);

        for (struct dirent *entry; listing && (entry = readdir(listing));)
                if (!same(entry->d_name, ".") && !same(entry->d_name, ".."))
                        return true;
        return false;
}

/* A part of the host's system replaces the image's file or link, as /etc/resolv.conf must. It never
 * replaces a directory with entries, such as /lib. Returns whether the rule is kept. */
static int fit_system_part(const struct layout *image, struct rule *rule)
{
        struct spot spot;

        if ((layout_follow(image, rule->target, &spot) == 0 && has_entries(spot.on_host)) ||
            layout_follow(image, path_parent(image->arena, rule->target), &spot) < 0)
                return 0;
        rule->target = path_join(image->arena, spot.path, path_name(rule->target));
        return 1;
}

static int fit_grant(const struct layout *image, struct rule *rule, cloche_error *error)
{
        struct stat status;
        struct spot spot;

        if (layout_follow(image, rule->target, &spot) < 0)
                return fail_errno(error, "cannot mount on %s in the image", rule->target);
        if (view_check_target(spot.path, error) < 0)
                return fail_within(error, "%s is a link in the image", rule->target);
        if (stat(spot.on_host, &status) == 0 && S_ISDIR(status.st_mode) != rule->directory)
                return fail(error,
                            "cannot mount on %s: the image has a %s there; choose another target with -v",
                            rule->target, rule->directory ? "file" : "directory");
        rule->target = spot.path;
        return 1;
}

int layout_fit(struct fitting *fitting, struct rule *rule, cloche_error *error)
{
        const char *spelled = rule->target;
        const char *below = fitting->spelled ? path_below(spelled, fitting->spelled) : NULL;
        bool of_system = rule->kind == RULE_LINK || rule->kind == RULE_FILE ||
                         (rule->kind == RULE_SHOW && !rule->granted);

        if (below) {
                rule->target = path_join(fitting->image.arena, fitting->moved, below);
                return 1;
        }
        int kept = is_in_frame(spelled) ? 1
                   : of_system          ? fit_system_part(&fitting->image, rule)
                                        : fit_grant(&fitting->image, rule, error);
        if (kept > 0) {
                fitting->spelled = spelled;
                fitting->moved = rule->target;
        }
        return kept;
}

/* Refuses a moved target that now overlaps another. The plan has already decided which mount lies in
 * which, and that cannot change here. */
static int check_apart(const string_list *targets, const char *moved, cloche_error *error)
{
        size_t overlaps = 0;

        list_each (target, targets)
                overlaps += path_below(*target, moved) || path_below(moved, *target);
        return overlaps > 1 ? fail(error,
                                   "cannot mount on %s: a link in the image leads there, where it meets "
                                   "another mount; spell the target without that link",
                                   moved)
                            : 0;
}

/* The parts of the mount's rule that layout_fit looks at. */
static struct rule rule_to_fit(const struct mount *mount)
{
        return (struct rule){ .kind = mount->kind == MOUNT_BIND                                ? RULE_SHOW
                                      : mount->kind == MOUNT_LINK || mount->kind == MOUNT_FILE ? RULE_FILE
                                                                                               : RULE_SCRATCH,
                              .directory = mount->directory,
                              .granted = mount->granted,
                              .target = mount->target };
}

int layout_fit_late(struct arena *arena, const char *root, mount_list *mounts, cloche_error *error)
{
        struct fitting fitting = { .image = { .arena = arena, .root = root } };
        string_list outermost = { 0 }, moved = { 0 };
        size_t count = 0;

        list_each (mount, mounts) {
                const char *spelled = mount->target;
                struct rule rule = rule_to_fit(mount);
                int kept = layout_fit(&fitting, &rule, error);

                TRY(kept);
                mount->target = rule.target;
                if (fitting.spelled == spelled)
                        list_add(arena, &outermost, mount->target);
                if (fitting.spelled == spelled && !same(spelled, mount->target))
                        list_add(arena, &moved, mount->target);
                if (kept)
                        mounts->items[count++] = *mount;
        }
        mounts->count = count;
        list_each (target, &moved)
                TRY(check_apart(&outermost, *target, error));
        return arena_check(arena, 0, error);
}
