#include "base/suggest.h"

#include <sys/param.h>

enum {
        LONGEST_NAME = 32,
};

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(struct bytes a, struct bytes b)
{
        size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = { 0 };

        for (size_t i = 0; i <= a.size; i++)
                for (size_t j = 0; j <= b.size; j++) {
                        if (!i || !j) {
                                cost[i][j] = i + j;
                                continue;
                        }
                        cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                                         cost[i - 1][j - 1] + (a.data[i - 1] != b.data[j - 1]));
                        if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] &&
                            a.data[i - 2] == b.data[j - 1])
                                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
                }
        return cost[a.size][b.size];
}

void suggestion_consider(struct suggestion *best, const char *name)
{
        struct bytes typed = best->typed, candidate = bytes_of(name);

        if (typed.size > LONGEST_NAME || candidate.size > LONGEST_NAME)
                return;
        size_t distance = edit_distance(typed, candidate);
        bool abbreviated = typed.size >= 3 && strncmp(name, typed.data, typed.size) == 0;
        if ((abbreviated || distance <= 1 + typed.size / 5) && (!best->name || distance < best->distance))
                *best = (struct suggestion){ typed, name, distance };
}

void error_unknown_option(const struct suggestion *best, bool is_key, cloche_error *error)
{
        char spelled[32] = "";

        error_set(error, 0, is_key ? "unknown key \"%.*s\"" : "unknown option --%.*s", (int)best->typed.size,
                  best->typed.data);
        for (size_t i = 0; best->name && best->name[i] && i + 1 < sizeof spelled; i++)
                spelled[i] = (char)(is_key && best->name[i] == '-' ? '_' : best->name[i]);
        if (!best->name)
                error_advise(error, "%s lists the options", is_key ? "`cloche run --help`" : "--help");
        else
                error_advise(error, is_key ? "did you mean \"%s\"?" : "did you mean --%s?", spelled);
}
