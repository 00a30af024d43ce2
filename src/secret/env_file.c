#include "secret/env_file.h"

#include "base/file.h"
#include "secret/names.h"

#define FILE_SIZE_LIMIT (16 * MIB)
#define NO_BREAK_SPACE "\u00a0"

struct parser {
        const char *at, *end;
        size_t line;
        struct buffer name, value;
        struct expansion expansion; /* without `find`, a $ is plain text */
};

static void parser_release(struct parser *parser)
{
        buffer_release(&parser->name);
        buffer_release(&parser->value);
}

/* NUL at the end; the text itself holds none. */
static char peek(const struct parser *parser)
{
        return parser->at < parser->end ? *parser->at : '\0';
}

static bool consume(struct parser *parser, char c)
{
        if (peek(parser) != c)
                return false;
        parser->at++;
        parser->line += c == '\n';
        return true;
}

static bool is_blank(char c)
{
        return c == ' ' || c == '\t';
}

static void skip_blanks(struct parser *parser)
{
        while (is_blank(peek(parser)))
                parser->at++;
}

static struct bytes take_until(struct parser *parser, const char *stop)
{
        struct bytes taken = { parser->at, (size_t)((stop ? stop : parser->end) - parser->at) };

        parser->at += taken.size;
        return taken;
}

/* Gives the rest of the line, without its comment and surrounding white space. */
static int finish_line(struct parser *parser, bool may_start_with_comment, struct bytes *text,
                       cloche_error *error)
{
        struct bytes rest = take_until(parser, memchr(parser->at, '\n', (size_t)(parser->end - parser->at))),
                     trimmed = bytes_trim(rest);
        const char *end = rest.data + rest.size;

        consume(parser, '\n');
        if (memchr(rest.data, '\r', trimmed.size ? (size_t)(trimmed.data - rest.data) + trimmed.size : 0))
                return fail(error, "a line ends in a lone carriage return; save the file with LF or CRLF");
        for (const char *at = rest.data; (at = memchr(at, '#', (size_t)(end - at))); at++)
                if (at == rest.data ? may_start_with_comment : is_blank(at[-1])) {
                        rest.size = (size_t)(at - rest.data);
                        break;
                }
        *text = bytes_trim(rest);
        return 0;
}

/* Text copied from a web page has them, and they cannot be seen. */
static int fail_no_break_space(cloche_error *error)
{
        return fail(error,
                    "this line has a no-break space (U+00A0); use an ordinary one, or quote the value");
}

static struct bytes take_word(struct parser *parser)
{
        const char *stop = parser->at;

        while (stop < parser->end && *stop != '=' && !is_blank(*stop) && *stop != '\r' && *stop != '\n')
                stop++;

        struct bytes word = take_until(parser, stop);
        skip_blanks(parser);
        return word;
}

