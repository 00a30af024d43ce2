/* Judges each path that the worker named, by the plan's rules and by what the host has there. */
#include <sys/stat.h>

#include "base/path.h"
#include "explain/inquiry.h"
#include "secret/content.h"

/* A path that the worker named, and the host's file that it may have meant. */
struct suspect {
        struct inquiry *inquiry;
        const struct sighting *sighting;
        const string_list *created; /* all that the worker tried to make, sorted */
        const struct rule *holder;
        const char *path;   /* on the host */
        const char *target; /* in the sandbox, if it takes a volume to put the file there; else NULL */
        bool exists;
        struct stat status;
};

static bool writes(const struct suspect *suspect)
{
        enum deed deed = suspect->sighting->deed;

        return deed != DEED_LOOK && deed != DEED_READ && deed != DEED_RUN;
}

/* The host may have a link where the view has nothing, so only the host can say where a ".." leads. */
static bool find_on_host(struct suspect *suspect, const char *path)
{
        struct arena *arena = suspect->inquiry->arena;

        if (path_is_plain(path))
                suspect->path = path;
        else if (path_absolute(arena, "/", path, &suspect->path, NULL) < 0)
                return false;
        suspect->exists = stat(suspect->path, &suspect->status) == 0;
        return !is_routine_probe(suspect->path);
}

static bool deny_if_credential(struct inquiry *inquiry, const char *path)
{
        if (!is_credential(inquiry, path))
                return false;
        deny(inquiry, DENIED_CREDENTIAL, path);
        return true;
}

/* Reading */

/* The folder that the file is of no use without, or else the file. */
static const char *unit_of(const struct suspect *suspect)
{
        const struct inquiry *inquiry = suspect->inquiry;
        const char *packages = package_folder(inquiry->arena, suspect->path),
                   *folder = path_parent(inquiry->arena, suspect->path);
        bool holds_workspace = inquiry->plan->workspace && path_below(inquiry->plan->workspace, folder);

        if (packages)
                return packages;
        return is_manifest(path_name(suspect->path)) && !holds_workspace && !is_too_broad(inquiry, folder)
                       ? folder
                       : suspect->path;
}

static struct remedy remedy_to_show(const struct suspect *suspect)
{
        mode_t mode = suspect->status.st_mode;
        const char *unit = unit_of(suspect), *target = suspect->target;

        if (target)
                return (struct remedy){
                        "volume", unit,
                        .target = arena_copy(suspect->inquiry->arena,
                                             (struct bytes){ target, strlen(target) - strlen(suspect->path +
                                                                                             strlen(unit)) })
                };
        if (S_ISCHR(mode) || S_ISBLK(mode))
                return (struct remedy){ "device", .value = suspect->path };
        if (suspect->sighting->deed == DEED_RUN && S_ISREG(mode) && access(suspect->path, X_OK) == 0)
                return (struct remedy){ "tool", .value = suspect->path };
        return (struct remedy){ "read", .value = unit };
}

/* Many tools look there in passing. Whether git needs it is for judge_programs to say. */
static bool is_in_enclosing_repository(const struct inquiry *inquiry, const char *path)
{
        return inquiry->enclosing_repository && path_below(path, inquiry->enclosing_repository);
}

static void deny_missing(const struct suspect *suspect)
{
        struct inquiry *inquiry = suspect->inquiry;
        mode_t mode = suspect->status.st_mode;
        bool is_file = S_ISREG(mode) || S_ISDIR(mode);
        bool is_only_looked = S_ISDIR(mode) && suspect->sighting->deed == DEED_LOOK;
        /* A program looks for a folder before it makes one, and a read-only grant would be in its way. */
        bool is_not_needed = is_only_looked && (is_too_broad(inquiry, suspect->path) ||
                                                sorted_has(suspect->created, suspect->sighting->text));

        if (!suspect->exists || is_in_enclosing_repository(inquiry, suspect->path) || is_not_needed ||
            deny_if_credential(inquiry, suspect->path))
                return;
        deny(inquiry, DENIED_MISSING, suspect->path, .remedy = remedy_to_show(suspect),
             .is_only_looked = is_only_looked, .needs_thought = !is_file,
             .note = is_file                            ? NULL
                     : S_ISSOCK(mode) || S_ISFIFO(mode) ? "it leads to a program outside the sandbox"
                                                        : "a device");
}

