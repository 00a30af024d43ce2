#include "../scratch.h"
#include "secret/looks.h"

static bool looks(const char *name, const char *value)
{
        return looks_secret(bytes_of(name), bytes_of(value));
}

static void knows_secret_names(void **state)
{
        static const char *const secret[] = {
                "SECRET",         "clientSecretId", "PGPASSWORD", "passwd",  "MyApiKey",     "CREDENTIALS",
                "TOKEN",          "authToken",      "TOKEN_A",    "TOKEN2",  "TOKENS_TOKEN", "KEY",
                "api-key",        "db.pass",        "api_key",    "DB_PASS", "MYSQL_PWD",    "GITHUB_PAT",
                "GPG_PASSPHRASE",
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

/* Made up. The tests put prefixes before it at compile time, so that no scanner takes this file for a leak.
 */
#define RANDOM "q7Zk2LmX9vB4nRt8Wc1YhD6s"
#define HEX "9f2c41d07be85a36c1e4f08d72b9a653"
#define COMMIT HEX "0c7d1e2f"
#define UUID "3f2b8c1e-7d4a-4e9b-a6c5-0d1f2e3a4b5c"

static void finds_a_secret_by_its_shape(void **state)
{
        /* What comes before it, the secret, and what follows. */
        static const char *const cases[][3] = {
                { "", "sk_live_" RANDOM, "" },
                { "",
                  "ghp_"
                  "aaaaaaaaaaaaaaaaaaaa",
                  "" },
                { "--login ", "glpat-" RANDOM, " --quiet" },
                { "", "sk-" RANDOM, "" },
                { "", "SG." RANDOM "." RANDOM, "" },
                { "",
                  "AKIA"
                  "QWERTYUIOPASDFGH",
                  "" },
                { "{\"a\": \"",
                  "eyJ"
                  "hbGciOiJIUzI1NiJ9.e30." RANDOM,
                  "\"}" },
                { "123456789:", "AA" RANDOM "_abcdefgh", "" },
                { "",
                  "-----BEGIN EC PRIVATE "
                  "KEY-----\nabc\n",
                  "" },
                { "Bearer ", "opensesame", "" },
                { "Authorization: bearer ", RANDOM, "" },
                { "Basic ", "dXNlcjpwYXNz", "" },
                { "https://", HEX, "@o1.ingest.example.org/2" },
                { "https://", COMMIT, ":@example.org/team/app.git" },
                { "https://hooks.example.org/services/T01/B02/", RANDOM, "" },
                { "https://example.org/api/webhooks/123456789012345678/", RANDOM "_-" RANDOM, "?wait=1" },
                { "https://example.org/webhook/", UUID, "" },
                { "https://example.org/x?a=1&access_token=", "opensesame", "&b=2" },
                { "https://example.org/blob?sv=2024&sig=", "abc%2Bdef", "" },
                { "app:", "hunter@22", "@tcp(db:3306)/shop" },
                { "jdbc:oracle:thin:app/", "hunter22", "@db:1521/shop" },
                { "https://hooks.example.org/hooks/catch/", "1234567/dzpgixl/", "" },
                { "Authorization=Basic%20", RANDOM, "" },
                { "Authorization=Basic%20", RANDOM, "%20and%20more" },
                { "--dsn=app:", "hunter22", "@unix(/run/mysql.sock)/shop" },
                { "--user bob:", "hunter22", " --silent" },
                { "--proxy-user=bob:", "hunter:22", "" },
                { "-s -u 'bob:", "two W0rds", "' https://example.org" },
                { "curl -u bob:", "opensesame", " https://example.org" },
                { "login --password ", "hunter22", " example.org" },
                { "https://rpc.example.org/v3/", HEX, "" },
                { "wss://rpc.example.org/v2/", RANDOM, "/main" },
                { "https://example.org/subscriptions/", HEX, "/calendar.ics" },
                { "https://example.org/weather?q=Paris&appid=", HEX, "&units=metric" },
                { "Server=db;User Id=app;Password=", "hunter22", ";Encrypt=true" },
                { "AccountName=app;AccountKey=", RANDOM "==", "" },
        };

        (void)state;
        for (size_t i = 0; i < COUNT(cases); i++) {
                char value[256];

                snprintf(value, sizeof value, "%s%s%s", cases[i][0], cases[i][1], cases[i][2]);
                struct bytes secret = secret_within(bytes_of(value));
                scoped_free char *found = strndup(secret.data, secret.size);

                assert_string_equal(found, cases[i][1]);
                assert_true(looks("X", value));
                assert_false(is_labelled_secret(bytes_of("X"), bytes_of(value)));
        }
}

static void random_values_are_secret_only_in_files(void **state)
{
        static const char *const values[] = {
                RANDOM,
                HEX,
                HEX HEX,
                "base64:" RANDOM "+/" RANDOM "=",
                "kqzjvwxbtrplmhdgfsnckwzq",
                "9f2c41d07be85a36",
                "q7Zk2LmX9vB4",
                "q7!k2&mx9v_4*rt8",
                ("https://example.org/organizations/subscriptions/notifications/preferences/" RANDOM),
        };

        (void)state;
        for (size_t i = 0; i < COUNT(values); i++) {
                assert_false(looks("SALT", values[i]));
                assert_true(looks_secret_in_file(bytes_of("SALT"), bytes_of(values[i])));
                assert_false(looks_secret_in_file(bytes_of("CLIENT_ID"), bytes_of(values[i])));
        }
}

static void everyday_values_are_plain_even_in_files(void **state)
{
        static const char *const values[] = {
                COMMIT,
                UUID,
                "registry.example.org/team/app:" COMMIT,
                "app@sha256:" HEX HEX,
                "refs/pull/1234/merge",
                "team/app/.github/workflows/ci.yml@refs/heads/main",
                "/home/runner/work/_temp/_runner_file_commands/set_env_" UUID,
                "https://example.org/team/webhook-service/-/commit/" COMMIT,
                "https://ci.example.org/job/IntegrationTests/job/PR-123/45/display/redirect?page=changes",
                "jenkins-IntegrationTests-PR-123-45",
                "sk-learn-upgrade-to-version-2",
                "npm_config_registry",
                "hf_transfer_is_enabled_here",
                "Bearer authentication works again",
                "Basic configuration",
                "Token refresh",
                "meta-llama/Meta-Llama-3.1-70B-Instruct",
                "ASIA_PACIFIC_REGION1",
                "org.springframework.security.BCryptPasswordEncoder",
                "https://" HEX ".example.org/api",
                "--user 100000:100000 --rm",
                "--user www-data:www-data",
                "--user node20:node20",
                "--user nobody:nogroup",
                "curl -u bob:$PASSWORD",
                "rsync -u host:backups/today .",
                "-u localhost:8080/health",
                "Add the --password option",
                "Keep --password (deprecated) and make --token optional; see below",
                "-B -U versions:displayUpdates",
                "--password-file Passwords1.txt",
                "https://example.org/v2/" COMMIT "?ref=" COMMIT,
                "root@tcp(db:3306)/shop",
                "jdbc:oracle:thin:@//db:1521/shop",
                "root:@tcp(db:3306)/shop",
                "root:${PASSWORD}@tcp(db:3306)/shop",
                "ssh://deployment@example.org/app.git",
                "https://example.org/?token=${TOKEN}&max_tokens=100000",
                "-Xmx2048m -XX:+UseG1GC -Dssl.key=/etc/app/key.pem",
                "2024-05-17T09:41:07Z",
                "pk_live_" RANDOM,
                "price_" RANDOM,
                "AC" HEX,
                "1234-" HEX ".apps.googleusercontent.com",
                "Standard_D2s_v3",
                "MyShopProd2024",
                "PostgreSQL15Dialect",
                "^[a-z0-9]{3,16}$",
                "a=1&b=2&page=10",
                "-----BEGIN PUBLIC KEY-----\n" RANDOM,
        };

        (void)state;
        for (size_t i = 0; i < COUNT(values); i++)
                if (looks_secret_in_file(bytes_of("X"), bytes_of(values[i])))
                        fail_msg("%s passes for secret", values[i]);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(knows_secret_names),
                scratch_test(short_values_and_existing_paths_are_plain),
                cmocka_unit_test(finds_the_password_in_a_url),
                cmocka_unit_test(finds_a_secret_by_its_shape),
                cmocka_unit_test(random_values_are_secret_only_in_files),
                cmocka_unit_test(everyday_values_are_plain_even_in_files),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
