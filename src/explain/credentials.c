/* Which of the host's files are credentials. A false alarm costs only a suggestion, and a miss could give
 * away a key, so a doubt counts as a yes. */
#include <fts.h>

#include "base/path.h"
#include "base/untrusted.h"
#include "explain/inquiry.h"
#include "redact/redact.h"
#include "secret/content.h"

enum {
        JUDGED_SIZE = 64 * 1024,
        MOST_FOUND = 8,
        MOST_SEARCHED = 50000,
};

/* With all that lies below them. */
static const char *const places[] = {
        "*/.ssh",
        "*/.gnupg",
        "*/.aws",
        "*/.azure",
        "*/.kube",
        "*/.docker",
        "*/.oci",
        "*/.password-store",
        "*/.pki",
        "*/.config/gcloud",
        "*/.config/gh",
        "*/.config/hub",
        "*/.config/glab-cli",
        "*/.config/op",
        "*/.config/rclone",
        "*/.config/sops",
        "*/.local/share/keyrings",
        "*/.local/share/kwalletd",
        "*/.mozilla",
        "*/.thunderbird",
        "*/.config/google-chrome",
        "*/.config/chromium",
        "*/.config/BraveSoftware",
        "*/.config/microsoft-edge",
        "*/run/secrets",
        "/run/credentials",
        "/etc/ssl/private",
        "/tmp/ssh-*",
        NULL,
};

static const char *const names[] = {
        ".env",
        ".env.*",
        "[._]netrc",
        ".pgpass",
        ".git-credentials",
        "credentials",
        "credentials.toml",
        "*credentials.json",
        "auth.json",
        "id_[rd]sa",
        "id_ecdsa*",
        "id_ed25519",
        "ssh_host_*_key",
        "*.key",
        "*.p12",
        "*.pfx",
        "*.jks",
        "*.kdbx",
        "*.keytab",
        "krb5cc_*",
        "*.tfstate",
        ".*_history",
        ".Xauthority",
        "token",
        "*[._-]token",
        "shadow",
        "gshadow",
        "settings-security.xml",
        NULL,
};

static const char *const templates[] = { "*.example", "*.sample", "*.template", "*.dist", NULL };

/* Only files of settings are searched for secrets. The same tests would flag much source code. */
static bool holds_settings(const char *name)
{
        static const char *const settings[] = {
                ".*",           "*.cfg",  "*.cnf", "*.conf", "*.env",  "*.ini", "*.json",
                "*.properties", "*.toml", "*.txt", "*.xml",  "*.yaml", "*.yml", NULL,
        };
        static const char *const lock_files[] = { "*[-.]lock.json", "*-lock.yaml", NULL };

        return !is_manifest(name) && !matches_any(name, lock_files) &&
               (matches_any(name, settings) || !strchr(name, '.'));
}

static bool has_secret_content(const struct inquiry *inquiry, const char *path)
{
        scoped(arena_release) struct arena arena = { 0 };
        char text[JUDGED_SIZE];
        struct bytes start = { text, read_start(&arena, path, text, sizeof text) };
        bool is_text = strlen(text) == start.size && !after(text, "#!");
        bool holds_launch_secret = true;

        matcher_finds(inquiry->matcher, start, &holds_launch_secret, NULL);
        if (holds_launch_secret || strstr(text, "PRIVATE KEY-----\n") || strstr(text, "PRIVATE KEY-----\r"))
                return true;
        return is_text && holds_settings(path_name(path)) &&
               (strstr(text, "<password>") || text_holds_secret(start));
}

/* Without regard to the folders above it. */
static bool is_credential_itself(const struct inquiry *inquiry, const char *path, bool is_regular)
{
        const char *name = path_name(path);

        if (matches_any(path, places) || list_has(&inquiry->plan->secret_files, path))
                return true;
        return is_regular && !matches_any(name, templates) &&
               (matches_any(name, names) || has_secret_content(inquiry, path));
}

static bool is_credential_as_spelled(const struct inquiry *inquiry, const char *path)
{
        struct arena *arena = inquiry->arena;
        struct stat status;

        for (const char *folder = path; !same(folder, "/") && *folder; folder = path_parent(arena, folder))
                if (matches_any(folder, places))
                        return true;
        /* Published packages are full of keys for their tests. */
        return !package_folder(arena, path) &&
               is_credential_itself(inquiry, path, stat(path, &status) == 0 && S_ISREG(status.st_mode));
}

bool is_credential(const struct inquiry *inquiry, const char *path)
{
        const char *canonical = path_canonical(inquiry->arena, path);

        return is_credential_as_spelled(inquiry, path) ||
               (canonical && !same(canonical, path) && is_credential_as_spelled(inquiry, canonical));
}

DEFINE_SCOPED(FTS *, fts_close)

bool find_credentials(const struct inquiry *inquiry, const char *folder, string_list *found)
{
        char *const roots[] = { (char *)folder, NULL };
        scoped(fts_close_pointer) FTS *walk =
                fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
        size_t searched = 0;

        for (FTSENT *entry; walk && (entry = fts_read(walk));) {
                if (++searched > MOST_SEARCHED || found->count > MOST_FOUND)
                        return false;
                if (entry->fts_info == FTS_DP || entry->fts_info == FTS_SL)
                        continue;
                if (access_shows(&inquiry->plan->access, entry->fts_path)) {
                        fts_set(walk, entry, FTS_SKIP);
                        continue;
                }
                /* A socket lends whatever its server may do. */
                bool hides = (entry->fts_info == FTS_DEFAULT && S_ISSOCK(entry->fts_statp->st_mode)) ||
                             is_credential_itself(inquiry, entry->fts_path, entry->fts_info == FTS_F);
                /* A repository that is shown has its own guards. */
                bool is_trusted =
                        package_folder(inquiry->arena, entry->fts_path) || same(entry->fts_name, ".git");

                if (hides)
                        list_add(inquiry->arena, found, arena_string(inquiry->arena, entry->fts_path));
                if (hides || is_trusted)
                        fts_set(walk, entry, FTS_SKIP);
        }
        return walk && found->count <= MOST_FOUND;
}
