#include "batch/appends.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/path.h"
#include "digest/content.h"

enum {
        /* After so many searches to a file's end in vain, the others are short. That keeps the cost linear.
         */
        MOST_MISSES = 4,
        LINES_OF_SHORT_SEARCH = 256,
        LONGEST_LINE = 16 * MIB,
        KEY_SIZE = sizeof "18446744073709551615",
};

struct growing_file {
        struct named_file now;
        /* Each result saw at least as much as the one before, so a search goes on where the last ended. */
        struct sha256_ctx start;
        uint64_t start_size;
        unsigned misses;
        bool was_seen, has_grown;
        uint64_t first_size;
        bool was_created; /* by a job whose first argument names it */
};

void appends_release(struct appends *appends)
{
        json_decref(appends->by_path);
        json_decref(appends->by_result);
        arena_release(&appends->arena);
}

/* NULL when memory runs out. */
static struct growing_file *find_file(struct appends *appends, const struct named_file *named,
                                      struct arena *scratch)
{
        const char *path = path_canonical(scratch, named->path) ?: named->path;
        const json_t *known = json_object_get(appends->by_path, path);
        struct growing_file file = { .now = { .digest = named->digest, .size = named->size } };

        if (known)
                return &appends->files.items[json_integer_value(known)];
        file.now.path = arena_copy(&appends->arena, bytes_of(path));
        sha256_init(&file.start);
        list_add(&appends->arena, &appends->files, file);
        if (appends->arena.exhausted ||
            json_object_set_new_nocheck(appends->by_path, path,
                                        json_integer((json_int_t)appends->files.count - 1)) < 0)
                return NULL;
        return &appends->files.items[appends->files.count - 1];
}

static void note_size(struct growing_file *file, uint64_t size)
{
        if (!file->was_seen)
                file->first_size = size;
        file->was_seen = true;
        file->has_grown |= size != file->first_size;
}

static int fits(const struct job *job, const json_t *result, const struct common *common, cloche_error *error)
{
        scoped_json json_t *value = fingerprint_value(&job->fingerprint, true, common);

        return value ? json_equal(value, json_object_get(result, "fingerprint")) : fail_memory(error);
}

/* Returns 1 if the result fits with the file cut after some line. Leaves any digest in `named`. */
static int find_cut(struct growing_file *file, struct named_file *named, const struct job *job,
                    const json_t *result, const struct common *common, cloche_error *error)
{
        struct stat status;
        scoped_fd int fd = content_open(AT_FDCWD, named->path, 0, &status);
        scoped_lines struct lines lines = {
                .fd = fd, .name = named->path, .limit = LONGEST_LINE, .offset = file->start_size
        };
        const size_t most = file->misses < MOST_MISSES ? SIZE_MAX : LINES_OF_SHORT_SEARCH;
        struct sha256_ctx start = file->start;

        for (struct bytes line;; sha256_update(&start, line.size, (const uint8_t *)line.data)) {
                struct sha256_ctx copy = start;

                named->digest = digest_finish(&copy);
                int found = fits(job, result, common, error);
                if (found) {
                        file->start = start;
                        file->start_size = lines.offset;
                        return found;
                }
                if (digest_cache_is_cancelled(common->launch.digests))
                        return fail_as(error, CLOCHE_ERROR_CANCELLED, "cancelled");
                int more = lines.number < most ? lines_next(&lines, &line, error) : 0;
                if (more <= 0) {
                        file->misses++;
                        return more < 0 && error->number == ENOMEM ? -1 : 0;
                }
        }
}

static bool had_script(const json_t *result)
{
        return json_is_string(json_object_get(json_object_get(result, "launch"), "script_sha256"));
}

int appends_note(struct appends *appends, struct job *job, const json_t *result, uint64_t offset,
                 const struct common *common, cloche_error *error)
{
        struct arena *scratch = &job->spec->arena;
        const int is_whole = fits(job, result, common, error);
        char key[KEY_SIZE];

        TRY(is_whole);
        appends->by_path = appends->by_path ?: json_object();
        appends->by_result = appends->by_result ?: json_object();
        snprintf(key, sizeof key, "%" PRIu64, offset);
        list_each (named, &job->fingerprint.files) {
                const struct digest whole = named->digest;
                const bool is_first = named == job->fingerprint.files.items;

                if (!*whole.hex || !fingerprint_may_write(&job->plan, scratch, named->path))
                        continue;
                struct growing_file *file = find_file(appends, named, scratch);
                if (!file)
                        return fail_memory(error);
                int found = is_whole ?: find_cut(file, named, job, result, common, error);
                named->digest = whole;
                TRY(found);
                if (!found)
                        continue;
                note_size(file, is_whole ? (uint64_t)named->size : file->start_size);
                if (is_first && !had_script(result) && !file->was_created) {
                        file->was_created = true;
                        TRY(outputs_note_created(appends->history, named, common, error));
                }
                /* Of a result that fits as it is, only the script is in doubt. */
                if ((is_first || !is_whole) &&
                    json_object_set_new(
                            appends->by_result, key,
                            json_pack("[Ib]", (json_int_t)(file - appends->files.items), is_first)) < 0)
                        return fail_memory(error);
                if (!is_whole)
                        break;
        }
        return arena_check(scratch, 0, error);
}

int appends_explain(const struct appends *appends, uint64_t offset, bool changed_script,
                    const struct common *common, cloche_error *error)
{
        char key[KEY_SIZE];

        snprintf(key, sizeof key, "%" PRIu64, offset);
        const json_t *entry = json_object_get(appends->by_result, key);
        if (!entry)
                return 0;

        const struct growing_file *file = &appends->files.items[json_integer_value(json_array_get(entry, 0))];
        const bool is_first = json_is_true(json_array_get(entry, 1));
        if (changed_script && !is_first)
                return 0;
        if (file->has_grown && (file->was_created || !changed_script))
                return 1;
        /* The job that would have told may have been run again since. */
        return outputs_include(appends->history, &file->now, common, error);
}
