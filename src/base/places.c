#include "base/places.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/scoped.h"

enum {
        ATTEMPTS = 100,
};

/* The XDG rules say to ignore a relative path. */
static const char *below_variable(struct arena *arena, const char *name, const char *rest)
{
        const char *value = getenv(name);

        return value && *value == '/' ? path_join(arena, value, rest) : NULL;
}

static const char *data_in_home(struct arena *arena)
{
        return below_variable(arena, "HOME", ".local/share/cloche");
}

static const char *runtime_in_tmp(struct arena *arena)
{
        return arena_format(arena, "/tmp/cloche-%u", geteuid());
}

const char *place_for_data(struct arena *arena)
{
        const char *own = getenv("CLOCHE_HOME");

        return own && *own ? own : below_variable(arena, "XDG_DATA_HOME", "cloche") ?: data_in_home(arena);
}

const char *place_for_presets(struct arena *arena)
{
        return below_variable(arena, "XDG_CONFIG_HOME", "cloche/presets")
                       ?: below_variable(arena, "HOME", ".config/cloche/presets");
}

const char *place_for_runtime(struct arena *arena)
{
        return below_variable(arena, "XDG_RUNTIME_DIR", "cloche") ?: runtime_in_tmp(arena);
}

/* It must be this user's, and give others no more than `mode` does. */
static int open_own(const char *path, mode_t mode, bool create)
{
        struct stat status;

        if (create && mkdir(path, mode) == 0)
                TRY(chmod(path, mode));
        else if (create && errno != EEXIST)
                return -1;
        scoped_fd int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (folder < 0 || fstat(folder, &status) < 0)
                return -1;
        errno = EPERM;
        return status.st_uid == geteuid() && !(status.st_mode & 077 & ~mode) ? take_fd(&folder) : -1;
}

int place_open_runtime(struct arena *arena, bool create)
{
        return open_own(place_for_runtime(arena), 0700, create);
}

const char *temporary_folder(void)
{
        const char *value = getenv("TMPDIR");

        return value && *value ? value : USUAL_PRIVATE_ROOT;
}

const char *place_for_private(struct arena *arena, const char *root)
{
        return path_join(arena, root, arena_format(arena, PRIVATE_PLACE_PREFIX "%u", geteuid()));
}

int place_add_private(const char *place, const char *name)
{
        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
                /* Root may run a worker as another user, who must be able to pass through. */
                scoped_fd int folder = open_own(place, 0711, true);

                if (folder >= 0 && mkdirat(folder, name, 0700) == 0)
                        return 0;
                /* A launch that was ending may just have removed it. */
                if (errno != ENOENT)
                        break;
        }
        return -1;
}

string_list other_places(struct arena *arena)
{
        const char *data = data_in_home(arena);
        string_list places = { 0 };

        list_add(arena, &places, runtime_in_tmp(arena));
        list_add(arena, &places, arena_format(arena, "/run/user/%u/cloche", geteuid()));
        if (data)
                list_add(arena, &places, data);
        return places;
}

int make_private_directories(struct arena *arena, const char *path)
{
        int result = mkdir(path, 0700);

        if (result < 0 && errno == ENOENT && *path &&
            make_private_directories(arena, path_parent(arena, path)) == 0)
                result = mkdir(path, 0700);
        /* The caller's umask may have taken the owner's own rights. */
        return result == 0 ? chmod(path, 0700) : errno == EEXIST ? 0 : -1;
}
