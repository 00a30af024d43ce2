#include "batch/slurm/parcel.h"

#include "base/file.h"
#include "base/wire.h"
#include "batch/suite/attempts.h"
#include "secret/secrets.h"

void parcel_release(struct parcel *parcel)
{
        arena_release(&parcel->arena);
}

void parcel_begin(struct parcel *parcel, const struct common *common)
{
        static const char *const names[] = { "PATH", "HOME", "XDG_CONFIG_HOME", "CLOCHE_EXEC_WRAPPER",
                                             "CLOCHE_EXEC_KILLER" };

        parcel->common = *common;
        for (size_t i = 0; i < COUNT(names); i++)
                list_add(&parcel->arena, &parcel->environment,
                         (struct named_value){ names[i], getenv(names[i]) });
}

static void write_as_env_file(const char *name, const char *value, struct buffer *text)
{
        buffer_format(text, "%s=\"", name);
        for (const char *at = value; *at; at++) {
                if (strchr("\\\"\r", *at))
                        buffer_append(text, "\\", 1);
                buffer_append(text, *at == '\r' ? "r" : at, 1);
        }
        buffer_append(text, "\"\n", 2);
}

/* The plan has judged the way to the file, so this must be the same one. */
static int read_again(const struct plan *plan, const char *path, struct buffer *text, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        struct source source;

        TRY(source_read(&arena, path, SPEC_SIZE_LIMIT, text, &source, error));
        list_each (judged, &plan->env_files)
                if (same(judged->spelled, source.spelled) && same(judged->opened, source.opened))
                        return 0;
        return fail(error, "cannot use %s: it no longer leads to the file that was read", path);
}

static int add_import(struct parcel *parcel, const struct plan *plan, const struct entry *entry,
                      string_list *imports, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };
        const char *value = entry->kind == ENTRY_IMPORT ? getenv(entry->name) : NULL;

        if (entry->kind == ENTRY_ENV_FILE)
                TRY(read_again(plan, entry->value, &text, error));
        if (value)
                write_as_env_file(entry->name, value, &text);
        list_add(&parcel->arena, imports, arena_copy(&parcel->arena, buffer_bytes(&text)));
        return buffer_check(&text, error);
}

static void add_secret(struct parcel *parcel, const char *name)
{
        const struct secret *secret = secrets_find(parcel->common.secrets, name);

        list_each (packed, &parcel->secrets)
                if (secret && packed->name == secret->name)
                        return;
        if (secret)
                list_add(&parcel->arena, &parcel->secrets,
                         (struct named_value){ secret->name, secret->value.data });
}

/* `job` is planned already. */
static int pack_launch(struct parcel *parcel, struct job *job, struct parcel_job *whole, cloche_error *error)
{
        struct arena *arena = &parcel->arena;
        struct parcel_launch packed = { 0 };

        TRY(fingerprint_env_files(&job->fingerprint, job->spec, &parcel->common, error));
        packed.env_files = job->fingerprint.env_files;
        list_each (entry, &job->spec->entries)
                if (entry_imports(entry))
                        TRY(add_import(parcel, &job->plan, entry, &packed.imports, error));
        packed.umask = job->plan.umask;
        list_each (entry, &job->plan.inherited)
                list_add(arena, &packed.inherited, arena_string(arena, *entry));
        list_each (path, &job->plan.secret_files)
                list_add(arena, &packed.secret_files, arena_string(arena, *path));

        list_each (variable, &job->plan.variables)
                if (variable_is_channel(variable))
                        add_secret(parcel, variable->name);
        list_each (name, &job->plan.network.secrets)
                add_secret(parcel, *name);
        list_add(arena, &whole->launches, packed);
        return 0;
}

int parcel_add(struct parcel *parcel, struct job *job, struct bytes text, struct job_place place,
               cloche_error *error)
{
        struct arena *arena = &parcel->arena;
        struct parcel_job packed = { .text = arena_copy(arena, text), .place = place };
        scoped_json json_t *description = NULL;
        scoped_buffer struct buffer written = { 0 };
        struct job *launches;
        int count;

        TRY(parcel->common.kind->identify(job, &parcel->common, &description, error));
        packed.identity = arena_string(arena, json_string_value(json_object_get(description, "identity")));
        if (job->task) {
                TRY(json_write(description, JSON_COMPACT, &written, error));
                packed.description = arena_copy(arena, buffer_bytes(&written));
        }
        TRY(count = job_launches(job, &parcel->common, &launches, error));
        for (int i = 0; i < count; i++)
                TRY(pack_launch(parcel, &launches[i], &packed, error));
        list_add(arena, &parcel->jobs, packed);
        return arena_check(arena, 0, error);
}

