#include "report/statistics.h"

#include <math.h>

static double quantile(const double *sorted, size_t count, double share)
{
        const double position = share * (double)(count - 1), weight = position - floor(position);
        const size_t below = (size_t)position;

        if (weight == 0 || sorted[below] == sorted[below + 1])
                return sorted[below];
        return sorted[below] * (1 - weight) + sorted[below + 1] * weight;
}

/* Each value falls below the true median with a chance of one half. So the median lies below the value of
 * rank r as often as `count` coins give fewer than r heads. Returns the highest rank for which that chance is
 * at most 2.5%, or 0. */
static size_t lower_rank(size_t count)
{
        double log_chance = -(double)count * M_LN2, total = 0;
        size_t heads = 0;

        for (; (total += exp(log_chance)) <= 0.025; heads++)
                log_chance += log((double)(count - heads) / (double)(heads + 1));
        return heads;
}

struct estimate estimate_median(const double *sorted, size_t count)
{
        const size_t rank = lower_rank(count);

        return (struct estimate){ quantile(sorted, count, 0.5), rank ? sorted[rank - 1] : NAN,
                                  rank ? sorted[count - rank] : NAN };
}

/* On a logarithmic scale a ratio is a difference, and the margins of independent values add as squares. */
struct estimate estimate_ratio(struct estimate numerator, struct estimate denominator)
{
        const double ratio = numerator.value / denominator.value;

        if (!(numerator.value > 0 && denominator.value > 0 && isfinite(ratio)))
                return (struct estimate){ NAN, NAN, NAN };

        const double down = hypot(log(numerator.value / numerator.low),
                                  log(denominator.high / denominator.value)),
                     up = hypot(log(numerator.high / numerator.value),
                                log(denominator.value / denominator.low));
        if (!isfinite(down) || !isfinite(ratio * exp(up)))
                return (struct estimate){ ratio, NAN, NAN };
        return (struct estimate){ ratio, ratio * exp(-down), ratio * exp(up) };
}

bool is_noisy(const double *sorted, size_t count)
{
        return quantile(sorted, count, 0.75) - quantile(sorted, count, 0.25) >
               quantile(sorted, count, 0.5) / 10;
}
