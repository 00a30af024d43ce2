/* The report: what was denied, and a launch file with the remedies that Cloche would accept. */
#include "base/file.h"
#include "base/path.h"
#include "explain/inquiry.h"
#include "launch/worker.h"

enum {
        MOST_REMEDIES = 1000,
};

static const char *const kind_names[] = {
        [DENIED_MISSING] = "missing", [DENIED_WRITE] = "read-only", [DENIED_MASKED] = "masked",
        [DENIED_HOST] = "host",       [DENIED_CALL] = "call",       [DENIED_CREDENTIAL] = "credential",
};

void cloche_spec_watch(cloche_spec *spec)
{
        spec->is_watched = true;
}

static const char *value_of(struct arena *arena, const struct remedy *remedy)
{
        return remedy->target ? arena_format(arena, "%s:%s:ro", remedy->value, remedy->target)
                              : remedy->value;
}

static bool is_suggested(const struct denial *denial)
{
        return denial->remedy.option && !denial->needs_thought;
}

/* Whether it can stand in a report as it is: it holds no secret, and nothing that a terminal would act on. */
static bool is_harmless(const struct inquiry *inquiry, const char *text)
{
        char printable[2 * PATH_MAX];
        bool holds_secret = true;

        text_printable(bytes_of(text), printable, sizeof printable);
        matcher_finds(inquiry->matcher, bytes_of(text), &holds_secret, NULL);
        return same(printable, text) && !holds_secret;
}

static void drop_unprintable_remedy(const struct inquiry *inquiry, struct denial *denial)
{
        bool harmless = is_harmless(inquiry, value_of(inquiry->arena, &denial->remedy) ?: "");

        list_each (mask, &denial->remedy.masks)
                harmless &= is_harmless(inquiry, *mask);
        if (harmless)
                return;
        denial->remedy = (struct remedy){ 0 };
        denial->note = "its name holds a secret or a control character";
}

/* Plans the launch with the remedies of these denials. */
static int try_remedies(struct inquiry *inquiry, const cloche_spec *spec, const struct denial *first,
                        size_t count, cloche_error *error)
{
        scoped(cloche_spec_free_pointer) cloche_spec *wider = cloche_spec_copy(spec);
        scoped_image struct held_image image = { 0 };
        scoped_plan struct plan plan = { 0 };

        if (!wider)
                return fail_memory(error);
        for (const struct denial *denial = first; denial < first + count; denial++) {
                if (!is_suggested(denial))
                        continue;
                TRY(cloche_spec_set(wider, denial->remedy.option, value_of(inquiry->arena, &denial->remedy),
                                    error));
                list_each (mask, &denial->remedy.masks)
                        TRY(cloche_spec_set(wider, "mask", *mask, error));
        }
        return preview_plan(wider, NULL, &image, &plan, error);
}

/* Drops the remedies that the planner refuses: it knows what a profile forbids, and what no grant may show. A
 * list that it refuses is halved until the causes are found. */
static void drop_refused_remedies(struct inquiry *inquiry, const cloche_spec *spec, struct denial *first,
                                  size_t count)
{
        bool suggests_any = false;
        cloche_error refusal;

        for (size_t i = 0; i < count; i++)
                suggests_any |= is_suggested(&first[i]);
        if (!suggests_any || try_remedies(inquiry, spec, first, count, &refusal) == 0)
                return;
        if (count == 1) {
                first->remedy = (struct remedy){ 0 };
                first->note = arena_string(inquiry->arena, refusal.message);
                return;
        }
        drop_refused_remedies(inquiry, spec, first, count / 2);
        drop_refused_remedies(inquiry, spec, first + count / 2, count - count / 2);
}

static void check_remedies(struct inquiry *inquiry, const cloche_spec *spec)
{
        size_t suggested = 0;

        list_each (denial, &inquiry->denials) {
                drop_unprintable_remedy(inquiry, denial);
                if (is_suggested(denial) && ++suggested > MOST_REMEDIES) {
                        denial->needs_thought = true;
                        denial->note = "the launch file has 1,000 options already";
                }
        }
        drop_refused_remedies(inquiry, spec, inquiry->denials.items, inquiry->denials.count);
}

