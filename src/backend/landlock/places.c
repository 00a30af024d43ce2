#include "backend/landlock/places.h"

#include "base/path.h"
#include "base/places.h"
#include "broker/landlock/places.h"

#define SHARED_MEMORY "/dev/shm"
#define MOVED_SHARED_MEMORY ".shm"
#define MEMORY_NODES "/sys/devices/system/node"
#define RESOLVER_FILE "/etc/resolv.conf"

int fail_for_mount(const char *what, cloche_error *error)
{
        return fail_as(error, CLOCHE_ERROR_UNSUPPORTED,
                       "%s needs a mount namespace, which the landlock back end does without; leave it "
                       "out, or launch where `cloche doctor` finds namespaces",
                       what);
}

/* There a link can stand for a mount. */
static bool is_in_own_folder(const char *path)
{
        return path_below(path, SANDBOX_PRIVATE_DIRECTORY) || path_below(path, NETWORK_FOLDER);
}

/* The supervisor makes files in these, which a link would put into the volume. */
static bool is_reserved(const char *path)
{
        return same(path, NETWORK_FOLDER) ||
               path_below(path, SANDBOX_PRIVATE_DIRECTORY "/" MOVED_NETWORK_FOLDER) ||
               same(path, SANDBOX_PRIVATE_DIRECTORY "/" MOVED_SHARED_MEMORY);
}

/* Whether something must be made for it in the private directory. */
static bool is_furnished(const struct rule *rule)
{
        const bool narrows = rule->kind == RULE_READ_ONLY || conceals(rule);

        return rule->kind != RULE_PRIVATE && !narrows && is_in_own_folder(rule->target);
}

static bool is_moved(const struct rule *rule)
{
        return (rule->kind == RULE_SHOW || rule->kind == RULE_DEVICE) && !same(rule->source, rule->target);
}

int check_places(const struct plan *plan, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        const struct rule *volume = NULL;

        list_each (rule, &plan->access.rules) {
                if (volume && is_furnished(rule) && path_below(rule->target, volume->target))
                        return fail_for_mount(
                                arena_format(&arena, "putting %s into %s", rule->target, volume->source),
                                error);
                if (is_moved(rule) && (!is_in_own_folder(rule->target) || is_reserved(rule->target)))
                        return fail_for_mount(
                                arena_format(&arena, "showing %s at %s", rule->source, rule->target), error);
                if (is_moved(rule))
                        volume = rule;
                if (rule->kind == RULE_SCRATCH && same(rule->target, plan->working_directory))
                        return fail_for_mount(
                                arena_format(&arena, "starting in %s, which is not granted,", rule->target),
                                error);
        }
        return 0;
}

struct settling {
        struct arena *arena;
        struct enclosure *enclosure;
        const char *private_directory;
};

static void add_place(const struct settling *settling, struct rule rule)
{
        list_add(settling->arena, &settling->enclosure->places, rule);
}

/* For a path that is_in_own_folder. */
static const char *locate(const struct settling *settling, const char *path)
{
        const char *below = path_below(path, SANDBOX_PRIVATE_DIRECTORY);

        return below ? path_join(settling->arena, settling->private_directory, below)
                     : network_relocate(settling->arena, path, settling->private_directory);
}

/* Programs look at a file before they open it. So it exists and has its size, but holds no data. */
static int make_placeholder(const char *path, const char *content)
{
        scoped_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

        return file < 0 ? -1 : ftruncate(file, (off_t)strlen(content));
}

/* Sets errno. No namespace keeps what is made here from the host, and so it checks the path once more. */
static int furnish(const struct settling *settling, struct rule rule)
{
        const char *path = rule.target = locate(settling, rule.target);

        errno = EXDEV;
        if (!path_below(path, settling->private_directory) || !path_is_plain(path))
                return -1;
        if (rule.kind == RULE_SCRATCH || rule.kind == RULE_FOLDER)
                return make_private_directories(settling->arena, path);
        TRY(make_private_directories(settling->arena, path_parent(settling->arena, path)));
        if (rule.kind != RULE_FILE)
                return symlink(rule.source, path);
        add_place(settling, rule);
        return make_placeholder(path, rule.source);
}

/* The hosts file and the resolver's settings are filtered so that names lead to the relay. They hold no
 * secret, and so the broker need not open every file for their sake. */
static bool is_only_a_help(const struct settling *settling, const struct rule *rule)
{
        return rule->kind == RULE_FILTER &&
               (same(rule->source, RESOLVER_SETTINGS) ||
                same(rule->target, path_canonical(settling->arena, "/etc/hosts") ?: ""));
}

/* The user database names the home, and ssh's settings a file in the network's folder. */
static const char *relocate_content(const struct settling *settling, const char *content)
{
        const char *home = arena_format(settling->arena, ":%s:", locate(settling, SANDBOX_HOME));

        return network_relocate(settling->arena,
                                arena_replace(settling->arena, content, ":" SANDBOX_HOME ":", home),
                                settling->private_directory);
}

