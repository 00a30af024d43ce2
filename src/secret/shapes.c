#include "secret/shapes.h"

#include "base/scoped.h"
#include "base/span.h"

enum {
        SHORTEST_TOKEN = 8, /* after a prefix or a word that announces one */
        SHORTEST_RANDOM = 16,
        SHORTEST_PASSWORD = 12,
        SHORTEST_OPTION_PASSWORD = 6,
        LONGEST_ARGUMENT = 512,
        SHORTEST_RANDOM_RUN = 8,
        SHORTEST_WEBHOOK_TOKEN = 20,
        HEX_KEY_SIZE = 32,
        COMMIT_HASH_SIZE = 40,
        UUID_SIZE = 36,
};

#define HEX_DIGITS "0123456789abcdef"
#define PASSWORD_SYMBOLS "!#$%&*@^()+?"
#define ENDS_URL " \t\r\n\"'<>"

/* Nothing else starts like these. */
static const char *const certain_prefixes[] = {
        "ghp_",        "gho_",
        "ghu_",        "ghs_",
        "ghr_",        "github_pat_",
        "glpat-",      "gldt-",
        "glrt-",       "glcbt-",
        "glptt-",      "sk_live_",
        "sk_test_",    "rk_live_",
        "rk_test_",    "whsec_",
        "sk-ant-",     "sk-proj-",
        "sk-svcacct-", "sk-or-v1-",
        "xoxb-",       "xoxp-",
        "xoxa-",       "xoxr-",
        "xoxs-",       "xoxe-",
        "xoxe.",       "xapp-1-",
        "AIzaSy",      "GOCSPX-",
        "ya29.",       "pypi-AgE",
        "dckr_pat_",   "dop_v1_",
        "doo_v1_",     "shpat_",
        "shpss_",      "shpca_",
        "sq0atp-",     "sq0csp-",
        "lin_api_",    "sntrys_",
        "sntryu_",     "sb_secret_",
        "xkeysib-",    "AGE-SECRET-KEY-1",
        "ATATT3",      "PMAK-",
        "NRAK-",       "tskey-",
        "pscale_pw_",  "pscale_tkn_",
};

/* Branches and packages start like these too, so what follows must be random. */
static const char *const likely_prefixes[] = {
        "sk-",   "sk_",   "sk.",  "hf_",   "npm_",      "gsk_", "r8_",  "re_",    "xai-", "pplx-",  "tvly-",
        "pcsk_", "lsv2_", "sbp_", "ntn_",  "secret_",   "SG.",  "AIza", "hvs.",   "hvb.", "dp.pt.", "dp.st.",
        "glsa_", "glc_",  "nfp_", "figd_", "rubygems_", "pul-", "dapi", "nvapi-", "fm2_",
};

static const char *const public_prefixes[] = {
        "pk_live_", "pk_test_", "pk.eyJ", "phc_", "sb_publishable_", "price_", "acct_", "cus_", "prj_",
        "team_",    "ecfg_",    "org-",   "org_", "asst_",           "Iv1.",   "Iv23",  "Ov23",
};

static bool is_small(char c)
{
        return c >= 'a' && c <= 'z';
}

static const char *skip_alphanumerics(const char *at, const char *end)
{
        while (at < end && is_alphanumeric(*at))
                at++;
        return at;
}

static const char *skip_word(const char *at, const char *end)
{
        while (at < end && is_word_character(*at))
                at++;
        return at;
}

static bool is_consonant(char c)
{
        const unsigned vowels = 1U << ('a' - 'a') | 1U << ('e' - 'a') | 1U << ('i' - 'a') |
                                1U << ('o' - 'a') | 1U << ('u' - 'a') | 1U << ('y' - 'a');

        return is_letter(c) && !(vowels >> ((c | 0x20) - 'a') & 1);
}

/* Counts the places in a run of letters and digits where it does what words seldom do: it changes between
 * digits, capitals and small letters, or has a fourth consonant in a row. */