static void deny_masked(struct suspect *suspect)
{
        struct inquiry *inquiry = suspect->inquiry;
        const struct rule *mask = suspect->holder;
        const char *covered = mask->covered ?: mask->target;
        bool is_default = sorted_has(&inquiry->plan->hidden_by_default, covered);
        /* Listing a folder looks at each entry, which does not mean that the worker wanted a masked one. */
        bool is_passing = suspect->sighting->deed == DEED_LOOK && suspect->sighting->presence == PRESENT;
        bool is_for_network = mask->kind == RULE_FILTER && path_below(covered, "/etc");

        if (is_passing || is_for_network ||
            !find_on_host(suspect, path_join(inquiry->arena, covered,
                                             path_below(suspect->sighting->text, mask->target))) ||
            (!suspect->exists && !writes(suspect)) || deny_if_credential(inquiry, suspect->path))
                return;
        if (mask->kind == RULE_FILTER)
                deny(inquiry, DENIED_CREDENTIAL, suspect->path,
                     .note = "the worker read it without its secrets");
        else if (is_default && S_ISREG(suspect->status.st_mode) &&
                 file_holds_secret(inquiry->arena, suspect->path))
                deny(inquiry, DENIED_CREDENTIAL, suspect->path);
        else if (inquiry->plan->git_hidden_for && ends_with(covered, "/.git"))
                deny(inquiry, DENIED_MASKED, covered, .remedy = { "read", .value = covered },
                     .needs_thought = true, .note = "its history holds a masked file");
        else if (!is_default || !suspect->exists)
                deny(inquiry, DENIED_MASKED, covered,
                     .note = is_default ? "masked by default"
                                        : "a --mask hides it, or Cloche keeps it for itself");
        else if (S_ISREG(suspect->status.st_mode) || S_ISDIR(suspect->status.st_mode))
                deny(inquiry, DENIED_MASKED, suspect->path,
                     .remedy = { writes(suspect) ? "write" : "read", .value = unit_of(suspect) });
        else
                deny(inquiry, DENIED_MASKED, suspect->path, .remedy = { "read", .value = suspect->path },
                     .needs_thought = true, .note = "it leads to a program outside the sandbox");
}

/* Writing */

/* What must be writable on the host for the deed to succeed there. NULL if it would fail anyway. */
static const char *written_place(const struct suspect *suspect)
{
        enum deed deed = suspect->sighting->deed;
        const char *folder = path_parent(suspect->inquiry->arena, suspect->path);

        if (suspect->exists && (deed == DEED_WRITE || deed == DEED_CHANGE))
                return suspect->path;
        /* `mkdir -p` tries each folder on its way, and may go on to write in one that the view lacks. */
        if (suspect->exists && deed == DEED_CREATE)
                return S_ISDIR(suspect->status.st_mode) && suspect->sighting->presence != PRESENT
                               ? suspect->path
                               : NULL;
        if (!suspect->exists && (deed == DEED_CHANGE || deed == DEED_REMOVE))
                return NULL;
        return access(folder, F_OK) == 0 ? folder : NULL;
}

static struct denial denial_to_write(const struct suspect *suspect, const char *place)
{
        const struct inquiry *inquiry = suspect->inquiry;
        const struct rule *holder = suspect->holder;
        const char *git = strstr(suspect->path, "/.git/");
        struct denial denial = { DENIED_WRITE, suspect->path,
                                 .remedy = { "write",
                                             .value = package_folder(inquiry->arena, place) ?: place } };
        bool is_volume = holder && shows_host(holder) && !same(holder->source, holder->target);
        bool is_new_top_folder =
                !suspect->exists && suspect->sighting->deed == DEED_CREATE && same(place, "/");

