#include "plan/git/logins.h"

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

        bool has_password = memchr(user.data, ':', user.size);
        bool is_like_a_name =
                user.size < SHORTEST_TOKEN || is_address || (is_words && user.size <= LONGEST_USER_NAME);

        return is_like_a_name && !has_password && !secret_within(user).size;
}

/* The size of the login in a URL's authority, with its @, or 0 to keep it. Over ssh a name is never a
 * token. */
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

bool git_runs_sshpass(const char *command)
{
        return strstr(command, "sshpass ") || strstr(command, "sshpass\t");
}

bool git_comment_tells(struct arena *arena, const char *comment)
{
        static const char *const telling[] = { "extraheader", "passw", "token", "bearer" };

        for (size_t i = 0; i < COUNT(telling); i++)
                if (strcasestr(comment, telling[i]))
                        return true;
        return git_without_logins(arena, comment) != comment || git_runs_sshpass(comment) ||
               secret_within(bytes_of(comment)).size;
}
