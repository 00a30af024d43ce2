/* A worker may have written a checkout's config and index. Each input is read as both, and as each
 * part of the objects. */
#include <assert.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "plan/git/commands.h"
#include "plan/git/credentials.h"
#include "plan/git/objects.h"
#include "plan/steps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *put(struct arena *arena, const char *folder, const char *name, struct bytes content)
{
        const char *path = path_join(arena, folder, name);
        int result = write_file_atomically(AT_FDCWD, path, content, NULL);

        assert(result == 0);
        return path;
}

static void read_object(struct arena *arena, const char *repository, struct bytes listing, struct bytes pack)
{
        const struct git_index index = { .repository = repository, .owner = geteuid(), .hash_size = 20 };
        scoped_buffer struct buffer content = { 0 };

        put(arena, repository, "objects/pack/a.idx", listing);
        put(arena, repository, "objects/pack/a.pack", pack);
        git_object_read(arena, &index, (const unsigned char[GIT_HASH_LIMIT]){ 0 }, &content);
}

static void append_compressed(struct buffer *pack, struct bytes content)
{
        uLongf size = compressBound(content.size);
        Bytef *room = (Bytef *)buffer_reserve(pack, size);

        if (!room ||
            compress2(room, &size, (const Bytef *)content.data, content.size, Z_NO_COMPRESSION) != Z_OK)
                abort();
        buffer_commit(pack, size);
}

/* No fuzzer would guess zlib's checksums, so the input is also compressed, as a delta on a small blob. */
static void read_as_objects(struct arena *arena, const char *repository, struct bytes input)
{
        /* It lists one object, whose hash is all zeros. The last byte is its offset. */
        char one_object[1060] = { '\377', 't', 'O', 'c', 0, 0, 0, 2, [1031] = 1, [1059] = 1 };
        const struct bytes listing = { one_object, sizeof one_object };
        const char blob[] = { 0, 0x30 };
        scoped_buffer struct buffer pack = { 0 };

        mkdir(path_join(arena, repository, "objects"), 0700);
        mkdir(path_join(arena, repository, "objects/pack"), 0700);
        read_object(arena, repository, listing, input);

        buffer_append(&pack, blob, sizeof blob);
        append_compressed(&pack, bytes_of("the base of the delta"));
        one_object[sizeof one_object - 1] = (char)pack.size;

        const char delta[] = { 0x60, (char)(pack.size - 1) };
        buffer_append(&pack, delta, sizeof delta);
        append_compressed(&pack, input);
        read_object(arena, repository, listing, buffer_bytes(&pack));
        read_object(arena, repository, input, buffer_bytes(&pack));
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

        read_as_objects(arena, path_join(arena, checkout, ".git"), input);
        files_of_ssh_command(arena, arena_copy(arena, input));

        const char *log = git_without_logins(arena, arena_copy(arena, input));
        assert(strlen(log) <= size);

        struct git_config config = git_config_read(arena, put(arena, checkout, "config", input));
        config.has_telling_comment = true;
        const char *clean = git_config_without_credentials(arena, &config, size % 2);
        struct git_config again = git_config_read(arena, put(arena, checkout, "config", bytes_of(clean)));
        assert(!again.unreadable && again.settings.count <= config.settings.count);
        return remove_tree(AT_FDCWD, checkout);
}
