/* What programs lack that no single path shows: a tool of the caller's PATH, and git's repository. */
#include "base/path.h"
#include "base/words.h"
#include "explain/inquiry.h"
#include "plan/program.h"

/* Each folder of the worker's PATH, as a sighting spells it. */
static string_list searched_folders(const struct inquiry *inquiry)
{
        const struct variable *variable = plan_variable(inquiry->plan, "PATH");
        string_list folders =
                split_words(inquiry->arena, variable && !variable->is_given ? variable->value : "", ":");

        list_each (folder, &folders)
                *folder = path_canonical(inquiry->arena, *folder) ?: *folder;
        return folders;
}

static bool is_on_path(struct inquiry *inquiry, const string_list *folders, const char *name)
{
        list_each (folder, folders) {
                const char *program =
                        path_canonical(inquiry->arena, path_join(inquiry->arena, *folder, name));

                if (program && access_shows(&inquiry->plan->access, program))
                        return true;
        }
        return false;
}

const char *find_enclosing_repository(const struct plan *plan, struct arena *arena)
{
        for (const char *top = plan->workspace; top && *top;
             top = same(top, "/") ? NULL : path_parent(arena, top)) {
                const char *repository = path_join(arena, top, ".git");

                if (access(repository, F_OK) == 0)
                        return top == plan->workspace || access_shows(&plan->access, top) ? NULL : repository;
        }
        return NULL;
}

/* git stops its search at the workspace's mount, so it never names the repository. It needs the whole
 * checkout. */
static void judge_git(struct inquiry *inquiry)
{
        const char *repository = inquiry->enclosing_repository;
        bool ran_git = false;

        list_each (sighting, &inquiry->sightings)
                ran_git |= sighting->deed == DEED_RUN && sighting->presence == PRESENT &&
                           ends_with(sighting->text, "/git");
        if (!ran_git || !repository)
                return;
        const char *top = path_parent(inquiry->arena, repository);
        deny(inquiry, DENIED_MISSING, repository,
             .note = arena_format(inquiry->arena, "the repository is outside the workspace; use -C %s -w %s",
                                  top, inquiry->plan->workspace));
}

static void judge_tools(struct inquiry *inquiry)
{
        struct arena *arena = inquiry->arena;
        string_list folders = searched_folders(inquiry), names = { 0 };
        const char *program;

        if (inquiry->plan->image.digest)
                return;
        list_each (sighting, &inquiry->sightings)
                if ((sighting->deed == DEED_LOOK || sighting->deed == DEED_RUN) &&
                    sighting->presence == ABSENT && list_has(&folders, path_parent(arena, sighting->text)))
                        list_add(arena, &names, path_name(sighting->text));
        list_sort_unique(&names);
        list_each (name, &names)
                if (!is_on_path(inquiry, &folders, *name) &&
                    find_program(arena, *name, NULL, &program, NULL) == 0)
                        deny(inquiry, DENIED_MISSING, program, .remedy = { "tool", .value = *name });
}

void judge_programs(struct inquiry *inquiry)
{
        judge_tools(inquiry);
        judge_git(inquiry);
}
