/* Copies into the plan what later steps need of the spec and the image, which are gone by then. */
#include "plan/steps.h"

static const char *keep(struct arena *arena, const char *text)
{
        return text ? arena_string(arena, text) : NULL;
}

static string_list keep_each(struct arena *arena, const string_list *texts)
{
        string_list kept = { 0 };

        list_reserve(arena, &kept, texts->count);
        list_each (text, texts)
                list_add(arena, &kept, arena_string(arena, *text));
        return kept;
}

static bool declares_secret(const cloche_spec *spec, const char *name)
{
        list_each (entry, &spec->entries)
                if (entry->kind == ENTRY_VALUE && same(entry->name, name) &&
                    (same(entry->value, SECRET_PLACEHOLDER) || same(entry->value, SECRET_FILE_PLACEHOLDER)))
                        return true;
        return false;
}

/* Skips repeats, since two presets may bring the same relay. A list past the limit stops growing, and
 * network_resolve refuses it. */
static void add_relay(struct arena *arena, string_list *relays, const char *text)
{
        if (relays->count <= MOST_PORTS_AND_RELAYS && !list_has(relays, text))
                list_add(arena, relays, arena_string(arena, text));
}

static int choose_relays(struct planner *planner, string_list *relays, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;
        struct relay relay;

        if (spec->optional_relays.count > MOST_PORTS_AND_RELAYS)
                return fail(error, "a launch can have %d optional relays; name fewer", MOST_PORTS_AND_RELAYS);
        list_each (text, &spec->relays)
                add_relay(planner->arena, relays, *text);
        list_each (text, &spec->optional_relays) {
                if (relay_parse(planner->arena, *text, &relay, error) < 0)
                        return fail_within(error, "optional relay %td",
                                           text - spec->optional_relays.items + 1);
                if (declares_secret(spec, relay.secret))
                        add_relay(planner->arena, relays, *text);
        }
        return 0;
}

int settle_network(struct planner *planner, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;
        struct arena *arena = planner->arena;
        string_list relays = { 0 };

        TRY(choose_relays(planner, &relays, error));
        const struct network_options options = { .hosts = keep_each(arena, &spec->allowed_hosts),
                                                 .quiet_hosts = keep_each(arena, &spec->quiet_hosts),
                                                 .ports = keep_each(arena, &spec->allowed_ports),
                                                 .relays = relays,
                                                 .injections = keep_each(arena, &spec->injections),
                                                 .publications = keep_each(arena, &spec->publications),
                                                 .ssh_agent = spec->ssh_agent };

        return network_resolve(arena, &options, &planner->plan->network, error);
}

void settle_image(struct planner *planner)
{
        const struct found_image *found = planner->premises->image;
        const cloche_spec *spec = planner->spec;

        planner->plan->image = (struct image){ .root = keep(planner->arena, found->root),
                                               .digest = keep(planner->arena, found->digest),
                                               .writable = spec->writable_image || spec->commit,
                                               .is_committed = spec->commit };
        planner->plan->commit = keep(planner->arena, spec->commit);
}

void settle_command(struct planner *planner)
{
        const cloche_spec *spec = planner->spec;
        struct plan *plan = planner->plan;

        plan->arguments = keep_each(planner->arena, &spec->arguments);
        plan->timeout = spec->timeout;
        plan->log_limit = spec->log_limit;
        plan->log_limit_given = spec->log_limit_given;
}

static struct spellings keep_spellings(struct arena *arena, const cloche_spec *spec)
{
        struct spellings spelled = { .workspace = keep(arena, spec->workspace),
                                     .program_folder = keep(arena, spec->program_folder),
                                     .state = keep(arena, spec->state),
                                     .tools = keep_each(arena, &spec->tools),
                                     .reads = keep_each(arena, &spec->reads),
                                     .writes = keep_each(arena, &spec->writes),
                                     .inputs = keep_each(arena, &spec->inputs),
                                     .tmpfs = keep_each(arena, &spec->tmpfs),
                                     .devices = keep_each(arena, &spec->devices),
                                     .hidden = keep_each(arena, &spec->hidden) };

        list_each (mask, &spec->masks)
                list_add(arena, &spelled.masks, keep(arena, mask->path));
        list_each (entry, &spec->entries)
                if (entry->kind == ENTRY_ENV_FILE)
                        list_add(arena, &spelled.env_files, keep(arena, entry->value));
        list_each (volume, &spec->volumes)
                list_add(arena, &spelled.volumes,
                         { keep(arena, volume->source), keep(arena, volume->target), volume->writable });
        list_each (alias, &spec->aliases)
                list_add(arena, &spelled.aliases,
                         { keep(arena, alias->path), keep(arena, alias->placeholder) });
        return spelled;
}

void settle_sandbox(struct planner *planner)
{
        const cloche_spec *spec = planner->spec;
        struct plan *plan = planner->plan;

        plan->profile_name = (enum profile_name)spec->profile;
        plan->spelled = keep_spellings(planner->arena, spec);
        plan->allows_perf = spec->allows_perf;
        plan->as_root = spec->as_root;
        plan->grace = spec->grace;
        plan->request_timeout = spec->request_timeout;
        memcpy(plan->limits, spec->limits, sizeof plan->limits);
        plan->cpus = keep(planner->arena, spec->cpus);
        plan->cores = spec->cores;
        plan->rlimits = spec->rlimits;
        plan->speaks_no_protocol = spec->plain;
}
