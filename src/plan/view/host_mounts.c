#include "plan/view/host_mounts.h"

#include "base/file.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/untrusted.h"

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

static mounted_list read_mounts(struct arena *arena, const char *known)
{
        scoped_buffer struct buffer table = { 0 };
        mounted_list mounts = { 0 };

        if (!known &&
            !looked_up(arena, read_file("/proc/self/mountinfo", MOUNT_TABLE_LIMIT, &table, NULL) == 0))
                return mounts;

        char *text = (char *)arena_string(arena, known ?: table.data);
        for (char *line; !arena->exhausted && (line = strsep(&text, "\n")) && *line;) {
                struct mounted mount = { 0 };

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
        const struct mounted *a = left, *b = right;

        return strcmp(a->path, b->path);
}

int compare_origins(const void *left, const void *right)
{
        const struct mounted *a = left, *b = right;

        return strcmp(a->device, b->device) ?: path_compare(a->inner, b->inner);
}

static int compare_mounts(const void *left, const void *right)
{
        return compare_paths(left, right) ?: compare_origins(left, right);
}

/* A host may have the same mount thousands of times at one path. */
static void sort_mounts(mounted_list *mounts)
{
        size_t kept = 0;

        list_sort(mounts, compare_mounts);
        list_each (mount, mounts)
                if (!kept || compare_mounts(&mounts->items[kept - 1], mount))
                        mounts->items[kept++] = *mount;
        mounts->count = kept;
}

const mounted_list *host_mounts_load(struct host_mounts *mounts, struct arena *arena)
{
        if (!mounts->is_read) {
                *mounts = (struct host_mounts){ read_mounts(arena, mounts->text), .is_read = true };
                sort_mounts(&mounts->all);
        }
        return &mounts->all;
}

void find_origins(struct arena *arena, const mounted_list *mounts, const char *path, size_t cover,
                  mounted_list *origins)
{
        for (struct mounted key = { .path = path }; !arena->exhausted;
             key.path = path_parent(arena, key.path)) {
                for (size_t i = list_first_not_before(mounts, &key, compare_paths);
                     i < mounts->count && same(mounts->items[i].path, key.path); i++) {
                        const struct mounted *mount = &mounts->items[i];
                        const char *inner = path_join(arena, mount->inner, path_below(path, mount->path));

                        list_add(arena, origins, { mount->device, inner, path, cover });
                }
                if (same(key.path, "/"))
                        break;
        }
}

bool is_twin(struct arena *arena, const char *original, const char *twin)
{
        struct stat first, second;

        return look_at(arena, twin, &second) && look_at(arena, original, &first) &&
               is_same_file(&first, &second);
}

/* What is missing has the names of the nearest folder above it. */
static const char *existing_part(struct arena *arena, const char *path)
{
        while (!look_at(arena, path, &(struct stat){ 0 }) && !same(path, "/") && !arena->exhausted)
                path = path_parent(arena, path);
        return path;
}

static bool is_other_name(struct arena *arena, const struct name_filter *filter, const char *path,
                          const char *twin)
{
        const char *existing = existing_part(arena, path);

        for (; !same(path, existing) && !arena->exhausted; path = path_parent(arena, path))
                twin = path_parent(arena, twin);
        return (!filter->admits || filter->admits(filter->context, twin)) && is_twin(arena, existing, twin);
}

static void add_name(struct arena *arena, const struct name_filter *filter, const struct mounted *origin,
                     const struct mounted *mount, string_list *names)
{
        const char *rest = path_below(origin->inner, mount->inner);
        const char *part = filter->with_parts && !rest ? path_below(mount->inner, origin->inner) : NULL;

        if (!rest && !part)
                return;

        const char *twin = rest ? path_join(arena, mount->path, rest) : mount->path;
        const char *original = rest ? origin->path : path_join(arena, origin->path, part);
        if (!same(twin, original) && is_other_name(arena, filter, original, twin))
                list_add(arena, names, twin);
}

string_list host_names(struct host_mounts *table, struct arena *arena, const char *path,
                       struct name_filter filter)
{
        const mounted_list *mounts = host_mounts_load(table, arena);
        mounted_list origins = { 0 };
        string_list names = { 0 };

        list_add(arena, &names, path);
        find_origins(arena, mounts, path, 0, &origins);
        list_each (origin, &origins)
                list_each (mount, mounts)
                        if (same(mount->device, origin->device))
                                add_name(arena, &filter, origin, mount, &names);
        return names;
}
