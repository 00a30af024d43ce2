/* What the user asked for. Options, launch files and C calls all fill this, and nothing here is checked
 * against anything else yet. Paths are absolute. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/handles.h"
#include "base/json.h"
#include "base/limit.h"
#include "base/path.h"
#include "base/rlimits.h"
#include "base/source.h"

#define WORKER_PLACEHOLDER "{worker}"
#define SECRET_PLACEHOLDER "{secret}"
#define SECRET_FILE_PLACEHOLDER "{secret_file}"
#define IMPORTED_PLACEHOLDER "{imported}"
#define DATASET_PLACEHOLDER "{dataset}"
#define RESULT_PLACEHOLDER "{result}"

/* The largest launch file. */
#define SPEC_SIZE_LIMIT (16 * MIB)

/* These follow the order of the choices in the table of settings. */
enum profile_name {
        PROFILE_GOVERNED,
        PROFILE_STRICT,
        PROFILE_RESTRICTED,
        PROFILE_TRUSTED,
};

enum network_mode {
        NETWORK_DEFAULT = -1,
        NETWORK_NONE,
        NETWORK_HOST,
};

enum terminal_mode {
        TERMINAL_AUTO,
        TERMINAL_ON,
        TERMINAL_OFF,
};

enum inheritable {
        INHERIT_LOCALE,
        INHERIT_TIMEZONE,
        INHERIT_UMASK,
        INHERIT_USER,
        INHERIT_GIT_AUTHOR,
        INHERITABLE_COUNT,
};

enum entry_kind {
        ENTRY_VALUE,    /* -e KEY=VALUE, which may declare a channel */
        ENTRY_IMPORT,   /* -e KEY */
        ENTRY_ENV_FILE, /* `value` is its path */
        ENTRY_OVERRIDE,
};

struct entry {
        enum entry_kind kind;
        const char *name, *value;
        bool from_file;
        const char *content; /* an import's value or an env file's text, if another process has read it */
};

struct mask {
        const char *path;
        const char *folder,
                *glob; /* if it has wildcards, the path split before the first component with one */
};

/* A mask that starts with {worker} has that as its first name in the root. Gives the rest, or NULL. */
static inline const char *below_worker(const char *mask)
{
        return path_below(mask, "/" WORKER_PLACEHOLDER);
}

struct volume {
        const char *source, *target; /* the target may start with {worker} */
        bool writable;
};

/* A path that the resolved launch holds as a placeholder. */
struct alias {
        const char *path, *placeholder;
};

struct user {
        bool given;
        uid_t uid;
        gid_t gid;
};

struct exec_helpers {
        const char *wrapper, *killer;
};

/* What a host of the library has in place of descriptors. A connected descriptor wins. */
struct host_streams {
        struct bytes input;
        struct {
                cloche_sink sink;
                void *context;
        } outputs[3]; /* by cloche_stream */
        cloche_notice_handler notice;
        void *notice_context;
};

/* See hook.h. */
struct fork_permit {
        struct bytes process_text; /* without data if the host may not be forked */
        void (*before_start)(void);
};

enum {
        SETTINGS_LIMIT = 128, /* rows in the table of settings */
};

/* A field that points to memory must also be copied in copy.c. */
struct cloche_spec {
        /* What the settings gave. Each public call that changes the spec may move it, to drop replaced
         * values. */
        struct arena values;
        size_t compacted_size; /* of `values` when it was last moved */
        struct arena arena;    /* for the spec's owner: what it puts here stays until the spec is freed */
        bool given[SETTINGS_LIMIT]; /* by row in the table of settings */
        bool damaged;               /* a launch file was applied in part */

        const char *program;        /* a bare name, or a path as it was given */
        const char *program_folder; /* where that path starts; NULL for the working directory */
        string_list arguments;

        LIST(struct entry) entries; /* later ones win */
        size_t env_file_position;   /* where the next env file goes: before the values of its own layer */
        string_list public_names;
        unsigned umask;
        bool inherits[INHERITABLE_COUNT];
        const char *state;
        string_list seeds; /* {worker}/PATH=TEXT */

        string_list presets;                           /* the files of those that were applied */
        const struct preset_chain *preset_in_progress; /* see presets.c */

        int profile, backend, network;
        const char *workspace, *workdir, *private_root, *image;
        const char *stage, *commit;
        bool writable_image, as_root;
        string_list tools, reads, writes, inputs, tmpfs, devices;
        LIST(struct mask) masks;
        LIST(struct volume) volumes;
        struct user user;
        bool allows_perf;
        string_list allowed_hosts, quiet_hosts, allowed_ports, injections, publications;
        bool ssh_agent;
        string_list relays;          /* each a preset's name or a JSON object */
        string_list optional_relays; /* the same, for those whose secret the launch declares */

        bool exec_given;
        struct exec_helpers exec;
        uint64_t timeout, grace, request_timeout; /* in nanoseconds; a time-out of 0 is none */
        uint64_t limits[LIMIT_COUNT];
        const char *cpus;
        struct rlimit_wishes rlimits;

        bool log_limit_given;
        uint64_t log_limit;
        int streams[3]; /* -1 unless connected */
        struct host_streams host;
        const char *input_file; /* wins over both */
        enum terminal_mode terminal;
        const char *record;
        bool keep_record;
        bool is_watched; /* for cloche_explain */
        bool plain;      /* "protocol": "none" */

        /* Not settings: Cloche's own commands add these. */
        string_list outputs; /* writable in every profile */
        string_list hidden;  /* masked in a sandbox, and no part of the identity */
        /* Borrowed, or NULL: the sorted canonical paths of a batch's expected outputs, masked where shown. */
        const string_list *answers;
        uint64_t cores; /* so many that a batch picks; the identity has this number in place of `cpus` */
        string_list secret_files;         /* will give secrets, and so are not to be hashed */
        string_list foreign_secret_files; /* canonical; give secrets to the other jobs of a batch */
        string_list plain_entries;        /* NAME=VALUE for each entry of a secrets file that is no secret */
        source_list sources;              /* every file that was read for this, for its links to be judged */
        string_list launch_files; /* launch, relay and job files that filled this; read-only to the worker */
        string_list
                destinations;  /* folders that Cloche will write, which no planted link may lead elsewhere */
        bool knows_inherited;  /* another process has read what --inherit takes over */
        string_list inherited; /* NAME=VALUE, from that process */
        LIST(struct alias) aliases;
        const char
                *option_folder; /* where an option's relative path starts; NULL for the working directory */
        struct fork_permit fork;
        bool is_session;
        bool is_lasting; /* a sandbox without a program */
        bool is_role;    /* a path may start with "/{dataset}" or "/{result}", for its task to fill in */
};

/* Applies a launch file that is parsed already. `folder` is absolute. */
int spec_apply_json(cloche_spec *spec, json_t *launch, const char *folder, cloche_error *error);

/* Refuses the first setting that was given and is not in `allowed`, which ends with NULL. The message is
 * "COMMAND does not take --OPTION". */
int spec_allow_only(const cloche_spec *spec, const char *const *allowed, const char *command,
                    cloche_error *error);

/* Ends each call that changes the spec, and passes its `result` on unless memory has run out. */
int spec_finish_change(cloche_spec *spec, int result, cloche_error *error);

/* Forgets each entry that a later one of the same name and sort has replaced. */
void spec_drop_replaced_entries(cloche_spec *spec);

/* Starts a layer of settings, whose env files beat all earlier values. */
void spec_begin_layer(cloche_spec *spec);