static int parse_name(struct parser *parser, cloche_error *error)
{
        struct bytes name = take_word(parser);

        if (name.size == strlen("export") && memcmp(name.data, "export", name.size) == 0 &&
            peek(parser) != '=')
                name = take_word(parser);

        bool is_valid = is_imported_name(name);
        if (!is_valid && memmem(name.data, name.size, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
                return fail_no_break_space(error);
        if (!consume(parser, '='))
                return fail(error, "this is not KEY=VALUE; start a comment with #, and put quotes around a "
                                   "value of several lines");
        if (!is_valid)
                return fail(error, "the name before = must match " IMPORTED_NAME_PATTERN);
        buffer_append(&parser->name, name.data, name.size);
        return 0;
}

/* What the backslash just read stands for. */
static char take_escape(struct parser *parser)
{
        static const char written[] = "nrt\"\\", meant[] = "\n\r\t\"\\";

        for (size_t i = 0; written[i]; i++)
                if (consume(parser, written[i]))
                        return meant[i];
        return parser->expansion.find && consume(parser, '$') ? ESCAPED_DOLLAR : '\\';
}

static int take_quoted(struct parser *parser, char quote, cloche_error *error)
{
        while (!consume(parser, quote)) {
                char c = peek(parser);

                if (!c)
                        return fail(error, "the quote that opens here is never closed; add its %c", quote);
                consume(parser, c);
                if (c == '\r' && consume(parser, '\n'))
                        c = '\n';
                else if (c == '\\' && quote == '"')
                        c = take_escape(parser);
                buffer_append(&parser->value, &c, 1);
        }
        return 0;
}

static int parse_quoted(struct parser *parser, cloche_error *error)
{
        size_t opening_line = parser->line;
        char quote = *parser->at++;
        struct bytes rest;

        TRY(take_quoted(parser, quote, error));

        size_t closing_line = parser->line;
        TRY(finish_line(parser, true, &rest, error));
        if (!rest.size)
                return 0;
        if (closing_line == opening_line)
                return fail(error, "text follows the closing quote; quote the whole value, with a kind of "
                                   "quote that it does not hold");
        return fail(error,
                    "the quote that opens here is not closed before line %zu, where text follows it; "
                    "add its %c",
                    closing_line, quote);
}

/* Whether an unquoted value would differ if its no-break spaces counted as white space. */
static bool hinges_on_no_break_space(struct bytes value)
{
        const size_t size = strlen(NO_BREAK_SPACE);

        return value.size >= size && memchr(value.data, *NO_BREAK_SPACE, value.size) &&
               (memcmp(value.data, NO_BREAK_SPACE, size) == 0 ||
                memcmp(value.data + value.size - size, NO_BREAK_SPACE, size) == 0 ||
                memmem(value.data, value.size, NO_BREAK_SPACE "#", size + 1));
}

static void append_unquoted(struct parser *parser, struct bytes text)
{
        bool may_have_escapes = parser->expansion.find && memchr(text.data, '$', text.size);

        for (const char *escape; may_have_escapes && (escape = memmem(text.data, text.size, "\\$", 2));) {
                size_t size = (size_t)(escape - text.data);

                buffer_append(&parser->value, text.data, size);
                buffer_append(&parser->value, &(char){ ESCAPED_DOLLAR }, 1);
                text = (struct bytes){ escape + 2, text.size - size - 2 };
        }
        buffer_append(&parser->value, text.data, text.size);
}

static int parse_unquoted(struct parser *parser, bool follows_blank, cloche_error *error)
{
        struct bytes text;

        TRY(finish_line(parser, follows_blank, &text, error));
        append_unquoted(parser, text);
        return hinges_on_no_break_space(text) ? fail_no_break_space(error) : 0;
}

static int expand_value(struct parser *parser, cloche_error *error)
{
        struct bytes text = buffer_bytes(&parser->value);

        if (!memchr(text.data, '$', text.size) && !memchr(text.data, ESCAPED_DOLLAR, text.size))
                return 0;

        scoped_buffer struct buffer written = parser->value;
        parser->value = (struct buffer){ 0 };
        return expand(&parser->expansion, buffer_bytes(&written), &parser->value, error);
}

static int parse_value(struct parser *parser, cloche_error *error)
{
        bool follows_blank = is_blank(peek(parser));

        skip_blanks(parser);

        bool is_literal = peek(parser) == '\'' || peek(parser) == '`';
        TRY(is_literal || peek(parser) == '"' ? parse_quoted(parser, error)
                                              : parse_unquoted(parser, follows_blank, error));
        TRY(buffer_check(&parser->value, error));
        return is_literal || !parser->expansion.find ? 0 : expand_value(parser, error);
}

static int parse_line(struct parser *parser, env_visitor visit, void *context, cloche_error *error)
{
        struct bytes rest;

        /* On any line, since files that were joined with cat each keep their mark. */
        parser->at = without_bom((struct bytes){ parser->at, (size_t)(parser->end - parser->at) }).data;
        skip_blanks(parser);
        if (strchr("#\r\n", peek(parser)))
                return finish_line(parser, true, &rest, error);

        buffer_drop(&parser->name, parser->name.size);
        buffer_drop(&parser->value, parser->value.size);
        TRY(parse_name(parser, error));
        TRY(parse_value(parser, error));
        TRY(buffer_check(&parser->name, error));
        return visit(context, parser->name.data, buffer_bytes(&parser->value).data, error);
}

static int check_encoding(struct bytes text, const char *path, cloche_error *error)
{
        const char *nul = memchr(text.data, '\0', text.size);
        size_t line = 1;

        if (is_utf16(text))
                return fail(error, "%s:1: the file is UTF-16; save it as UTF-8", path);
        if (!nul)
                return 0;
        for (const char *at = text.data; at < nul; at++)
                line += *at == '\n';
        return fail(error, "%s:%zu: this line holds a NUL byte; save the file as UTF-8 text", path, line);
}

static int parse(struct bytes text, const char *path, env_visitor visit, struct expansion expansion,
                 cloche_error *error)
{
        scoped(parser_release) struct parser parser = { text.data, text.data + text.size, .line = 1,
                                                        .expansion = expansion };

        TRY(check_encoding(text, path, error));
        while (peek(&parser)) {
                size_t line = parser.line;

                if (parse_line(&parser, visit, expansion.context, error) < 0)
                        return fail_within(error, "%s:%zu", path, line);
        }
        return 0;
}

int env_parse(struct bytes text, const char *path, env_visitor visit, void *context, cloche_error *error)
{
        return parse(text, path, visit, (struct expansion){ .context = context }, error);
}

int env_file_load(struct arena *arena, const char *path, struct source *source, struct buffer *content,
                  cloche_error *error)
{
        TRY(source_read(arena, path, FILE_SIZE_LIMIT, content, source, error));
        return check_encoding(buffer_bytes(content), path, error);
}

int env_file_visit(struct bytes content, const char *path, env_visitor visit, env_finder find, void *context,
                   cloche_error *error)
{
        return parse(content, path, visit,
                     (struct expansion){ find, context, FILE_SIZE_LIMIT - content.size }, error);
}

int env_file_read(struct arena *arena, const char *path, struct source *source, env_visitor visit,
                  env_finder find, void *context, cloche_error *error)
{
        scoped_buffer struct buffer content = { 0 };

        TRY(source_read(arena, path, FILE_SIZE_LIMIT, &content, source, error));
        return env_file_visit(buffer_bytes(&content), path, visit, find, context, error);
}
