#include "backend/mender/names.h"

#include "base/path.h"
#include "base/scoped.h"
#include "plan/view/mask_names.h"

/* A bind that holds the mount at hand. */
struct holder {
        const struct mount *bind;
        struct holder *outer;
        struct name *root;
        bool has_writable_part;
};

static struct name *add_name(struct arena *arena, struct name *parent, struct name **first, const char *path)
{
        struct name *name = arena_allocate(arena, sizeof *name);

        if (name) {
                *name = (struct name){ .path = path, .parent = parent, .next = *first, .directory = -1 };
                *first = name;
        }
        return name;
}

/* Mounts come sorted, so a directory that is known already is its parent's latest child. */
static struct name *find_name(struct arena *arena, struct name *root, const char *path)
{
        if (same(path, root->path) || arena_check(arena, 0, NULL) < 0)
                return root;
        struct name *parent = find_name(arena, root, path_parent(arena, path));

        if (parent->children && same(parent->children->path, path))
                return parent->children;
        return add_name(arena, parent, &parent->children, path) ?: root;
}

static struct name *find_below(struct arena *arena, struct name *root, const char *path)
{
        if (same(path, root->path))
                return root;

        scoped(arena_release) struct arena scratch = { 0 };
        const char *above = path_parent(&scratch, path);
        struct name *parent = scratch.exhausted ? NULL : find_below(arena, root, above);
        for (struct name *child = parent ? parent->children : NULL; child; child = child->next)
                if (same(child->path, path) && !child->is_backup)
                        return child;

        struct name *name =
                parent ? add_name(arena, parent, &parent->children, arena_string(arena, path)) : NULL;
        if (name)
                name->is_unplanned = true;
        return name;
}

struct name *names_reach(struct arena *arena, struct name *roots, const char *path)
{
        struct name *holder = NULL;

        for (struct name *root = roots; root; root = root->next)
                if (path_below(path, root->path) && !same(path, root->path) &&
                    (!holder || path_below(root->path, holder->path)))
                        holder = root;

        struct name *name = holder ? find_below(arena, holder, path) : NULL;
        return arena->exhausted ? NULL : name;
}

static void add_cover(struct arena *arena, struct name *root, const struct mount *cover)
{
        static const struct mount blank = { .kind = MOUNT_FILE, .source = "" };
        struct name *name = find_name(arena, root, cover->target);

        name->cover = cover;
        if (cover->kind != MOUNT_FILE || name == root)
                return;

        const string_list backups = backups_of(arena, name->path);
        list_each (path, &backups) {
                struct name *backup = add_name(arena, name->parent, &name->next, *path);

                if (backup) {
                        backup->cover = &blank;
                        backup->is_backup = true;
                }
        }
}

/* Whether the holder would show the same files if this bind went away. */
static bool repeats(struct arena *arena, const struct mount *bind, const struct holder *holder)
{
        return holder && !bind->create &&
               same(bind->source,
                    path_join(arena, holder->bind->source, path_below(bind->target, holder->bind->target)));
}

struct name *names_collect(struct arena *arena, const mount_list *mounts, bool expects_more)
{
        struct holder *holder = NULL;
        struct name *roots = NULL;

        if (expects_more)
                add_name(arena, NULL, &roots, "/");
        list_each (mount, mounts) {
                bool is_bind = mount->kind == MOUNT_BIND || mount->kind == MOUNT_DEVICE;

                if (path_below(mount->target, PIN_DIRECTORY))
                        continue;
                while (holder && !path_below(mount->target, holder->bind->target))
                        holder = holder->outer;
                if (is_bind && !repeats(arena, mount, holder)) {
                        struct holder *inner = arena_allocate(arena, sizeof *inner);

                        if (!inner)
                                break;
                        *inner = (struct holder){ mount, holder, NULL, mount->writable };
                        holder = inner;
                        if (expects_more && mount->granted && mount->directory)
                                holder->root = add_name(arena, NULL, &roots, mount->target);
                        continue;
                }
                if (!holder)
                        continue;
                /* A read-only grant inside a writable one protects its files, so it is restored like a
                 * cover. */
                bool is_rule = mount->kind == MOUNT_BIND && !mount->writable && holder->has_writable_part;

                holder->has_writable_part |= is_bind && mount->writable;
                if (!is_rule && !lies_on_host(mount))
                        continue;
                if (holder->root || (holder->root = add_name(arena, NULL, &roots, holder->bind->target)))
                        add_cover(arena, holder->root, mount);
        }
        return roots;
}
