#include "review/patch.h"

#include <git2.h>
#include <sys/param.h>

#include "review/objects.h"
#include "stage/harmless.h"

enum {
        /* As in git. */
        BINARY_PROBE_SIZE = 8000,
        BASE85_LINE_SIZE = 52,
        CONTEXT_LINES = 3,
        SHORT_NAME_DIGITS = 7,
};

struct side {
        mode_t mode; /* git's; 0 for no file */
        struct bytes content;
};

struct patch {
        struct arena *arena;
        const char *path;
        struct output *output;
        struct tally *tally;
};

mode_t git_mode(mode_t mode)
{
        return S_ISLNK(mode)    ? S_IFLNK
               : !S_ISREG(mode) ? 0
               : mode & S_IXUSR ? S_IFREG | 0755
                                : S_IFREG | 0644;
}

bool is_too_large(const struct change *change)
{
        return change->has_other_content &&
               (change->upper.size > LARGEST_SHOWN || change->pair->lower.size > LARGEST_SHOWN);
}

bool has_patch(const struct change *change)
{
        mode_t old = git_mode(change->pair->lower.mode), new = git_mode(change->upper.mode);

        return (old || new) && (change->has_other_content || old != new) && !change->pair->leak &&
               !is_too_large(change);
}

static bool is_binary(struct bytes content)
{
        return memchr(content.data, '\0', MIN(content.size, BINARY_PROBE_SIZE));
}

static struct bytes without_line_end(const char *text, size_t size)
{
        return (struct bytes){ text, size - (size && text[size - 1] == '\n') };
}

static int on_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *context)
{
        const struct patch *patch = context;

        (void)delta;
        if (patch->output)
                output_bytes(patch->output, CYAN, "", without_line_end(hunk->header, hunk->header_len));
        return 0;
}

static int on_line(const git_diff_delta *delta, const git_diff_hunk *hunk, const git_diff_line *line,
                   void *context)
{
        const struct patch *patch = context;
        const char sign[] = { line->origin, '\0' };

        (void)delta, (void)hunk;
        patch->tally->added += *sign == '+';
        patch->tally->removed += *sign == '-';
        if (patch->output && strchr("+- ", *sign))
                output_bytes(patch->output,
                             *sign == '+'   ? GREEN
                             : *sign == '-' ? RED
                                            : NULL,
                             sign, without_line_end(line->content, line->content_len));
        else if (patch->output)
                output_line(patch->output, NULL, "\\ No newline at end of file");
        return 0;
}

static int compare_lines(struct patch *patch, struct bytes old, struct bytes new, cloche_error *error)
{
        git_diff_options options = {
                .version = GIT_DIFF_OPTIONS_VERSION,
                .flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC,
                .context_lines = CONTEXT_LINES,
        };

        if (git_diff_buffers(old.data, old.size, NULL, new.data, new.size, NULL, &options, NULL, NULL,
                             on_hunk, on_line, patch) < 0)
                return fail_as(error, CLOCHE_ERROR_SYSTEM, "cannot compare the lines of %s", patch->path);
        return 0;
}

/* A letter gives the number of bytes, and five digits stand for each four. */
static void print_base85_line(struct output *output, const unsigned char *data, size_t size)
{
        static const char digits[] =
                "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
        char line[1 + BASE85_LINE_SIZE / 4 * 5] = { digits[9 + size] };
        size_t used = 1;

        for (size_t at = 0; at < size; at += 4, used += 5) {
                uint32_t group = 0;

                for (size_t i = at; i < at + 4; i++)
                        group = group << 8 | (i < size ? data[i] : 0);
                for (size_t i = 5; i--; group /= 85)
                        line[used + i] = digits[group % 85];
        }
        output_bytes(output, NULL, "", (struct bytes){ line, used });
}

static int print_literal(struct output *output, struct bytes content, cloche_error *error)
{
        scoped_buffer struct buffer packed = { 0 };

        TRY(deflate_bytes(content, &packed, error));
        output_line(output, NULL, "literal %zu", content.size);
        for (size_t at = 0; at < packed.size; at += BASE85_LINE_SIZE)
                print_base85_line(output, (const unsigned char *)packed.data + at,
                                  MIN(BASE85_LINE_SIZE, packed.size - at));
        output_bytes(output, NULL, "", bytes_of(""));
        return 0;
}

