/* Git rebuilds the caches that an index may have, so none is written. */
#include "review/apply.h"

#include <arpa/inet.h>
#include <nettle/sha1.h>
#include <sys/param.h>

enum {
        MODE_OFFSET = 24,
        EXTENDED = 0x4000,
        LONGEST_STATED_NAME = 0xfff,
        ALIGNMENT = 8,
};

static void append_number(struct buffer *output, uint32_t number, size_t size)
{
        uint32_t stored = htonl(number);

        buffer_append(output, (const char *)&stored + sizeof stored - size, size);
}

static void append_entry(struct buffer *output, const struct git_entry *entry)
{
        size_t start = output->size, length = strlen(entry->name);
        uint32_t extended = (entry->flags & (GIT_ENTRY_INTENDED | GIT_ENTRY_SKIPPED)) >> 16;
        uint32_t flags = (entry->flags & (GIT_ENTRY_SIDE | GIT_ENTRY_ASSUMED)) | (extended ? EXTENDED : 0);

        buffer_append(output, entry->status, MODE_OFFSET);
        append_number(output, entry->mode, 4);
        buffer_append(output, entry->status + MODE_OFFSET + 4, GIT_STATUS_SIZE - MODE_OFFSET - 4);
        buffer_append(output, entry->hash, SHA1_DIGEST_SIZE);
        append_number(output, flags | (uint32_t)MIN(length, LONGEST_STATED_NAME), 2);
        if (extended)
                append_number(output, extended, 2);
        buffer_append(output, entry->name, length);
        buffer_append(output, (char[ALIGNMENT]){ 0 }, ALIGNMENT - (output->size - start) % ALIGNMENT);
}

void format_index(const git_entry_list *entries, struct buffer *output)
{
        uint8_t checksum[SHA1_DIGEST_SIZE];
        bool is_extended = false, is_sparse = false;
        struct sha1_ctx state;

        list_each (entry, entries) {
                is_extended |= !!(entry->flags & (GIT_ENTRY_INTENDED | GIT_ENTRY_SKIPPED));
                is_sparse |= entry->mode == S_IFDIR;
        }
        buffer_append(output, "DIRC", 4);
        append_number(output, is_extended ? 3 : 2, 4);
        append_number(output, (uint32_t)entries->count, 4);
        list_each (entry, entries)
                append_entry(output, entry);
        if (is_sparse)
                buffer_append(output, "sdir\0\0\0\0", 8);
        sha1_init(&state);
        sha1_update(&state, output->size, (const uint8_t *)buffer_bytes(output).data);
        sha1_digest(&state, sizeof checksum, checksum);
        buffer_append(output, checksum, sizeof checksum);
}
