#include "spec/settings.h"

#include "base/suggest.h"
#include "spec/apply.h"

#define FIELD(name) offsetof(cloche_spec, name)

// clang-format off
const struct setting settings[] = {
        { "env", "KEY[=VALUE]", "set a public value, or import KEY from this environment",
          'e', CLOCHE_GROUP_ENVIRONMENT, SHAPE_MAP, apply_env, 0 },
        { "env-file", "FILE", "import the values of an env file",
          0, CLOCHE_GROUP_ENVIRONMENT, SHAPE_LIST, apply_env_file, 0 },
        { "public", "NAME", "this variable never looks secret",
          0, CLOCHE_GROUP_ENVIRONMENT, SHAPE_LIST, apply_public, 0 },
        { "override", "KEY=VALUE", "replace a fixed variable on purpose",
          0, CLOCHE_GROUP_ENVIRONMENT, SHAPE_MAP, apply_override, 0 },
        { "umask", "MODE", "the worker's umask (default 077)",
          0, CLOCHE_GROUP_ENVIRONMENT, SHAPE_TEXT, apply_umask, 0 },
        { "inherit", "LIST", "take over some of the caller's locale,timezone,umask,user,git-author",
          0, CLOCHE_GROUP_ENVIRONMENT, SHAPE_LIST, apply_inherit, 0 },
        { "state", "DIR", "keep the home and the XDG folders in DIR between launches",
          0, CLOCHE_GROUP_ENVIRONMENT, SHAPE_TEXT, apply_state, FIELD(state) },
        { "seed", "{worker}/NAME=TEXT", "start with this file, unless the state has one there",
          0, CLOCHE_GROUP_ENVIRONMENT, SHAPE_MAP, apply_seed, FIELD(seeds) },
        { "private-root", "DIR", "keep the private directory on disk below DIR",
          0, CLOCHE_GROUP_ENVIRONMENT, SHAPE_TEXT, apply_path, FIELD(private_root) },

        { "secret", "NAME[=SOURCE]", "a secret from env:VAR (default env:NAME), file:PATH or fd:N",
          0, CLOCHE_GROUP_SECRETS, SHAPE_LIST, declare_secret, 0 },
        { "secret-as-file", "NAME[=SOURCE]", "a secret delivered as a file, whose path the variable holds",
          0, CLOCHE_GROUP_SECRETS, SHAPE_LIST, declare_secret_file, 0 },
        { "secrets-file", "FILE", "every entry of an env file as a secret",
          0, CLOCHE_GROUP_SECRETS, SHAPE_LIST, refuse_secrets_file, 0 },

        { "preset", "NAME", "apply a named launch file; `cloche presets` lists them",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_LIST, apply_preset, 0 },
        { "profile", "governed|strict|restricted|trusted", "how much of the host is there (default governed)",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_TEXT, apply_choice, FIELD(profile) },
        { "workspace", "DIR", "show DIR at its own path and start there",
          'C', CLOCHE_GROUP_SANDBOX, SHAPE_TEXT, apply_path, FIELD(workspace) },
        { "stage", "NAME", "keep the changes to the workspace in this stage, to review and apply later",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_TEXT, apply_text, FIELD(stage) },
        { "tool", "NAME", "make a program from PATH usable, with its installation",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_LIST, append_program, FIELD(tools) },
        { "read", "PATH", "show a file or directory read-only",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_LIST, append_path, FIELD(reads) },
        { "write", "PATH", "show a file or directory writable",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_LIST, append_path, FIELD(writes) },
        { "mask", "PATH", "make a path or glob look empty",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_LIST, apply_mask, 0 },
        { "volume", "SRC:DEST[:ro|rw]", "show SRC at DEST",
          'v', CLOCHE_GROUP_SANDBOX, SHAPE_LIST, apply_volume, 0 },
        { "tmpfs", "DEST", "an empty writable directory in memory",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_LIST, append_view_path, FIELD(tmpfs) },
        { "workdir", "DIR", "start in DIR",
          'w', CLOCHE_GROUP_SANDBOX, SHAPE_TEXT, apply_view_path, FIELD(workdir) },
        { "device", "PATH", "show a device",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_LIST, append_path, FIELD(devices) },
        { "allow-perf", NULL, "let perf count and sample the sandbox's own processes",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_FLAG, apply_switch, FIELD(allows_perf) },
        { "user", "UID[:GID]", "for root: who the worker is on the host",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_NUMBER, apply_user, 0 },
        { "backend", "auto|native|bwrap|docker|podman|landlock", "who builds the sandbox (default auto)",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_TEXT, apply_choice, FIELD(backend) },
        { "image", "NAME", "run on this root file system",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_TEXT, apply_text, FIELD(image) },
        { "writable-image", NULL, "let the worker write the image; the changes go with the launch",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_FLAG, apply_switch, FIELD(writable_image) },
        { "commit", "NAME", "the same, and store the result as this image if the worker succeeds",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_TEXT, apply_text, FIELD(commit) },
        { "as-root", NULL, "the worker sees uid 0, with no more rights",
          0, CLOCHE_GROUP_SANDBOX, SHAPE_FLAG, apply_switch, FIELD(as_root) },

        { "network", "none|host", "the network (default none)",
          0, CLOCHE_GROUP_NETWORK, SHAPE_TEXT, apply_choice, FIELD(network) },
        { "allow-host", "HOST[:PORT]", "reach this host; *.example.org for all below it",
          0, CLOCHE_GROUP_NETWORK, SHAPE_LIST, append_text, FIELD(allowed_hosts) },
        { "quiet-host", "NAME", "print no notice when this host is refused",
          0, CLOCHE_GROUP_NETWORK, SHAPE_LIST, append_text, FIELD(quiet_hosts) },
        { "allow-port", "PORT", "reach this TCP port of the host's loopback",
          0, CLOCHE_GROUP_NETWORK, SHAPE_LIST, append_text, FIELD(allowed_ports) },
        { "publish", "[HOSTPORT:]PORT", "open this port of the worker's on the host's loopback",
          'p', CLOCHE_GROUP_NETWORK, SHAPE_LIST, append_text, FIELD(publications) },
        { "inject", "NAME@HOST[:PORT]", "reach this host, and put the secret NAME into requests to it alone",
          0, CLOCHE_GROUP_NETWORK, SHAPE_LIST, append_text, FIELD(injections) },
        { "relay", "anthropic|google|openai|FILE", "reach an API through a relay that adds the credential",
          0, CLOCHE_GROUP_NETWORK, SHAPE_LIST, apply_relay, FIELD(relays) },
        { "optional-relay", "anthropic|google|openai|FILE", "the same, but only if the launch declares the relay's secret",
          0, CLOCHE_GROUP_NETWORK, SHAPE_LIST, apply_relay, FIELD(optional_relays) },
        { "ssh-agent", NULL, "lend the caller's ssh agent and known hosts",
          0, CLOCHE_GROUP_NETWORK, SHAPE_FLAG, apply_switch, FIELD(ssh_agent) },

        { "exec-wrapper", "FILE", "start the worker as FILE PROGRAM ARG...",
          0, CLOCHE_GROUP_EXEC, SHAPE_TEXT, apply_exec_helper, FIELD(exec.wrapper) },
        { "exec-killer", "FILE", "cancel a wrapped worker with FILE PGID TERM|INT|KILL",
          0, CLOCHE_GROUP_EXEC, SHAPE_TEXT, apply_exec_helper, FIELD(exec.killer) },
        { "no-exec", NULL, "use no wrapper or killer, not even CLOCHE_EXEC_WRAPPER",
          0, CLOCHE_GROUP_EXEC, SHAPE_FLAG, apply_no_exec, 0 },

        { "timeout", "T", "end the worker after T: 500ms, 30s, 5m, 1h",
          0, CLOCHE_GROUP_LIMITS, SHAPE_NUMBER, apply_duration, FIELD(timeout) },
        { "grace", "T", "the time between TERM and KILL (default 2s)",
          0, CLOCHE_GROUP_LIMITS, SHAPE_NUMBER, apply_duration, FIELD(grace) },
        { "memory", "SIZE", "limit the tree's memory: 512M, 2G",
          0, CLOCHE_GROUP_LIMITS, SHAPE_NUMBER, apply_size_limit, FIELD(limits[LIMIT_MEMORY]) },
        { "pids", "N", "limit the tree's processes and threads",
          0, CLOCHE_GROUP_LIMITS, SHAPE_NUMBER, apply_count_limit, FIELD(limits[LIMIT_PIDS]) },
        { "cpu-time", "T", "limit the tree's processor time",
          0, CLOCHE_GROUP_LIMITS, SHAPE_NUMBER, apply_time_limit, FIELD(limits[LIMIT_CPU_TIME]) },
        { "cpus", "LIST", "run on these processors only: 0,2-3",
          0, CLOCHE_GROUP_LIMITS, SHAPE_NUMBER, apply_cpus, FIELD(cpus) },
        { "file-size", "SIZE", "limit the size of each file written",
          0, CLOCHE_GROUP_LIMITS, SHAPE_NUMBER, apply_size_limit, FIELD(limits[LIMIT_FILE_SIZE]) },
        { "tmp-size", "SIZE", "limit what the directories in memory hold together",
          0, CLOCHE_GROUP_LIMITS, SHAPE_NUMBER, apply_size_limit, FIELD(limits[LIMIT_TMP_SIZE]) },
        { "output-limit", "SIZE", "end the worker when its two streams together hold more",
          0, CLOCHE_GROUP_LIMITS, SHAPE_NUMBER, apply_size_limit, FIELD(limits[LIMIT_OUTPUT]) },
        { "rlimit", "NAME=VALUE", "set a resource limit of each process, as in stack=64M",
          0, CLOCHE_GROUP_LIMITS, SHAPE_MAP, apply_rlimit, 0 },

        { "log-limit", "BYTES", "show no more of each stream",
          0, CLOCHE_GROUP_OUTPUT, SHAPE_NUMBER, apply_log_limit, 0 },

        { "tty", NULL, "give the worker a pseudo-terminal (default: if input and output are terminals)",
          0, CLOCHE_GROUP_LAUNCH, SHAPE_FLAG, apply_tty, 0 },
        { "no-tty", NULL, "give it none",
          0, CLOCHE_GROUP_LAUNCH, SHAPE_FLAG, apply_no_tty, 0 },
        { "spec", "FILE", "apply a launch file; - is standard input",
          0, CLOCHE_GROUP_LAUNCH, SHAPE_NONE, apply_spec, 0 },
        { "input", "PATH", "hash a file or tree into the identity, and show it read-only",
          0, CLOCHE_GROUP_LAUNCH, SHAPE_LIST, append_path, FIELD(inputs) },
        { "stdin", "FILE", "hash a file into the identity, and make it standard input",
          0, CLOCHE_GROUP_LAUNCH, SHAPE_TEXT, apply_path, FIELD(input_file) },
        { "record", "FILE", "write a record of what ran",
          0, CLOCHE_GROUP_LAUNCH, SHAPE_TEXT, apply_path, FIELD(record) },

        { "request-timeout", "T", "end the session if an answer takes longer",
          0, CLOCHE_GROUP_SESSION, SHAPE_NUMBER, apply_duration, FIELD(request_timeout) },
        { "protocol", "1|none", "in a role, none runs a plain program that speaks no protocol",
          0, CLOCHE_GROUP_SESSION, SHAPE_NUMBER, apply_protocol, 0 },
        { 0 },
};
// clang-format on