        if (is_new_top_folder) {
                denial.remedy = (struct remedy){ "tmpfs", .value = suspect->path };
        } else if (is_volume) {
                denial.remedy = (struct remedy){ 0 };
                denial.name = holder->source;
                denial.note = "its volume is read-only; drop the :ro";
        } else if (git && holder && shows_host(holder) && ends_with(holder->target, "/.git")) {
                denial.remedy.value = holder->source;
                /* Even `git status` tries to refresh the index, and does without. */
                denial.needs_thought = !inquiry->worker_failed;
                denial.note = "the worker could then make your git run code";
        } else if (S_ISCHR(suspect->status.st_mode) || S_ISBLK(suspect->status.st_mode)) {
                denial.remedy.option = "device";
                denial.needs_thought = true;
                denial.note = "a device";
        } else if (access(place, W_OK) < 0) {
                denial.remedy = (struct remedy){ 0 };
                denial.name = place;
                denial.note = "you cannot write there either";
        }
        return denial;
}

static void deny_write(const struct suspect *suspect)
{
        const char *place = written_place(suspect);

        if (place && !deny_if_credential(suspect->inquiry, suspect->path))
                list_add(suspect->inquiry->arena, &suspect->inquiry->denials,
                         denial_to_write(suspect, place));
}

/* The worker's own folders */

static const struct {
        const char *own, *variable, *in_home;
} own_folders[] = {
        { "/home", NULL, "" },
        { "/config", "XDG_CONFIG_HOME", ".config" },
        { "/data", "XDG_DATA_HOME", ".local/share" },
};

/* The worker has an empty home where a program outside would have found the caller's. */
static bool find_in_home(struct suspect *suspect, const char *below)
{
        const struct inquiry *inquiry = suspect->inquiry;

        for (size_t i = 0; inquiry->home && i < COUNT(own_folders); i++) {
                const char *rest = path_below(below, own_folders[i].own);
                const char *given = own_folders[i].variable ? getenv(own_folders[i].variable) : NULL;

                if (!rest || !*rest)
                        continue;
                const char *folder = given && *given == '/' ? given
                                                            : path_join(inquiry->arena, inquiry->home,
                                                                        own_folders[i].in_home);
                suspect->target = arena_format(inquiry->arena, WORKER_PLACEHOLDER "%s", below);
                return find_on_host(suspect, path_join(inquiry->arena, folder, rest));
        }
        return false;
}

static void judge_private(struct suspect *suspect)
{
        struct inquiry *inquiry = suspect->inquiry;
        const char *below = path_below(suspect->sighting->text, SANDBOX_PRIVATE_DIRECTORY);
        bool started_here = same(inquiry->plan->working_directory, WORKER_PLACEHOLDER);

        if (!path_is_plain(below) || suspect->sighting->presence == PRESENT || writes(suspect))
                return;
        if (find_in_home(suspect, below)) {
                const char *canonical =
                        suspect->exists ? path_canonical(inquiry->arena, suspect->path) : NULL;
                /* A tool may look for its own program there, which it has at another path. */
                bool is_shown_program = canonical && suspect->status.st_mode & S_IXUSR &&
                                        access_shows(&inquiry->plan->access, canonical);

                /* A program looks for its own folder before it makes one. */
                if ((S_ISREG(suspect->status.st_mode) || suspect->sighting->deed == DEED_READ) &&
                    !is_shown_program)
                        deny_missing(suspect);
        } else if (started_here && inquiry->directory &&
                   find_on_host(suspect, path_join(inquiry->arena, inquiry->directory, below)) &&
                   suspect->exists) {
                deny(inquiry, DENIED_MISSING, suspect->path,
                     .remedy = { "workspace", .value = inquiry->directory },
                     .note = "the worker started in an empty directory");
        }
}