static const char *object_name(struct arena *arena, struct side side)
{
        git_oid name = { 0 };

        if (side.mode && git_odb_hash(&name, side.content.data, side.content.size, GIT_OBJECT_BLOB) < 0)
                arena->exhausted = true;
        return arena_string(arena, git_oid_tostr_s(&name));
}

static void print_modes(const struct patch *patch, struct side old, struct side new)
{
        output_line(patch->output, BOLD, "diff --git %s %s", quoted_path(patch->arena, "a/", patch->path),
                    quoted_path(patch->arena, "b/", patch->path));
        if (!old.mode) {
                output_line(patch->output, BOLD, "new file mode %o", new.mode);
        } else if (!new.mode) {
                output_line(patch->output, BOLD, "deleted file mode %o", old.mode);
        } else if (old.mode != new.mode) {
                output_line(patch->output, BOLD, "old mode %o", old.mode);
                output_line(patch->output, BOLD, "new mode %o", new.mode);
        }
}

static int print_header(const struct patch *patch, struct side old, struct side new, bool binary,
                        cloche_error *error)
{
        const char *from = old.mode ? quoted_path(patch->arena, "a/", patch->path) : "/dev/null";
        const char *to = new.mode ? quoted_path(patch->arena, "b/", patch->path) : "/dev/null";
        bool is_for_eyes = patch->output->flags & (CLOCHE_STAGE_TERMINAL | CLOCHE_STAGE_COLOUR);
        int digits = binary && !is_for_eyes ? GIT_OID_HEXSZ : SHORT_NAME_DIGITS;

        output_line(patch->output, BOLD, "index %.*s..%.*s%s", digits, object_name(patch->arena, old), digits,
                    object_name(patch->arena, new),
                    old.mode == new.mode ? arena_format(patch->arena, " %o", new.mode) : "");
        if (binary && is_for_eyes) {
                output_line(patch->output, NULL, "Binary files %s and %s differ", from, to);
        } else if (binary) {
                output_line(patch->output, NULL, "GIT binary patch");
                TRY(print_literal(patch->output, new.content, error));
                TRY(print_literal(patch->output, old.content, error));
        } else if (old.content.size || new.content.size) {
                /* The tab tells where a name with spaces ends. */
                output_line(patch->output, BOLD, "--- %s%s", from, strchr(from, ' ') ? "\t" : "");
                output_line(patch->output, BOLD, "+++ %s%s", to, strchr(to, ' ') ? "\t" : "");
        }
        return 0;
}

static int patch_sides(struct patch *patch, struct side old, struct side new, cloche_error *error)
{
        bool binary = is_binary(old.content) || is_binary(new.content);

        patch->tally->is_binary |= binary;
        if (patch->output) {
                print_modes(patch, old, new);
                TRY(print_header(patch, old, new, binary, error));
        }
        return binary ? 0 : compare_lines(patch, old.content, new.content, error);
}

static int read_side(struct tree *tree, const char *path, struct buffer *content, struct side *side,
                     cloche_error *error)
{
        const char *text = "";

        if (S_ISREG(side->mode))
                TRY(tree_read(tree, path, LARGEST_SHOWN, content, error));
        else if (side->mode && tree_read_link(tree, path, &text) < 0)
                return tree_fail(tree, path, error);
        side->content = S_ISREG(side->mode) ? buffer_bytes(content) : bytes_of(text);
        return 0;
}

int patch_change(struct overlay *overlay, const struct change *change, struct output *output,
                 struct tally *tally, cloche_error *error)
{
        struct patch patch = { overlay->upper.arena, change->pair->path, output, tally };
        const struct side none = { 0, bytes_of("") };
        struct side old = { git_mode(change->pair->lower.mode), none.content },
                    new = { git_mode(change->upper.mode), none.content };
        scoped_buffer struct buffer old_content = { 0 }, new_content = { 0 };

        if (!change->has_other_content) {
                if (output)
                        print_modes(&patch, old, new);
                return 0;
        }
        TRY(start_libgit2(error));
        TRY(read_side(&overlay->lower, patch.path, &old_content, &old, error));
        TRY(read_side(&overlay->upper, patch.path, &new_content, &new, error));
        if (!old.mode || !new.mode || S_ISLNK(old.mode) == S_ISLNK(new.mode))
                return patch_sides(&patch, old, new, error);
        /* Git writes a change of type as a removal and an addition. */
        TRY(patch_sides(&patch, old, none, error));
        return patch_sides(&patch, none, new, error);
}
