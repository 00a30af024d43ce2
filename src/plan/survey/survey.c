#include "plan/survey/survey.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/statfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/lookup.h"
#include "base/path.h"
#include "plan/survey/atlas.h"
#include "plan/survey/census.h"

enum {
        LISTING_SIZE = 32 * 1024,
        SMALL_CENSUS = 8 * 1024, /* not worth a mapping of its own */
        /* Leaves room for a file's name, and for the longer paths that a back end makes of it. */
        LONGEST_FOLDER_PATH = PATH_MAX - 2 * NAME_MAX,
        ZFS_MAGIC = 0x2fc12fc1,

        /* Costs, in the time that it takes to read an empty folder. */
        ENTRIES_PER_UNIT = 32,
        COST_OF_SAVING = 8,
        FOLDERS_SAVED_PER_UNIT = 256,
};

struct walk {
        struct arena *arena;
        struct survey *survey;
        struct atlas atlas;
        int root;
        int64_t began;         /* by the clock that stamps files */
        dev_t device;          /* the last one that was asked about */
        bool keeps_ctime;      /* its answer */
        size_t saving;         /* what the next survey is spared if this one is saved */
        struct buffer list;    /* room for getdents64 */
        struct buffer visited; /* for a census: the folders' indexes, each a uint32_t */
};

static void walk_release(struct walk *walk)
{
        atlas_release(&walk->atlas);
        buffer_release(&walk->list);
        buffer_release(&walk->visited);
        close_fd(&walk->root);
}

bool name_matches(const char *pattern, const char *name)
{
        while (*pattern && *pattern != '*' && *pattern == *name)
                pattern++, name++;
        return *pattern == '*' ? ends_with(name, pattern + 1) : *pattern == *name;
}

/* A network's file system stamps by another clock and answers from a cache, and FAT and FUSE may let anyone
 * set a ctime. */
static bool keeps_ctime(struct walk *walk, int folder, dev_t device)
{
        static const uint32_t local[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,  BTRFS_SUPER_MAGIC,
                                          TMPFS_MAGIC,      F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC,
                                          ZFS_MAGIC };
        struct statfs system;

        if (device == walk->device)
                return walk->keeps_ctime;
        walk->device = device;
        walk->keeps_ctime = false;
        if (fstatfs(folder, &system) == 0)
                for (size_t i = 0; i < COUNT(local); i++)
                        walk->keeps_ctime |= (uint32_t)system.f_type == local[i];
        return walk->keeps_ctime;
}

/* A second change within one tick of the clock leaves a ctime as it is, so that tick must have been over
 * before the folder was read. Some file systems count whole seconds. */
static bool is_settled(const struct walk *walk, struct timespec changed)
{
        return nanoseconds_of(changed) + (changed.tv_nsec ? 0 : (int64_t)SECOND) < walk->began;
}

/* By name alone: a worker could put a marker file into any folder. */
bool holds_dependencies(const char *name)
{
        return same(name, "node_modules") || same(name, "site-packages") || same(name, "__pycache__");
}

static unsigned char type_of(struct arena *arena, int folder, const struct dirent64 *entry)
{
        struct stat status;

        if (entry->d_type != DT_UNKNOWN ||
            !looked_up(arena, fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0))
                return entry->d_type;
        return IFTODT(status.st_mode);
}

struct listing {
        struct arena arena;
        string_list children;
        struct buffer marks;
        size_t entries;
};

static void listing_release(struct listing *listing)
{
        arena_release(&listing->arena);
        buffer_release(&listing->marks);
}

/* Appends the wanted names to the atlas's text. Returns 0, or -1 with errno set. */
static int list_folder(struct walk *walk, int folder, struct listing *listing)
{
        char *room = buffer_reserve(&walk->list, LISTING_SIZE);
        ssize_t size = -1;

        errno = ENOMEM;
        while (room && (size = getdents64(folder, room, LISTING_SIZE)) > 0)
                for (char *at = room; at < room + size; listing->entries++) {
                        const struct dirent64 *entry = (void *)at;
                        const char *name = entry->d_name;
                        unsigned char type = type_of(walk->arena, folder, entry);

                        if (type == DT_SOCK || type == DT_FIFO || walk->survey->wants(name))
                                buffer_append(&walk->atlas.text, name, strlen(name) + 1);
                        if (walk->survey->marks_names)
                                census_add_mark(&listing->marks, name);
                        if (type == DT_DIR && !same(name, ".") && !same(name, "..") &&
                            !holds_dependencies(name))
                                list_add(&listing->arena, &listing->children,
                                         arena_string(&listing->arena, name));
                        at += entry->d_reclen;
                }
        walk->arena->exhausted |= listing->arena.exhausted || listing->marks.exhausted;
        return size < 0 ? -1 : 0;
}

