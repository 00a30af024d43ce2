#include "../scratch.h"
#include "secret/looks.h"

static bool looks(const char *name, const char *value)
{
        return looks_secret(bytes_of(name), bytes_of(value));
}

static void knows_secret_names(void **state)
{
        static const char *const secret[] = {
                "SECRET",  "clientSecretId", "PGPASSWORD", "passwd",     "MyApiKey",     "CREDENTIALS",
                "TOKEN",   "authToken",      "TOKEN_A",    "TOKEN2",     "TOKENS_TOKEN", "KEY",
                "api_key", "DB_PASS",        "MYSQL_PWD",  "GITHUB_PAT",
        };
        static const char *const plain[] = {
                "",       "PATH",   "MAX_TOKENS", "TOKENIZERS_PARALLELISM",
                "MONKEY", "KEY_ID", "API_KEYS",   "BYPASS",
                "OLDPWD", "COMPAT", "SECRE",
        };

        (void)state;
        for (size_t i = 0; i < COUNT(secret); i++)
                if (!looks(secret[i], "abcdef"))
                        fail_msg("%s passes for plain", secret[i]);
        for (size_t i = 0; i < COUNT(plain); i++)
                if (looks(plain[i], "abcdef"))
                        fail_msg("%s passes for secret", plain[i]);
}

static void short_values_and_existing_paths_are_plain(void **scratch)
{
        put_file("relative", "");
        assert_false(looks("TOKEN", ""));
        assert_false(looks("TOKEN", "abcde"));
        assert_false(looks("SSH_KEY", *scratch));
        assert_true(looks("SSH_KEY", "relative"));
        assert_true(looks("SSH_KEY", "/wJalrXUtnFEMI/K7MDENG"));
}

static void finds_the_password_in_a_url(void **state)
{
        static const char *const cases[][2] = {
                { "postgres://user:pw@db:5432/app", "pw" },
                { " redis://:p%40ss@db\n", "p%40ss" },
                { "jdbc:postgresql+ssl://u:a:b@[::1]/", "a:b" },
                { "smtp://me@example.org:p@ss@mail/x@y", "p@ss" },
                { "https://u:1234@example.org", "1234" },
                { "postgres://u:ab/c#d?e@db/app", "ab/c#d?e" },
                { "https://user@example.org:8080/a@b", "" },
                { "https://user:@example.org", "" },
                { "https://example.org:8080/@scope/name", "" },
                { "https://example.org/a:b@c", "" },
                { "http://[::1]:80/a@b", "" },
                { "http://example.org:http or me@example.org", "" },
                { "git@example.org:team/app.git", "" },
                { "://u:p@h", "" },
                { "a:/", "" },
                { "", "" },
        };

        (void)state;
        for (size_t i = 0; i < COUNT(cases); i++) {
                struct bytes password = url_password(bytes_of(cases[i][0]));
                scoped_free char *found = strndup(password.data, password.size);

                assert_string_equal(found, cases[i][1]);
                assert_int_equal(looks("URL", cases[i][0]), password.size > 0);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(knows_secret_names),
                scratch_test(short_values_and_existing_paths_are_plain),
                cmocka_unit_test(finds_the_password_in_a_url),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
