/* A stream on its way from the scanner's findings to the sink. */
#include "redact/echo.h"
#include "redact/holding.h"
#include "redact/output.h"
#include "redact/scanner.h"

enum {
        /* Bounds the runs that wait, however much one call brings. */
        SLICE_SIZE = 1024 * 1024,
};

struct cloche_redactor {
        const struct matcher *matcher;
        struct matcher *owned;
        struct tracker tracker;
        struct output output;
        struct queue held; /* the stream from `passed` to `total` */
        uint64_t passed, total, redactions;
        bool in_run, closed, finished;
};

static void redactor_start(cloche_redactor *redactor, const struct matcher *matcher, uint64_t limit,
                           cloche_sink sink, void *context)
{
        *redactor = (cloche_redactor){ .matcher = matcher,
                                       .output = { .sink = sink, .context = context, .limit = limit } };
        if (matcher)
                tracker_start(&redactor->tracker, matcher);
}

static void redactor_release(cloche_redactor *redactor)
{
        tracker_release(&redactor->tracker);
        buffer_release(&redactor->output.gathered);
        buffer_release(&redactor->held.buffer);
        matcher_free(redactor->owned);
}

int redactor_create(const struct matcher *matcher, uint64_t limit, cloche_sink sink, void *context,
                    cloche_redactor **redactor, cloche_error *error)
{
        if (!sink)
                return fail(error, "cannot make a redactor without a sink");
        *redactor = malloc(sizeof **redactor);
        if (!*redactor)
                return fail_memory(error);
        redactor_start(*redactor, matcher, limit, sink, context);
        return 0;
}

int cloche_redactor_new(const cloche_secrets *secrets, uint64_t limit, cloche_sink sink, void *context,
                        cloche_redactor **redactor, cloche_error *error)
{
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;

        TRY(matcher_of((struct matcher_sources){ .bound = secrets }, &matcher, error));
        TRY(redactor_create(matcher, limit, sink, context, redactor, error));
        (*redactor)->owned = take(matcher);
        return 0;
}

void cloche_redactor_free(cloche_redactor *redactor)
{
        if (redactor)
                redactor_release(redactor);
        free(redactor);
}

/* Shows the stream up to `end`. It consists of what is held, followed by `fresh`. */
static int show(cloche_redactor *redactor, struct bytes fresh, uint64_t end, cloche_error *error)
{
        struct bytes held = queue_bytes(&redactor->held);
        uint64_t start = redactor->passed, fresh_start = redactor->total - fresh.size;

        end = MIN(end, redactor->output.limit);
        if (end <= start)
                return 0;
        redactor->passed = end;
        redactor->in_run = false;
        if (start < fresh_start) {
                held = (struct bytes){ held.data + held.size - (fresh_start - start),
                                       MIN(end, fresh_start) - start };
                TRY(output_add(&redactor->output, held, error));
                start += held.size;
        }
        if (start == end)
                return 0;
        return output_add(&redactor->output,
                          (struct bytes){ fresh.data + (start - fresh_start), end - start }, error);
}

static int hide(cloche_redactor *redactor, uint64_t end, cloche_error *error)
{
        bool marked = redactor->in_run || redactor->passed >= redactor->output.limit;

        if (end <= redactor->passed)
                return 0;
        redactor->passed = end;
        redactor->in_run = true;
        if (marked)
                return 0;
        redactor->redactions += redactor->output.size < redactor->output.limit;
        return output_add(&redactor->output, bytes_of(REDACTED), error);
}

static bool is_past_limit(const cloche_redactor *redactor)
{
        return redactor->output.cut || redactor->passed >= redactor->output.limit;
}

static int hold_the_rest(cloche_redactor *redactor, struct bytes fresh, cloche_error *error)
{
        size_t rest = is_past_limit(redactor) ? 0 : redactor->total - redactor->passed;
        size_t from_fresh = MIN(rest, fresh.size);

        queue_drop(&redactor->held, queue_bytes(&redactor->held).size - (rest - from_fresh));
        buffer_append(&redactor->held.buffer, fresh.data + fresh.size - from_fresh, from_fresh);
        return buffer_check(&redactor->held.buffer, error);
}

/* Passes on the stream before `settled`, where no further match can start. */
static int pass_on(cloche_redactor *redactor, struct bytes fresh, uint64_t settled, cloche_error *error)
{
        struct queue *runs = &redactor->tracker.runs;

        for (const struct run *run; (run = runs_first(runs)); queue_drop(runs, sizeof *run)) {
                if (run->start > MAX(settled, redactor->passed))
                        break;
                TRY(show(redactor, fresh, run->start, error));
                TRY(hide(redactor, run->end, error));
        }
        TRY(show(redactor, fresh, settled, error));
        TRY(output_flush(&redactor->output, error));
        return hold_the_rest(redactor, fresh, error);
}

