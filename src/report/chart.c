#include "report/chart.h"

#include <math.h>

enum {
        WIDTH = 320,
        MARGIN = 2,
};

struct scale scale_of(const struct table *table)
{
        struct scale scale = { 0, 0 };

        /* The scale ignores the single runs, since one outlier would shrink every bar. */
        list_each (line, &table->lines) {
                const struct estimate median = line->figures.median;

                scale.low = fmin(scale.low, fmin(median.value, median.low));
                scale.high = fmax(scale.high, fmax(median.value, median.high));
        }
        return scale;
}

/* In whole pixels; what lies beyond the scale is drawn at its edge. */
static int position(double value, struct scale scale)
{
        const double share = (value / 2 - scale.low / 2) / (scale.high / 2 - scale.low / 2) / 1.1;

        return MARGIN + (int)lrint(fmin(fmax(share, 0), 1) * (WIDTH - 2 * MARGIN));
}

void draw_bar(struct buffer *page, const struct table_line *line, struct scale scale)
{
        const struct estimate median = line->figures.median;
        const int zero = position(0, scale), end = position(median.value, scale);
        int last = -1;

        buffer_format(page, "<svg width=\"%d\" height=\"22\" aria-hidden=\"true\">", WIDTH);
        buffer_format(page, "<rect%s x=\"%d\" y=\"2\" width=\"%d\" height=\"13\"/>",
                      line->is_baseline ? " class=\"baseline\"" : "", end < zero ? end : zero,
                      abs(end - zero) ?: 1);
        if (!isnan(median.low))
                buffer_format(page, "<path d=\"M%d 5v7m0-3.5H%dm0-3.5v7\"/>", position(median.low, scale),
                              position(median.high, scale));
        buffer_format(page, "<path class=\"runs\" d=\"");
        for (size_t i = 0; i < line->series.count; i++) {
                const int at = position(line->series.values[i], scale);

                if (at != last)
                        buffer_format(page, "M%d 17v4", at);
                last = at;
        }
        buffer_format(page, "\"/></svg>");
}
