/* The one table of settings behind options, launch files, C calls, help and completions. */
#pragma once

#include "spec/spec.h"

/* How a launch file writes it. */
enum shape {
        SHAPE_TEXT,
        SHAPE_NUMBER, /* or text */
        SHAPE_LIST,   /* or one item */
        SHAPE_MAP,    /* or a list of KEY=VALUE */
        SHAPE_FLAG,
        SHAPE_NONE, /* not at all */
};

struct assignment {
        cloche_spec *spec;
        const struct setting *setting;
        const char *value;
        const char *folder; /* of the launch file that gave it; NULL for an option */
};

struct setting {
        const char *name;
        const char *value; /* its placeholder in help, or its choices as a|b; NULL for a flag */
        const char *help;
        char letter;
        cloche_group group;
        enum shape shape;
        int (*apply)(const struct assignment *assignment, cloche_error *error);
        size_t offset; /* of the field that `apply` fills */
};

/* Every table ends with a row that has no name. */
extern const struct setting settings[];

const struct setting *setting_find(const struct setting *table, struct bytes name);

/* The public part of a row, for any index. */
cloche_option setting_describe(const struct setting *table, size_t count, size_t index);

/* Fails, and suggests the nearest name in `tables`, which end with NULL. `noun` is "option" or "key". */
int setting_unknown(struct bytes name, const char *noun, const struct setting *const *tables,
                    cloche_error *error);

int setting_apply(const struct assignment *assignment, cloche_error *error);

/* The name of a choice, as in setting_choice("profile", spec->profile). */
struct bytes setting_choice(const char *name, int choice);