static size_t count_oddities(const char *start, const char *end)
{
        size_t count = 0, consonants = 0;

        for (const char *at = start + 1; at < end; at++) {
                bool changes = is_digit(at[-1]) != is_digit(*at) || is_small(at[-1]) != is_small(*at);
                bool is_capitalized_word = is_letter(at[-1]) && end - at > 2 && is_small(at[0]) &&
                                           is_small(at[1]) && is_small(at[2]);

                consonants = is_consonant(*at) && *at != at[-1] && !changes ? consonants + 1 : 0;
                count += (changes && !is_capitalized_word) || consonants >= 4;
        }
        return count;
}

static bool is_commit_hash(const char *start, const char *end)
{
        return end - start == COMMIT_HASH_SIZE && skip_over(start, end, HEX_DIGITS) == end;
}

static bool starts_with_uuid(const char *at, const char *end)
{
        return end - at >= UUID_SIZE && at[8] == '-' && at[13] == '-' && at[18] == '-' && at[23] == '-' &&
               skip_over(at, at + UUID_SIZE, HEX_DIGITS "ABCDEF-") == at + UUID_SIZE;
}

/* Random text has an oddity at about every second place, and words in camel case at every eighth. */
static bool is_odd_enough(size_t oddities, size_t size)
{
        return 5 * oddities >= size;
}

bool is_random(struct bytes text)
{
        const char *end = text.data + text.size;
        size_t size = 0, oddities = 0;

        for (const char *at = text.data, *run_end; at < end; at = run_end + (run_end < end)) {
                bool is_uuid = starts_with_uuid(at, end);

                run_end = is_uuid ? at + UUID_SIZE : skip_alphanumerics(at, end);
                /* Short runs are the parts of names such as llama-3.1-8B. */
                if (is_uuid || run_end - at < SHORTEST_RANDOM_RUN || is_commit_hash(at, run_end))
                        continue;
                size += (size_t)(run_end - at);
                oddities += count_oddities(at, run_end);
        }
        return size >= SHORTEST_RANDOM && is_odd_enough(oddities, size);
}

/* What follows the first of `prefixes` that fits; empty if none does. */
static struct bytes after_prefix(struct bytes word, const char *const *prefixes, size_t count)
{
        for (size_t i = 0; i < count; i++) {
                size_t size = *prefixes[i] == *word.data ? strlen(prefixes[i]) : word.size;

                if (size < word.size && memcmp(word.data, prefixes[i], size) == 0)
                        return between(word.data + size, word.data + word.size);
        }
        return bytes_of("");
}

bool is_random_password(struct bytes text)
{
        const char *end = text.data + text.size;
        bool has_small = false, has_capital = false, has_digit = false;
        size_t symbols = 0, joints = 0;

        for (const char *at = text.data; at < end; at++) {
                has_small |= is_small(*at);
                has_capital |= is_letter(*at) && !is_small(*at);
                has_digit |= is_digit(*at);
                symbols += is_one_of(*at, PASSWORD_SYMBOLS);
                joints += is_one_of(*at, "-_");
                /* Any other mark belongs to an address, a list, a pattern or a sentence. */
                if (!is_alphanumeric(*at) && !is_one_of(*at, PASSWORD_SYMBOLS "-_"))
                        return false;
        }
        /* Names such as Standard_D2s_v3 are as odd as a password, but have no symbols. */
        bool has_both_cases = has_small && has_capital;
        bool is_mixed = symbols ? has_both_cases || (has_small && has_digit)
                                : !joints && (has_both_cases || text.size >= SHORTEST_RANDOM);
        return text.size >= SHORTEST_PASSWORD && is_mixed && !is_commit_hash(text.data, end) &&
               3 * count_oddities(text.data, end) >= text.size;
}

