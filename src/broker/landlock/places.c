/* A rule holds for a path, so it stays in force when the host replaces a file. The worker cannot take a file
 * from under its rule, since only the broker renames and links. A rule that narrows also holds for the inode
 * that it was made for, which the host may move, and which a file system that ignores case shows under many
 * names. */
#include "broker/landlock/places.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>

#include "base/path.h"
#include "base/sorted.h"
#include "broker/landlock/late.h"
#include "plan/view/mask_names.h"

#define REMOVED_SUFFIX " (deleted)"
#define WANTED_STATUS (STATX_TYPE | STATX_MODE | STATX_INO | STATX_NLINK | STATX_BTIME)

/* The folders above a file are looked up by its path, so no worker may move one of them meanwhile. */
static pthread_rwlock_t moves = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static const struct rule unnamed = { .kind = RULE_SHOW, .writable = true, .granted = true };
static const struct rule own_process = { .kind = RULE_PROC, .writable = true, .granted = true };
static const struct rule kernel_state = { .kind = RULE_PROC };

mode_t mode_for_caller(const struct call *call, uint64_t mode)
{
        long mask = call_status(call, "Umask", 8);

        return (mode_t)mode & ~(mode_t)(mask < 0 ? 077 : mask);
}

/* A grant or the private directory may lie in the host's /dev/shm. `name` is what follows that in `path`. */
static bool leads_to_a_place(const struct enclosure *enclosure, const char *path, const char *name)
{
        char entry[PATH_MAX];

        *(char *)mempcpy(entry, path, (size_t)(strchrnul(name, '/') - path)) = '\0';
        return *name && *name != '/' && first_place_in(&enclosure->places, entry);
}

int read_callers_path(const struct call *call, uint64_t address, char path[PATH_MAX])
{
        const char *folder = enclosure_of(call)->shared_memory, *name;
        char moved[PATH_MAX];

        TRY(call_read_path(call, address, path));
        if (!folder || !(name = after(path, "/dev/shm/")) ||
            leads_to_a_place(enclosure_of(call), path, name) ||
            snprintf(moved, sizeof moved, "%s/%s", folder, name) >= PATH_MAX)
                return 0;
        /* Few workers use it, and a folder on a disk is slow to make. */
        mkdir(folder, 0700);
        memcpy(path, moved, sizeof moved);
        return 0;
}

static int compare_place_to_path(const void *place, const void *path)
{
        return path_compare(((const struct rule *)place)->target, path);
}

const struct rule *first_place_in(const rule_list *places, const char *path)
{
        const size_t first = list_first_not_before(places, path, compare_place_to_path);

        return first < places->count && path_below(places->items[first].target, path) ? &places->items[first]
                                                                                      : NULL;
}

static const struct rule *place_at(const rule_list *places, const char *path)
{
        const struct rule *first = first_place_in(places, path);

        return first && same(first->target, path) ? first : NULL;
}

/* From the root down, and no further than there are places. */
const struct rule *place_holding(const rule_list *places, const char *path)
{
        const struct rule *holder = NULL, *next;
        char start[PATH_MAX];

        for (size_t size = 0; path[size] == '/';) {
                size += 1 + strcspn(path + size + 1, "/");
                *(char *)mempcpy(start, path, size) = '\0';
                if (!(next = first_place_in(places, start)))
                        break;
                if (!next->target[size])
                        holder = next;
        }
        return holder;
}

/* An editor on the host may leave such a copy beside a masked file. */
static const struct rule *place_copied_to(const rule_list *places, const char *path)
{
        static const struct rule hidden = { .kind = RULE_HIDE, .target = "" };
        scoped(arena_release) struct arena arena = { 0 };
        const string_list originals = originals_of_backup(&arena, path);

        list_each (original, &originals) {
                const struct rule *rule = place_at(places, *original);

                if (rule && conceals(rule) && !rule->directory)
                        return &hidden;
        }
        return arena.exhausted ? &hidden : NULL;
}

static int compare_inodes(const void *left, const void *right)
{
        const struct file_mark *a = &(*(const struct rule *const *)left)->mark;
        const struct file_mark *b = &(*(const struct rule *const *)right)->mark;

        return a->inode != b->inode ? a->inode < b->inode ? -1 : 1 : memcmp(a, b, sizeof *a);
}

void index_narrowings(struct enclosure *enclosure, struct arena *arena)
{
        list_each (rule, &enclosure->places) {
                if (rule->mark.inode && (conceals(rule) || rule->kind == RULE_READ_ONLY))
                        list_add(arena, &enclosure->narrowings, rule);
                enclosure->hides_folders |= rule->kind == RULE_HIDE && rule->directory;
        }
        list_sort(&enclosure->narrowings, compare_inodes);
}

static const struct rule *narrowing_of(const struct enclosure *enclosure, struct file_mark mark)
{
        const struct rule wanted = { .mark = mark }, *key = &wanted, **found = NULL;

        if (enclosure->narrowings.count)
                found = bsearch(&key, enclosure->narrowings.items, enclosure->narrowings.count, sizeof key,
                                compare_inodes);
        return found ? *found : NULL;
}

static const struct rule *narrowing_at(const struct enclosure *enclosure, int directory, const char *path)
{
        struct file_mark mark;

        return enclosure->narrowings.count && file_mark_read(directory, path, AT_SYMLINK_NOFOLLOW, &mark) == 0
                       ? narrowing_of(enclosure, mark)
                       : NULL;
}

