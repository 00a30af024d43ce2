/* Keeps a worker from putting its own files where the host has removed those that git or Cloche obeys: hooks,
 * configs, launch files and presets.
 *
 * A read-only mount goes with its file, and no mount can wait for a name. So as at the start, an empty
 * folder or file takes the place, until git no longer obeys it or, for Cloche's, the sandbox ends. An empty
 * file would be committed in place of a tracked one, and would keep git from checking that out again, so for
 * such a file the worker ends. Landlock's rules hold for names, and need none of this. */
#pragma once

#include "base/json.h"
#include "plan/rejudge.h"

struct sentry;

/* They outlast the lookout's thread. */
struct vacancies {
        struct arena arena;
        LIST(struct seat) seats;
        json_t *ways;      /* as keys: the seats' paths, and the folders above them */
        bool is_undecided; /* it waits for the host, and must be asked again soon */
};

/* Takes all that git obeys by now, with what exists of it read-only already. The plan has what Cloche obeys.
 */
void vacancies_judge(struct sentry *sentry, const reserved_list *of_git);

/* Whether they must be judged again after a change of this path. */
bool vacancies_depend_on(const struct vacancies *vacancies, const char *path);

/* When the sandbox's processes have ended. Fails if a worker may have been quicker than the lookout, and
 * renames what it has put there. */
int vacancies_conclude(const struct vacancies *vacancies, const struct plan *plan, cloche_error *error);

void vacancies_release(struct vacancies *vacancies);
