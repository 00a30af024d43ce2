#include "batch/common.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "secret/env_file.h"
#include "secret/looks.h"

int common_prepare(struct common *common, const cloche_secrets *secrets, cloche_error *error)
{
        if (!(common->launch.digests = digest_cache_new()) || !(common->launch.pool = cloche_pool_new()))
                return fail_memory(error);
        TRY(matcher_of((struct matcher_sources){ .bound = secrets }, &common->matcher, error));
        common->launch.matcher = common->matcher;
        common->launch.shared_secrets = true;
        common->secrets = secrets;
        /* A node has it from the submitter. */
        common->run = common->run ?: read_clock(CLOCK_REALTIME) / 1000;
        return 0;
}

void common_release(struct common *common)
{
        cloche_pool_free(common->launch.pool);
        digest_cache_free(common->launch.digests);
        matcher_free(common->matcher);
}

struct secret_search {
        const string_list *public_names;
        bool found;
};

static int look_for_secret(void *context, const char *name, const char *value, cloche_error *error)
{
        struct secret_search *search = context;

        (void)error;
        search->found |= looks_secret_in_file(bytes_of(name), bytes_of(value)) &&
                         !list_has(search->public_names, name);
        return 0;
}

static int note_env_file(struct common *common, struct arena *arena, const cloche_spec *spec,
                         const char *path, cloche_error *error)
{
        scoped(arena_release) struct arena scratch = { 0 };
        struct secret_search search = { .public_names = &spec->public_names };
        struct source source = { 0 };
        struct stat status;

        /* A pipe would be empty for every job after the first. */
        if (stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
                return fail(error, "cannot use %s: each job reads its env files, so save it as a file", path);
        TRY(env_file_read(&scratch, path, &source, look_for_secret, NULL, &search, error));
        if (search.found && source.is_file && !list_has(&common->secret_files, source.opened))
                list_add(arena, &common->secret_files, arena_string(arena, source.opened));
        return arena_check(&scratch, arena_check(arena, 0, error), error);
}

int common_note_env_files(struct common *common, struct arena *arena, const cloche_spec *spec,
                          cloche_error *error)
{
        list_each (entry, &spec->entries) {
                if (entry->kind != ENTRY_ENV_FILE)
                        continue;

                /* Such a file is not there before its role starts. */
                const bool is_made_later = spec->is_role && (path_below(entry->value, "/{dataset}") ||
                                                             path_below(entry->value, "/{result}"));
                if (!is_made_later)
                        TRY(note_env_file(common, arena, spec, entry->value, error));
        }
        return 0;
}
