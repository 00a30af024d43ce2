/* When git is to store an object that one of its packs has already, it sets that pack's time instead, against
 * a concurrent `git gc`. In a layer that would copy the whole pack, which may be most of the repository. */
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/scoped.h"
#include "broker/call.h"

static verdict spare_pack(struct call *call)
{
        char path[PATH_MAX];
        struct statfs system;

        if (call_read_path(call, call->arguments[1], path) < 0 ||
            fnmatch("*objects/pack/*.pack", path, 0) != 0)
                return VERDICT_PASS;
        scoped_fd int pack = call_resolve(call, (int)call->arguments[0], path, 0);
        return pack >= 0 && fstatfs(pack, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC
                       ? 0
                       : VERDICT_PASS;
}

/* Without times, the call means "now". */
static const struct call_rule rules[] = {
        { SYS_utimensat,
          { IS_INT(2, 0), { .argument = 2, .upper_half = true, .mask = UINT32_MAX }, IS_INT(3, 0) },
          .handler = spare_pack },
};

const struct rule_set packs_in_layers = { .rules = rules, .count = COUNT(rules) };
