#include "stage/inflate.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/error.h"
#include "base/scoped.h"

enum {
        PACK_HEADER_SIZE = 12,
        DELTA_BY_OFFSET = 6,
        DELTA_BY_NAME = 7,
        MORE_BYTES = 0x80,
        SHA1_SIZE = 20,
};

bool is_git_storage(const char *path)
{
        const char *objects = strstr(path, "objects/");

        return objects &&
               (fnmatch("*objects/[0-9a-f][0-9a-f]/*", objects, 0) == 0 || ends_with(objects, ".pack"));
}

static void skip(struct bytes *rest, size_t size)
{
        size = MIN(size, rest->size);
        *rest = (struct bytes){ rest->data + size, rest->size - size };
}

/* Takes one stream off the front, or everything if that is none. */
static int feed_stream(z_stream *stream, struct bytes *rest, cloche_redactor *redactor, cloche_error *error)
{
        unsigned char piece[16 * 1024];
        int state = inflateReset(stream), result = 0;

        while (state == Z_OK && result == 0) {
                stream->next_in = (const unsigned char *)rest->data;
                stream->avail_in = (unsigned)MIN(rest->size, UINT_MAX);
                stream->next_out = piece;
                stream->avail_out = sizeof piece;
                state = inflate(stream, Z_NO_FLUSH);
                skip(rest, (size_t)((const char *)stream->next_in - rest->data));
                result = cloche_redactor_write(redactor, piece, sizeof piece - stream->avail_out, error);
        }
        explicit_bzero(piece, sizeof piece);
        if (state != Z_STREAM_END)
                skip(rest, rest->size);
        return state == Z_MEM_ERROR ? fail_memory(error) : result;
}

static void skip_number(struct bytes *rest)
{
        while (rest->size && *rest->data & MORE_BYTES)
                skip(rest, 1);
        skip(rest, 1);
}

/* Each object of a pack starts with its type and size, and a delta then names its base. */
static void skip_object_header(struct bytes *rest)
{
        int type = (unsigned char)*rest->data >> 4 & 7;

        skip_number(rest);
        if (type == DELTA_BY_OFFSET)
                skip_number(rest);
        else if (type == DELTA_BY_NAME)
                skip(rest, SHA1_SIZE);
}

int feed_git_storage(struct bytes content, cloche_redactor *redactor, cloche_error *error)
{
        scoped(inflateEnd) z_stream stream = { 0 };

        if (inflateInit(&stream) != Z_OK)
                return fail_memory(error);
        if (content.size < PACK_HEADER_SIZE || memcmp(content.data, "PACK", 4) != 0)
                return feed_stream(&stream, &content, redactor, error);
        for (skip(&content, PACK_HEADER_SIZE); content.size;) {
                skip_object_header(&content);
                TRY(feed_stream(&stream, &content, redactor, error));
        }
        return 0;
}
