/* How each kind of setting reads its value. An error says what was expected and never what was given. */
#pragma once

#include "spec/settings.h"

typedef int applier(const struct assignment *assignment, cloche_error *error);

/* Into the field at the setting's offset. */
applier apply_text, apply_path, apply_state, apply_view_path, apply_choice, apply_duration, apply_size_limit,
        apply_count_limit, apply_time_limit;
applier append_text, append_path, append_program, append_view_path;

applier apply_cpus, apply_umask, apply_user, apply_mask, apply_volume, apply_relay, apply_log_limit,
        apply_switch, apply_tty, apply_no_tty, apply_exec_helper, apply_no_exec, apply_protocol, apply_spec,
        apply_preset, apply_inherit, apply_seed, apply_rlimit;

applier apply_env, apply_env_file, apply_override, apply_public, declare_secret, declare_secret_file,
        refuse_secrets_file;

/* For a relay that is given as an object. */
int assign_relay(const struct assignment *assignment, const json_t *relay, cloche_error *error);

/* `text` as an absolute path: from the launch file's folder or its "~/", or from the working directory. */
int assignment_path(const struct assignment *assignment, const char *text, const char **path,
                    cloche_error *error);
