/* Finds the other names of masked and filtered files in the grants. A folder's listing has the inodes. */
#include "plan/view/twins.h"

#include "base/file.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/untrusted.h"

/* A covered file that has several names. */
struct linked_file {
        struct cover cover;
        struct stat status;
        dev_t folders_device; /* on an overlay it is not the file's */
};

struct hunt {
        struct planner *planner;
        const struct search_pause *pause;
        bool has_ended;
        LIST(struct linked_file) files; /* sorted by inode */
        string_list borders; /* sorted: masked folders, and grants, which each get their own walk */
};

static int compare_inodes(const void *left, const void *right)
{
        const struct linked_file *a = left, *b = right;

        return (a->status.st_ino > b->status.st_ino) - (a->status.st_ino < b->status.st_ino);
}

static int compare_linked_files(const void *left, const void *right)
{
        const struct linked_file *a = left, *b = right;

        return compare_inodes(a, b) ?: strcmp(a->cover.path, b->cover.path);
}

/* Package stores give all empty files one inode, and those hide nothing. */
static void note_if_linked(struct hunt *hunt, const struct cover *cover)
{
        struct arena *arena = hunt->planner->arena;
        struct stat status, folder;

        if (look_at(arena, cover->path, &status) && S_ISREG(status.st_mode) && status.st_nlink > 1 &&
            status.st_size && look_up(arena, path_parent(arena, cover->path), &folder))
                list_add(arena, &hunt->files, { *cover, status, folder.st_dev });
}

static bool has_unknown_names(const struct hunt *hunt)
{
        size_t names = 0;

        list_each (file, &hunt->files) {
                const bool is_last = file + 1 == hunt->files.items + hunt->files.count ||
                                     !is_same_file(&file->status, &file[1].status);

                names += is_last || !same(file->cover.path, file[1].cover.path);
                if (is_last && names < file->status.st_nlink)
                        return true;
                names = is_last ? 0 : names;
        }
        return false;
}

/* No hard link leaves its file system. */
static bool may_hold_names(const struct hunt *hunt, const char *folder)
{
        struct stat status;

        if (!look_at(hunt->planner->arena, folder, &status) || !S_ISDIR(status.st_mode))
                return false;
        list_each (file, &hunt->files)
                if (file->folders_device == status.st_dev || path_below(file->cover.path, folder))
                        return true;
        return false;
}

/* The first of the files that may have this inode, or NULL. */
static const struct linked_file *find_inode(const struct hunt *hunt, ino_t inode)
{
        const struct linked_file key = { .status.st_ino = inode };
        const size_t index = list_first_not_before(&hunt->files, &key, compare_inodes);

        return index < hunt->files.count && !compare_inodes(&hunt->files.items[index], &key)
                       ? &hunt->files.items[index]
                       : NULL;
}

/* The strictest among those of this file's names, or NULL. */
static const struct cover *find_cover(const struct hunt *hunt, const struct stat *status)
{
        const struct cover *cover = NULL;

        for (const struct linked_file *file = find_inode(hunt, status->st_ino);
             file && file < hunt->files.items + hunt->files.count && file->status.st_ino == status->st_ino;
             file++)
                if (is_same_file(&file->status, status) && (!cover || file->cover.kind > cover->kind))
                        cover = &file->cover;
        return cover;
}

/* What git has stays visible along with the repository. Otherwise a worker could empty a source file for the
 * next one, by linking it to .env. */
static void judge_name(struct hunt *hunt, const char *path)
{
        struct planner *planner = hunt->planner;
        struct stat status;
        const struct cover *cover = look_at(planner->arena, path, &status) ? find_cover(hunt, &status) : NULL;

        if (cover && (planner->plan->git_hidden_for || !git_has_content(planner, path)))
                cover_twin(planner, cover, path);
}

/* The folder is closed before those in it are opened, so that no depth uses up the descriptors. */
static string_list search_folder(struct hunt *hunt, struct arena *scratch, const char *folder)
{
        struct arena *arena = hunt->planner->arena;
        scoped_dir DIR *listing = opendir(folder);
        string_list inner = { 0 };

        for (struct dirent *entry; looked_up(arena, listing) && (entry = next_entry(arena, listing));) {
                const bool may_be_folder = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;

                if (find_inode(hunt, entry->d_ino))
                        judge_name(hunt, path_join(arena, folder, entry->d_name));
                if (may_be_folder && !same(entry->d_name, ".") && !same(entry->d_name, ".."))
                        list_add(scratch, &inner, path_join(scratch, folder, entry->d_name));
        }
        return inner;
}

static bool has_ended(struct hunt *hunt)
{
        hunt->has_ended = hunt->has_ended || (hunt->pause && !hunt->pause->goes_on(hunt->pause->context));
        return hunt->has_ended;
}

/* The limit on a path bounds the depth. */
static void search_tree(struct hunt *hunt, const char *folder)
{
        scoped(arena_release) struct arena scratch = { 0 };

        if (has_ended(hunt) || !may_hold_names(hunt, folder))
                return;

        const string_list inner = search_folder(hunt, &scratch, folder);
        list_each (path, &inner)
                if (!sorted_has(&hunt->borders, *path))
                        search_tree(hunt, *path);
        hunt->planner->arena->exhausted |= scratch.exhausted;
}

/* Files inside a masked folder are not looked for. That would read the whole folder at each launch, and a
 * package store in it shares its files with every project. */
bool cover_hard_links(struct planner *planner, const struct search_pause *pause)
{
        struct arena *arena = planner->arena;
        struct hunt hunt = { .planner = planner, .pause = pause };
        string_list grants = { 0 };

        list_each (cover, &planner->view.covers)
                if (hides(cover) && S_ISREG(cover->mark.type))
                        note_if_linked(&hunt, cover);
        list_sort(&hunt.files, compare_linked_files);
        if (!has_unknown_names(&hunt))
                return false;
        list_each (cover, &planner->view.covers)
                if (hides(cover) && S_ISDIR(cover->mark.type))
                        list_add(arena, &hunt.borders, cover->path);
        list_sort_unique(&hunt.borders);
        list_each (grant, &planner->view.placements)
                if (grant->rule.kind == RULE_SHOW && grant->rank > RANK_SYSTEM &&
                    !sorted_has(&hunt.borders, grant->rule.source))
                        list_add(arena, &grants, grant->rule.source);
        list_sort_unique(&grants);
        list_each (grant, &grants)
                list_add(arena, &hunt.borders, *grant);
        list_sort_unique(&hunt.borders);
        list_each (grant, &grants) {
                judge_name(&hunt, *grant);
                search_tree(&hunt, *grant);
        }
        return true;
}
