#include "batch/common.h"

int common_prepare(struct common *common, const cloche_secrets *secrets, cloche_error *error)
{
        if (!(common->launch.digests = digest_cache_new()) || !(common->launch.pool = cloche_pool_new()))
                return fail_memory(error);
        TRY(matcher_of((struct matcher_sources){ .bound = secrets }, &common->matcher, error));
        common->launch.matcher = common->matcher;
        common->launch.shared_secrets = true;
        common->secrets = secrets;
        return 0;
}

void common_release(struct common *common)
{
        cloche_pool_free(common->launch.pool);
        digest_cache_free(common->launch.digests);
        matcher_free(common->matcher);
}