/* An image has a system of its own, in which the host's files are not missed. */
static void judge_image(struct suspect *suspect)
{
        static const char *const system[] = { "/bin*", "/etc*",  "/lib*", "/opt*", "/root*",
                                              "/run*", "/sbin*", "/usr*", "/var*", NULL };
        const struct sighting *sighting = suspect->sighting;
        bool is_new = sighting->presence == ABSENT && sighting->deed != DEED_CHANGE &&
                      sighting->deed != DEED_REMOVE;
        bool is_changed = sighting->presence == PRESENT && sighting->deed != DEED_CREATE;

        if (writes(suspect) && (is_new || is_changed)) {
                if (!suspect->inquiry->plan->image.writable && !is_routine_probe(sighting->text))
                        deny(suspect->inquiry, DENIED_WRITE, sighting->text,
                             .remedy.option = "writable-image");
        } else if (sighting->presence != PRESENT && !matches_any(sighting->text, system) &&
                   find_on_host(suspect, sighting->text)) {
                (writes(suspect) ? deny_write : deny_missing)(suspect);
        }
}

static bool view_allowed(const struct suspect *suspect)
{
        enum presence presence = suspect->sighting->presence;
        enum deed deed = suspect->sighting->deed;
        bool is_in_memory = suspect->holder && suspect->holder->writable;
        bool creates = presence == ABSENT && deed != DEED_CHANGE && deed != DEED_REMOVE;

        return writes(suspect) ? is_in_memory && (presence == PRESENT || creates) : presence == PRESENT;
}

/* Without a view, the host's names and metadata show, and only /dev/shm is the worker's own. */
static bool landlock_allowed(const struct suspect *suspect)
{
        enum deed deed = suspect->sighting->deed;

        return deed == DEED_LOOK || (deed == DEED_READ && S_ISDIR(suspect->status.st_mode)) ||
               path_below(suspect->path, "/dev/shm");
}

/* The path lies in no grant: in the root, which is read-only, or in a folder in memory. */
static void judge_outside(struct suspect *suspect)
{
        bool sees_host = suspect->inquiry->sees_host;

        if ((sees_host || !view_allowed(suspect)) && find_on_host(suspect, suspect->sighting->text) &&
            !(sees_host && landlock_allowed(suspect)))
                (writes(suspect) ? deny_write : deny_missing)(suspect);
}

static void judge_shown(struct suspect *suspect)
{
        const struct rule *holder = suspect->holder;

        if (writes(suspect) && !holder->writable &&
            find_on_host(suspect, path_join(suspect->inquiry->arena, holder->source,
                                            path_below(suspect->sighting->text, holder->target))))
                deny_write(suspect);
}

static void judge_file(struct inquiry *inquiry, const struct sighting *sighting, const string_list *created)
{
        const struct rule *holder = access_holder(&inquiry->plan->access, sighting->text);
        struct suspect suspect = {
                .inquiry = inquiry, .sighting = sighting, .created = created, .holder = holder
        };

        if (!holder && inquiry->plan->image.digest)
                judge_image(&suspect);
        else if (!holder || holder->kind == RULE_SCRATCH || holder->kind == RULE_FOLDER)
                judge_outside(&suspect);
        else if (holder->kind == RULE_SHOW || holder->kind == RULE_READ_ONLY)
                judge_shown(&suspect);
        else if (holder->kind == RULE_HIDE || holder->kind == RULE_FILTER)
                deny_masked(&suspect);
        else if (holder->kind == RULE_PRIVATE)
                judge_private(&suspect);
}

void judge_files(struct inquiry *inquiry)
{
        string_list created = { 0 };

        list_each (sighting, &inquiry->sightings)
                if (sighting->deed == DEED_CREATE)
                        list_add(inquiry->arena, &created, sighting->text);
        list_sort_unique(&created);
        list_each (sighting, &inquiry->sightings)
                if (*sighting->text == '/')
                        judge_file(inquiry, sighting, &created);
}
