#include "plan/git/objects.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/view/guards.h"

#define OBJECT_LIMIT MIB
#define PACK_INDEX_SIGNATURE "\377tOc\0\0\0\2"
#define IS_LARGE_OFFSET UINT32_C(0x80000000)

enum {
        LONGEST_CHAIN = 64, /* of deltas; git's default is 50 */
        MAXIMUM_PACKS = 1000,
        PIECE_SIZE = 4096,

        /* In a pack's index, the counts of the objects up to each first byte come first. Then come all
         * hashes, all checksums, all offsets, and the offsets that need 8 bytes. */
        COUNTS_START = 8,
        NUMBER_SIZE = 4,
        HASHES_START = COUNTS_START + 256 * NUMBER_SIZE,

        TYPE_BLOB = 3,
        TYPE_DELTA_BY_OFFSET = 6,
        TYPE_DELTA_BY_HASH = 7,
        MORE_BYTES = 0x80,
        LONGEST_NUMBER = 10,

        DELTA_COPIES = 0x80,
        DELTA_USUAL_SIZE = 0x10000,
};

struct pack {
        int index, data;
        size_t hash_size;
};

static void pack_release(struct pack *pack)
{
        close_fd(&pack->index);
        close_fd(&pack->data);
}

static int open_stored(const struct git_index *index, const char *path)
{
        scoped_fd int found = open_canonical(AT_FDCWD, path);
        struct stat status;

        if (found < 0 || fstat(found, &status) < 0 || !S_ISREG(status.st_mode) ||
            !may_copy_out(false, status.st_uid, index->owner))
                return -1;
        return open(descriptor_path(found).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool read_at(int file, uint64_t offset, void *data, size_t size)
{
        return pread(file, data, size, (off_t)offset) == (ssize_t)size;
}

static bool inflate_at(int file, uint64_t offset, struct buffer *content)
{
        scoped(inflateEnd) z_stream stream = { 0 };
        unsigned char piece[PIECE_SIZE];
        int state = inflateInit(&stream);

        while (state == Z_OK && content->size <= OBJECT_LIMIT && stream.total_in <= 2 * OBJECT_LIMIT) {
                const ssize_t size = pread(file, piece, sizeof piece, (off_t)(offset + stream.total_in));

                if (size <= 0 || !(stream.next_out = (unsigned char *)buffer_reserve(content, PIECE_SIZE)))
                        return false;
                stream.next_in = piece;
                stream.avail_in = (unsigned)size;
                stream.avail_out = PIECE_SIZE;
                state = inflate(&stream, Z_NO_FLUSH);
                buffer_commit(content, PIECE_SIZE - stream.avail_out);
        }
        return state == Z_STREAM_END;
}

/* 0 past the end of the file. */
static uint32_t read_number(int file, uint64_t offset)
{
        unsigned char bytes[NUMBER_SIZE];

        return read_at(file, offset, bytes, sizeof bytes) ? number_at(bytes) : 0;
}

static uint64_t offset_of_entry(const struct pack *pack, uint64_t count, uint64_t position)
{
        const uint64_t offsets = HASHES_START + count * (pack->hash_size + NUMBER_SIZE);
        const uint32_t offset = read_number(pack->index, offsets + position * NUMBER_SIZE);
        const uint64_t large = offsets + (count + 2 * (uint64_t)(offset & ~IS_LARGE_OFFSET)) * NUMBER_SIZE;

        if (!(offset & IS_LARGE_OFFSET))
                return offset;
        return (uint64_t)read_number(pack->index, large) << 32 |
               read_number(pack->index, large + NUMBER_SIZE);
}

/* The object's offset, or 0. */
static uint64_t find_in_pack(const struct pack *pack, const unsigned char *hash)
{
        const uint64_t count = read_number(pack->index, HASHES_START - NUMBER_SIZE);
        unsigned char found[GIT_HASH_LIMIT];

        if (!read_at(pack->index, 0, found, COUNTS_START) ||
            memcmp(found, PACK_INDEX_SIGNATURE, COUNTS_START) != 0)
                return 0;
        for (uint64_t low = 0, high = count; low < high;) {
                const uint64_t middle = low + (high - low) / 2;

                if (!read_at(pack->index, HASHES_START + middle * pack->hash_size, found, pack->hash_size))
                        return 0;

                const int order = memcmp(found, hash, pack->hash_size);
                if (!order)
                        return offset_of_entry(pack, count, middle);
                if (order < 0)
                        low = middle + 1;
                else
                        high = middle;
        }
        return 0;
}

/* 0 at the end. */
static unsigned take_byte(struct bytes *rest)
{
        if (!rest->size)
                return 0;
        rest->size--;
        return (unsigned char)*rest->data++;
}

static void skip_number(struct bytes *rest)
{
        while (take_byte(rest) & MORE_BYTES)
                continue;
}

/* Each bit of `present` says whether that byte of the number is stored. */
static size_t take_sparse_number(struct bytes *rest, unsigned present)
{
        size_t number = 0;

        for (unsigned shift = 0; present; present >>= 1, shift += 8)
                number |= present & 1 ? (size_t)take_byte(rest) << shift : 0;
        return number;
}

static uint64_t take_distance(struct bytes *rest)
{
        unsigned byte = take_byte(rest);
        uint64_t distance = byte & ~MORE_BYTES;

        while (byte & MORE_BYTES) {
                byte = take_byte(rest);
                distance = (distance + 1) << 7 | (byte & ~MORE_BYTES);
        }
        return distance;
}

/* After two sizes, each instruction copies from the base or brings its own bytes. */
static bool apply_delta(struct bytes delta, struct bytes base, struct buffer *content)
{
        skip_number(&delta);
        skip_number(&delta);
        while (delta.size && content->size <= OBJECT_LIMIT) {
                const unsigned instruction = take_byte(&delta);

                if (instruction & DELTA_COPIES) {
                        const size_t start = take_sparse_number(&delta, instruction & 0xf);
                        const size_t size =
                                take_sparse_number(&delta, instruction >> 4 & 7) ?: DELTA_USUAL_SIZE;

                        if (start > base.size || size > base.size - start)
                                return false;
                        buffer_append(content, base.data + start, size);
                } else if (instruction <= delta.size) {
                        buffer_append(content, delta.data, instruction);
                        delta = (struct bytes){ delta.data + instruction, delta.size - instruction };
                } else {
                        return false;
                }
        }
        return !delta.size && !content->exhausted;
}

static bool read_packed(const struct pack *pack, uint64_t offset, int depth, struct buffer *content)
{
        char header[LONGEST_NUMBER + GIT_HASH_LIMIT] = { 0 };
        struct bytes rest = { header, sizeof header };
        scoped_buffer struct buffer base = { 0 }, delta = { 0 };
        uint64_t base_offset = 0;

        if (!offset || depth > LONGEST_CHAIN || pread(pack->data, header, sizeof header, (off_t)offset) <= 0)
                return false;

        const int type = (unsigned char)*header >> 4 & 7;
        skip_number(&rest);
        if (type == TYPE_BLOB)
                return inflate_at(pack->data, offset + (size_t)(rest.data - header), content);
        if (type == TYPE_DELTA_BY_OFFSET) {
                base_offset = offset - take_distance(&rest);
        } else if (type == TYPE_DELTA_BY_HASH && rest.size >= pack->hash_size) {
                base_offset = find_in_pack(pack, (const unsigned char *)rest.data);
                rest.data += pack->hash_size;
        }
        return read_packed(pack, base_offset, depth + 1, &base) &&
               inflate_at(pack->data, offset + (size_t)(rest.data - header), &delta) &&
               apply_delta(buffer_bytes(&delta), buffer_bytes(&base), content);
}

static bool read_from_packs(struct arena *arena, const struct git_index *index, const unsigned char *hash,
                            struct buffer *content)
{
        const char *folder = path_join(arena, index->repository, "objects/pack");
        scoped_dir DIR *listing = opendir(folder);
        int packs = 0;

        for (struct dirent *entry;
             listing && packs < MAXIMUM_PACKS && (entry = next_entry(arena, listing));) {
                if (!ends_with(entry->d_name, ".idx"))
                        continue;

                const char *path = path_join(arena, folder, entry->d_name);
                scoped(pack_release) struct pack pack = { open_stored(index, path), -1, index->hash_size };
                const uint64_t offset = find_in_pack(&pack, hash);

                packs++;
                if (!offset)
                        continue;
                pack.data = open_stored(
                        index, arena_format(arena, "%.*s.pack", (int)(strlen(path) - strlen(".idx")), path));
                return read_packed(&pack, offset, 0, content);
        }
        return false;
}

bool git_object_read(struct arena *arena, const struct git_index *index, const unsigned char *hash,
                     struct buffer *content)
{
        char name[2 * GIT_HASH_LIMIT + 1];

        text_hex(hash, index->hash_size, name);

        scoped_fd int loose = open_stored(
                index, arena_format(arena, "%s/objects/%.2s/%s", index->repository, name, name + 2));
        if (loose < 0)
                return read_from_packs(arena, index, hash, content);
        if (!inflate_at(loose, 0, content))
                return false;

        /* Its type and size come first. */
        const char *end = memchr(content->data, '\0', content->size);
        if (end)
                buffer_drop(content, (size_t)(end + 1 - content->data));
        return end;
}
