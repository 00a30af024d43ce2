/* The profiles, as data, and the options that each cannot honour. */
#include "plan/steps.h"

#include "spec/settings.h"

#define PROGRAMS_AND_LIBRARIES "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"

static const char *const whole_system[] = { PROGRAMS_AND_LIBRARIES, "/etc", "/opt", "/nix/store", NULL };

#define FILES_OF_LIBC                                                                           \
        "/etc/group", "/etc/hosts", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", \
                "/etc/nsswitch.conf", "/etc/passwd"

/* Distributions move these parts of an installation to /etc, and it does not start without them. R's files
 * for a site's own settings may hold tokens, and stay out. */
#define PARTS_OF_JAVA "/etc/java", "/etc/java*-openjdk", "/etc/crypto-policies/back-ends/java.config"
#define PARTS_OF_R "/etc/R/Makeconf", "/etc/R/Renviron", "/etc/R/ldpaths", "/etc/R/repositories"

static const char *const bare_system[] = {
        PROGRAMS_AND_LIBRARIES, "/etc/alternatives", FILES_OF_LIBC, PARTS_OF_JAVA, PARTS_OF_R, NULL,
};

static const struct profile profiles[] = {
        [PROFILE_GOVERNED] = { .sandboxed = true,
                               .system_paths = whole_system,
                               .writable_workspace = true,
                               .allows_writes = true,
                               .allows_network = true,
                               .shows_git = true },
        [PROFILE_STRICT] = { .sandboxed = true,
                             .system_paths = whole_system,
                             .allows_writes = true,
                             .allows_network = true,
                             .shows_git = true },
        [PROFILE_RESTRICTED] = { .sandboxed = true, .system_paths = bare_system },
        [PROFILE_TRUSTED] = { .allows_writes = true, .allows_network = true },
};

static bool has_writable_volume(const cloche_spec *spec)
{
        list_each (volume, &spec->volumes)
                if (volume->writable)
                        return true;
        return false;
}

int resolve_profile(struct planner *planner, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;
        const struct profile *profile = planner->plan->profile = &profiles[spec->profile];
        const bool sandboxed = profile->sandboxed, proxied = profile->allows_network && sandboxed;
        const bool has_relays = spec->relays.count || spec->optional_relays.count;
        const struct {
                const char *option;
                bool used, allowed;
        } options[] = {
                { "--write", spec->writes.count, profile->allows_writes },
                { "--volume", spec->volumes.count, sandboxed },
                { "a --volume without :ro", has_writable_volume(spec), profile->allows_writes },
                { "--state", spec->state, profile->allows_writes },
                { "--device", spec->devices.count, profile->allows_writes },
                { "--network host", spec->network == NETWORK_HOST, profile->allows_network },
                { "--network none", spec->network == NETWORK_NONE, sandboxed },
                { "--allow-host", spec->allowed_hosts.count, proxied },
                { "--allow-port", spec->allowed_ports.count, proxied },
                { "--publish", spec->publications.count, proxied },
                { "--ssh-agent", spec->ssh_agent, proxied },
                { "--inject", spec->injections.count, sandboxed },
                { "--relay", has_relays, sandboxed },
                { "--mask", spec->masks.count, sandboxed },
                { "--tmpfs", spec->tmpfs.count, sandboxed },
                { "--tmp-size", spec->limits[LIMIT_TMP_SIZE], sandboxed },
                { "--image", spec->image, sandboxed },
                { "--stage", spec->stage, sandboxed },
                { "--as-root", spec->as_root, sandboxed },
                { "--backend", planner->premises->uses_engine, sandboxed },
        };

        for (size_t i = 0; i < COUNT(options); i++)
                if (options[i].used && !options[i].allowed) {
                        struct bytes name = setting_choice("profile", spec->profile);

                        return fail(error, "the %.*s profile %s %s; leave it out or use --profile strict",
                                    (int)name.size, name.data,
                                    sandboxed ? "does not allow" : "has no sandbox to enforce",
                                    options[i].option);
                }

        planner->plan->host_network = !sandboxed || spec->network == NETWORK_HOST;
        const bool has_network_grants = spec->allowed_hosts.count || spec->allowed_ports.count ||
                                        has_relays || spec->injections.count || spec->publications.count;
        if (planner->plan->host_network && has_network_grants)
                return fail(error,
                            "--network host would let the worker go around --allow-host, --allow-port, "
                            "--publish, --inject and --relay; use one or the other");
        return 0;
}
