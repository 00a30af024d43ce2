/* Finds masked and filtered paths again in the host's other mounts of their file systems. */
#include "plan/view/twins.h"

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"

#define MOUNT_TABLE_LIMIT (64 * MIB)

/* The folder `root` of a file system shows at `point`. */
struct host_mount {
        const char *device, *root, *point;
};

typedef LIST(struct host_mount) host_mount_list;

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
static host_mount_list read_mounts(struct arena *arena, struct buffer *table)
{
        host_mount_list mounts = { 0 };

        if (!looked_up(arena, read_file("/proc/self/mountinfo", MOUNT_TABLE_LIMIT, table, NULL) == 0))
                return mounts;
        for (char *rest = table->data, *line; (line = strsep(&rest, "\n")) && *line;) {
                struct host_mount mount;

                take_field(&line);
                take_field(&line);
                mount.device = take_field(&line);
                mount.root = take_field(&line);
                mount.point = take_field(&line);
                list_add(arena, &mounts, mount);
        }
        return mounts;
}

/* A later mount may lie over either path. */
static bool are_twins(struct arena *arena, const char *a, const char *b)
{
        struct stat first, second;

        return look_at(arena, a, &first) && look_at(arena, b, &second) && is_same_file(&first, &second);
}

/* Covers in `shown` what the first `count` covers hide in `other`, a mount of the same file system. */
static void cover_in_mount(struct planner *planner, size_t count, const struct host_mount *shown,
                           const struct host_mount *other)
{
        struct arena *arena = planner->arena;

        for (size_t i = 0; i < count; i++) {
                const struct cover cover = planner->view.covers.items[i];
                const char *below = hides(&cover) ? path_below(cover.path, other->point) : NULL;
                const char *inner = below ? path_join(arena, other->root, below) : NULL;
                const char *original = cover.path, *twin = shown->point, *rest;

                if (!inner)
                        continue;
                if ((rest = path_below(inner, shown->root)))
                        twin = path_join(arena, twin, rest);
                else if ((rest = path_below(shown->root, inner)))
                        original = path_join(arena, original, rest);
                if (rest && !path_below(twin, cover.path) && are_twins(arena, original, twin))
                        cover_twin(planner, &cover, twin);
        }
}

static bool overlap(const char *a, const char *b)
{
        return path_below(a, b) || path_below(b, a);
}

static bool shows_part_of(const struct view *view, const char *folder)
{
        list_each (grant, &view->placements)
                if (grant->rule.kind == RULE_SHOW && overlap(grant->rule.source, folder))
                        return true;
        return false;
}

void cover_bind_mounts(struct planner *planner)
{
        scoped_buffer struct buffer table = { 0 };
        const host_mount_list mounts = read_mounts(planner->arena, &table);
        const size_t count = planner->view.covers.count;

        list_each (shown, &mounts) {
                if (!shows_part_of(&planner->view, shown->point))
                        continue;
                list_each (other, &mounts)
                        if (other != shown && same(other->device, shown->device) &&
                            overlap(other->root, shown->root))
                                cover_in_mount(planner, count, shown, other);
        }
}
