/* Collects a view's grants and covers. */
#include "plan/view/view.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/lookup.h"
#include "base/path.h"
#include "base/untrusted.h"

enum {
        MAXIMUM_LINKS = 40,
};

void view_place(struct view *view, struct rule rule, enum rank rank)
{
        list_add(view->arena, &view->placements,
                 (struct placement){ .rule = rule, .rank = rank, .number = view->placements.count + 1 });
}

void view_cover(struct view *view, const char *path, enum cover_kind kind, const char *content)
{
        struct file_mark mark;
        struct stat status;
        bool is_public =
                kind == COVER_CONTENT && look_up(view->arena, path, &status) && status.st_mode & S_IROTH;

        if (looked_up(view->arena, file_mark_read(AT_FDCWD, path, 0, &mark) == 0))
                list_add(view->arena, &view->covers,
                         (struct cover){ path, content ? content : "", kind, mark, is_public, false });
}

void view_mask_coming_folder(struct view *view, const char *path)
{
        list_add(view->arena, &view->covers,
                 (struct cover){ .path = path, .content = "", .kind = COVER_MASK, .mark.type = S_IFDIR });
}

bool view_grants(const struct view *view, const char *path, enum rank rank)
{
        list_each (placement, &view->placements) {
                bool writes_as_volume = placement->rank == RANK_VOLUME && placement->rule.writable;

                bool has_rank = placement->rank == rank || (rank == RANK_WRITE && writes_as_volume);

                if (has_rank && !placement->by_link && placement->rule.kind == RULE_SHOW &&
                    same(placement->rule.source, path))
                        return true;
        }
        return false;
}

/* The host's processes and the sandbox's own frame cannot be replaced. */
static bool is_reserved(const char *target)
{
        return path_below(target, "/proc") || same(target, SANDBOX_PRIVATE_DIRECTORY) ||
               same(target, "/dev") || same(target, "/");
}

int view_check_target(const char *target, cloche_error *error)
{
        return is_reserved(target) ? fail(error, "cannot mount on %s: the sandbox needs its own", target) : 0;
}

/* The text of a link, "" for any other file, or NULL. */
static const char *read_link(struct view *view, const char *path, struct stat *status)
{
        char text[PATH_MAX];

        if (!look_at(view->arena, path, status))
                return NULL;
        ssize_t size = S_ISLNK(status->st_mode) ? readlink(path, text, sizeof text) : 0;
        if (!looked_up(view->arena, size >= 0))
                return NULL;
        return size ? arena_copy(view->arena, (struct bytes){ text, (size_t)size }) : "";
}

/* Resolves `path` as the kernel would, and places each link on the way. */
static const char *follow_links(struct view *view, const char *path, bool keep_links, struct stat *status)
{
        const char *resolved = "/", *examined = NULL;

        view->followed.count = 0;
        for (int links = 0; *(path += strspn(path, "/"));) {
                struct bytes name = { path, strcspn(path, "/") };
                const char *next = path_join(view->arena, resolved, arena_copy(view->arena, name)),
                           *link = "";

                path += name.size;
                if (ends_with(next, "/..") || ends_with(next, "/.")) {
                        resolved = name.size == 2 ? path_parent(view->arena, resolved) : resolved;
                        continue;
                }
                /* Successive paths often share their parents. Those are known to be no links, and need no
                 * look. */
                bool known = view->last_resolved && path_below(view->last_resolved, next);
                if (!known && !(link = read_link(view, examined = next, status))) {
                        view->dead_end = arena_format(view->arena, "%s%s", next, path);
                        if (!view->last_resolved || !path_below(view->last_resolved, resolved))
                                view->last_resolved = resolved;
                        return NULL;
                }
                if (!*link) {
                        resolved = next;
                        continue;
                }
                errno = ELOOP;
                if (++links > MAXIMUM_LINKS)
                        return NULL;
                list_add(view->arena, &view->followed, next);
                if (keep_links && !is_reserved(next))
                        view_place(view, (struct rule){ .kind = RULE_LINK, .source = link, .target = next },
                                   RANK_LINK);
                resolved = *link == '/' ? "/" : resolved;
                path = arena_format(view->arena, "%s%s", link, path);
        }
        return resolved == examined || look_at(view->arena, resolved, status) ? view->last_resolved = resolved
                                                                              : NULL;
}

const char *view_locate(struct view *view, const char *path)
{
        struct stat status;

        view->dead_end = path;
        const char *canonical = follow_links(view, path, false, &status);

        if (canonical || errno != EACCES)
                return canonical;
        while (!look_up(view->arena, path, &status)) {
                if (same(path, "/"))
                        return NULL;
                path = path_parent(view->arena, path);
        }
        if (status.st_uid == geteuid() && access(path, X_OK) < 0)
                view->locked = path;
        return NULL;
}

const char *view_locate_absent(struct view *view, const char *path)
{
        const char *canonical = view_locate(view, path);

        if (canonical || same(path, "/") || view->arena->exhausted)
                return canonical ?: path;
        return path_join(view->arena, view_locate_absent(view, path_parent(view->arena, path)),
                         path_name(path));
}