/* git finds an unseen worktree itself here, since stat reaches every file, and would not find its stand-in.
 */
static bool names_unseen_worktree(const struct rule *rule)
{
        return rule->kind == RULE_FILTER && after(rule->source, UNSEEN_WORKTREES "/");
}

/* A cover for a whole volume takes its place, and then lies over no file of the host. */
static bool replaces_volume(const struct rule *rule)
{
        return conceals(rule) && !rule->covered && !rule->directory && is_in_own_folder(rule->target);
}

static int settle_rule(const struct settling *settling, struct rule rule)
{
        if (replaces_volume(&rule))
                rule = (struct rule){ RULE_FILE, .source = rule.kind == RULE_HIDE ? "" : rule.source,
                                      .target = rule.target };
        if (is_furnished(&rule)) {
                TRY(furnish(settling, rule));
                if (!shows_host(&rule))
                        return 0;
        }
        if (rule.kind == RULE_SCRATCH && same(rule.target, SHARED_MEMORY))
                settling->enclosure->shared_memory =
                        path_join(settling->arena, settling->private_directory, MOVED_SHARED_MEMORY);
        if (rule.kind == RULE_PRIVATE)
                rule = (struct rule){ RULE_SHOW, .writable = true, .directory = true, .granted = true,
                                      .source = settling->private_directory };
        if (names_unseen_worktree(&rule))
                rule.kind = RULE_READ_ONLY;
        if (is_only_a_help(settling, &rule))
                rule.kind = RULE_FILE;
        if (rule.kind == RULE_FILE)
                rule.source = relocate_content(settling, rule.source);
        rule.target = rule.covered ?: shows_host(&rule) ? rule.source : rule.target;
        /* The host's own directories and links stay as they are. */
        bool is_dropped = rule.kind == RULE_SCRATCH || rule.kind == RULE_FOLDER ||
                          rule.kind == RULE_TERMINALS ||
                          (rule.kind == RULE_LINK && strchr(rule.target + 1, '/'));
        if (!is_dropped)
                add_place(settling, rule);
        return 0;
}

static int precedence(const struct rule *rule)
{
        if (conceals(rule))
                return 4;
        if (rule->kind == RULE_FILE && !rule->mark.inode)
                return 3;
        return rule->kind == RULE_FILE || rule->kind == RULE_READ_ONLY ? 2 : rule->writable;
}

static int compare_places(const void *left, const void *right)
{
        const struct rule *a = left, *b = right;

        return path_compare(a->target, b->target) ?: precedence(b) - precedence(a);
}

/* A path that was shown twice has two rules. */
static void sort_places(rule_list *places)
{
        size_t count = 0;

        list_sort(places, compare_places);
        list_each (rule, places)
                if (!count || !same(places->items[count - 1].target, rule->target))
                        places->items[count++] = *rule;
        places->count = count;
}

static int settle_all(const struct settling *settling, const rule_list *rules,
                      struct supervisor_order *supervisor)
{
        /* The private directory is on a disk, which must not get their values. */
        list_each (file, &supervisor->secret_files)
                TRY(furnish(settling,
                            (struct rule){ RULE_FILE, .source = arena_string(settling->arena, file->content),
                                           .target = path_join(settling->arena, SANDBOX_PRIVATE_DIRECTORY,
                                                               file->path) }));
        /* Parents last, so that nothing is made through a link. */
        for (size_t i = rules->count; i-- > 0;)
                TRY(settle_rule(settling, rules->items[i]));
        /* lscpu and libnuma find this folder, and then insist on its files. */
        if (access(MEMORY_NODES, F_OK) == 0)
                add_place(settling, (struct rule){ RULE_SHOW, .source = MEMORY_NODES, .target = MEMORY_NODES,
                                                   .directory = true });
        /* TCP works even under a limit on descriptors that leaves no reserved number for UDP. */
        if (supervisor->network.resolves)
                add_place(settling, (struct rule){ RULE_FILE, .source = RESOLVER_SETTINGS "options use-vc\n",
                                                   .target = RESOLVER_FILE });
        return 0;
}

int settle_places(const rule_list *rules, struct supervisor_order *supervisor, struct enclosure *enclosure,
                  struct arena *arena, cloche_error *error)
{
        const struct settling settling = { arena, enclosure, supervisor->private_directory };

        if (settle_all(&settling, rules, supervisor) < 0)
                return fail_errno(error, "cannot fill the private directory %s",
                                  supervisor->private_directory);
        supervisor->secret_files.count = 0;
        sort_places(&enclosure->places);
        enclosure->judges_reads = enclosure->guards_root;
        list_each (rule, &enclosure->places)
                enclosure->judges_reads |= conceals(rule);
        return arena_check(arena, 0, error);
}
