/* Derives mounts from rules. */
#include "plan/view/mount.h"

#include "base/path.h"

enum {
        SPARE_MOUNTS = 16, /* for the usual few pins */
};

struct derivation {
        const struct access *access;
        struct arena *arena;
        mount_list mounts;
};

struct mount mount_of(const struct rule *rule, bool create)
{
        static const enum mount_kind kinds[] = {
                [RULE_SHOW] = MOUNT_BIND, [RULE_DEVICE] = MOUNT_DEVICE,       [RULE_READ_ONLY] = MOUNT_REBIND,
                [RULE_HIDE] = MOUNT_FILE, [RULE_FILTER] = MOUNT_FILE,         [RULE_LINK] = MOUNT_LINK,
                [RULE_FILE] = MOUNT_FILE, [RULE_SCRATCH] = MOUNT_SCRATCH,     [RULE_PRIVATE] = MOUNT_PRIVATE,
                [RULE_PROC] = MOUNT_PROC, [RULE_TERMINALS] = MOUNT_TERMINALS, [RULE_FOLDER] = MOUNT_FOLDER,
        };

        return (struct mount){ .kind = rule->kind == RULE_HIDE && rule->directory ? MOUNT_EMPTY
                                                                                  : kinds[rule->kind],
                               .writable = rule->writable,
                               .directory = rule->directory,
                               .granted = rule->granted,
                               .create = create,
                               .stands_in = rule->stands_in,
                               .mark = rule->mark,
                               .source = rule->source,
                               .target = rule->target,
                               .covered = rule->covered,
                               .staged = rule->staged };
}

/* Pins the directories above `path`, outermost first. Those above `previous` are pinned already. `second`
 * is the bind that the pins lie in. */
static void pin_parents(struct derivation *derivation, const struct mount *second, const char *path,
                        const char *previous)
{
        const char *parent = path_parent(derivation->arena, path);

        if (path_below(previous, parent))
                return;
        pin_parents(derivation, second, parent, previous);
        list_add(derivation->arena, &derivation->mounts,
                 (struct mount){ .kind = MOUNT_PIN,
                                 .directory = true,
                                 .source = parent,
                                 .covered = parent,
                                 .staged = second->staged.layer
                                                   ? layers_locate(&derivation->access->layers, parent)
                                                   : second->staged,
                                 .target = path_join(derivation->arena, second->target,
                                                     path_below(parent, second->source)) });
}

static void pin_in_bind(struct derivation *derivation, const struct rule *bind)
{
        const cover_list *covers = &derivation->access->covers;
        struct mount second = mount_of(bind, true);
        const char *previous = NULL;
        size_t before = derivation->mounts.count;

        second.writable = false;
        second.target =
                arena_format(derivation->arena, PIN_DIRECTORY "/%td", bind - derivation->access->rules.items);
        list_add(derivation->arena, &derivation->mounts, second);
        for (size_t i = first_cover_from(covers, second.source); i < covers->count; i++) {
                const char *path = covers->items[i].path;

                if (!path_below(path, second.source))
                        break;
                /* Below a cover nothing can be renamed anyway. */
                if (same(path, second.source) || (previous && path_below(path, previous)))
                        continue;
                pin_parents(derivation, &second, path, previous ?: second.source);
                previous = path;
        }
        if (derivation->mounts.count == before + 1)
                derivation->mounts.count = before;
}

/* Keeps the directories above a cover from being renamed. Otherwise the worker could move the covered path
 * aside and put its own there, for the caller or the next launch to find.
 *
 * The kernel refuses to rename a directory that is a mount point anywhere in the namespace. But it also
 * refuses to rename a file from one mount into another, so the pins cannot lie in the bind that the worker
 * uses. They lie in a second one, which the sandbox's /proc is then mounted over.
 *
 * Says whether any are needed. */
static bool add_pins(struct derivation *derivation)
{
        size_t before = derivation->mounts.count;

        list_add(derivation->arena, &derivation->mounts,
                 (struct mount){ .kind = MOUNT_SCRATCH,
                                 .writable = true,
                                 .directory = true,
                                 .create = true,
                                 .target = PIN_DIRECTORY });
        list_each (bind, &derivation->access->rules)
                if (bind->kind == RULE_SHOW && bind->writable && bind->directory)
                        pin_in_bind(derivation, bind);
        if (derivation->mounts.count == before + 1)
                derivation->mounts.count = before;
        return derivation->mounts.count > before;
}

mount_list mounts_for(const struct access *access, struct arena *arena)
{
        struct derivation derivation = { .access = access, .arena = arena };
        LIST(const struct rule *) holders = { 0 };

        list_reserve(arena, &derivation.mounts, access->rules.count + SPARE_MOUNTS);
        list_each (rule, &access->rules) {
                while (holders.count && !path_below(rule->target, holders.items[holders.count - 1]->target))
                        holders.count--;
                const struct rule *holder = holders.count ? holders.items[holders.count - 1] : NULL;
                bool create = !holder || !(shows_host(holder) || holder->kind == RULE_PROC);

                if (rule->kind == RULE_PROC && add_pins(&derivation))
                        create = false;
                list_add(arena, &derivation.mounts, mount_of(rule, create));
                list_add(arena, &holders, rule);
        }
        return derivation.mounts;
}
