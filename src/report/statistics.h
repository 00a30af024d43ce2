/* Medians and their 95% intervals, which assume nothing of how the values are spread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What is unknown is NAN. */
struct estimate {
        double value, low, high;
};

/* Fewer values leave more than a 5% chance that the true median lies outside them all. */
#define FEWEST_FOR_AN_INTERVAL 6

struct estimate estimate_median(const double *sorted, size_t count);

/* Of two independent medians. Unknown unless both are above zero. */
struct estimate estimate_ratio(struct estimate numerator, struct estimate denominator);

/* Whether the middle half of the values spans more than a tenth of their median. */
bool is_noisy(const double *sorted, size_t count);