/* Redacted first: an escape in the middle of a secret would hide it from the matcher. */
static json_t *describe_text(const struct inquiry *inquiry, const char *text)
{
        scoped_buffer struct buffer redacted = { 0 }, printable = { 0 };

        if (redact_text(inquiry->matcher, bytes_of(text), &redacted, NULL) < 0)
                return NULL;
        size_t room = 4 * redacted.size + 1;
        if (!buffer_reserve(&printable, room))
                return NULL;
        text_printable(buffer_bytes(&redacted), printable.data, room);
        return json_string(printable.data);
}

/* As words for a command line. */
static json_t *describe_remedy(struct arena *arena, const struct remedy *remedy)
{
        scoped_json json_t *words = json_array();
        int failed = 0;

        if (remedy->option)
                failed |= json_array_append_new(words, json_sprintf("--%s", remedy->option));
        if (remedy->value)
                failed |= json_array_append_new(words, json_string(value_of(arena, remedy)));
        list_each (mask, &remedy->masks)
                failed |= json_array_append_new(words, json_string("--mask")) |
                          json_array_append_new(words, json_string(*mask));
        return failed ? NULL : take(words);
}

static json_t *describe_denial(const struct inquiry *inquiry, const struct denial *denial)
{
        scoped_json json_t *row = json_object();
        int failed = json_object_set_new(row, "kind", json_string(kind_names[denial->kind]));

        failed |= json_object_set_new(row, "name", describe_text(inquiry, denial->name));
        failed |= json_object_set_new(row, "count", json_integer((json_int_t)(denial->count ?: 1)));
        failed |= json_object_set_new(row, "options", describe_remedy(inquiry->arena, &denial->remedy));
        failed |= json_object_set_new(row, "suggested", json_boolean(is_suggested(denial)));
        failed |= json_object_set_new(row, "note",
                                      denial->note ? describe_text(inquiry, denial->note) : json_null());
        return failed ? NULL : take(row);
}

static int add_option(json_t *launch, const char *option, const char *value)
{
        char key[32];

        stpcpy(key, option);
        for (char *dash = key; (dash = strchr(dash, '-'));)
                *dash = '_';
        if (!value || same(key, "workspace"))
                return json_object_set_new(launch, key, value ? json_string(value) : json_true());
        if (!json_object_get(launch, key))
                TRY(json_object_set_new(launch, key, json_array()));
        return json_array_append_new(json_object_get(launch, key), json_string(value));
}

/* Beside a launch file, --secret only binds what a file has declared. */
static int declare_secrets(json_t *launch, const struct plan *plan)
{
        scoped_json json_t *variables = json_object();

        list_each (variable, &plan->variables)
                if (variable_is_channel(variable))
                        TRY(json_object_set_new(variables, variable->name,
                                                json_string(variable->kind == VARIABLE_SECRET
                                                                    ? SECRET_PLACEHOLDER
                                                                    : SECRET_FILE_PLACEHOLDER)));
        return json_object_size(variables) ? json_object_set(launch, "env", variables) : 0;
}

static json_t *describe_launch(const struct inquiry *inquiry)
{
        scoped_json json_t *launch = json_object();
        int failed = declare_secrets(launch, inquiry->plan);

        list_each (denial, &inquiry->denials) {
                if (!is_suggested(denial))
                        continue;
                failed |=
                        add_option(launch, denial->remedy.option, value_of(inquiry->arena, &denial->remedy));
                list_each (mask, &denial->remedy.masks)
                        failed |= add_option(launch, "mask", *mask);
        }
        return failed ? NULL : take(launch);
}

static json_t *describe_report(const struct inquiry *inquiry, bool is_complete)
{
        scoped_json json_t *denied = json_array();

        list_each (denial, &inquiry->denials)
                if (json_array_append_new(denied, describe_denial(inquiry, denial)) < 0)
                        return NULL;
        return json_pack("{s:O, s:o, s:b}", "denied", denied, "launch", describe_launch(inquiry), "complete",
                         is_complete);
}

