#include "plan/git/commands.h"

#include "base/buffer.h"
#include "base/path.h"

#define VARIABLE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define SEPARATORS " \t\n;&|"
#define SSH_OPTIONS_WITH_VALUE "BbcDEeFIiJLlmOoPpQRSWw"
#define SSHPASS_OPTIONS_WITH_VALUE "dfPp"

enum {
        /* Of commands within a word of another. */
        DEEPEST_COMMAND = 3,
};

/* Appends the value of $NAME or ${NAME}, and returns what follows. */
static const char *expand_variable(struct arena *arena, const char *dollar, struct buffer *word)
{
        const char *name = dollar + 1 + (dollar[1] == '{');
        size_t size = strspn(name, VARIABLE_CHARACTERS);
        const char *value = getenv(arena_copy(arena, (struct bytes){ name, size })) ?: "";

        buffer_append(word, value, strlen(value));
        return name + size + (name[size] == '}');
}

/* Moves `rest` past it. */
static const char *take_word(struct arena *arena, const char **rest)
{
        scoped_buffer struct buffer word = { 0 };
        const char *at = *rest;

        for (char quote = 0; *at && (quote || !strchr(SEPARATORS, *at));) {
                if (quote ? *at == quote : *at == '"' || *at == '\'') {
                        quote = (char)(quote ? 0 : *at);
                        at++;
                } else if (*at == '$' && quote != '\'') {
                        at = expand_variable(arena, at, &word);
                } else {
                        at += *at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$", at[1])));
                        buffer_append(&word, at++, 1);
                }
        }
        *rest = at + strspn(at, SEPARATORS);
        arena->exhausted |= word.exhausted;
        return arena_copy(arena, buffer_bytes(&word));
}

/* Git lets one shorten --file as far as --f, and takes the last of several. */
string_list files_of_credential_helper(struct arena *arena, const char *command)
{
        string_list files = { 0 };

        for (const char *at = command; (at = strstr(at, "--f"));) {
                const size_t size = strcspn(at, "= \t");
                const char *value = at + size + strspn(at + size, "= \t");

                if (strncmp(at, "--file", size) == 0) {
                        const char *file = take_word(arena, &value);

                        list_add(arena, &files, file);
                }
                at += size;
        }
        return files;
}

/* The value of `option` if it sets `name`, in the grammar of ssh's config; else NULL. */
static const char *value_of_setting(const char *option, const char *name)
{
        const size_t size = strcspn(option, "= \t");

        if (size != strlen(name) || strncasecmp(option, name, size) != 0)
                return NULL;
        return option + size + strspn(option + size, "= \t");
}

/* A public key only tells an agent which of its keys to use. */
static void add_key(struct arena *arena, string_list *files, const char *path)
{
        if (!ends_with(path, ".pub"))
                list_add(arena, files,
                         after(path, "%d/") ? arena_format(arena, "~%s", path + strlen("%d")) : path);
}

static void find_ssh_files(struct arena *arena, const char *command, int depth, string_list *files);

static void read_ssh_option(struct arena *arena, char letter, const char *value, int depth,
                            string_list *files)
{
        const char *setting;

        if (letter == 'i')
                add_key(arena, files, value);
        else if (letter == 'o' && (setting = value_of_setting(value, "IdentityFile")))
                add_key(arena, files, take_word(arena, &setting));
        else if (letter == 'o' && (setting = value_of_setting(value, "ProxyCommand")))
                find_ssh_files(arena, setting, depth + 1, files);
}

/* An option belongs to the last word that may be a program. Any unknown one may pass its options to ssh. */
static void find_ssh_files(struct arena *arena, const char *command, int depth, string_list *files)
{
        const char *program = "";

        while (*command && depth <= DEEPEST_COMMAND && !arena->exhausted) {
                const char *word = take_word(arena, &command);

                if (*word != '-') {
                        program = path_name(word);
                        if (strpbrk(word, " \t"))
                                find_ssh_files(arena, word, depth + 1, files);
                        continue;
                }

                const bool is_sshpass = same(program, "sshpass");
                const char *letter =
                        strpbrk(word, is_sshpass ? SSHPASS_OPTIONS_WITH_VALUE : SSH_OPTIONS_WITH_VALUE);
                if (!letter || word[1] == '-' || same(program, "env") || same(program, "sh") ||
                    same(program, "bash"))
                        continue;

                const char *value = letter[1] ? letter + 1 : take_word(arena, &command);
                if (*letter == 'f')
                        list_add(arena, files, value);
                else
                        read_ssh_option(arena, *letter, value, depth, files);
        }
}

string_list files_of_ssh_command(struct arena *arena, const char *command)
{
        string_list files = { 0 };

        find_ssh_files(arena, command, 0, &files);
        return files;
}
