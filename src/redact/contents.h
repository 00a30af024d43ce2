/* Takes a secret apart. */
#pragma once

#include "redact/parts.h"

struct collector {
        struct parts *parts;
        bool is_guess; /* nobody declared the secret, so an everyday word or number in it is only hidden in
                          context */
        bool is_one_line;
        bool is_unescaped; /* the text, or one around it, has had its backslashes decoded */
        int depth;
};

/* The latest line of YAML whose value follows on the next ones. */
struct heading {
        struct bytes line;
        size_t indent;
        bool has_value;      /* a line has followed it */
        bool is_in_services; /* the section of a Compose file */
};

/* Adds a copy of `value`, then its parts, and theirs. `guessed_name` is its variable if it was not declared.
 */
void collect_secret(struct parts *parts, struct bytes value, const char *guessed_name, bool in_host_names);

/* What entries.c calls back. */
void collect_value(struct collector collector, struct bytes value);
void collect_if_secret(struct collector collector, struct bytes name, struct bytes value);

/* Defined in entries.c. */
void collect_entries(struct collector collector, struct bytes line);
void collect_below_heading(struct collector collector, struct heading *heading, struct bytes line,
                           size_t indent);
void collect_json_values(struct collector collector, struct bytes json);
