/* Finds masked and filtered paths again in the host's other mounts of their file systems. */
#include "plan/view/twins.h"

#include "base/file.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/untrusted.h"

/* What the file system on `device` calls `inner` shows at `path`. */
struct sighting {
        const char *device, *inner, *path;
        size_t cover; /* the index of the one that hides `path`; not for a mount */
};

typedef LIST(struct sighting) sighting_list;

/* Cuts the next field off a line of the table, and decodes its octal escapes in place. */
static const char *take_field(char **line)
{
        char *field = strsep(line, " "), *end = field;

        if (!field || !strchr(field, '\\'))
                return field ?: "";
        for (const char *at = field; *at; end++) {
                const bool is_escape = *at == '\\' && strspn(at + 1, "01234567") >= 3;

                *end = is_escape ? (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0')) : *at;
                at += is_escape ? 4 : 1;
        }
        *end = '\0';
        return field;
}

/* The mounts point into `table`. */
static sighting_list read_mounts(struct arena *arena, struct buffer *table)
{
        sighting_list mounts = { 0 };

        if (!looked_up(arena, read_file("/proc/self/mountinfo", MOUNT_TABLE_LIMIT, table, NULL) == 0))
                return mounts;
        for (char *rest = table->data, *line; (line = strsep(&rest, "\n")) && *line;) {
                struct sighting mount = { 0 };

                take_field(&line);
                take_field(&line);
                mount.device = take_field(&line);
                mount.inner = take_field(&line);
                mount.path = take_field(&line);
                list_add(arena, &mounts, mount);
        }
        return mounts;
}

static int compare_paths(const void *left, const void *right)
{
        const struct sighting *a = left, *b = right;

        return strcmp(a->path, b->path);
}

/* What lies in a folder comes right after it. */
static int compare_origins(const void *left, const void *right)
{
        const struct sighting *a = left, *b = right;

        return strcmp(a->device, b->device) ?: path_compare(a->inner, b->inner);
}

static int compare_mounts(const void *left, const void *right)
{
        return compare_paths(left, right) ?: compare_origins(left, right);
}

/* A host may have the same mount thousands of times at one path. */
static void sort_mounts(sighting_list *mounts)
{
        size_t kept = 0;

        list_sort(mounts, compare_mounts);
        list_each (mount, mounts)
                if (!kept || compare_mounts(&mounts->items[kept - 1], mount))
                        mounts->items[kept++] = *mount;
        mounts->count = kept;
}

/* Notes what each mount at or above a cover's path calls that path. */
static void trace_cover(struct planner *planner, const sighting_list *mounts, size_t cover,
                        sighting_list *hidden)
{
        struct arena *arena = planner->arena;
        const char *path = planner->view.covers.items[cover].path;

        for (struct sighting key = { .path = path }; !arena->exhausted;
             key.path = path_parent(arena, key.path)) {
                for (size_t i = list_first_not_before(mounts, &key, compare_paths);
                     i < mounts->count && same(mounts->items[i].path, key.path); i++) {
                        const struct sighting *mount = &mounts->items[i];
                        const char *inner = path_join(arena, mount->inner, path_below(path, mount->path));

                        list_add(arena, hidden, { mount->device, inner, path, cover });
                }
                if (same(key.path, "/"))
                        break;
        }
}

/* `original` is the hidden path or lies in it. Another mount may lie over either path, so both are looked at.
 */
static void cover_if_twin(struct planner *planner, const struct sighting *hidden, const char *original,
                          const char *twin)
{
        const struct cover cover = planner->view.covers.items[hidden->cover];
        struct stat first, second;

        if (!path_below(twin, hidden->path) && look_at(planner->arena, original, &first) &&
            look_at(planner->arena, twin, &second) && is_same_file(&first, &second))
                cover_twin(planner, &cover, twin);
}

static void cover_inside_mount(struct planner *planner, const sighting_list *hidden,
                               const struct sighting *mount)
{
        for (size_t i = list_first_not_before(hidden, mount, compare_origins); i < hidden->count; i++) {
                const struct sighting *item = &hidden->items[i];
                const char *rest = path_below(item->inner, mount->inner);

                if (!rest || !same(item->device, mount->device))
                        break;
                cover_if_twin(planner, item, item->path, path_join(planner->arena, mount->path, rest));
        }
}

/* For a mount of something that lies in a hidden folder. */
static void cover_whole_mount(struct planner *planner, const sighting_list *hidden,
                              const struct sighting *mount)
{
        struct arena *arena = planner->arena;

        for (struct sighting key = *mount; !same(key.inner, "/") && !arena->exhausted;) {
                key.inner = path_parent(arena, key.inner);

                const char *rest = path_below(mount->inner, key.inner);
                for (size_t i = list_first_not_before(hidden, &key, compare_origins);
                     rest && i < hidden->count && !compare_origins(&hidden->items[i], &key); i++)
                        cover_if_twin(planner, &hidden->items[i],
                                      path_join(arena, hidden->items[i].path, rest), mount->path);
        }
}

static bool shows_part_of(const struct view *view, const char *folder)
{
        list_each (grant, &view->placements)
                if (grant->rule.kind == RULE_SHOW &&
                    (path_below(grant->rule.source, folder) || path_below(folder, grant->rule.source)))
                        return true;
        return false;
}

/* There may be thousands of mounts and of covers, so each is looked up in a sorted list of the others. */
void cover_bind_mounts(struct planner *planner)
{
        scoped_buffer struct buffer table = { 0 };
        sighting_list mounts = read_mounts(planner->arena, &table), hidden = { 0 };

        sort_mounts(&mounts);
        for (size_t i = 0; i < planner->view.covers.count; i++)
                if (hides(&planner->view.covers.items[i]))
                        trace_cover(planner, &mounts, i, &hidden);
        list_sort(&hidden, compare_origins);
        list_each (mount, &mounts)
                if (shows_part_of(&planner->view, mount->path)) {
                        cover_inside_mount(planner, &hidden, mount);
                        cover_whole_mount(planner, &hidden, mount);
                }
}