bool is_published(struct bytes text)
{
        const char *end = text.data + text.size;
        bool is_twilio_account = text.size == 34 && memcmp(text.data, "AC", 2) == 0 &&
                                 skip_over(text.data + 2, end, HEX_DIGITS) == end;
        const struct bytes google = bytes_of(".apps.googleusercontent.com");

        return text.size && skip_word(text.data, end) == end &&
               (after_prefix(text, public_prefixes, COUNT(public_prefixes)).size || is_twilio_account ||
                memmem(text.data, text.size, google.data, google.size));
}

static bool is_aws_key(struct bytes word)
{
        return word.size == 20 && (memcmp(word.data, "AKIA", 4) == 0 || memcmp(word.data, "ASIA", 4) == 0) &&
               skip_alphanumerics(word.data, word.data + word.size) == word.data + word.size;
}

/* "eyJ" is the base64 of the header's opening brace and quote. */
static bool is_jwt(struct bytes word)
{
        const char *dot = memcmp(word.data, "eyJ", 3) == 0 ? memchr(word.data, '.', word.size) : NULL;

        return dot && memrchr(word.data, '.', word.size) != dot;
}

/* The word follows the bot's number and a colon. */
static bool is_telegram_token(struct bytes before, struct bytes word)
{
        return word.size == 35 && memcmp(word.data, "AA", 2) == 0 && before.size >= 2 &&
               word.data[-1] == ':' && is_digit(word.data[-2]);
}

static bool is_issued(struct bytes before, struct bytes word)
{
        return word.size > SHORTEST_TOKEN && is_letter(*word.data) &&
               (after_prefix(word, certain_prefixes, COUNT(certain_prefixes)).size >= SHORTEST_TOKEN ||
                is_random(after_prefix(word, likely_prefixes, COUNT(likely_prefixes))) || is_aws_key(word) ||
                is_jwt(word) || is_telegram_token(before, word));
}

static bool is_word(struct bytes word, const char *capitals)
{
        return word.size == strlen(capitals) && has_word_at(word, 0, capitals);
}

/* The credential in "Bearer abc", or after another scheme of HTTP's Authorization header. */
static struct bytes token_after_scheme(struct bytes before, struct bytes word, const char *end)
{
        const char *start = word.data + word.size;
        bool is_bearer = is_word(word, "BEARER");
        /* OpenTelemetry's variables hold headers in percent-encoding. */
        const bool is_encoded = has_word_at(between(start, end), 0, "%20");

        if (start == end || (*start != ' ' && !is_encoded) ||
            !(is_bearer || is_word(word, "BASIC") || is_word(word, "TOKEN") || is_word(word, "BOT")))
                return bytes_of("");
        start = is_encoded ? start + strlen("%20") : skip_over(start, end, " ");

        const char *space = is_encoded ? memmem(start, (size_t)(end - start), "%20", strlen("%20")) : NULL;
        const char *stop = skip_to(start, space ?: end, ENDS_URL ",");
        struct bytes token = between(start, stop);
        /* Otherwise it may be a sentence, such as a commit's "Bearer authentication works". */
        bool stands_alone = !before.size && stop == end && token.size >= SHORTEST_TOKEN;
        bool is_token =
                is_random(token) ||
                (stands_alone && (is_bearer || is_odd_enough(count_oddities(start, stop), token.size)));

        return is_token ? token : bytes_of("");
}

static bool is_webhook_token(const char *start, const char *end)
{
        return end - start >= SHORTEST_WEBHOOK_TOKEN && !is_commit_hash(start, end) &&
               (skip_alphanumerics(start, end) == end || starts_with_uuid(start, end) ||
                is_random(between(start, end)));
}

/* A segment that is 128 bits in hex, or a random one after an API's version, as in /v2/KEY. */
static struct bytes key_in_path(const char *path, const char *end)
{
        bool follows_version = false;