/* Looks at the file, and at the folders between it and the place that shows it. */
static const struct rule *narrow_by_inode(const struct enclosure *enclosure, struct found_file *file,
                                          const struct rule *holder, enum purpose purpose)
{
        const struct rule *narrowest = narrowing_of(enclosure, file_mark_of(&file->status));
        char *end = file->path + strlen(holder->target);

        while ((purpose == TO_CHANGE || enclosure->hides_folders) && (end = strchr(end + 1, '/'))) {
                *end = '\0';
                const struct rule *above = narrowing_at(enclosure, AT_FDCWD, file->path);
                *end = '/';
                if (above && (!narrowest || conceals(above)))
                        narrowest = above;
        }
        return narrowest ?: holder;
}

static int compare_texts(const void *a, const void *b)
{
        return strcmp(a, b);
}

/* Whether every user can enter the folder of `path`. The answer is kept, since no worker can change it. */
static bool has_public_folder(char *path)
{
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        static void *known;
        char *end = strrchr(path, '/');
        struct stat status;

        if (end == path)
                return true;
        *end = '\0';
        pthread_mutex_lock(&lock);
        bool is_public = tfind(path, &known, compare_texts);
        pthread_mutex_unlock(&lock);
        if (!is_public && stat(path, &status) == 0 && (status.st_mode & S_IXOTH) && has_public_folder(path)) {
                char *copy = after(path, "/proc") ? NULL : strdup(path), **kept;

                is_public = true;
                pthread_mutex_lock(&lock);
                if (copy && (!(kept = tsearch(copy, &known, compare_texts)) || *kept != copy))
                        free(copy);
                pthread_mutex_unlock(&lock);
        }
        *end = '/';
        return is_public;
}

static bool is_roots_own(struct found_file *file)
{
        mode_t needed = S_ISSOCK(file->status.stx_mode) ? S_IWOTH : S_IROTH;

        return !(file->status.stx_mode & needed) || !has_public_folder(file->path);
}

static const struct rule *place_in_proc(const char *path)
{
        const char *name = after(path, "/proc/") ?: "";
        pid_t process = (pid_t)strtol(name, NULL, 10);

        if (process && !is_enclosed(process))
                return NULL;
        /* A process's folder also shows the network that it is on. */
        return process && !strstr(name, "/net/") ? &own_process : &kernel_state;
}

static const struct rule *find_rule(const struct enclosure *enclosure, struct found_file *file,
                                    enum purpose purpose)
{
        /* A pipe, a socket or a file in memory. Only the worker's own descriptors lead to these. */
        if (*file->path != '/' || (after(file->path, "/memfd:") && !file->status.stx_nlink))
                return &unnamed;

        const struct rule *rule = place_holding(&enclosure->places, file->path);
        if (!rule || rule->kind == RULE_LINK)
                return NULL;

        const struct rule *late = late_mask_holding(file->path);
        if (late && path_below(late->target, rule->target))
                return late;
        bool is_of_system = !rule->granted && (rule->kind == RULE_SHOW || rule->kind == RULE_PROC);
        if (rule->kind == RULE_PROC)
                is_of_system = (rule = place_in_proc(file->path)) == &kernel_state;
        else if (shows_host(rule) && !same(rule->target, file->path))
                rule = place_copied_to(&enclosure->places, file->path)
                               ?: narrow_by_inode(enclosure, file, rule, purpose);
        if (lets_change(rule))
                rule = late_read_only_place(file->path) ?: rule;
        return is_of_system && enclosure->guards_root && is_roots_own(file) ? NULL : rule;
}

/* The kernel adds a suffix to the path of a file that has lost its name, but a name can end so too. */
static void drop_removed_suffix(struct found_file *file)
{
        const struct file_mark own = file_mark_of(&file->status);
        struct file_mark named;

        if (ends_with(file->path, REMOVED_SUFFIX) &&
            (file_mark_read(AT_FDCWD, file->path, AT_SYMLINK_NOFOLLOW, &named) < 0 ||
             !file_mark_equal(&named, &own)))
                file->path[strlen(file->path) - strlen(REMOVED_SUFFIX)] = '\0';
}

int judge_file(const struct call *call, int fd, enum purpose purpose, struct found_file *file)
{
        const struct enclosure *enclosure = enclosure_of(call);

        TRY(file->fd = fd);
        TRY(statx(fd, "", AT_EMPTY_PATH, WANTED_STATUS, &file->status));
        pthread_rwlock_rdlock(&moves);
        int result = read_link_at(enclosure->descriptors, numeral_of(fd).text, file->path);
        if (result == 0) {
                drop_removed_suffix(file);
                file->rule = find_rule(enclosure, file, purpose);
        }
        pthread_rwlock_unlock(&moves);
        return result;
}

int rename_between_judgements(int from_folder, const char *from, int to_folder, const char *to,
                              unsigned flags)
{
        pthread_rwlock_wrlock(&moves);
        int result = renameat2(from_folder, from, to_folder, to, flags);
        pthread_rwlock_unlock(&moves);
        return result;
}

verdict judge_entry(const struct call *call, const struct found_file *folder, const char *name,
                    bool as_folder)
{
        const struct enclosure *enclosure = enclosure_of(call);
        char path[PATH_MAX];

        if (!lets_change(folder->rule))
                return refusal_to_change(folder->rule);
        if (snprintf(path, sizeof path, "%s/%.*s", folder->path, (int)strcspn(name, "/"), name) >= PATH_MAX)
                return -ENAMETOOLONG;

        /* As a mount point would, a place keeps its name and the names of the folders above it. */
        const struct rule *below = first_place_in(&enclosure->places, path) ?: first_late_place_in(path);
        if (below && !(as_folder && !same(below->target, path)))
                return -EBUSY;
        return place_copied_to(&enclosure->places, path) ||
                               narrowing_at(enclosure, folder->fd, path_name(path))
                       ? -EBUSY
                       : 0;
}
