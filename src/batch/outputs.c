#include "batch/outputs.h"

#include <stdio.h>

#include "base/lines.h"
#include "base/path.h"

/* With the batch's key, so that a result cannot be used to guess a file. */
static struct digest keyed(const struct common *common, const char *path_hash, const struct digest *digest)
{
        char text[sizeof common->directory.key + 2 * sizeof digest->hex];

        snprintf(text, sizeof text, "%s %.64s %s", common->directory.key, path_hash, digest->hex);
        return digest_bytes(bytes_of(text));
}

static json_t *describe_file(const struct named_file *file, size_t index, const struct common *common)
{
        scoped(arena_release) struct arena arena = { 0 };
        const struct digest name = digest_bytes(bytes_of(path_canonical(&arena, file->path) ?: file->path)),
                            path = keyed(common, "", &name), content = keyed(common, path.hex, &file->digest);

        // clang-format off
        return json_pack("{sI sI ss ss}",
                "index", (json_int_t)index,
                "size", (json_int_t)file->size,
                "path", path.hex,
                "content", content.hex);
        // clang-format on
}

/* With these, what the job saw can be found again in a file that others have appended to. */
static int describe_unchanged(const struct fingerprint *fingerprint, json_t *fields, cloche_error *error)
{
        scoped_json json_t *sizes = json_object();

        list_each (file, &fingerprint->files)
                if (file->is_writable && !file->is_output &&
                    json_object_set_new(sizes, numeral_of(file - fingerprint->files.items).text,
                                        json_integer(file->size)) < 0)
                        return fail_memory(error);
        return json_object_size(sizes) && json_object_set(fields, "unchanged_sizes", sizes) < 0
                       ? fail_memory(error)
                       : 0;
}

int outputs_describe(const struct fingerprint *fingerprint, const struct common *common, json_t *fields,
                     cloche_error *error)
{
        scoped_json json_t *files = json_array();

        if (json_object_set_new(fields, "batch_run", json_integer((json_int_t)common->run)) < 0)
                return fail_memory(error);
        TRY(describe_unchanged(fingerprint, fields, error));
        for (size_t i = 0; i < fingerprint->files.count; i++)
                if (fingerprint->files.items[i].is_output &&
                    json_array_append_new(files, describe_file(&fingerprint->files.items[i], i, common)) < 0)
                        return fail_memory(error);
        if (!json_array_size(files))
                return 0;

        json_t *outputs =
                json_pack("{sO so}", "files", files, "others", fingerprint_value(fingerprint, false, common));
        return json_object_set_new(fields, "outputs", outputs) < 0 ? fail_memory(error) : 0;
}

struct output_file {
        json_int_t index, size;
        const char *path, *content;
};

/* False past the last one, and for one that is damaged. */
static bool read_output(const json_t *result, size_t position, struct output_file *file)
{
        json_t *entry =
                json_array_get(json_object_get(json_object_get(result, "outputs"), "files"), position);

        *file = (struct output_file){ .index = json_integer_value(json_object_get(entry, "index")),
                                      .size = json_integer_value(json_object_get(entry, "size")),
                                      .path = json_string_value(json_object_get(entry, "path")),
                                      .content = json_string_value(json_object_get(entry, "content")) };
        return file->path && file->content && file->size >= 0;
}

static int note_result(struct output_history *history, struct bytes line, uint64_t offset,
                       cloche_error *error)
{
        scoped_json json_t *result = NULL;
        struct output_file file;

        if (json_parse(line, CLOCHE_RESULTS_NAME, 0, &result, error) < 0)
                return error->number == ENOMEM ? -1 : 0;

        json_t *run = json_object_get(result, "batch_run");
        const bool had_script =
                json_is_string(json_object_get(json_object_get(result, "launch"), "script_sha256"));
        for (size_t i = 0; read_output(result, i, &file); i++) {
                const bool is_created = file.index == 0 && !had_script;

                if (json_object_set_new(history->contents, file.content, json_integer((json_int_t)offset)) <
                            0 ||
                    (run && json_object_set(history->runs, file.content, run) < 0) ||
                    (is_created && json_object_set_new(history->created, file.path, json_true()) < 0))
                        return fail_memory(error);
        }
        return 0;
}

