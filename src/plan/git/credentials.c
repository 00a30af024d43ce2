#include "plan/git/credentials.h"

#include "base/buffer.h"
#include "base/span.h"
#include "secret/looks.h"

#define URL_ENDS " \t\n\"'"

enum {
        SHORTEST_TOKEN = 16,
        LONGEST_USER_NAME = 31,
};

/* Hosts take a token in the user's place too. A long name is taken for one unless it is written like words or
 * like a mail address. */
static bool is_user_name(struct bytes user)
{
        const char *end = user.data + user.size;
        bool is_words = skip_over(user.data + 1, end, "abcdefghijklmnopqrstuvwxyz._-") >= end;
        bool is_address = memchr(user.data, '@', user.size) || memmem(user.data, user.size, "%40", 3);

        return !memchr(user.data, ':', user.size) && !secret_within(user).size &&
               (user.size < SHORTEST_TOKEN || is_address || (is_words && user.size <= LONGEST_USER_NAME));
}

/* With its @, or 0. Over ssh a name is never a token. */
static size_t login_size(const char *text, const char *authority)
{
        const char *at = memrchr(authority, '@', strcspn(authority, "/ \t\n"));
        struct bytes user = { authority, at ? (size_t)(at - authority) : 0 };
        bool is_ssh = (size_t)(authority - text) >= strlen("ssh://") &&
                      after(authority - strlen("ssh://"), "ssh://");

        return !at || is_user_name(user) || (is_ssh && !memchr(user.data, ':', user.size)) ? 0
                                                                                           : user.size + 1;
}

const char *git_without_logins(struct arena *arena, const char *text)
{
        scoped_buffer struct buffer kept = { 0 };
        const char *rest = text, *url_end = text;

        for (const char *at = text; (at = strstr(at, "://"));) {
                size_t size = login_size(text, at += strlen("://"));

                if (size) {
                        buffer_append(&kept, rest, (size_t)(at - rest));
                        rest = at += size;
                }
                /* A URL within another one has had its query judged already. */
                if (at < url_end)
                        continue;
                url_end = at + strcspn(at, URL_ENDS);
                const char *query = skip_to(at, url_end, "?");
                if (secret_within((struct bytes){ query, (size_t)(url_end - query) }).size) {
                        buffer_append(&kept, rest, (size_t)(query - rest));
                        rest = at = url_end;
                }
        }
        arena->exhausted |= kept.exhausted;
        return rest == text ? text : arena_format(arena, "%s%s", buffer_bytes(&kept).data, rest);
}

bool git_setting_has_login(struct arena *arena, const struct git_setting *setting)
{
        return setting->value && git_without_logins(arena, setting->value) != setting->value;
}

bool git_comment_tells(struct arena *arena, const char *comment)
{
        static const char *const telling[] = { "extraheader", "passw", "token", "bearer" };

        for (size_t i = 0; i < COUNT(telling); i++)
                if (strcasestr(comment, telling[i]))
                        return true;
        return git_without_logins(arena, comment) != comment || secret_within(bytes_of(comment)).size;
}

static bool is_credential(const struct git_setting *setting, bool keeps_helpers)
{
        return (same(setting->section, "credential") && !keeps_helpers) ||
               same(setting->key, "extraheader") || same(setting->key, "smtppass") ||
               (setting->subsection && secret_within(bytes_of(setting->subsection)).size) ||
               (setting->value && looks_secret(bytes_of(setting->key), bytes_of(setting->value)));
}

static struct git_setting setting_without_logins(struct arena *arena, struct git_setting setting)
{
        if (setting.subsection)
                setting.subsection = git_without_logins(arena, setting.subsection);
        if (setting.value)
                setting.value = git_without_logins(arena, setting.value);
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

const char *git_config_without_credentials(struct arena *arena, const struct git_config *config,
                                           bool keeps_helpers)
{
        scoped_buffer struct buffer text = { 0 };
        bool found = config->unreadable || config->has_telling_comment;
        const char *section = NULL;

        list_each (given, &config->settings) {
                struct git_setting setting = setting_without_logins(arena, *given);
                bool dropped = is_credential(&setting, keeps_helpers);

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