static const char *name_of(const struct atlas *atlas, const struct folder *folder)
{
        return atlas->text.data + folder->path + folder->name_start;
}

/* A child that `old` had keeps what is known of it. `prefix` is the parent's path with a slash, or "". */
static void add_children(struct atlas *atlas, struct folder old, const char *prefix, string_list *names)
{
        size_t known = old.first_child, end = known + old.child_count;

        list_sort_unique(names);
        list_each (name, names) {
                struct folder child = { .path = (uint32_t)atlas->text.size,
                                        .name_start = (uint32_t)strlen(prefix) };

                while (known < end && strcmp(name_of(atlas, atlas_folder(atlas, known)), *name) < 0)
                        known++;
                if (known < end && same(name_of(atlas, atlas_folder(atlas, known)), *name)) {
                        child = *atlas_folder(atlas, known);
                } else {
                        buffer_append(&atlas->text, prefix, child.name_start);
                        buffer_append(&atlas->text, *name, strlen(*name) + 1);
                }
                buffer_append(&atlas->folders, &child, sizeof child);
        }
}

/* Returns 0, or -1 with errno set. */
static int read_folder(struct walk *walk, size_t index)
{
        scoped(listing_release) struct listing listing = { 0 };
        struct atlas *atlas = &walk->atlas;
        const struct folder old = *atlas_folder(atlas, index);
        const char *path = atlas->text.data + old.path;
        char inside[PATH_MAX];
        struct stat status;

        errno = ENAMETOOLONG;
        if (index && strlen(walk->survey->root) + strlen(path) > LONGEST_FOLDER_PATH)
                return -1;
        /* With the dot, a folder whose names can be listed but not looked up fails too. */
        char *dot = stpcpy(stpcpy(inside, path), "/.") - 1;
        scoped_fd int folder =
                open_resolving(walk->root, inside, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
        size_t names = atlas->text.size, first_child = atlas_count(atlas);

        /* The ctime first, so that a change during the listing shows the next time. */
        if (folder < 0 || fstat(folder, &status) < 0 || list_folder(walk, folder, &listing) < 0)
                return -1;
        size_t names_size = atlas->text.size - names;
        bool lasts = is_settled(walk, status.st_ctim) && keeps_ctime(walk, folder, status.st_dev);

        census_sort_marks(&listing.marks);
        buffer_append(&atlas->text, buffer_bytes(&listing.marks).data, listing.marks.size);
        *dot = '\0';
        if (!same(name_of(atlas, &old), ".git"))
                add_children(atlas, old, index ? inside : "", &listing.children);
        *atlas_folder(atlas, index) = (struct folder){
                .device = status.st_dev,
                .inode = status.st_ino,
                .changed = lasts ? nanoseconds_of(status.st_ctim) : 0,
                .path = old.path,
                .name_start = old.name_start,
                .first_child = (uint32_t)first_child,
                .child_count = (uint32_t)(atlas_count(atlas) - first_child),
                .names = (uint32_t)names,
                .names_size = (uint32_t)names_size,
                .marks = (uint32_t)(names + names_size),
                .marks_size = (uint32_t)listing.marks.size,
        };
        walk->saving += lasts ? 1 + listing.entries / ENTRIES_PER_UNIT : 0;
        return 0;
}

static const char *full_path(const struct walk *walk, size_t index)
{
        const char *path = walk->atlas.text.data + atlas_folder(&walk->atlas, index)->path;

        return index ? path_join(walk->arena, walk->survey->root, path) : walk->survey->root;
}

/* `below` are the skipped folders as the atlas spells them. */
static bool is_skipped(const struct walk *walk, const string_list *below, size_t index)
{
        const char *path = walk->atlas.text.data + atlas_folder(&walk->atlas, index)->path;

        return sorted_has(below, path);
}

static bool is_intact(struct walk *walk)
{
        struct atlas *atlas = &walk->atlas;

        walk->arena->exhausted |= walk->visited.exhausted || atlas->folders.exhausted ||
                                  atlas->text.exhausted || atlas->text.size > UINT32_MAX;
        return !walk->arena->exhausted && !walk->arena->trouble;
}

static struct census_folder visited_folder(const struct walk *walk, size_t number)
{
        const uint32_t index = ((const uint32_t *)(void *)walk->visited.data)[number];
        const struct folder *folder = atlas_folder(&walk->atlas, index);
        const char *text = walk->atlas.text.data;

        return (struct census_folder){ .path = index ? text + folder->path : "",
                                       .inode = folder->inode,
                                       .changed = folder->changed,
                                       .marks = { text + folder->marks, folder->marks_size } };
}

/* It is measured first and written once, since fresh memory is most of what a large one costs. */
static struct bytes take_census(const struct walk *walk)
{
        const size_t count = walk->visited.size / sizeof(uint32_t);
        size_t size = 0;

        for (size_t i = 0; i < count; i++)
                size += census_folder_size(visited_folder(walk, i));

        char *text =
                size > SMALL_CENSUS ? arena_map(walk->arena, size) : arena_allocate(walk->arena, size + 1);
        char *end = text;
        if (!text)
                return bytes_of("");
        for (size_t i = 0; i < count; i++)
                end = census_write_folder(end, visited_folder(walk, i));
        return (struct bytes){ text, size };
}

/* The limit on a path bounds the depth. */
static void visit(struct walk *walk, const string_list *skipped, size_t index)
{
        if (!is_intact(walk) || is_skipped(walk, skipped, index))
                return;
        if (!atlas_folder(&walk->atlas, index)->changed &&
            !looked_up(walk->arena, read_folder(walk, index) == 0)) {
                if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
                        list_add(walk->arena, &walk->survey->closed, full_path(walk, index));
                atlas_folder(&walk->atlas, index)->child_count = 0;
                return;
        }
        if (walk->survey->takes_census)
                buffer_append(&walk->visited, &(uint32_t){ (uint32_t)index }, sizeof(uint32_t));

        const struct folder folder = *atlas_folder(&walk->atlas, index);
        const char *name = walk->atlas.text.data + folder.names, *end = name + folder.names_size;

        for (const char *parent = name < end ? full_path(walk, index) : NULL; name < end;
             name += strlen(name) + 1)
                list_add(walk->arena, &walk->survey->files, path_join(walk->arena, parent, name));
        for (size_t i = 0; i < folder.child_count; i++)
                visit(walk, skipped, folder.first_child + i);
}

static string_list skipped_below_root(struct arena *arena, const struct survey *survey)
{
        string_list relative = { 0 };

        list_each (path, &survey->skipped) {
                const char *below = path_below(*path, survey->root);

                if (below)
                        list_add(arena, &relative, *below ? below + 1 : ".");
        }
        list_sort_unique(&relative);
        return relative;
}

void survey_run(struct arena *arena, struct survey *survey)
{
        scoped(walk_release) struct walk walk = { arena, survey,
                                                  .root = open_canonical(AT_FDCWD, survey->root) };
        string_list skipped = skipped_below_root(arena, survey);
        struct timespec now = { 0 };

        if (walk.root < 0) {
                arena->trouble = errno;
                return;
        }
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        walk.began = nanoseconds_of(now);
        const uint64_t key = atlas_key(survey->root, survey->patterns, survey->marks_names);
        atlas_load(&walk.atlas, key);
        walk.saving = atlas_check(&walk.atlas, survey->root);
        if (!atlas_count(&walk.atlas)) {
                buffer_append(&walk.atlas.folders, &(struct folder){ 0 }, sizeof(struct folder));
                buffer_append(&walk.atlas.text, ".", sizeof ".");
        }
        visit(&walk, &skipped, 0);
        if (survey->takes_census && is_intact(&walk))
                survey->census = take_census(&walk);
        if (is_intact(&walk) &&
            walk.saving >= COST_OF_SAVING + atlas_count(&walk.atlas) / FOLDERS_SAVED_PER_UNIT)
                atlas_save(&walk.atlas, key);
}
