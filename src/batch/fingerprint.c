#include "batch/fingerprint.h"

#include "base/path.h"
#include "plan/identity.h"
#include "plan/script.h"

/* A file that cannot be read is no failure, and gets an empty digest. Hashing that was cut short is one. */
static int hash_file(struct named_file *file, const char *path, const struct common *common,
                     cloche_error *error)
{
        struct stat status;

        file->path = path;
        if (path && stat(path, &status) == 0) {
                /* Other jobs may go on appending, and the digest must fit the size. */
                file->size = status.st_size;
                if (S_ISREG(status.st_mode) &&
                    digest_file_start(path, file->size, common->launch.digests, &file->digest, NULL) == 0)
                        return 0;
        }
        file->digest = (struct digest){ 0 };
        return path && digest_cache_is_cancelled(common->launch.digests)
                       ? fail_as(error, CLOCHE_ERROR_CANCELLED, "cancelled")
                       : 0;
}

int fingerprint_env_files(struct fingerprint *fingerprint, const cloche_spec *spec,
                          const struct common *common, cloche_error *error)
{
        scoped_buffer struct buffer digests = { 0 };
        struct named_file file;

        list_each (entry, &spec->entries)
                if (entry->kind == ENTRY_ENV_FILE) {
                        TRY(hash_file(&file, entry->value, common, error));
                        buffer_format(&digests, "%s\n", file.digest.hex);
                }
        if (digests.size)
                fingerprint->env_files = digest_bytes(buffer_bytes(&digests));
        return buffer_check(&digests, error);
}

int fingerprint_terms(struct fingerprint *fingerprint, const cloche_spec *spec,
                      const struct expectation *expectation, const json_t *metadata,
                      const struct common *common, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };
        struct named_file input, output;

        if (!spec->input_file && !expectation->is_given && !metadata)
                return 0;
        /* The identity lacks the hash of an input that is masked. */
        TRY(hash_file(&input, spec->input_file, common, error));
        TRY(hash_file(&output, expectation->output, common, error));
        if (metadata)
                TRY(json_write(metadata, JSON_ENCODE_ANY | JSON_SORT_KEYS, &text, error));
        buffer_format(&text, "\n%s\n%d %d %s", input.digest.hex, expectation->is_given, expectation->status,
                      output.digest.hex);
        fingerprint->terms = digest_bytes(buffer_bytes(&text));
        return buffer_check(&text, error);
}

int fingerprint_list_arguments(struct fingerprint *fingerprint, cloche_spec *spec, cloche_error *error)
{
        list_each (argument, &spec->arguments) {
                const char *equals = strchr(*argument, '=');

                list_add(&spec->arena, &fingerprint->files, (struct named_file){ .argument = *argument });
                /* As in --config=settings.toml. */
                if (equals)
                        list_add(&spec->arena, &fingerprint->files,
                                 (struct named_file){ .argument = equals + 1 });
        }
        return arena_check(&spec->arena, 0, error);
}

bool fingerprint_may_find_files(const struct fingerprint *fingerprint, cloche_spec *spec)
{
        const char *folder = spec->workspace ?: spec->program_folder;
        const bool paths_are_the_hosts = !spec->image && !spec->volumes.count && !spec->workdir && folder;

        list_each (file, &fingerprint->files) {
                const char *path = file->argument;
                struct stat status;

                if (!paths_are_the_hosts || file->path ||
                    (stat(*path == '/' ? path : path_join(&spec->arena, folder, path), &status) == 0 &&
                     S_ISREG(status.st_mode)))
                        return true;
        }
        return spec->arena.exhausted;
}

int fingerprint_arguments(struct fingerprint *fingerprint, const struct plan *plan, struct arena *arena,
                          const struct common *common, cloche_error *error)
{
        list_each (file, &fingerprint->files)
                TRY(hash_file(file, plan_argument_file(plan, arena, file->argument), common, error));
        return arena_check(arena, 0, error);
}

bool fingerprint_may_write(const struct plan *plan, struct arena *arena, const char *path)
{
        const char *canonical = path_canonical(arena, path);

        return !plan->profile->sandboxed || (canonical && access_lets_write(&plan->access, canonical));
}

int fingerprint_outputs(struct fingerprint *fingerprint, const struct plan *plan, struct arena *arena,
                        const struct common *common, cloche_error *error)
{
        list_each (file, &fingerprint->files) {
                const char *path = plan_argument_file(plan, arena, file->argument);
                const struct digest before = file->digest;

                if (path && !fingerprint_may_write(plan, arena, path))
                        continue;
                TRY(hash_file(file, path, common, error));
                file->is_writable = *file->digest.hex;
                file->is_output = file->is_writable && !same(before.hex, file->digest.hex);
        }
        return arena_check(arena, 0, error);
}

json_t *fingerprint_value(const struct fingerprint *fingerprint, bool with_outputs,
                          const struct common *common)
{
        scoped_buffer struct buffer text = { 0 };

        buffer_format(&text, "%s", fingerprint->env_files.hex);
        if (*fingerprint->terms.hex)
                buffer_format(&text, "\nterms %s", fingerprint->terms.hex);
        list_each (file, &fingerprint->files)
                if (*file->digest.hex && (with_outputs || !file->is_output))
                        buffer_format(&text, "\n%td %s", file - fingerprint->files.items, file->digest.hex);
        if (!text.size && !text.exhausted)
                return json_null();
        buffer_format(&text, "\n%s", common->directory.key);

        struct digest digest = digest_bytes(buffer_bytes(&text));
        return text.exhausted ? NULL : json_string(digest.hex);
}