_Static_assert(COUNT(settings) <= SETTINGS_LIMIT, "a spec notes which rows were given");

const struct setting *setting_find(const struct setting *table, struct bytes name)
{
        for (; table->name; table++)
                if (strncmp(table->name, name.data, name.size) == 0 && !table->name[name.size])
                        return table;
        return NULL;
}

cloche_option setting_describe(const struct setting *table, size_t count, size_t index)
{
        const struct setting *row = &table[index < count ? index : count - 1];

        return (cloche_option){ row->name, row->value, row->help, row->letter, row->group };
}

cloche_option cloche_spec_option(size_t index)
{
        return setting_describe(settings, COUNT(settings), index);
}

int setting_unknown(struct bytes name, const char *noun, const struct setting *const *tables,
                    cloche_error *error)
{
        struct suggestion best = { .typed = name };

        for (; *tables; tables++)
                for (const struct setting *row = *tables; row->name; row++)
                        suggestion_consider(&best, row->name);
        return fail_unknown_option(&best, same(noun, "key"), error);
}

int setting_apply(const struct assignment *assignment, cloche_error *error)
{
        const struct setting *setting = assignment->setting;

        if (setting->value && (!assignment->value || !*assignment->value))
                return fail(error, "expected %s", setting->value);
        if (!setting->value && assignment->value)
                return fail(error, "takes no value");
        TRY(arena_check(&assignment->spec->values, setting->apply(assignment, error), error));
        assignment->spec->given[setting - settings] = true;
        return 0;
}

int spec_allow_only(const cloche_spec *spec, const char *const *allowed, const char *command,
                    cloche_error *error)
{
        for (size_t row = 0; settings[row].name; row++) {
                const char *const *name = allowed;

                while (*name && !same(*name, settings[row].name))
                        name++;
                if (spec->given[row] && !*name)
                        return fail(error, "%s does not take --%s", command, settings[row].name);
        }
        return 0;
}

struct bytes setting_choice(const char *name, int choice)
{
        const char *choices = setting_find(settings, bytes_of(name))->value;

        for (; choice > 0 && *choices; choice--) {
                choices += strcspn(choices, "|");
                choices += *choices == '|';
        }
        return (struct bytes){ choices, strcspn(choices, "|") };
}
