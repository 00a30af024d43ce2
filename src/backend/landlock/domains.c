#include "backend/landlock/domains.h"

#include <linux/landlock.h>

#include "backend/landlock/masked_programs.h"
#include "base/file.h"
#include "base/path.h"
#include "broker/landlock/places.h"

/* Debian 12's headers end before these. */
#define RIGHT_TO_TRUNCATE (1ULL << 14)
#define SCOPE_SIGNAL (1ULL << 1)

#define RIGHT_TO_READ LANDLOCK_ACCESS_FS_READ_FILE
#define RIGHT_TO_RUN LANDLOCK_ACCESS_FS_EXECUTE
#define RIGHTS_TO_WRITE (LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TO_TRUNCATE)
#define RIGHTS_TO_MAKE_DEVICES (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define RIGHTS_TO_NAME                                                                                  \
        (LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR | \
         LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO |    \
         LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER)

struct domain {
        int ruleset;
        uint64_t handled;
};

struct building {
        struct arena *arena;
        struct domain supervisor, worker;
        rule_list sealed; /* masks over programs, in the order of path_compare */
};

int landlock_version(void)
{
        long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

        return version < 0 ? 0 : (int)version;
}

/* Listing a folder is left free. Programs list the folders above their own, and Landlock cannot allow that
 * without all that lies below. */
static int create(struct domain *domain, uint64_t more_rights, int version)
{
        domain->handled =
                RIGHT_TO_READ | RIGHTS_TO_WRITE | RIGHTS_TO_NAME | RIGHTS_TO_MAKE_DEVICES | more_rights;
        if (version < LANDLOCK_WITH_TRUNCATE)
                domain->handled &= ~RIGHT_TO_TRUNCATE;

        const struct {
                uint64_t files, network, scopes;
        } kinds = { domain->handled, .scopes = version < LANDLOCK_WITH_SCOPES ? 0 : SCOPE_SIGNAL };
        return domain->ruleset = (int)syscall(SYS_landlock_create_ruleset, &kinds, sizeof kinds, 0);
}

static int allow(const struct domain *domain, int file, uint64_t rights)
{
        const struct landlock_path_beneath_attr rule = { rights & domain->handled, file };

        return rights ? (int)syscall(SYS_landlock_add_rule, domain->ruleset, LANDLOCK_RULE_PATH_BENEATH,
                                     &rule, 0)
                      : 0;
}

/* Landlock can only allow. To leave something out, this allows everything beside it. */
static int allow_running(struct building *building, int file, const char *path)
{
        const struct rule *sealed = first_place_in(&building->sealed, path);

        if (!sealed)
                return allow(&building->worker, file, RIGHT_TO_RUN);
        if (same(sealed->target, path))
                return 0;
        scoped_dir DIR *folder = opendir(descriptor_path(file).text);
        for (struct dirent *entry; folder && (entry = readdir(folder));) {
                if (same(entry->d_name, ".") || same(entry->d_name, ".."))
                        continue;
                scoped_fd int beside = open_canonical(file, entry->d_name);
                if (beside >= 0)
                        TRY(allow_running(building, beside, path_join(building->arena, path, entry->d_name)));
        }
        return 0;
}

static int allow_place(struct building *building, const struct rule *rule)
{
        if (!shows_host(rule) && rule->kind != RULE_PROC)
                return 0;
        scoped_fd int file = open_canonical(AT_FDCWD, rule->target);
        bool writes = rule->writable || rule->kind == RULE_DEVICE;

        /* The host may have removed what a rule only narrows. */
        if (file < 0)
                return rule->kind == RULE_READ_ONLY && errno == ENOENT ? 0 : -1;
        TRY(allow(&building->supervisor, file,
                  RIGHT_TO_READ | (writes ? RIGHTS_TO_WRITE : 0) |
                          (lets_change(rule) && rule->directory ? RIGHTS_TO_NAME : 0)));
        if (rule->kind == RULE_DEVICE || rule->kind == RULE_PROC)
                return 0;
        if (!first_place_in(&building->sealed, rule->target))
                return allow(&building->worker, file, RIGHT_TO_READ | RIGHT_TO_RUN);
        TRY(allow(&building->worker, file, RIGHT_TO_READ));
        return allow_running(building, file, rule->target);
}

/* A host need not have them. */
static void allow_terminals_and_queues(const struct building *building)
{
        static const char *const paths[] = { "/dev/ptmx", "/dev/pts", "/dev/mqueue" };

        for (size_t i = 0; i < COUNT(paths); i++) {
                scoped_fd int file = open(paths[i], O_PATH | O_CLOEXEC);

                allow(&building->supervisor, file, RIGHT_TO_READ | RIGHTS_TO_WRITE);
        }
}

int enter_domains(struct enclosure *enclosure, int version, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        struct building building = { &arena, .sealed = masks_over_programs(&enclosure->places, &arena) };
        scoped_fd int ruleset = create(&building.supervisor, 0, version);

        if (ruleset < 0 || (enclosure->worker_domain = create(&building.worker, RIGHT_TO_RUN, version)) < 0)
                return fail_errno(error, "cannot use Landlock");
        list_each (rule, &enclosure->places)
                if (allow_place(&building, rule) < 0)
                        return fail_errno(error, "cannot show %s", rule->target);
        allow_terminals_and_queues(&building);
        TRY(arena_check(&arena, 0, error));
        return syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? fail_errno(error, "cannot use Landlock")
                                                                   : 0;
}
