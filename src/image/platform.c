#include "image/platform.h"

#include <elf.h>
#include <fcntl.h>

#include "image/root.h"
#include "store/store.h"

#ifdef __aarch64__
#define HOST_MACHINE EM_AARCH64
#else
#define HOST_MACHINE EM_X86_64
#endif

static const char *variant_of(const json_t *platform)
{
        return entry_text(platform, "variant") ?: "";
}

/* Each level of x86-64 is told by the newest instructions that it adds. */
static bool processor_has(const char *variant)
{
#ifdef __x86_64__
        if (same(variant, "v2"))
                return __builtin_cpu_supports("sse4.2");
        if (same(variant, "v3"))
                return __builtin_cpu_supports("avx2");
        if (same(variant, "v4"))
                return __builtin_cpu_supports("avx512vl");
#endif
        return variant != NULL;
}

bool platform_fits(const json_t *platform)
{
        const char *architecture = entry_text(platform, "architecture") ?: "",
                   *system = entry_text(platform, "os") ?: "";

        return (!*architecture || same(architecture, HOST_ARCHITECTURE)) &&
               (!*system || same(system, "linux")) && processor_has(variant_of(platform));
}

bool platform_is_plainer(const json_t *first, const json_t *second)
{
        return strverscmp(variant_of(first), variant_of(second)) < 0;
}

const char *platform_name(struct arena *arena, const json_t *platform)
{
        const char *variant = variant_of(platform);

        return arena_format(arena, "%.40s/%.40s%s%.40s", entry_text(platform, "os") ?: "linux",
                            entry_text(platform, "architecture") ?: HOST_ARCHITECTURE, *variant ? "/" : "",
                            variant);
}

int platform_check_root(int root, cloche_error *error)
{
        scoped_fd int shell = root_open(root, "/bin/sh", O_RDONLY);
        Elf64_Ehdr header;

        if (shell < 0 || read(shell, &header, sizeof header) != sizeof header ||
            memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine == HOST_MACHINE)
                return 0;
        return fail(error, "its /bin/sh is made for another processor; get one for linux/" HOST_ARCHITECTURE);
}
