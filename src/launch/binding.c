#include "launch/binding.h"

#include "launch/launch.h"
#include "secret/secrets.h"

#define SECRET_FILE_PREFIX "/runtime/secret-"

enum {
        PAGES_PER_STRING = 32, /* the kernel's MAX_ARG_STRLEN */
};

static bool holds(const char *text, const struct secret *secret)
{
        return strstr(text, secret->value.data) != NULL;
}

static int check_not_public(const struct plan *plan, const string_list *public_names,
                            const struct secret *secret, cloche_error *error)
{
        bool in_command = plan->program && holds(plan->program, secret);

        list_each (argument, &plan->arguments)
                in_command = in_command || holds(*argument, secret);
        if (in_command)
                return fail(error,
                            "the secret %s also stands in an argument, where every process could read it; "
                            "let the worker take it from its environment",
                            secret->name);
        list_each (seed, &plan->seeds)
                if (holds(seed->content, secret))
                        return fail(error,
                                    "the secret %s also stands in a seed, which is public; pass it with "
                                    "--secret-as-file",
                                    secret->name);
        list_each (name, public_names)
                if (holds(plan_variable(plan, *name)->value, secret))
                        return fail(
                                error,
                                "the secret %s also stands in the public value of %s; make that a secret too",
                                secret->name, *name);
        return 0;
}

static int check_kept_outside(const struct plan *plan, const cloche_secrets *secrets,
                              const struct secret *relayed, cloche_error *error)
{
        list_each (variable, &plan->variables) {
                const char *value = variable_is_channel(variable)
                                            ? secrets_find(secrets, variable->name)->value.data
                                            : variable->value;

                if (variable->is_given && relayed->value.size >= SHORTEST_DISTINCT_SECRET &&
                    holds(value, relayed))
                        return fail(error,
                                    "a relay keeps the secret %s from the worker, but it also stands in the "
                                    "value of %s; leave that variable out",
                                    relayed->name, variable->name);
        }
        return 0;
}

static int check_secret(const struct plan *plan, const string_list *public_names, const struct secret *secret,
                        bool shared, cloche_error *error)
{
        const struct variable *variable = plan_variable(plan, secret->name);

        if (!shared && !(variable && variable_is_channel(variable)) &&
            !list_has(&plan->network.secrets, secret->name))
                return fail(error,
                            "the secret %s is bound but not declared; give it the value \"{secret}\" in env",
                            secret->name);
        if (secret->value.size < SHORTEST_DISTINCT_SECRET)
                return 0;
        return check_not_public(plan, public_names, secret, error);
}

static size_t longest_string(void)
{
        return PAGES_PER_STRING * (size_t)getpagesize();
}

/* Refuses what exec would refuse for its size, before anything is started. */
static int check_sizes(const struct plan *plan, const cloche_secrets *secrets, cloche_error *error)
{
        size_t total = 0;

        list_each (argument, &plan->arguments) {
                size_t size = strlen(*argument) + 1;

                if (size > longest_string())
                        return fail(error,
                                    "an argument is above the kernel's limit of %zu KiB; pass it in a file",
                                    longest_string() / 1024);
                total += size + sizeof(char *);
        }
        list_each (variable, &plan->variables) {
                bool is_secret = variable->kind == VARIABLE_SECRET;
                size_t size = strlen(variable->name) + 2 +
                              (is_secret ? secrets_find(secrets, variable->name)->value.size
                                         : strlen(variable->value));

                if (size > longest_string())
                        return fail(error,
                                    "%s is above the kernel's limit of %zu KiB for a variable; pass it %s",
                                    variable->name, longest_string() / 1024,
                                    is_secret ? "with --secret-as-file" : "in a file");
                total += size + sizeof(char *);
        }
        if (total > longest_string() && total > (size_t)sysconf(_SC_ARG_MAX))
                return fail(
                        error,
                        "the arguments and variables together are above the kernel's limit of %ld KiB; pass "
                        "the large ones in files",
                        sysconf(_SC_ARG_MAX) / 1024);
        return 0;
}