static int read_history(struct output_history *history, cloche_error *error)
{
        scoped_lines struct lines lines = { .fd = history->results,
                                            .name = CLOCHE_RESULTS_NAME,
                                            .limit = SIZE_MAX };
        struct bytes line;
        int more;

        if (history->contents)
                return 0;
        history->contents = json_object();
        history->runs = json_object();
        history->created = json_object();
        while ((more = lines_next(&lines, &line, error)) > 0)
                TRY(note_result(history, line, lines.offset - line.size, error));
        return more;
}

void output_history_release(struct output_history *history)
{
        json_decref(history->contents);
        json_decref(history->runs);
        json_decref(history->created);
}

int outputs_include(struct output_history *history, const struct named_file *file,
                    const struct common *common, cloche_error *error)
{
        scoped_json json_t *entry = describe_file(file, 0, common);

        if (!entry)
                return fail_memory(error);
        TRY(read_history(history, error));
        return json_object_get(history->contents, json_string_value(json_object_get(entry, "content"))) !=
               NULL;
}

int outputs_note_created(struct output_history *history, const struct named_file *file,
                         const struct common *common, cloche_error *error)
{
        scoped_json json_t *entry = describe_file(file, 0, common);

        TRY(read_history(history, error));
        const char *path = json_string_value(json_object_get(entry, "path"));
        return json_object_set_new(history->created, path, json_true()) < 0 ? fail_memory(error) : 0;
}

int outputs_include_script(struct output_history *history, const json_t *result, cloche_error *error)
{
        struct output_file first;

        if (!read_output(result, 0, &first) || first.index != 0)
                return 0;
        TRY(read_history(history, error));
        return json_object_get(history->created, first.path) != NULL;
}

static bool still_holds(const struct output_history *history, const struct output_file *then, uint64_t offset,
                        const struct named_file *now, const struct common *common)
{
        const struct digest content = keyed(common, then->path, &now->digest);
        const json_t *writer = json_object_get(history->contents, content.hex);
        struct digest start;

        /* Of jobs that ran at once, the last to write need not have the last result. */
        if (writer && ((uint64_t)json_integer_value(writer) >= offset || now->size >= then->size))
                return true;
        /* A job that was killed with its batch has left no result to vouch for what it appended. */
        if (!now->path || now->size <= then->size ||
            digest_file_start(now->path, then->size, common->launch.digests, &start, NULL) < 0)
                return false;
        start = keyed(common, then->path, &start);
        return same(start.hex, then->content);
}

/* Jobs may all name a log to which only some add. So if a job of the same run has left a file as it is now,
 * the file is taken as this job saw it: shorter, or missing. */
static int undo_appends(const struct output_history *history, const json_t *result, struct fingerprint *now,
                        const struct common *common, cloche_error *error)
{
        const json_t *sizes = json_object_get(result, "unchanged_sizes");

        list_each (file, &now->files) {
                if (file->is_output || !*file->digest.hex)
                        continue;
                const json_t *size = json_object_get(sizes, numeral_of(file - now->files.items).text);
                scoped_json json_t *entry = describe_file(file, 0, common);

                if (!entry)
                        return fail_memory(error);
                const char *content = json_string_value(json_object_get(entry, "content"));
                if (!json_equal(json_object_get(history->runs, content),
                                json_object_get(result, "batch_run")))
                        continue;
                if (!size)
                        file->digest = (struct digest){ 0 };
                else if (json_integer_value(size) < file->size)
                        digest_file_start(file->path, json_integer_value(size), common->launch.digests,
                                          &file->digest, NULL);
        }
        return 0;
}

int outputs_still_hold(struct output_history *history, const json_t *result, uint64_t offset,
                       struct fingerprint *now, const struct common *common, cloche_error *error)
{
        const json_t *others = json_object_get(json_object_get(result, "outputs"), "others");
        struct output_file file;

        TRY(read_history(history, error));
        for (size_t i = 0; read_output(result, i, &file); i++) {
                if ((uint64_t)file.index >= now->files.count ||
                    !still_holds(history, &file, offset, &now->files.items[file.index], common))
                        return 0;
                now->files.items[file.index].is_output = true;
        }

        TRY(undo_appends(history, result, now, common, error));
        scoped_json json_t *value = fingerprint_value(now, false, common);
        return value ? json_equal(value, others ?: json_object_get(result, "fingerprint"))
                     : fail_memory(error);
}
