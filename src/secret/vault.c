#include "secret/vault.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
        /* A whole number of pages everywhere, and within the smallest usual limit on locked memory. */
        BLOCK_UNIT = 64 * 1024,
};

/* The start of a mapping. Both counts include this header. */
struct vault_block {
        struct vault_block *next;
        size_t used, size;
};

static struct vault_block *add_block(struct vault *vault, size_t room)
{
        struct vault_block *last = vault->blocks;
        size_t size = MAX(roundup(sizeof *last + room, BLOCK_UNIT), last ? 2 * last->size : 0);
        struct vault_block *block =
                mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (block == MAP_FAILED)
                return NULL;
        if (madvise(block, size, MADV_DONTDUMP) < 0) {
                munmap(block, size);
                return NULL;
        }
        /* Locking on fault leaves unused pages untouched. Above the limit the block stays unlocked. */
        mlock2(block, size, MLOCK_ONFAULT);
        *block = (struct vault_block){ .next = last, .used = sizeof *block, .size = size };
        vault->blocks = block;
        return block;
}

const char *vault_store(struct vault *vault, struct bytes value)
{
        struct vault_block *block = vault->blocks;

        if (!block || block->size - block->used <= value.size)
                block = add_block(vault, value.size + 1);
        if (!block)
                return NULL;

        char *copy = (char *)block + block->used;
        block->used += value.size + 1;
        return memcpy(copy, value.data, value.size);
}

void vault_release(struct vault *vault)
{
        while (vault->blocks) {
                struct vault_block block = *vault->blocks;

                explicit_bzero(vault->blocks, block.used);
                munmap(vault->blocks, block.size);
                vault->blocks = block.next;
        }
}