        for (const char *at = path, *next; at < end; at = next) {
                next = skip_to(++at, end, "/");

                const struct bytes segment = between(at, next);
                const bool is_hex = skip_over(at, next, HEX_DIGITS "ABCDEF") == next;
                if ((is_hex && segment.size == HEX_KEY_SIZE) ||
                    (follows_version && skip_word(at, next) == next && !memchr(at, '.', segment.size) &&
                     is_random(segment)))
                        return segment;
                follows_version = segment.size == 2 && *at == 'v' && is_digit(at[1]);
        }
        return bytes_of("");
}

/* A token as the user, as in Sentry's DSN, or in the path of a webhook or an API. `start` follows the "://".
 */
static struct bytes token_in_url(const char *start, const char *end)
{
        const char *stop = start;

        /* A URL inside this one has its own turn, which keeps the cost linear. */
        while (stop < end && !is_one_of(*stop, ENDS_URL "?#") && !has_word_at(between(stop, end), 0, "://"))
                stop++;

        const char *path = skip_to(start, stop, "/"), *user_end = skip_to(start, path, ":@");
        const char *hook = memmem(start, (size_t)(stop - start), "hook", 4);
        struct bytes token = bytes_of("");

        if (memchr(user_end, '@', (size_t)(path - user_end)) &&
            (is_random(between(start, user_end)) || is_commit_hash(start, user_end)))
                return between(start, user_end);
        /* Zapier's token is too short to be told by its own shape. */
        if (hook && has_word_at(between(path, stop), 0, "/HOOKS/CATCH/"))
                token = between(path + strlen("/hooks/catch/"), stop);
        for (const char *at = hook ? skip_to(hook, stop, "/") : stop, *next; at < stop; at = next) {
                next = skip_to(at + 1, stop, "/");
                if (is_webhook_token(at + 1, next))
                        token = between(at + 1, next);
        }
        return token.size ? token : key_in_path(path, stop);
}

static struct bytes find_private_key(struct bytes text)
{
        static const char *const marks[] = { "PRIVATE KEY-----", "PRIVATE KEY BLOCK-----",
                                             "PuTTY-User-Key-File-" };

        /* Each mark has a hyphen, and most values have none. */
        for (size_t i = 0; i < COUNT(marks) && memchr(text.data, '-', text.size); i++)
                if (memmem(text.data, text.size, marks[i], strlen(marks[i])))
                        return text;
        return bytes_of("");
}

/* Go's driver for MySQL takes no URL, but user:password@tcp(host)/database. */
static bool find_dsn_passwords(struct bytes text, struct finder finder)
{
        static const char *const addresses[] = { "@tcp(", "@unix(" };
        const char *end = text.data + text.size;

        for (size_t i = 0; i < COUNT(addresses) && memchr(text.data, '(', text.size); i++)
                for (const char *from = text.data, *at;
                     (at = memmem(from, (size_t)(end - from), addresses[i], strlen(addresses[i])));
                     from = at + 1) {
                        const char *start = at;

                        while (start > from && !is_one_of(start[-1], ENDS_URL ":"))
                                start--;
                        /* With a $ it stands for a value that is elsewhere. */
                        if (start > from && start[-1] == ':' && *start != '$' &&
                            finder_report(finder, between(start, at)))
                                return true;
                }
        return false;
}

/* Oracle's takes jdbc:oracle:thin:user/password@host. */
static struct bytes find_oracle_password(struct bytes text)
{
        const char *end = text.data + text.size;

        if (!has_word_at(text, 0, "JDBC:ORACLE:"))
                return bytes_of("");
        const char *host = skip_to(text.data, end, "@"), *slash = skip_to(text.data, host, "/");
        return slash < host && host < end && slash[1] != '$' ? between(slash + 1, host) : bytes_of("");
}

static bool is_one_of_words(struct bytes word, const char *const *words, size_t count)
{
        for (size_t i = 0; i < count; i++)
                if (is_word(word, words[i]))
                        return true;
        return false;
}

