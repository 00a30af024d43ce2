#include "report/skim.h"

struct skimmer {
        const char *at, *end;
        struct buffer *kept;
};

enum level {
        LEVEL_RESULT,
        LEVEL_RECORD, /* of a role in an attempt */
        LEVEL_LAUNCH,
};

static bool skip_string(struct skimmer *skimmer)
{
        for (const char *at = skimmer->at + 1; at < skimmer->end; at += 1 + (*at == '\\'))
                if (*at == '"') {
                        skimmer->at = at + 1;
                        return true;
                }
        return false;
}

/* Up to the comma or the brace that follows a member's value. */
static bool skip_value(struct skimmer *skimmer)
{
        for (size_t depth = 0; skimmer->at < skimmer->end;) {
                const char character = *skimmer->at;

                if (!depth && (character == ',' || character == '}'))
                        return true;
                depth += (size_t)(character == '{' || character == '[') -
                         (size_t)(character == '}' || character == ']');
                if (character != '"')
                        skimmer->at++;
                else if (!skip_string(skimmer))
                        return false;
        }
        return false;
}

static bool starts_with(const struct skimmer *skimmer, const char *text)
{
        return (size_t)(skimmer->end - skimmer->at) >= strlen(text) &&
               memcmp(skimmer->at, text, strlen(text)) == 0;
}

static bool is_bulky(const struct skimmer *skimmer, enum level level)
{
        if (level == LEVEL_LAUNCH)
                return !starts_with(skimmer, "\"protocol\"");
        return starts_with(skimmer, "\"worker_environment\"") || starts_with(skimmer, "\"controls\"") ||
               starts_with(skimmer, "\"stdout\"") || starts_with(skimmer, "\"stderr\"") ||
               starts_with(skimmer, "\"logs\"");
}

/* From an object's opening brace to past its closing one. False for text that Cloche did not write so. */
static bool skim_object(struct skimmer *skimmer, enum level level)
{
        size_t count = 0;

        buffer_append(skimmer->kept, "{", 1);
        do {
                const char *member = ++skimmer->at;
                const bool is_launch = level != LEVEL_LAUNCH && starts_with(skimmer, "\"launch\":{\""),
                           is_role =
                                   level == LEVEL_RESULT && (starts_with(skimmer, "\"implementation\":{\"") ||
                                                             starts_with(skimmer, "\"evaluator\":{\"")),
                           is_kept = !is_bulky(skimmer, level);

                if (!starts_with(skimmer, "\"") ||
                    !(is_launch || is_role ? skip_string : skip_value)(skimmer))
                        return false;
                skimmer->at += is_launch || is_role;
                if (is_kept) {
                        buffer_append(skimmer->kept, ",", count++ > 0);
                        buffer_append(skimmer->kept, member, (size_t)(skimmer->at - member));
                }
                if ((is_launch || is_role) && !skim_object(skimmer, is_launch ? LEVEL_LAUNCH : LEVEL_RECORD))
                        return false;
        } while (starts_with(skimmer, ","));
        buffer_append(skimmer->kept, "}", 1);
        return starts_with(skimmer, "}") && ++skimmer->at;
}

int parse_result(struct bytes text, const char *name, json_t **result, cloche_error *error)
{
        const struct bytes trimmed = bytes_trim(text);
        scoped_buffer struct buffer kept = { 0 };
        struct skimmer skimmer = { trimmed.data, trimmed.data + trimmed.size, &kept };
        const bool skimmed = starts_with(&skimmer, "{") && skim_object(&skimmer, LEVEL_RESULT) &&
                             skimmer.at == skimmer.end;

        TRY(buffer_check(&kept, error));
        return json_parse(skimmed ? buffer_bytes(&kept) : text, name, 0, result, error);
}