/* Without a view, the worker finds its private directory, and what the plan puts in it, where the host has
 * them. */
static void move_into_plan(struct inquiry *inquiry, const char *private_directory)
{
        struct arena *arena = inquiry->arena;
        const char *folder = path_canonical(arena, path_parent(arena, path_parent(arena, private_directory)));
        LIST(struct rule) moves = { 0 };

        /* The directory itself has gone, and perhaps the one that held it. */
        if (folder)
                list_add(arena, &moves,
                         (struct rule){ .source = path_join(
                                                arena,
                                                path_join(arena, folder,
                                                          path_name(path_parent(arena, private_directory))),
                                                path_name(private_directory)),
                                        .target = SANDBOX_PRIVATE_DIRECTORY });
        list_each (rule, &inquiry->plan->access.rules)
                if (shows_host(rule) && !same(rule->source, rule->target))
                        list_add(arena, &moves, *rule);
        list_each (sighting, &inquiry->sightings)
                list_each (move, &moves)
                        if (path_below(sighting->text, move->source))
                                sighting->text = path_join(arena, move->target,
                                                           path_below(sighting->text, move->source));
}

static int read_sightings(struct inquiry *inquiry, int fd, struct buffer *content, cloche_error *error)
{
        struct sighting sighting;

        if (lseek(fd, 0, SEEK_SET) < 0)
                return fail_errno(error, "cannot read what the worker tried");
        TRY(read_stream(fd, "what the worker tried", (size_t)2 * MOST_SIGHTING_BYTES, content, error));
        for (struct bytes unread = buffer_bytes(content); sighting_next(&unread, &sighting);)
                list_add(inquiry->arena, &inquiry->sightings, sighting);
        return 0;
}

static int explain(const cloche_worker *worker, const cloche_spec *spec, struct arena *arena, json_t **report,
                   cloche_error *error)
{
        const struct sandbox *sandbox = worker->sandbox;
        scoped_json json_t *network = sandbox->network ? network_record(sandbox->network) : json_object();
        scoped_buffer struct buffer sightings = { 0 };
        struct inquiry inquiry = { .arena = arena,
                                   .plan = worker->plan,
                                   .matcher = worker->matcher,
                                   .home = path_canonical(arena, getenv("HOME") ?: ""),
                                   .directory = path_canonical(arena, "."),
                                   .enclosing_repository = find_enclosing_repository(worker->plan, arena),
                                   .sees_host = !same(sandbox->private_directory, SANDBOX_PRIVATE_DIRECTORY),
                                   .worker_failed = worker->result.status != 0 };

        if (!network)
                return fail_memory(error);
        TRY(read_sightings(&inquiry, sandbox->sightings, &sightings, error));
        if (inquiry.sees_host)
                move_into_plan(&inquiry, sandbox->private_directory);
        judge_files(&inquiry);
        judge_programs(&inquiry);
        judge_hosts(&inquiry, json_object_get(network, "refused"));
        judge_calls(&inquiry);
        group_denials(&inquiry);
        check_remedies(&inquiry, spec);
        *report = describe_report(&inquiry, sightings.size < MOST_SIGHTING_BYTES);
        return 0;
}

int cloche_explain(const cloche_worker *worker, const cloche_spec *spec, char **json, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_json json_t *report = NULL;

        if (!worker->sandbox || worker->tenant || worker->sandbox->sightings < 0)
                return fail(error, "this worker was not watched; call cloche_spec_watch before cloche_spawn");
        if (!worker->ended)
                return fail(error, "the worker has not ended yet");
        TRY(explain(worker, spec, &arena, &report, error));
        /* A file of the host's that cannot be looked at costs only its own line. */
        if (arena.exhausted)
                return fail_memory(error);
        return json_export(report, JSON_COMPACT, json, error);
}