int view_search(struct view *view, const char *directory, DIR **listing, cloche_error *error)
{
        if ((*listing = opendir(directory)) || errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
                return 0;
        if (errno != EACCES || access(directory, X_OK) == 0)
                return fail_errno(error, "cannot look for what to hide in %s", directory);
        view_locate(view, path_join(view->arena, directory, "*"));
        return 0;
}

/* The sandbox has a root of its own, so a grant of / is taken as a grant of each entry in it. */
static int show_root(struct view *view, const struct grant *grant, cloche_error *error)
{
        scoped_dir DIR *root = opendir("/");

        if (!root)
                return fail_errno(error, "cannot show /");
        for (struct dirent *entry; (entry = next_entry(view->arena, root));) {
                struct grant part = *grant;

                part.path = path_join(view->arena, "/", entry->d_name);
                part.optional = true;
                bool is_sandboxs_own =
                        is_reserved(part.path) || same(part.path, "/sys") || same(part.path, "/tmp");
                if (path_is_plain(part.path) && !is_sandboxs_own)
                        TRY(view_show(view, &part, error));
        }
        return 0;
}

int fail_to_show(const struct grant *grant, cloche_error *error)
{
        bool to_be_made = errno == ENOENT && (grant->writable || grant->rank == RANK_VOLUME);

        error_set(error, errno, "cannot show %s", grant->path);
        return to_be_made ? fail_advising(error, "create it first") : -1;
}

int view_show(struct view *view, const struct grant *grant, cloche_error *error)
{
        size_t before = view->placements.count;
        struct stat status;
        const char *source = follow_links(view, grant->path, !grant->target, &status);

        if (source && grant->within && !path_below(source, grant->within)) {
                source = NULL;
                errno = EXDEV;
        }
        if (!source) {
                view->placements.count = before;
                return grant->optional ? 0 : fail_to_show(grant, error);
        }
        if (same(source, "/") && !grant->target)
                return show_root(view, grant, error);

        const char *target = grant->target ? grant->target : source;
        bool is_device = S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode);
        TRY(view_check_target(target, error));
        if (path_below(source, "/proc") || same(source, "/") ||
            (!grant->target && path_below(target, SANDBOX_PRIVATE_DIRECTORY)))
                return fail(error,
                            "cannot show %s: the sandbox has its own /, /proc and " SANDBOX_PRIVATE_DIRECTORY,
                            grant->path);
        if (is_device && !grant->device)
                return fail(error, "%s is a device; show it with --device", grant->path);
        if (grant->device && !is_device && !S_ISDIR(status.st_mode))
                return fail(error, "%s is not a device; show it with --read or --write", grant->path);

        view_place(view,
                   (struct rule){ .kind = grant->device ? RULE_DEVICE : RULE_SHOW,
                                  .writable = grant->writable,
                                  .directory = S_ISDIR(status.st_mode),
                                  .granted = grant->rank != RANK_SYSTEM && !grant->device,
                                  .source = source,
                                  .target = target },
                   grant->rank);
        view->shows_set_group_id |=
                grant->rank > RANK_SYSTEM && S_ISDIR(status.st_mode) && (status.st_mode & S_ISGID);
        if (view->placements.count > before)
                view->placements.items[view->placements.count - 1].by_link = grant->by_link;
        return 0;
}

const struct rule *bind_holding(const struct view *view, const char *path)
{
        const struct rule *outermost = NULL;

        list_each (grant, &view->placements)
                if (grant->rule.kind == RULE_SHOW && path_below(path, grant->rule.source)) {
                        outermost = &grant->rule;
                        path = outermost->source;
                }
        return outermost;
}

bool view_shows_part_of(const struct view *view, const char *path)
{
        list_each (grant, &view->placements)
                if (grant->rule.kind == RULE_SHOW &&
                    (path_below(path, grant->rule.source) || path_below(grant->rule.source, path)))
                        return true;
        return false;
}

bool view_reaches(struct view *view, const char *path)
{
        return view_shows_part_of(view, path) && view_locate(view, path);
}

static bool admits_name(void *view, const char *name)
{
        return view_reaches(view, name);
}

string_list names_in_view(struct view *view, const char *path)
{
        return host_names(&view->host_mounts, view->arena, path,
                          (struct name_filter){ admits_name, view, false });
}

string_list names_and_parts_in_view(struct view *view, const char *path)
{
        return host_names(&view->host_mounts, view->arena, path,
                          (struct name_filter){ admits_name, view, true });
}

bool view_is_free(const struct view *view, const char *path)
{
        list_each (placement, &view->placements) {
                const char *below = path_below(path, placement->rule.target);
                bool is_own = placement->rule.kind == RULE_SCRATCH || placement->rule.kind == RULE_FOLDER ||
                              placement->rule.kind == RULE_PRIVATE;

                if (below && !(*below && is_own))
                        return false;
        }
        return true;
}

bool view_names(const struct view *view, const char *path)
{
        list_each (grant, &view->placements)
                if (grant->rule.kind == RULE_SHOW && grant->rank >= RANK_REPOSITORY && !grant->by_link &&
                    same(grant->rule.source, path))
                        return true;
        return false;
}
