/* redact-library TEXT SIZE WRITE_SIZE SECRET...
 *
 * Prints the median seconds that Cloche and Hyperscan take to set up and to scan the first SIZE bytes of
 * TEXT, and the nanoseconds that matcher_finds takes on a short string. */
#include <hs.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "redact/matcher.h"

enum {
        RUNS = 5,
        SHORT_STRING = 40,
};

struct work {
        struct bytes text;
        size_t write_size;
        LIST(struct bytes) secrets;
        string_list patterns;
        LIST(size_t) sizes;
};

static void require(bool done)
{
        if (!done)
                abort();
}

static int discard(void *context, const void *data, size_t size)
{
        (void)context, (void)data, (void)size;
        return 0;
}

static void run_cloche(const struct work *work)
{
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        cloche_error error;

        require(!matcher_create(work->secrets.items, work->secrets.count, &matcher, &error));
        require(!redactor_create(matcher, CLOCHE_NO_LIMIT, discard, NULL, &redactor, &error));
        for (size_t at = 0; at < work->text.size; at += work->write_size)
                require(!cloche_redactor_write(redactor, work->text.data + at,
                                               MIN(work->write_size, work->text.size - at), &error));
        require(!cloche_redactor_finish(redactor, &error));
}

static void run_hyperscan(const struct work *work)
{
        hs_database_t *database;
        hs_compile_error_t *problem;
        hs_scratch_t *scratch = NULL;
        hs_stream_t *stream;

        require(!hs_compile_lit_multi(work->patterns.items, NULL, NULL, work->sizes.items,
                                      (unsigned)work->sizes.count, HS_MODE_STREAM, NULL, &database,
                                      &problem));
        require(!hs_alloc_scratch(database, &scratch) && !hs_open_stream(database, 0, &stream));
        for (size_t at = 0; at < work->text.size; at += work->write_size)
                require(!hs_scan_stream(stream, work->text.data + at,
                                        (unsigned)MIN(work->write_size, work->text.size - at), 0, scratch,
                                        NULL, NULL));
        hs_close_stream(stream, scratch, NULL, NULL);
        hs_free_scratch(scratch);
        hs_free_database(database);
}

static int compare(const void *a, const void *b)
{
        return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_seconds(void (*run)(const struct work *), const struct work *work)
{
        double seconds[RUNS];

        for (size_t i = 0; i < RUNS; i++) {
                uint64_t start = clock_now();

                run(work);
                seconds[i] = (double)(clock_now() - start) / SECOND;
        }
        qsort(seconds, RUNS, sizeof *seconds, compare);
        return seconds[RUNS / 2];
}

static double short_string_nanoseconds(const struct matcher *matcher, struct bytes text)
{
        uint64_t start = clock_now();
        size_t count = MIN(text.size, MIB) / SHORT_STRING;
        cloche_error error;
        bool found;

        for (size_t i = 0; i < count; i++)
                require(!matcher_finds(matcher, (struct bytes){ text.data + i * SHORT_STRING, SHORT_STRING },
                                       &found, &error));
        return (double)(clock_now() - start) / (double)count;
}

int main(int count, char **arguments)
{
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        scoped(arena_release) struct arena arena = { 0 };
        scoped_buffer struct buffer text = { 0 };
        struct work work = { 0 };
        cloche_error error;

        require(count > 4 && !read_file(arguments[1], 1024 * MIB, &text, &error));
        work.text = (struct bytes){ text.data, MIN(text.size, strtoul(arguments[2], NULL, 10)) };
        work.write_size = strtoul(arguments[3], NULL, 10);
        for (int i = 4; i < count; i++)
                list_add(&arena, &work.secrets, bytes_of(arguments[i]));
        require(!matcher_create(work.secrets.items, work.secrets.count, &matcher, &error));
        for (enum view view = VIEW_VISIBLE; view <= VIEW_UNWRAPPED; view++)
                for (size_t i = 0; i < matcher->entrances[view].patterns.count; i++) {
                        struct pattern pattern = matcher->entrances[view].patterns.items[i];
                        char room[LONGEST_PATTERN + 1];

                        pattern_write(&pattern, matcher->entrances[view].patterns.parts, room,
                                      LONGEST_PATTERN);
                        list_add(&arena, &work.patterns,
                                 arena_copy(&arena, (struct bytes){ room, pattern.size }));
                        list_add(&arena, &work.sizes, pattern.size);
                }
        printf("%.9f ", median_seconds(run_cloche, &work));
        printf("%.9f ", median_seconds(run_hyperscan, &work));
        printf("%.1f\n", short_string_nanoseconds(matcher, work.text));
        return 0;
}