/* The word at `at`, or what stands between its quotes. */
static struct bytes argument_at(const char *at, const char *end)
{
        /* Options may follow each other without a space, and the cost must stay linear. */
        end = end - at > LONGEST_ARGUMENT ? at + LONGEST_ARGUMENT : end;
        if (at < end && is_one_of(*at, "\"'"))
                return between(at + 1, skip_to(at + 1, end, *at == '"' ? "\"\n" : "'\n"));
        return between(at, skip_to(at, end, " \t\r\n\"'"));
}

/* Docker's --user takes a group after the colon, rsync's -u may precede a path, and a sentence may name an
 * option. So a word, a number or a path is a password only where nothing else can stand. */
static bool may_be_password(struct bytes text, bool is_certain)
{
        const char *end = text.data + text.size, *number_end = skip_over(text.data, end, "0123456789");

        if (text.size < SHORTEST_OPTION_PASSWORD || is_one_of(*text.data, "-/$%{<`"))
                return false;
        return is_certain || (number_end < end && *number_end != '/' &&
                              skip_over(text.data, end, "abcdefghijklmnopqrstuvwxyz-_./,;()") < end);
}

static struct bytes password_after_option(struct bytes option, const char *end, bool is_curl)
{
        static const char *const logins[] = { "-U", "--USER", "--PROXY-USER", "--AUTH" };
        static const char *const passwords[] = { "--PASSWORD", "--PASS", "--TOKEN", "--API-KEY" };
        /* Maven's -U takes no argument, and may precede a goal such as jib:dockerBuild. */
        const bool is_login =
                is_one_of_words(option, logins, COUNT(logins)) && (is_curl || option.data[1] != 'U');
        const char *after = option.data + option.size;

        if (after == end || !is_one_of(*after, " =") ||
            !(is_login || is_one_of_words(option, passwords, COUNT(passwords))))
                return bytes_of("");
        struct bytes value = argument_at(skip_over(after + 1, end, " "), end);
        if (is_login) {
                const char *stop = value.data + value.size, *colon = skip_to(value.data, stop, ":");
                const size_t user_size = (size_t)(colon - value.data);
                const bool names_its_group =
                        value.size == 2 * user_size + 1 && memcmp(value.data, colon + 1, user_size) == 0;

                value = between(colon < stop && (is_curl || !names_its_group) ? colon + 1 : stop, stop);
        }
        return may_be_password(value, is_login && is_curl) ? value : bytes_of("");
}

bool find_option_passwords(struct bytes text, struct finder finder)
{
        const char *end = text.data + text.size;
        bool is_curl = false;

        for (const char *at = text.data, *next; at < end; at = next + (next < end)) {
                next = skip_word(at, end);
                is_curl |= is_word(between(at, next), "CURL");
                if (*at != '-')
                        continue;
                const struct bytes password = password_after_option(between(at, next), end, is_curl);

                if (finder_report(finder, password))
                        return true;
                if (password.size)
                        next = password.data + password.size;
        }
        return false;
}

bool find_tokens(struct bytes text, struct finder finder)
{
        const char *end = text.data + text.size;

        if (finder_report(finder, find_private_key(text)))
                return true;
        for (const char *at = text.data, *next; at < end; at = next + (next < end)) {
                next = skip_word(at, end);

                const struct bytes before = between(text.data, at), word = between(at, next);
                const bool is_url = has_word_at(between(next, end), 0, "://");
                const struct bytes token = is_issued(before, word) ? word
                                           : is_url                ? token_in_url(next + 3, end)
                                                                   : token_after_scheme(before, word, end);
                if (finder_report(finder, token))
                        return true;
                /* A URL may hold another token before this one. */
                if (token.size && !is_url)
                        next = token.data + token.size;
        }
        return find_dsn_passwords(text, finder) || finder_report(finder, find_oracle_password(text));
}
