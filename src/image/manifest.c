#include "image/manifest.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "digest/digest.h"
#include "image/platform.h"
#include "image/root.h"
#include "store/store.h"

#define DOCKER_MANIFEST "manifest.json"
#define OCI_INDEX "index.json"
#define SAVE_AGAIN "; save the image again"

enum {
        DEEPEST_INDEX = 4,
};

struct reading {
        int directory;
        struct arena arena;
        json_t *images;
        json_t *foreign; /* the platform of each name that has an image for another; "" for no name */
};

static bool has(int directory, const char *name)
{
        return faccessat(directory, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* This goes by the files' names and not by the manifest's content. A damaged manifest would otherwise turn
 * its archive into a root file system. */
bool holds_saved_images(int directory)
{
        const bool has_index = has(directory, DOCKER_MANIFEST) || has(directory, "oci-layout") ||
                               has(directory, "repositories");
        const bool is_root_file_system =
                has(directory, "bin") || has(directory, "usr") || has(directory, "etc");

        return has_index && !is_root_file_system;
}

int manifest_open(int directory, const char *path, int *fd, cloche_error *error)
{
        if ((*fd = root_open(directory, path, O_RDONLY)) >= 0)
                return 0;
        return errno == ENOENT ? fail(error, "it lacks %s" SAVE_AGAIN, path)
                               : fail_errno(error, "cannot read %s", path);
}

/* A file that is named after a digest must have it. */
static int read_document(struct reading *reading, const char *path, json_t **document, struct digest *digest,
                         cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };
        scoped_fd int fd = -1;
        const char *name = path_name(path);

        name = after(name, DIGEST_PREFIX) ?: name;
        TRY(manifest_open(reading->directory, path, &fd, error));
        TRY(read_stream(fd, path, 16 * MIB, &text, error));
        *digest = digest_bytes(buffer_bytes(&text));
        if (strspn(name, "0123456789abcdef") == strlen(digest->hex) && !after(name, digest->hex))
                return fail(error, "%s does not match its digest" SAVE_AGAIN, path);
        if (json_parse(buffer_bytes(&text), path, JSON_ALLOW_NUL, document, error) < 0)
                return fail_advising(error, "save the image again");
        return 0;
}

static json_t *find_image(const struct reading *reading, const char *digest)
{
        json_t *image;
        size_t index;

        json_array_foreach (reading->images, index, image)
                if (same(entry_text(image, "digest"), digest))
                        return image;
        return NULL;
}

static int pair_layers(const json_t *paths, const json_t *digests, json_t *layers, cloche_error *error)
{
        size_t count = json_array_size(paths);

        for (size_t i = 0; i < count || i < json_array_size(digests); i++) {
                json_t *path = json_array_get(paths, i), *digest = json_array_get(digests, i);

                if (!json_is_string(path) || !json_is_string(digest))
                        return fail(error, "its manifest and configuration list other layers" SAVE_AGAIN);
                if (json_array_append_new(layers, json_pack("{sOsO}", "path", path, "digest", digest)) < 0)
                        return fail_memory(error);
        }
        return count ? 0 : fail(error, "its manifest lists no layers" SAVE_AGAIN);
}

static void note_foreign(struct reading *reading, const char *name, const json_t *platform)
{
        reading->arena.exhausted |=
                json_object_set_new(reading->foreign, name ?: "",
                                    json_string_nocheck(platform_name(&reading->arena, platform))) < 0;
}

/* `names` is an array or nothing. */
static int add_image(struct reading *reading, const char *configuration_path, const json_t *layer_paths,
                     json_t *names, cloche_error *error)
{
        scoped_json json_t *configuration = NULL, *layers = json_array();
        struct digest hash;

        if (!configuration_path)
                return fail(error, "its manifest names no configuration" SAVE_AGAIN);
        TRY(read_document(reading, configuration_path, &configuration, &hash, error));
        if (!platform_fits(configuration)) {
                note_foreign(reading, json_string_value(json_array_get(names, 0)), configuration);
                return 0;
        }
        TRY(pair_layers(layer_paths, json_object_get(json_object_get(configuration, "rootfs"), "diff_ids"),
                        layers, error));

        const char *digest = arena_format(&reading->arena, DIGEST_PREFIX "%s", hash.hex);
        json_t *environment = json_object_get(json_object_get(configuration, "config"), "Env");
        if (!find_image(reading, digest)) {
                // clang-format off
                json_t *image = json_pack("{ss s[] sO? sO}",
                        "digest", digest,
                        "names",
                        "env", environment,
                        "layers", layers);
                // clang-format on
                if (json_array_append_new(reading->images, image) < 0)
                        return fail_memory(error);
        }
        if (json_is_array(names) &&
            json_array_extend(json_object_get(find_image(reading, digest), "names"), names) < 0)
                return fail_memory(error);
        return 0;
}

static int read_docker_layout(struct reading *reading, const json_t *manifest, cloche_error *error)
{
        json_t *item;
        size_t index;

        json_array_foreach (manifest, index, item)
                TRY(add_image(reading, entry_text(item, "Config"), json_object_get(item, "Layers"),
                              json_object_get(item, "RepoTags"), error));
        return 0;
}

static const char *blob_path(struct reading *reading, const json_t *descriptor)
{
        const char *digest = entry_text(descriptor, "digest") ?: "";

        return path_join(&reading->arena, "blobs/sha256", after(digest, DIGEST_PREFIX) ?: digest);
}

static int read_oci_manifest(struct reading *reading, const json_t *manifest, const char *name,
                             cloche_error *error)
{
        scoped_json json_t *paths = json_array(), *names = name ? json_pack("[s]", name) : json_array();
        json_t *layer;
        size_t index;

        json_array_foreach (json_object_get(manifest, "layers"), index, layer)
                reading->arena.exhausted |=
                        json_array_append_new(paths, json_string(blob_path(reading, layer))) < 0;
        if (!names)
                return fail_memory(error);
        return add_image(reading, blob_path(reading, json_object_get(manifest, "config")), paths, names,
                         error);
}

/* An SBOM, a signature or an attestation, as its descriptor or its manifest shows. */
static bool is_artifact(const json_t *object)
{
        const char *type = entry_text(object, "artifactType")
                                   ?: entry_text(json_object_get(object, "config"), "mediaType");
        bool has_other_type = type && !same(type, "application/vnd.oci.image.config.v1+json") &&
                              !same(type, "application/vnd.docker.container.image.v1+json");
        const json_t *annotations = json_object_get(object, "annotations");

        return has_other_type || json_object_get(object, "subject") ||
               json_object_get(annotations, "vnd.docker.reference.type") ||
               json_object_get(annotations, "io.containerd.manifest.subject");
}

static const char *name_in(const json_t *descriptor)
{
        const json_t *annotations = json_object_get(descriptor, "annotations");

        return entry_text(annotations, "io.containerd.image.name")
                       ?: entry_text(annotations, "org.opencontainers.image.ref.name");
}

static bool is_saved(struct reading *reading, const json_t *descriptor)
{
        return has(reading->directory, blob_path(reading, descriptor));
}

/* Among the variants of one name, the one that runs on most processors wins, since several machines may share
 * a store or a batch. An engine saves only the variants that it has pulled. */
static bool is_better_variant(struct reading *reading, const json_t *first, const json_t *second)
{
        if (is_saved(reading, first) != is_saved(reading, second))
                return is_saved(reading, first);
        return platform_is_plainer(json_object_get(first, "platform"), json_object_get(second, "platform"));
}

/* Gives the best variant for each name in an index. */
static json_t *choose_variants(struct reading *reading, const json_t *descriptors)
{
        json_t *chosen = json_object(), *descriptor;
        size_t index;

        json_array_foreach (descriptors, index, descriptor) {
                const json_t *platform = json_object_get(descriptor, "platform");
                const char *name = name_in(descriptor) ?: "";
                const json_t *rival = json_object_get(chosen, name);

                if (platform && platform_fits(platform) && !is_artifact(descriptor) &&
                    (!rival || is_better_variant(reading, descriptor, rival)))
                        reading->arena.exhausted |= json_object_set(chosen, name, descriptor) < 0;
        }
        return chosen;
}

static int read_oci_index(struct reading *reading, const json_t *list, const char *outer_name, int depth,
                          cloche_error *error)
{
        scoped_json json_t *chosen = choose_variants(reading, json_object_get(list, "manifests"));
        json_t *descriptor;
        size_t index;

        json_array_foreach (json_object_get(list, "manifests"), index, descriptor) {
                const json_t *platform = json_object_get(descriptor, "platform");
                const json_t *best = json_object_get(chosen, name_in(descriptor) ?: "");
                const char *name = outer_name ?: name_in(descriptor);
                scoped_json json_t *document = NULL;
                struct digest digest;

                if (is_artifact(descriptor) ||
                    (platform && best && is_better_variant(reading, best, descriptor)))
                        continue;
                if (!platform_fits(platform)) {
                        note_foreign(reading, name, platform);
                        continue;
                }
                TRY(read_document(reading, blob_path(reading, descriptor), &document, &digest, error));
                if (!is_artifact(document))
                        TRY(json_object_get(document, "manifests") && depth < DEEPEST_INDEX
                                    ? read_oci_index(reading, document, name, depth + 1, error)
                                    : read_oci_manifest(reading, document, name, error));
        }
        return 0;
}

/* An image for another platform is skipped only if the archive has one of the same name for this platform. */
static int check_nothing_is_left_out(const struct reading *reading, cloche_error *error)
{
        const char *name;
        json_t *image, *item;
        size_t outer, inner;

        json_array_foreach (reading->images, outer, image) {
                json_object_del(reading->foreign, "");
                json_array_foreach (json_object_get(image, "names"), inner, item)
                        json_object_del(reading->foreign, json_string_value(item) ?: "");
        }
        json_object_foreach (reading->foreign, name, item)
                return fail(error,
                            "%.200s is made for %s, which this machine cannot run; save it for "
                            "linux/" HOST_ARCHITECTURE,
                            *name ? name : "its image", json_string_value(item));
        return json_array_size(reading->images) ? 0 : fail(error, "it holds no image" SAVE_AGAIN);
}

static int read_layout(struct reading *reading, cloche_error *error)
{
        /* Newer versions of Docker write both. */
        bool is_oci = !has(reading->directory, DOCKER_MANIFEST) && has(reading->directory, "oci-layout");
        scoped_json json_t *top = NULL;
        struct digest digest;

        TRY(read_document(reading, is_oci ? OCI_INDEX : DOCKER_MANIFEST, &top, &digest, error));
        TRY(is_oci ? read_oci_index(reading, top, NULL, 0, error) : read_docker_layout(reading, top, error));
        return check_nothing_is_left_out(reading, error);
}

int manifest_read(int directory, json_t **images, cloche_error *error)
{
        struct reading reading = { .directory = directory,
                                   .images = *images = json_array(),
                                   .foreign = json_object() };
        int result = arena_check(
                &reading.arena,
                *images && reading.foreign ? read_layout(&reading, error) : fail_memory(error), error);

        json_decref(reading.foreign);
        arena_release(&reading.arena);
        return result;
}
