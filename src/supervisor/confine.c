#include "supervisor/confine.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include "base/scoped.h"
#include "broker/broker.h"
#include "broker/filter.h"

int empty_bounding_set(void)
{
        /* A template or an engine may have emptied it already, and left no right to change it. */
        if (prctl(PR_CAPBSET_READ, CAP_SETPCAP) == 0)
                return 0;
        for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
                capability++;
        return errno == EINVAL ? 0 : -1;
}

static int drop_capabilities(void)
{
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct none[2] = { 0 };

        TRY(empty_bounding_set());
        return (int)syscall(SYS_capset, &header, none);
}

bool can_shut_out_abstract_sockets(void)
{
        enum {
                ASK_VERSION = 1,
                FIRST_VERSION_WITH_SCOPES = 6,
        };

        return syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION) >= FIRST_VERSION_WITH_SCOPES;
}

/* The host's network includes its abstract sockets, such as a desktop's, which no mount hides. */
static int shut_out_abstract_sockets(void)
{
        enum {
                SCOPE_ABSTRACT_UNIX_SOCKET = 1,
        };
        const struct {
                uint64_t files, network, scopes;
        } rules = { .scopes = SCOPE_ABSTRACT_UNIX_SOCKET };

        if (!can_shut_out_abstract_sockets())
                return 0;
        scoped_fd int ruleset = (int)syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);
        return ruleset < 0 ? -1 : (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}

int give_up_privileges(bool host_network, cloche_error *error)
{
        if (drop_capabilities() < 0)
                return fail_errno(error, "cannot give up privileges");
        if (host_network && shut_out_abstract_sockets() < 0)
                return fail_errno(error, "cannot shut out the host's abstract sockets");
        return 0;
}

/* Global, because the filter belongs to the whole process too. */
static uint64_t password;

uint64_t supervisor_password(void)
{
        return password;
}

int install_filter(const struct broker_order *order, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };

        if (broker_is_needed(order->sets))
                return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0
                               ? fail_errno(error, "cannot give up privileges")
                               : broker_compile(order, error);
        if (getrandom(&password, sizeof password, 0) < 0)
                return fail_errno(error, "cannot install the seccomp filter");
        struct rulebook book = rulebook_for(&arena, order);
        filter_program filter = filter_compile(&arena, &book.rules, password);
        TRY(arena_check(&arena, 0, error));
        return filter_install(&filter, false) < 0 ? fail_errno(error, "cannot install the seccomp filter")
                                                  : 0;
}
