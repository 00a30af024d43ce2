#include "plan/git/config.h"

#include <limits.h>

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/logins.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
#define BLANKS " \t\r"
#define CONFIG_LIMIT (16 * MIB)

static int read_text(struct arena *arena, const char *path, size_t limit, struct buffer *text,
                     struct stat *status)
{
        scoped_fd int file = open_regular(arena, path, status);

        TRY(file);
        int result = read_stream(file, path, limit, text, &(cloche_error){ 0 });
        looked_up(arena, result == 0 || errno == EFBIG);
        return result;
}

const char *git_pointer(struct arena *arena, const char *file, const char *prefix)
{
        scoped_buffer struct buffer text = { 0 };
        struct stat status;
        int result = read_text(arena, file, PATH_MAX, &text, &status);
        const char *path = result < 0 ? NULL : after(buffer_bytes(&text).data, prefix);

        if (!path || !*(path = arena_copy(arena, (struct bytes){ path, strcspn(path, "\r\n") })))
                return NULL;
        return *path == '/' ? path : path_join(arena, path_parent(arena, file), path);
}

struct parser {
        struct arena *arena;
        const char *at;
        char *output; /* as large as the text, which no decoded part outgrows */
        struct git_setting setting;
        struct git_config config;
};

static const char *parse_name(struct parser *parser, const char *characters)
{
        char *name = parser->output;

        for (size_t size = strspn(parser->at, characters); size; size--, parser->at++)
                *parser->output++ =
                        (char)(*parser->at >= 'A' && *parser->at <= 'Z' ? *parser->at | ' ' : *parser->at);
        *parser->output++ = '\0';
        return name;
}

static void skip_comment(struct parser *parser)
{
        struct bytes line = { parser->at, strcspn(parser->at, "\n") };

        parser->at += line.size;
        parser->config.has_telling_comment |=
                git_comment_tells(parser->arena, arena_copy(parser->arena, line));
}

static bool parse_section(struct parser *parser)
{
        parser->at++;
        parser->setting = (struct git_setting){ .section = parse_name(parser, NAME_CHARACTERS) };
        parser->at += strspn(parser->at, BLANKS);
        if (*parser->at == '.') {
                parser->at++;
                parser->setting.subsection = parse_name(parser, NAME_CHARACTERS ".");
        } else if (*parser->at == '"') {
                parser->setting.subsection = parser->output;
                while (*++parser->at != '"') {
                        parser->at += *parser->at == '\\';
                        if (!*parser->at || *parser->at == '\n')
                                return false;
                        *parser->output++ = *parser->at;
                }
                *parser->output++ = '\0';
                parser->at++;
        }
        return *parser->at++ == ']';
}

static bool parse_escape(struct parser *parser)
{
        static const char written[] = "ntb\\\"", meant[] = "\n\t\b\\\"";

        parser->at += after(parser->at, "\r\n") != NULL;
        const char *known = *parser->at ? strchr(written, *parser->at) : NULL;
        if (known)
                *parser->output++ = meant[known - written];
        return *parser->at++ == '\n' || known;
}

static bool parse_value(struct parser *parser)
{
        char *start = parser->output, *end = start; /* the end leaves out trailing blanks */
        bool quoted = false;

        while (*parser->at && *parser->at != '\n' && (quoted || !strchr("#;", *parser->at))) {
                char next = *parser->at++, *before = parser->output;
                bool blank = !quoted && strchr(BLANKS, next);

                if (next == '\\' && !parse_escape(parser))
                        return false;
                if (next == '"')
                        quoted = !quoted;
                else if (next != '\\' && !(blank && before == start))
                        *parser->output++ = next;
                if (!blank)
                        end = parser->output;
        }
        *end = '\0';
        parser->output = end + 1;
        parser->setting.value = start;
        return !quoted;
}

static bool parse_setting(struct parser *parser)
{
        parser->setting.key = parse_name(parser, NAME_CHARACTERS);
        parser->setting.value = NULL;
        parser->at += strspn(parser->at, BLANKS);
        if (!*parser->setting.key || !parser->setting.section)
                return false;
        if (*parser->at == '=') {
                parser->at++;
                if (!parse_value(parser))
                        return false;
        } else if (!strchr("\n#;", *parser->at)) {
                return false;
        }
        list_add(parser->arena, &parser->config.settings, parser->setting);
        return true;
}

static bool parse(struct parser *parser)
{
        while (*(parser->at += strspn(parser->at, BLANKS "\n"))) {
                if (*parser->at == '#' || *parser->at == ';')
                        skip_comment(parser);
                else if (!(*parser->at == '[' ? parse_section(parser) : parse_setting(parser)))
                        return false;
        }
        return true;
}

struct git_config git_config_read(struct arena *arena, const char *path)
{
        scoped_buffer struct buffer text = { 0 };
        struct stat status;

        if (read_text(arena, path, CONFIG_LIMIT, &text, &status) < 0)
                return (struct git_config){ .unreadable =
                                                    errno != ENOENT && errno != ENOTDIR && errno != EINVAL };
        struct bytes content = without_bom(buffer_bytes(&text));
        struct parser parser = { arena, content.data, arena_allocate(arena, content.size + 1),
                                 .config = { .owner = status.st_uid,
                                             .is_public = status.st_mode & S_IROTH } };

        if (!parser.output || strlen(content.data) != content.size || !parse(&parser))
                return (struct git_config){ .unreadable = true };
        return parser.config;
}

const char *git_config_value(const struct git_config *config, const char *section, const char *key)
{
        const char *value = NULL;

        list_each (setting, &config->settings)
                if (same(setting->section, section) && !setting->subsection && same(setting->key, key))
                        value = setting->value;
        return value;
}
