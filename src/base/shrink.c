#include "base/shrink.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>

/* The first object is the program. */
static int unmap_code(struct dl_phdr_info *program, size_t size, void *context)
{
        (void)size;
        (void)context;
        for (const ElfW(Phdr) *part = program->dlpi_phdr; part < program->dlpi_phdr + program->dlpi_phnum;
             part++)
                if (part->p_type == PT_LOAD && !(part->p_flags & PF_W))
                        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
                        madvise((void *)(program->dlpi_addr + part->p_vaddr), part->p_memsz, MADV_DONTNEED);
        return 1;
}

uint64_t shrink_when_due(uint64_t *rest)
{
        if (*rest > clock_now())
                return *rest;
        malloc_trim(0);
        dl_iterate_phdr(unmap_code, NULL);
        return *rest = NEVER;
}