static int filter(cloche_redactor *redactor, struct bytes text, bool last, cloche_error *error)
{
        redactor->total += text.size;
        if (is_past_limit(redactor))
                return 0;
        if (!redactor->matcher)
                return pass_on(redactor, text, redactor->total, error);
        TRY(scan(&redactor->matcher->sieve, &redactor->tracker, text, last, error));
        return pass_on(redactor, text, last ? redactor->total : held_from(&redactor->tracker), error);
}

/* After a failure the place in the stream is lost, and going on could show the rest of a secret. */
static int advance(cloche_redactor *redactor, struct bytes text, bool last, cloche_error *error)
{
        if (redactor->closed)
                return fail(error, "cannot redact a stream that has ended or failed; make a new redactor");
        redactor->closed = true;
        for (; text.size > SLICE_SIZE;
             text = (struct bytes){ text.data + SLICE_SIZE, text.size - SLICE_SIZE })
                TRY(filter(redactor, (struct bytes){ text.data, SLICE_SIZE }, false, error));
        TRY(filter(redactor, text, last, error));
        redactor->closed = last;
        return 0;
}

int cloche_redactor_write(cloche_redactor *redactor, const void *data, size_t size, cloche_error *error)
{
        return advance(redactor, (struct bytes){ size ? data : "", size }, false, error);
}

int cloche_redactor_finish(cloche_redactor *redactor, cloche_error *error)
{
        if (redactor->finished)
                return 0;
        TRY(advance(redactor, bytes_of(""), true, error));
        redactor->finished = true;
        return 0;
}

cloche_counts cloche_redactor_counts(const cloche_redactor *redactor)
{
        return (cloche_counts){
                .total_bytes = redactor->total,
                .retained_bytes = redactor->output.size,
                .redactions = redactor->redactions,
                .truncated = redactor->output.cut || redactor->total > redactor->output.limit,
        };
}

bool redactor_awaits_pause(const cloche_redactor *redactor, bool interactive)
{
        return !redactor->closed && queue_bytes(&redactor->held).size &&
               (redactor->tracker.echo.is_ahead ||
                release_after_pause(&redactor->tracker, interactive).end > redactor->passed);
}

int redactor_pause(cloche_redactor *redactor, bool interactive, cloche_error *error)
{
        if (!redactor_awaits_pause(redactor, interactive))
                return 0;
        if (redactor->tracker.echo.is_ahead)
                echo_catch_up(&redactor->tracker);
        struct release release = release_after_pause(&redactor->tracker, interactive);
        redactor->closed = true;
        if (release.hidden.start < release.hidden.end)
                runs_add(&redactor->tracker.runs, release.hidden);
        TRY(tracker_check(&redactor->tracker, error));
        TRY(pass_on(redactor, bytes_of(""), MAX(release.end, held_from(&redactor->tracker)), error));
        redactor->closed = false;
        return 0;
}

int cloche_redactor_timeout(const cloche_redactor *redactor)
{
        return redactor_awaits_pause(redactor, true) ? (int)(REDACTOR_PAUSE / MILLISECOND) : -1;
}

int cloche_redactor_pause(cloche_redactor *redactor, cloche_error *error)
{
        return redactor_pause(redactor, true, error);
}

int redact_text(const struct matcher *matcher, struct bytes text, struct buffer *output, cloche_error *error)
{
        if (!matcher || !sieve_suspects(&matcher->sieve, text)) {
                buffer_append(output, text.data, text.size);
                return buffer_check(output, error);
        }
        scoped(redactor_release) cloche_redactor redactor;

        redactor_start(&redactor, matcher, CLOCHE_NO_LIMIT, buffer_sink, output);
        return advance(&redactor, text, true, error);
}

int matcher_finds(const struct matcher *matcher, struct bytes text, bool *found, cloche_error *error)
{
        *found = false;
        if (!matcher || !sieve_suspects(&matcher->sieve, text))
                return 0;
        scoped(tracker_release) struct tracker tracker;

        tracker_start(&tracker, matcher);
        TRY(scan(&matcher->sieve, &tracker, text, true, error));
        *found = runs_first(&tracker.runs) != NULL;
        return 0;
}

int matcher_finds_named(const struct matcher *matcher, const char *name, struct bytes value, bool *found,
                        cloche_error *error)
{
        scoped_buffer struct buffer entry = { 0 };

        *found = false;
        if (!matcher || !matcher->entrances[VIEW_NAMED].patterns.count)
                return 0;
        buffer_format(&entry, "%s=", name);
        buffer_append(&entry, value.data, value.size);
        TRY(buffer_check(&entry, error));

        scoped(tracker_release) struct tracker tracker;
        tracker_start(&tracker, matcher);
        for (enum view view = 0; view < VIEW_COUNT; view++)
                if (view != VIEW_NAMED)
                        tracker.automata[view].entrance = NULL;
        TRY(scan(&matcher->sieve, &tracker, buffer_bytes(&entry), true, error));

        const struct run *run = runs_last(&tracker.runs);
        *found = run && run->start == entry.size - value.size;
        return 0;
}
