/* cloche-image: unpacks an archive for the library, which so need not load libarchive; see store/loader.h. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/tree.h"
#include "image/layer.h"
#include "image/manifest.h"
#include "image/platform.h"
#include "image/report.h"
#include "image/root.h"
#include "store/store.h"

/* Only its last entries may tell what an archive is, so each is first unpacked as a root file system. */
#define ARCHIVE_FOLDER "archive"

static int make_root(struct arena *arena, const char *folder, int *root, cloche_error *error)
{
        const char *path = path_join(arena, folder, IMAGE_ROOT);

        if (mkdir(folder, 0755) < 0 || mkdir(path, 0755) < 0 ||
            (*root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
                return fail_errno(error, "cannot write to the store");
        return 0;
}

static int complete(struct arena *arena, const char *folder, json_t *image, cloche_error *error)
{
        uint64_t size;

        if (root_measure(path_join(arena, folder, IMAGE_ROOT), &size) < 0)
                return fail_errno(error, "cannot measure the image");
        if (json_object_update_new(image, json_pack("{sssI}", "folder", folder, "size", (json_int_t)size)) <
            0)
                return fail_memory(error);
        return 0;
}

static int apply_layer(int saved, const json_t *layer, const char *step, int root, cloche_error *error)
{
        scoped_fd int tar = -1;
        struct digest digest;

        TRY(manifest_open(saved, entry_text(layer, "path"), &tar, error));
        TRY(layer_unpack(tar, TAR_LAYER, step, root, &digest, error));
        if (!same(after(entry_text(layer, "digest"), DIGEST_PREFIX) ?: "", digest.hex))
                return fail(error, "it does not match its digest; save or download the image again");
        return 0;
}

static int build_image(struct arena *arena, int saved, const char *folder, json_t *image, cloche_error *error)
{
        const json_t *layers = json_object_get(image, "layers");
        scoped_fd int root = -1;

        TRY(make_root(arena, folder, &root, error));
        for (size_t i = 0; i < json_array_size(layers); i++) {
                const char *step = arena_format(arena, "layer %zu of %zu", i + 1, json_array_size(layers));

                if (apply_layer(saved, json_array_get(layers, i), step, root, error) < 0)
                        return fail_within(error, "%s", step);
        }
        return complete(arena, folder, image, error);
}

static int unpack(struct arena *arena, json_t **images, cloche_error *error)
{
        scoped_fd int unpacked = -1;
        struct digest digest;
        json_t *image;
        size_t index;

        TRY(make_root(arena, ARCHIVE_FOLDER, &unpacked, error));
        TRY(layer_unpack(LOADER_ARCHIVE, TAR_ARCHIVE, "reading", unpacked, &digest, error));
        if (!holds_saved_images(unpacked)) {
                TRY(platform_check_root(unpacked, error));
                *images = json_pack("[{ss+s[]s[]}]", "digest", DIGEST_PREFIX, digest.hex, "names", "env");
                return complete(arena, ARCHIVE_FOLDER, json_array_get(*images, 0), error);
        }
        TRY(manifest_read(unpacked, images, error));
        json_array_foreach (*images, index, image)
                TRY(build_image(arena, unpacked, arena_format(arena, "%zu", index), image, error));
        /* Before the library has the disk written. */
        return remove_tree(AT_FDCWD, ARCHIVE_FOLDER) < 0 ? fail_errno(error, "cannot clear up") : 0;
}

/* For a caller that was killed. The directory itself goes with the next sweep. */
static void empty_work_directory(void)
{
        scoped_dir DIR *listing = opendir(".");

        for (struct dirent *entry; listing && (entry = readdir(listing));)
                if (*entry->d_name != '.')
                        remove_tree(LOADER_WORK, entry->d_name);
}

int main(void)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_json json_t *images = NULL;
        struct stat reports;
        cloche_error error;

        if (fstat(LOADER_REPORTS, &reports) < 0 || !S_ISFIFO(reports.st_mode) || fchdir(LOADER_WORK) < 0) {
                fputs("cloche: cloche-image is a part of Cloche; use `cloche image load`\n", stderr);
                return CLOCHE_STATUS_FAILED;
        }
        umask(0);
        signal(SIGXFSZ, SIG_IGN);
        if (arena_check(&arena, unpack(&arena, &images, &error), &error) == 0 &&
            report_send(json_pack("{sO}", "images", images), &error) == 0)
                return 0;
        if (report_send(
                    json_pack("{sssisi}", "error", error.message, "number", error.number, "kind", error.kind),
                    NULL) < 0)
                empty_work_directory();
        return CLOCHE_STATUS_FAILED;
}
