/* Hooks and included config may be tracked files. A worker cannot write those, but it can put other content
 * under their names into a commit or the index, and the host's next checkout would write and obey that. */
#include "review/review.h"

#include <git2.h>
#include <git2/sys/repository.h>

#include "base/path.h"
#include "review/objects.h"

DEFINE_SCOPED(git_repository *, git_repository_free)
DEFINE_SCOPED(git_commit *, git_commit_free)
DEFINE_SCOPED(git_tree *, git_tree_free)
DEFINE_SCOPED(git_tree_entry *, git_tree_entry_free)

/* Git's names for the guarded paths. The folder of a submodule or a linked worktree does not say where its
 * checkout begins, so for those it may begin anywhere. */
static string_list guarded_names(struct review *review, const struct history *history)
{
        const char *directory = history->snapshot.repository->directory;
        const bool knows_top = same(path_name(directory), ".git");
        const char *top =
                knows_top ? path_parent(review->arena, directory) : review->stage.layers.items->lower;
        string_list names = { 0 };

        list_each (guarded, &review->stage.guarded) {
                const char *slash = path_below(*guarded, top);

                if (!slash || !*slash || strstr(slash, "/.git/") || same(path_name(*guarded), ".git"))
                        continue;
                for (; slash; slash = knows_top ? NULL : strchr(slash + 1, '/'))
                        list_add(review->arena, &names, slash + 1);
        }
        return names;
}

/* Gives the object at `name`, or that of a link or file on the way there. Returns as libgit2 does. */
static int object_at(struct arena *arena, const git_commit *commit, const char *name, git_oid *object)
{
        scoped(git_tree_free_pointer) git_tree *tree = NULL;

        if (git_commit_tree(&tree, commit) < 0)
                return GIT_ERROR;
        for (const char *path = name; *path; path = tree_parent(arena, path)) {
                scoped(git_tree_entry_free_pointer) git_tree_entry *entry = NULL;
                int result = git_tree_entry_bypath(&entry, tree, path);

                if (result == GIT_ENOTFOUND)
                        continue;
                if (result < 0)
                        return result;
                *object = *git_tree_entry_id(entry);
                return path == name || git_tree_entry_type(entry) == GIT_OBJECT_BLOB ? 0 : GIT_ENOTFOUND;
        }
        return GIT_ENOTFOUND;
}

/* What cannot be read counts as changed. */
static bool commit_changes(struct arena *arena, git_repository *repository, const struct object *object,
                           const char *name)
{
        scoped(git_commit_free_pointer) git_commit *commit = NULL;
        git_oid identifier, own, inherited;

        if (git_oid_fromraw(&identifier, object->name) < 0 ||
            git_commit_lookup(&commit, repository, &identifier) < 0)
                return true;
        int result = object_at(arena, commit, name, &own);
        for (unsigned i = 0; result == 0 && i < git_commit_parentcount(commit); i++) {
                scoped(git_commit_free_pointer) git_commit *parent = NULL;

                if (git_commit_parent(&parent, commit, i) == 0 &&
                    object_at(arena, parent, name, &inherited) == 0 && git_oid_equal(&own, &inherited))
                        return false;
        }
        return result != GIT_ENOTFOUND;
}

static bool index_changes(const struct history *history, const char *name)
{
        list_each (entry, &history->new_entries)
                if (tree_holds(name, entry->name) || tree_holds(entry->name, name))
                        return true;
        return false;
}

int find_obeyed_change(struct review *review, struct history *history, cloche_error *error)
{
        const string_list names = guarded_names(review, history);
        scoped(git_repository_free_pointer) git_repository *repository = NULL;

        if (!names.count)
                return 0;
        if (git_odb_add_disk_alternate(history->staged_objects, overlay_path(&history->object_area->overlay,
                                                                             history->object_folder)) < 0 ||
            git_repository_wrap_odb(&repository, history->staged_objects) < 0)
                return fail(error, "cannot read the objects of %s", history->shown);
        list_each (name, &names) {
                bool is_changed = index_changes(history, *name);

                list_each (object, &history->objects)
                        if (object->subject && !is_changed)
                                is_changed = commit_changes(review->arena, repository, object, *name);
                if (is_changed)
                        history->obeyed = *name;
        }
        return 0;
}