static void describe_values(struct wire *wire, named_values *values)
{
        wire_list(wire, values);
        list_each (item, values) {
                wire_string(wire, &item->name);
                wire_string(wire, &item->value);
        }
}

static void describe_launch(struct wire *wire, struct parcel_launch *launch)
{
        wire_value(wire, &launch->env_files);
        wire_strings(wire, &launch->imports);
        wire_strings(wire, &launch->secret_files);
        wire_strings(wire, &launch->inherited);
        wire_value(wire, &launch->umask);
}

static void describe_parcel(struct wire *wire, struct parcel *parcel)
{
        const char *version = CLOCHE_VERSION;
        bool is_suite = parcel->common.kind == &attempt_jobs;

        wire_string(wire, &version);
        wire->broken |= !version || !same(version, CLOCHE_VERSION);
        wire_value(wire, &is_suite);
        parcel->common.kind = is_suite ? &attempt_jobs : &launch_jobs;
        wire_strings(wire, &parcel->common.launch_files);
        wire_strings(wire, &parcel->common.hidden);
        wire_strings(wire, &parcel->common.answers);
        wire_value(wire, &parcel->common.cores);
        wire_value(wire, &parcel->common.run);
        wire_string(wire, &parcel->common.file.spelled);
        wire_string(wire, &parcel->common.folder);
        wire_string(wire, &parcel->common.directory.path);
        wire_value(wire, &parcel->common.directory.key);
        wire_list(wire, &parcel->common.options);
        list_each (option, &parcel->common.options) {
                wire_string(wire, &option->name);
                wire_string(wire, &option->value);
                wire_string(wire, &option->folder);
        }
        describe_values(wire, &parcel->environment);
        describe_values(wire, &parcel->secrets);
        wire_list(wire, &parcel->jobs);
        list_each (job, &parcel->jobs) {
                wire_string(wire, &job->text);
                wire_string(wire, &job->identity);
                wire_value(wire, &job->place);
                wire_string(wire, &job->description);
                wire_list(wire, &job->launches);
                list_each (launch, &job->launches)
                        describe_launch(wire, launch);
        }
}

static int start_sodium(cloche_error *error)
{
        return sodium_init() < 0 ? fail_as(error, CLOCHE_ERROR_SYSTEM, "cannot start libsodium") : 0;
}

int parcel_seal(struct parcel *parcel, struct bytes public_key, struct buffer *box, cloche_error *error)
{
        struct wire wire = { 0 };

        TRY(start_sodium(error));
        describe_parcel(&wire, parcel);

        scoped_buffer struct buffer plain = wire.written;
        char *room = buffer_reserve(box, plain.size + crypto_box_SEALBYTES);
        if (!room || plain.exhausted)
                return fail_memory(error);
        if (public_key.size != crypto_box_PUBLICKEYBYTES ||
            crypto_box_seal((unsigned char *)room, (unsigned char *)plain.data, plain.size,
                            (const unsigned char *)public_key.data) < 0)
                return fail(error, "a node's public key is damaged");
        buffer_commit(box, plain.size + crypto_box_SEALBYTES);
        return 0;
}

int key_pair_make(struct key_pair *keys, cloche_error *error)
{
        TRY(start_sodium(error));
        return crypto_box_keypair(keys->public_key, keys->secret_key);
}

int parcel_open(struct parcel *parcel, struct bytes box, const struct key_pair *keys, cloche_error *error)
{
        char *plain = arena_allocate(&parcel->arena, box.size);

        if (!plain)
                return fail_memory(error);
        if (crypto_box_seal_open((unsigned char *)plain, (const unsigned char *)box.data, box.size,
                                 keys->public_key, keys->secret_key) < 0)
                return fail(error, "the chunk's box is damaged, or was sealed for another");

        struct wire wire = { .arena = &parcel->arena, .unread = { plain, box.size - crypto_box_SEALBYTES } };
        describe_parcel(&wire, parcel);
        if (!wire.broken && !wire.unread.size)
                return 0;
        return arena_check(&parcel->arena,
                           fail(error, "the node has another version of Cloche; install the same on both"),
                           error);
}