int check_secrets(const struct plan *plan, const cloche_secrets *secrets, bool shared, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        string_list public_names = { 0 };

        list_each (variable, &plan->variables) {
                if (variable_is_channel(variable) && !secrets_find(secrets, variable->name))
                        return fail(error,
                                    "the secret %s is declared but not bound; bind it with --secret %s",
                                    variable->name, variable->name);
                if (variable->is_given &&
                    (variable->kind == VARIABLE_PUBLIC || variable->kind == VARIABLE_PRIVATE_PATH))
                        list_add(&arena, &public_names, variable->name);
        }
        TRY(arena_check(&arena, 0, error));
        for (size_t i = 0; i < cloche_secrets_count(secrets); i++)
                TRY(check_secret(plan, &public_names, secrets_at(secrets, i), shared, error));
        TRY(network_check_secrets(&plan->network, secrets, error));
        list_each (name, &plan->network.secrets)
                TRY(check_kept_outside(plan, secrets, secrets_find(secrets, *name), error));
        return check_sizes(plan, secrets, error);
}

void redact_error(const struct matcher *matcher, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };

        if (redact_text(matcher, bytes_of(error->message), &text, error) == 0)
                text_printable(buffer_bytes(&text), error->message, sizeof error->message);
}

int fail_redacted(const cloche_secrets *secrets, cloche_error *error)
{
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        /* Short secrets are left out, since they would only garble Cloche's own words. */
        struct matcher_sources sources = { .bound = secrets, .shortest_bound = SHORTEST_DISTINCT_SECRET };

        if (error && matcher_of(sources, &matcher, error) == 0)
                redact_error(matcher, error);
        return -1;
}

struct matcher_sources secrets_to_hide(const struct plan *plan, const cloche_secrets *secrets)
{
        return (struct matcher_sources){ .bound = secrets,
                                         .guessed = plan->hidden_imports,
                                         .in_host_names = plan->network.setup.resolves };
}

static const char *secret_file_path(struct arena *arena, const struct variable *variable)
{
        return arena_format(arena, SECRET_FILE_PREFIX "%s", variable->name);
}

void write_secret_files(const struct plan *plan, const cloche_secrets *secrets, struct arena *arena,
                        struct supervisor_order *order)
{
        list_each (variable, &plan->variables)
                if (variable->kind == VARIABLE_SECRET_FILE)
                        list_add(arena, &order->secret_files,
                                 (struct private_file){
                                         secret_file_path(arena, variable),
                                         arena_copy(arena, secrets_find(secrets, variable->name)->value) });
}

const char *variable_value(const struct plan *plan, const struct variable *variable,
                           const char *private_directory, struct arena *arena)
{
        bool lacks_mounts = plan->profile->sandboxed && !same(private_directory, SANDBOX_PRIVATE_DIRECTORY);

        if (variable->kind == VARIABLE_PRIVATE_PATH)
                return arena_format(arena, "%s%s",
                                    plan_private_folder(plan, private_directory, variable->value),
                                    variable->value);
        return variable->kind == VARIABLE_PUBLIC && lacks_mounts
                       ? network_relocate(arena, variable->value, private_directory)
                       : variable->value;
}

void write_environment(const struct plan *plan, const cloche_secrets *secrets, const char *private_directory,
                       struct arena *arena, string_list *environment)
{
        list_each (variable, &plan->variables) {
                const char *value = variable_value(plan, variable, private_directory, arena);

                if (variable->kind == VARIABLE_SECRET)
                        value = secrets_find(secrets, variable->name)->value.data;
                if (variable->kind == VARIABLE_SECRET_FILE)
                        value = arena_format(arena, "%s%s", private_directory,
                                             secret_file_path(arena, variable));
                list_add(arena, environment, arena_format(arena, "%s=%s", variable->name, value));
        }
}
