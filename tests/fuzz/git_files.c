/* A worker may have written a checkout's config and index. Each input is read as both. */
#include <assert.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "plan/git/credentials.h"
#include "plan/steps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *put(struct arena *arena, const char *folder, const char *name, struct bytes content)
{
        const char *path = path_join(arena, folder, name);
        int result = write_file_atomically(AT_FDCWD, path, content, NULL);

        assert(result == 0);
        return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        scoped_plan struct plan plan = { 0 };
        struct planner planner = { .plan = &plan, .arena = &plan.arena, .view.arena = &plan.arena };
        struct arena *arena = &plan.arena;
        struct bytes input = { (const char *)data, size };
        char checkout[] = "/tmp/cloche-fuzz-XXXXXX";

        if (!mkdtemp(checkout) || mkdir(path_join(arena, checkout, ".git"), 0700) < 0)
                abort();
        put(arena, checkout, ".git/index", input);
        /* An odd size makes it a split index, which may name this file as its other half. */
        if (size % 2)
                put(arena, checkout, ".git/sharedindex.6161616161616161616161616161616161616161", input);
        git_tracks(&planner, put(arena, checkout, "z", input));
        git_tracks_below(&planner, path_join(arena, checkout, "a/b"));
        git_close_indexes(&planner.git);

        const char *log = git_without_logins(arena, arena_copy(arena, input));
        assert(strlen(log) <= size);

        struct git_config config = git_config_read(arena, put(arena, checkout, "config", input));
        config.has_telling_comment = true;
        const char *clean = git_config_without_credentials(arena, &config, size % 2);
        struct git_config again = git_config_read(arena, put(arena, checkout, "config", bytes_of(clean)));
        assert(!again.unreadable && again.settings.count <= config.settings.count);
        return remove_tree(AT_FDCWD, checkout);
}
