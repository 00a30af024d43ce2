#include "relay/decoder.h"

#include <brotli/decode.h>
#include <strings.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/scoped.h"

enum {
        GZIP_OR_ZLIB = MAX_WBITS + 32,
        /* 8 MiB, the most that RFC 9659 allows. */
        ZSTD_WINDOW_BITS = 23,
};

struct decoder {
        BrotliDecoderState *brotli;
        ZSTD_DCtx *zstd;
        z_stream zlib; /* if it has neither of those */
        bool is_midway;
};

struct decoder *decoder_new(const char *coding)
{
        scoped_free struct decoder *decoder = calloc(1, sizeof *decoder);
        bool ready = false;

        if (!decoder)
                return NULL;
        if (strcasecmp(coding, "br") == 0)
                ready = (decoder->brotli = BrotliDecoderCreateInstance(NULL, NULL, NULL));
        else if (strcasecmp(coding, "zstd") == 0)
                ready = (decoder->zstd = ZSTD_createDCtx());
        else if (!strcasecmp(coding, "gzip") || !strcasecmp(coding, "x-gzip") ||
                 !strcasecmp(coding, "deflate"))
                ready = inflateInit2(&decoder->zlib, GZIP_OR_ZLIB) == Z_OK;
        if (decoder->zstd)
                ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS);
        return ready ? take(decoder) : NULL;
}

void decoder_free(struct decoder *decoder)
{
        if (!decoder)
                return;
        if (decoder->brotli)
                BrotliDecoderDestroyInstance(decoder->brotli);
        else if (decoder->zstd)
                ZSTD_freeDCtx(decoder->zstd);
        else
                inflateEnd(&decoder->zlib);
        free(decoder);
}

static long run_brotli(struct decoder *decoder, struct bytes *input, uint8_t *room, size_t size)
{
        const uint8_t *next = (const uint8_t *)input->data;
        size_t left = size;
        BrotliDecoderResult result =
                BrotliDecoderDecompressStream(decoder->brotli, &input->size, &next, &left, &room, NULL);

        input->data = (const char *)next;
        decoder->is_midway = result != BROTLI_DECODER_RESULT_SUCCESS;
        return result == BROTLI_DECODER_RESULT_ERROR || (!decoder->is_midway && input->size)
                       ? -1
                       : (long)(size - left);
}

static long run_zstd(struct decoder *decoder, struct bytes *input, ZSTD_outBuffer output)
{
        ZSTD_inBuffer source = { input->data, input->size, 0 };
        size_t result = ZSTD_decompressStream(decoder->zstd, &output, &source);

        *input = (struct bytes){ input->data + source.pos, input->size - source.pos };
        decoder->is_midway = result != 0;
        return ZSTD_isError(result) ? -1 : (long)output.pos;
}

static long run_zlib(struct decoder *decoder, struct bytes *input, uint8_t *room, size_t size)
{
        z_stream *zlib = &decoder->zlib;

        zlib->next_in = (const uint8_t *)input->data;
        zlib->avail_in = (unsigned)input->size;
        zlib->next_out = room;
        zlib->avail_out = (unsigned)size;
        int result = inflate(zlib, Z_SYNC_FLUSH);
        *input = (struct bytes){ (const char *)zlib->next_in, zlib->avail_in };
        decoder->is_midway = result != Z_STREAM_END;
        /* Another member may follow. */
        if (result == Z_STREAM_END)
                result = inflateReset(zlib);
        return result == Z_OK || result == Z_BUF_ERROR ? (long)(size - zlib->avail_out) : -1;
}

long decoder_run(struct decoder *decoder, struct bytes *input, char *room, size_t size)
{
        if (!input->size && !decoder->is_midway)
                return 0;
        return decoder->brotli ? run_brotli(decoder, input, (uint8_t *)room, size)
               : decoder->zstd ? run_zstd(decoder, input, (ZSTD_outBuffer){ room, size, 0 })
                               : run_zlib(decoder, input, (uint8_t *)room, size);
}

bool decoder_is_whole(const struct decoder *decoder)
{
        return !decoder->is_midway;
}
