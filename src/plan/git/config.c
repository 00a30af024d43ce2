#include "plan/git/config.h"

#include <limits.h>

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "secret/looks.h"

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

const char *git_directory(struct arena *arena, const char *checkout)
{
        const char *entry = path_join(arena, checkout, ".git");

        return git_pointer(arena, entry, "gitdir: ") ?: entry;
}

/* An ssh login name is no credential. */
static size_t user_info_size(const char *text, const char *authority)
{
        const char *at = memrchr(authority, '@', strcspn(authority, "/ \t\n"));
        bool is_ssh = (size_t)(authority - text) >= strlen("ssh://") &&
                      after(authority - strlen("ssh://"), "ssh://");

        return !at || (is_ssh && !memchr(authority, ':', (size_t)(at - authority)))
                       ? 0
                       : (size_t)(at + 1 - authority);
}

/* Drops the user and the password from each URL. Returns `text` itself if there is none. */
static const char *without_user_info(struct arena *arena, const char *text)
{
        scoped_buffer struct buffer kept = { 0 };
        const char *rest = text;

        for (const char *authority = text; (authority = strstr(authority, "://"));) {
                size_t size = user_info_size(text, authority += strlen("://"));

                if (size) {
                        buffer_append(&kept, rest, (size_t)(authority - rest));
                        rest = authority += size;
                }
        }
        arena->exhausted |= kept.exhausted;
        return rest == text ? text : arena_format(arena, "%s%s", buffer_bytes(&kept).data, rest);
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
        static const char *const telling[] = { "extraheader", "passw", "token", "bearer" };
        struct bytes line = { parser->at, strcspn(parser->at, "\n") };
        const char *comment = arena_copy(parser->arena, line);

        parser->at += line.size;
        parser->config.has_telling_comment |= without_user_info(parser->arena, comment) != comment;
        for (size_t i = 0; i < COUNT(telling); i++)
                parser->config.has_telling_comment |= strcasestr(comment, telling[i]) != NULL;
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
                                 .config.owner = status.st_uid };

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

/* Git's keys have hyphens where a variable's name has underscores. */
static const char *as_variable_name(struct arena *arena, const char *key)
{
        const char *hyphen = strrchr(key, '-');

        return hyphen ? arena_format(arena, "%.*s_%s", (int)(hyphen - key), key, hyphen + 1) : key;
}

static bool is_credential(struct arena *arena, const struct git_setting *setting)
{
        return same(setting->section, "credential") || same(setting->key, "extraheader") ||
               same(setting->key, "smtppass") ||
               (setting->value &&
                looks_secret(bytes_of(as_variable_name(arena, setting->key)), bytes_of(setting->value)));
}

static struct git_setting without_logins(struct arena *arena, struct git_setting setting)
{
        if (setting.subsection)
                setting.subsection = without_user_info(arena, setting.subsection);
        if (setting.value)
                setting.value = without_user_info(arena, setting.value);
        /* A proxy needs no scheme. */
        if (setting.value && same(setting.key, "proxy") && strchr(setting.value, '@'))
                setting.value = strrchr(setting.value, '@') + 1;
        return setting;
}

static void write_quoted(struct buffer *text, const char *before, const char *value)
{
        if (!value)
                return;
        buffer_format(text, "%s\"", before);
        for (; *value; value++) {
                if (strchr("\\\"\n", *value))
                        buffer_append(text, "\\", 1);
                buffer_append(text, *value == '\n' ? "n" : value, 1);
        }
        buffer_append(text, "\"", 1);
}

const char *git_config_without_credentials(struct arena *arena, const struct git_config *config)
{
        scoped_buffer struct buffer text = { 0 };
        bool found = config->unreadable || config->has_telling_comment;
        const char *section = NULL;

        list_each (given, &config->settings) {
                struct git_setting setting = without_logins(arena, *given);
                bool dropped = is_credential(arena, &setting);

                found |= dropped || setting.value != given->value || setting.subsection != given->subsection;
                if (dropped)
                        continue;
                if (section != setting.section) {
                        buffer_format(&text, "[%s", section = setting.section);
                        write_quoted(&text, " ", setting.subsection);
                        buffer_format(&text, "]\n");
                }
                buffer_format(&text, "\t%s", setting.key);
                write_quoted(&text, " = ", setting.value);
                buffer_format(&text, "\n");
        }
        arena->exhausted |= text.exhausted;
        return found ? arena_copy(arena, buffer_bytes(&text)) : NULL;
}
