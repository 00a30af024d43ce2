#include "plan/git/credentials.h"

#include "base/buffer.h"
#include "secret/looks.h"

static bool is_credential(const struct git_setting *setting, bool keeps_helpers)
{
        bool is_helper = same(setting->section, "credential") && !keeps_helpers;
        bool has_secret_key = same(setting->key, "extraheader") || same(setting->key, "smtppass");
        bool has_secret_subsection = setting->subsection && secret_within(bytes_of(setting->subsection)).size;
        bool has_secret_value =
                setting->value && (looks_secret(bytes_of(setting->key), bytes_of(setting->value)) ||
                                   git_runs_sshpass(setting->value));

        return is_helper || has_secret_key || has_secret_subsection || has_secret_value;
}

static struct git_setting setting_without_logins(struct arena *arena, struct git_setting setting)
{
        if (setting.subsection)
                setting.subsection = git_without_logins(arena, setting.subsection);
        if (setting.value)
                setting.value = git_without_logins(arena, setting.value);
        /* A proxy may be written without a scheme, and git_without_logins would miss its login. */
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

/* Says whether anything had to be left out. */
static bool write_config(struct arena *arena, const struct git_config *config, bool keeps_helpers,
                         struct buffer *text)
{
        bool found = config->unreadable || config->has_telling_comment;
        const char *section = NULL;

        list_each (given, &config->settings) {
                struct git_setting setting = setting_without_logins(arena, *given);
                bool dropped = is_credential(&setting, keeps_helpers);

                found |= dropped || setting.value != given->value || setting.subsection != given->subsection;
                if (dropped)
                        continue;
                if (section != setting.section) {
                        buffer_format(text, "[%s", section = setting.section);
                        write_quoted(text, " ", setting.subsection);
                        buffer_format(text, "]\n");
                }
                buffer_format(text, "\t%s", setting.key);
                write_quoted(text, " = ", setting.value);
                buffer_format(text, "\n");
        }
        arena->exhausted |= text->exhausted;
        return found;
}

const char *git_config_without_credentials(struct arena *arena, const struct git_config *config,
                                           bool keeps_helpers)
{
        scoped_buffer struct buffer text = { 0 };

        return write_config(arena, config, keeps_helpers, &text) ? arena_copy(arena, buffer_bytes(&text))
                                                                 : NULL;
}

const char *git_config_extended(struct arena *arena, const struct git_config *config, const char *addition)
{
        scoped_buffer struct buffer text = { 0 };

        write_config(arena, config, false, &text);
        return arena_format(arena, "%s%s", buffer_bytes(&text).data, addition);
}
