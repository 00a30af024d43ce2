#include "cli/cli.h"

#include "base/json.h"
#include "cli/pager.h"

#define USAGE "diff NAME [PATH...] | apply NAME [PATH...] | ls | rm NAME..."

static unsigned flags_of(const struct invocation *invocation)
{
        bool is_terminal = isatty(STDOUT_FILENO);
        bool has_colour = is_terminal && !*(getenv("NO_COLOR") ?: "") && !same(getenv("TERM") ?: "", "dumb");

        return (invocation_value(invocation, "stat") ? CLOCHE_STAGE_STAT : 0) |
               (invocation_value(invocation, "json") ? CLOCHE_STAGE_JSON : 0) |
               (is_terminal ? CLOCHE_STAGE_TERMINAL : 0) | (has_colour ? CLOCHE_STAGE_COLOUR : 0);
}

static int diff(const struct invocation *invocation, const char *const *words, cloche_error *error)
{
        unsigned flags = flags_of(invocation);
        scoped(pager_close) struct pager pager = { .is_wanted = flags & CLOCHE_STAGE_TERMINAL &&
                                                                !(flags & CLOCHE_STAGE_JSON) };

        int result = cloche_stage_diff(words[0], words + 1, flags, pager_sink, &pager, error);
        /* The user has left the pager. */
        return result < 0 && pager.pipe && error->number == EPIPE ? 0 : result;
}

static const char *format_age(struct arena *arena, long long seconds)
{
        if (seconds < 120)
                return arena_format(arena, "%lld s", seconds);
        if (seconds < 2 * 3600)
                return arena_format(arena, "%lld min", seconds / 60);
        return seconds < 48 * 3600 ? arena_format(arena, "%lld h", seconds / 3600)
                                   : arena_format(arena, "%lld days", seconds / (24 * 3600));
}

static const char *text_of(const json_t *stage, const char *key)
{
        return json_string_value(json_object_get(stage, key));
}

static void add_row(struct arena *arena, struct buffer *table, int width, const json_t *stage)
{
        bool is_in_use = json_is_true(json_object_get(stage, "in_use"));
        char workspace[1024], size[16];

        buffer_format(table, "\n%-*s  ", width, text_of(stage, "name"));
        if (text_of(stage, "error")) {
                buffer_format(table, "(%s)", text_of(stage, "error"));
                return;
        }
        text_printable(bytes_of(text_of(stage, "workspace")), workspace, sizeof workspace);
        buffer_format(table, "%8s  %10s  %s%s",
                      format_age(arena, json_integer_value(json_object_get(stage, "age"))),
                      format_size((uint64_t)json_integer_value(json_object_get(stage, "size")), size),
                      workspace,
                      is_in_use                                           ? "  (in use)"
                      : json_is_true(json_object_get(stage, "unscanned")) ? "  (unscanned)"
                                                                          : "");
}

static int list(const struct invocation *invocation, cloche_error *error)
{
        scoped_free char *json = NULL;
        scoped_json json_t *stages = NULL;
        scoped_buffer struct buffer table = { 0 };
        int width = (int)strlen("NAME");
        json_t *stage;
        size_t index;

        TRY(cloche_stage_list(&json, error));
        if (invocation_value(invocation, "json"))
                return print_line(json, error);
        TRY(json_parse(bytes_of(json), "the list of stages", 0, &stages, error));
        json_array_foreach (stages, index, stage)
                if ((int)strlen(text_of(stage, "name")) > width)
                        width = (int)strlen(text_of(stage, "name"));
        buffer_format(&table, "%-*s  %8s  %10s  WORKSPACE", width, "NAME", "AGE", "SIZE");
        json_array_foreach (stages, index, stage)
                add_row(invocation->arena, &table, width, stage);
        TRY(buffer_check(&table, error));
        return print_line(table.data, error);
}

static int remove_each(const char *const *names, cloche_error *error)
{
        for (; *names; names++)
                TRY(cloche_stage_remove(*names, error));
        return 0;
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        const char *const *words = invocation->operands.items;
        size_t count = invocation->operands.count;

        if (count >= 2 && same(words[0], "diff"))
                return diff(invocation, words + 1, error);
        /* A user who adds --stat to apply expects a preview, so it is refused and not ignored. */
        if (invocation_value(invocation, "stat"))
                return fail(error, "stage: --stat belongs to `stage diff NAME`");
        if (count >= 2 && same(words[0], "apply"))
                return cloche_stage_apply(words[1], words + 2, flags_of(invocation), pager_sink,
                                          &(struct pager){ 0 }, error);
        if (count == 1 && same(words[0], "ls"))
                return list(invocation, error);
        if (count >= 2 && same(words[0], "rm"))
                return remove_each(words + 1, error);
        return fail(error, "stage: expected " USAGE);
}

static const cloche_option options[] = {
        { .name = "stat", .help = "count each file's changed lines, in place of the patch" },
        { .name = "json", .help = "print JSON" },
        { 0 },
};

const struct cli_command command_stage = {
        .name = "stage",
        .usage = USAGE,
        .summary = "review, apply, list and discard what workers wrote with --stage",
        .options = options,
        .run = run,
};
