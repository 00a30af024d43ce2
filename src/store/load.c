/* Has cloche-image unpack an archive in a work directory, or a builder fill one, and then moves the images
 * into the store. */
#include "store/store.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/places.h"
#include "base/process.h"
#include "base/tree.h"

struct load {
        const char *path, *name;
        cloche_image_progress progress;
        void *context;
        image_builder build; /* in place of an archive */
        const string_list *variables;

        struct arena arena;
        struct store store;
        const char *work_path;
        int archive, work;
        json_t *images; /* as the helper reported them */
};

static void load_release(struct load *load)
{
        if (load->work >= 0)
                remove_tree(load->store.directory, load->work_path);
        close_fd(&load->work);
        close_fd(&load->archive);
        store_close(&load->store);
        json_decref(load->images);
        arena_release(&load->arena);
}

static int open_archive(struct load *load, cloche_error *error)
{
        struct stat status;

        load->archive = same(load->path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                              : open(load->path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (load->archive < 0 || fstat(load->archive, &status) < 0)
                return fail_errno(error, "cannot open it");
        if (S_ISDIR(status.st_mode))
                return fail(error, "it is a directory; load `tar -C DIR -c .` from standard input, as -");
        return isatty(load->archive) ? fail(error, "it is a terminal; pipe an archive in, or name its file")
                                     : 0;
}

static int begin_work(struct load *load, cloche_error *error)
{
        const struct store *store = &load->store;
        scoped_fd int lock = -1;

        TRY(store_lock(store, LOCK_EX, &lock, error));
        TRY(store_work_path(store, &load->work_path, error));
        if (mkdirat(store->directory, load->work_path, 0700) < 0 ||
            fchmodat(store->directory, load->work_path, 0700, 0) < 0 ||
            (load->work = store_lock_directory(store, load->work_path, LOCK_EX)) < 0)
                return fail_errno(error, "cannot write to %s", store->path);
        return 0;
}

static uint64_t number_in(const json_t *report, const char *key)
{
        return (uint64_t)json_integer_value(json_object_get(report, key));
}

static int hear(struct load *load, struct bytes line, cloche_error *error)
{
        scoped_json json_t *report = NULL;

        TRY(json_parse(line, "the report of cloche-image", 0, &report, error));
        const char *step = entry_text(report, "step"), *message = entry_text(report, "error");
        if (message) {
                error_set(error, 0, "%s", message);
                error_classify(error, (cloche_error_kind)number_in(report, "kind"));
                if (error)
                        error->number = (int)number_in(report, "number");
                return -1;
        }
        if (!step) {
                load->images = json_incref(json_object_get(report, "images"));
                return 0;
        }
        if (load->progress &&
            load->progress(load->context, step, number_in(report, "done"), number_in(report, "total")) < 0) {
                errno = ECANCELED;
                return fail_errno(error, "%s", step);
        }
        return 0;
}

static int follow_reports(struct load *load, int reports, cloche_error *error)
{
        scoped_buffer struct buffer unread = { 0 };
        char data[4096];

        while (!load->images) {
                ssize_t size = TEMP_FAILURE_RETRY(read(reports, data, sizeof data));

                if (size <= 0)
                        return fail_as(error, CLOCHE_ERROR_SYSTEM,
                                       "the helper cloche-image ended early; try again");
                buffer_append(&unread, data, (size_t)size);
                TRY(buffer_check(&unread, error));
                for (const char *end; !load->images && (end = memchr(unread.data, '\n', unread.size));) {
                        size_t length = (size_t)(end - unread.data);

                        TRY(hear(load, (struct bytes){ unread.data, length }, error));
                        buffer_drop(&unread, length + 1);
                }
        }
        return 0;
}

static int unpack(struct load *load, cloche_error *error)
{
        char helper[PATH_MAX];
        int ends[2], process = -1;

        TRY(helper_locate("cloche-image", helper, error));
        if (pipe2(ends, O_CLOEXEC) < 0)
                return fail_errno(error, "cannot make a pipe to cloche-image");
        const int fds[] = { [LOADER_ARCHIVE] = load->archive,
                            [LOADER_REPORTS] = ends[1],
                            [LOADER_MESSAGES] = -1,
                            [LOADER_WORK] = load->work };
        int result = process_spawn(
                &(struct process_start){ .path = helper, .fds = fds, .fd_count = LOADER_FD_COUNT }, &process,
                error);

        close(ends[1]);
        if (result == 0)
                result = follow_reports(load, ends[0], error);
        /* That ends the helper, if it still runs. */
        close(ends[0]);
        process_reap(&process);
        return result;
}

/* Leaves what cloche-image would, and its report. */
static int build(struct load *load, cloche_error *error)
{
        const char *root =
                arena_format(&load->arena, "%s/%s/built/" IMAGE_ROOT, load->store.path, load->work_path);
        scoped_json json_t *variables = json_array();
        struct built_image image = { 0 };

        if (make_private_directories(&load->arena, root) < 0 || chmod(root, 0755) < 0)
                return fail_errno(error, "cannot write to %s", load->store.path);
        TRY(load->build(load->context, root, &image, error));
        list_each (variable, load->variables)
                if (json_array_append_new(variables, json_string(*variable)) < 0)
                        return fail_memory(error);
        // clang-format off
        load->images = json_pack("[{ss ss+ sO sI}]",
                "folder", "built",
                "digest", DIGEST_PREFIX, image.digest.hex,
                "env", variables,
                "size", (json_int_t)image.size);
        // clang-format on
        return load->images ? 0 : fail_memory(error);
}

/* "alpine-3.19" for "images/alpine-3.19.tar.gz". */
static const char *name_after_file(struct load *load)
{
        static const char *const endings[] = { ".gz", ".zst", ".xz", ".bz2", ".tgz", ".tar" };
        const char *name = path_name(load->path);

        for (size_t i = 0; i < COUNT(endings); i++)
                if (ends_with(name, endings[i]))
                        name = arena_copy(&load->arena,
                                          (struct bytes){ name, strlen(name) - strlen(endings[i]) });
        return name;
}

static int add_entry(json_t *entries, const json_t *image, const char *name, cloche_error *error)
{
        if (!same(name, entry_text(image, "digest")))
                TRY(name_check(name, error));
        json_t *entry = json_pack("{sssOsO}", "name", name, "digest", json_object_get(image, "digest"),
                                  "size", json_object_get(image, "size"));
        return json_array_append_new(entries, entry) < 0 ? fail_memory(error) : 0;
}

static int name_image(struct load *load, const json_t *image, json_t *entries, cloche_error *error)
{
        bool alone = json_array_size(load->images) == 1;
        bool is_stream =
                same(load->path, "-") || after(load->path, "/dev/fd/") || same(load->path, "/dev/stdin");
        const json_t *names = json_object_get(image, "names");

        if (load->name && !alone)
                return fail(error, "it holds %zu images; leave NAME out to load each under its own",
                            json_array_size(load->images));
        if (load->name)
                return add_entry(entries, image, load->name, error);
        for (size_t i = 0; i < json_array_size(names); i++)
                TRY(add_entry(entries, image, json_string_value(json_array_get(names, i)) ?: "", error));
        if (json_array_size(names))
                return 0;
        return add_entry(entries, image,
                         alone && !is_stream ? name_after_file(load) : entry_text(image, "digest"), error);
}

static const char *folder_of(struct load *load, const json_t *image)
{
        return path_join(&load->arena, load->work_path, entry_text(image, "folder"));
}

/* All that takes room is written here, so that a full disk stops the load before anything has changed. */
static int prepare(struct load *load, json_t *entries, cloche_error *error)
{
        json_t *item;
        size_t index;

        json_array_foreach (load->images, index, item) {
                scoped_json json_t *description = json_pack("{sO}", "env", json_object_get(item, "env"));

                TRY(name_image(load, item, entries, error));
                TRY(store_write(&load->store,
                                path_join(&load->arena, folder_of(load, item), IMAGE_DESCRIPTION),
                                description, error));
        }
        json_array_foreach (entries, index, item)
                TRY(store_write(&load->store,
                                arena_format(&load->arena, "%s/name-%zu", load->work_path, index), item,
                                error));
        /* Without a sync, a power cut could leave empty files under a good digest. */
        return syncfs(load->work) < 0 ? fail_errno(error, "cannot write to %s", load->store.path) : 0;
}

/* An older copy is replaced, since it may be damaged, unless a worker runs on it. */
static int move_in(const struct store *store, const char *folder, const char *content)
{
        if (renameat(store->directory, folder, store->directory, content) == 0)
                return 0;
        if (errno != ENOTEMPTY && errno != EEXIST)
                return -1;
        scoped_fd int unused = store_lock_directory(store, content, LOCK_EX | LOCK_NB);
        if (unused < 0)
                return errno == EWOULDBLOCK ? 0 : -1;
        /* EINVAL: NFS cannot exchange. */
        return renameat2(store->directory, folder, store->directory, content, RENAME_EXCHANGE) < 0 &&
                               errno != EINVAL
                       ? -1
                       : 0;
}

static int commit(struct load *load, const json_t *entries, cloche_error *error)
{
        const struct store *store = &load->store;
        scoped_fd int lock = -1;
        json_t *item;
        size_t index;

        TRY(store_lock(store, LOCK_EX, &lock, error));
        json_array_foreach (load->images, index, item)
                if (move_in(store, folder_of(load, item),
                            store_content_path(store, entry_text(item, "digest"))) < 0)
                        return fail_errno(error, "cannot write to %s", store->path);
        json_array_foreach (entries, index, item)
                if (renameat(store->directory,
                             arena_format(&load->arena, "%s/name-%zu", load->work_path, index),
                             store->directory, name_path(store, entry_text(item, "name"))) < 0)
                        return fail_errno(error, "cannot write to %s", store->path);
        return 0;
}

static int run(struct load *load, char **json, cloche_error *error)
{
        scoped_json json_t *entries = json_array();
        scoped_free char *listing = NULL;

        if (load->name)
                TRY(name_check(load->name, error));
        if (!load->build)
                TRY(open_archive(load, error));
        TRY(store_open(&load->store, &load->arena, true, error));
        /* The sweep comes first, since what a killed load left may take the room that this one needs. */
        TRY(store_sweep(&load->store, error));
        TRY(begin_work(load, error));
        TRY(load->build ? build(load, error) : unpack(load, error));
        TRY(prepare(load, entries, error));
        TRY(json_export(entries, JSON_INDENT(2), &listing, error));
        TRY(commit(load, entries, error));

        /* The load has succeeded, even if an image that it replaced stays until the next sweep. */
        store_sweep(&load->store, NULL);
        if (json)
                *json = take(listing);
        return 0;
}

static int explain_failure(const struct load *load, cloche_error *error)
{
        arena_check(&load->arena, -1, error);
        if (error && (error->number == ENOSPC || error->number == EDQUOT))
                error_advise(error, "make room, or set CLOCHE_HOME to a directory on another disk");
        return -1;
}

int image_add(const char *name, const string_list *variables, image_builder builder, void *context,
              cloche_error *error)
{
        scoped(load_release) struct load load = { "-",           name,       NULL,
                                                  context,       builder,    variables,
                                                  .archive = -1, .work = -1, .store.directory = -1 };

        return run(&load, NULL, error) < 0 ? explain_failure(&load, error) : 0;
}

int cloche_image_load(const char *path, const char *name, cloche_image_progress progress, void *context,
                      char **json, cloche_error *error)
{
        scoped(load_release) struct load load = {
                path, name, progress, context, .archive = -1, .work = -1, .store.directory = -1
        };

        if (run(&load, json, error) == 0)
                return 0;
        explain_failure(&load, error);
        return fail_within(error, "cannot load %s", same(path, "-") ? "standard input" : path);
}
