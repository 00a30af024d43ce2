#include "batch/fingerprint.h"

#include "base/path.h"
#include "plan/identity.h"

/* Empty for no path, and for a file that cannot be read. */
static struct digest look_at(const char *path, const struct common *common)
{
        struct digest digest;

        return path && digest_path(path, common->launch.digests, &digest, NULL) == 0 ? digest
                                                                                     : (struct digest){ 0 };
}

int fingerprint_env_files(struct fingerprint *fingerprint, const cloche_spec *spec,
                          const struct common *common, cloche_error *error)
{
        scoped_buffer struct buffer digests = { 0 };

        list_each (entry, &spec->entries)
                if (entry->kind == ENTRY_ENV_FILE) {
                        struct digest digest = look_at(entry->value, common);

                        buffer_format(&digests, "%s\n", digest.hex);
                }
        if (digests.size)
                fingerprint->env_files = digest_bytes(buffer_bytes(&digests));
        return buffer_check(&digests, error);
}

int fingerprint_arguments(struct fingerprint *fingerprint, struct plan *plan, const struct common *common,
                          cloche_error *error)
{
        list_each (argument, &plan->spec->arguments) {
                const char *equals = strchr(*argument, '=');

                list_add(&plan->arena, &fingerprint->files, (struct named_file){ .argument = *argument });
                /* As in --config=settings.toml. */
                if (equals)
                        list_add(&plan->arena, &fingerprint->files,
                                 (struct named_file){ .argument = equals + 1 });
        }
        list_each (file, &fingerprint->files)
                file->digest = look_at(plan_argument_file(plan, file->argument), common);
        return arena_check(&plan->arena, 0, error);
}

/* The innermost grant decides. */
static bool may_write(struct plan *plan, const char *path)
{
        const char *canonical = path_canonical(&plan->arena, path), *innermost = "";
        bool writable = !plan->profile->sandboxed;

        list_each (mount, &plan->view.mounts)
                if (canonical && (mount->kind == MOUNT_BIND || mount->kind == MOUNT_REBIND) &&
                    path_below(canonical, mount->source) && strlen(mount->source) >= strlen(innermost)) {
                        innermost = mount->source;
                        writable = mount->writable;
                }
        return writable;
}

void fingerprint_outputs(struct fingerprint *fingerprint, struct plan *plan, const struct common *common)
{
        list_each (file, &fingerprint->files) {
                const char *path = plan_argument_file(plan, file->argument);

                if (!path || may_write(plan, path))
                        file->digest = look_at(path, common);
        }
}

json_t *fingerprint_value(const struct fingerprint *fingerprint, const struct common *common)
{
        scoped_buffer struct buffer text = { 0 };

        buffer_format(&text, "%s", fingerprint->env_files.hex);
        list_each (file, &fingerprint->files)
                if (*file->digest.hex)
                        buffer_format(&text, "\n%td %s", file - fingerprint->files.items, file->digest.hex);
        if (!text.size && !text.exhausted)
                return json_null();
        buffer_format(&text, "\n%s", common->directory.key);

        struct digest digest = digest_bytes(buffer_bytes(&text));
        return text.exhausted ? NULL : json_string(digest.hex);
}
