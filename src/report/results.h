/* What a report keeps of its results: one small sample for each figure of each run, and none of their text.
 *
 * A *row* is the runs of one program, and a *case* the rows that worked on the same problem. Only the rows of
 * one case are compared. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "report/statistics.h"

/* In the order of a report. Metrics follow, as they are met. */
enum {
        MEASURE_VERDICT,
        MEASURE_TIME,
        MEASURE_EXECUTE,
        MEASURE_PROCESSOR,
        MEASURE_MEMORY,
        MEASURE_LARGEST_PROCESS,
        MEASURE_HOST,      /* only for the notes */
        MEASURE_EVALUATOR, /* the same */
        FIRST_METRIC,
};

enum unit {
        UNIT_NONE,
        UNIT_NANOSECONDS,
        UNIT_BYTES,
        UNIT_TEXT, /* the values are indexes of `texts`, and are counted */
};

struct measure {
        const char *name;  /* in CSV and JSON */
        const char *title; /* for people */
        enum unit unit;
};

struct report_case {
        const char *label;
        const char *data_hash;
        uint32_t id;
        const struct row *rows; /* once labelled */
        size_t row_count;
        const struct row *baseline; /* or NULL */
};

struct row {
        const char *label;
        const char *name;   /* the first by the alphabet among its runs' names */
        const char *folder; /* the first that has one of its runs */
        uint32_t case_index, id, runs;
        bool keeps_name;   /* the user chose it for the program */
        bool names_differ; /* in more than a closing number */
};

struct sample {
        uint32_t row, measure;
        double value;
};

struct results {
        struct arena arena;
        json_t *indexes; /* finds an item of each list by its key */
        LIST(struct measure) measures;
        LIST(struct report_case) cases;
        LIST(struct row) rows;
        string_list texts;
        struct buffer samples;
        double *values; /* once finished: the samples' values alone */
        size_t runs, unfinished_lines;
        uint32_t folders; /* so far, with the one that is being read */
        bool has_several_folders;
};

/* Who ran, and on what. In a case, runs with the same identity and given name are repeats. */
struct origin {
        const char *folder, *case_label, *data_hash, *name, *identity;
        bool given_name; /* the user chose it for the program, and not for this one run */
};

void results_begin(struct results *results);
void results_release(struct results *results);

/* These remember in the arena that memory ran out. */

/* Whether an earlier folder had a result with this text. */
bool results_is_copy(struct results *results, struct bytes text);

/* Gives the id of the run's row. */
uint32_t results_add_run(struct results *results, const struct origin *origin);
uint32_t results_metric(struct results *results, const char *name, enum unit unit);
void results_add(struct results *results, uint32_t row, uint32_t measure, double value);
void results_add_text(struct results *results, uint32_t row, uint32_t measure, const char *text);

/* The size of a name without its closing number: that of "sort" for "sort-12". */
size_t stem_size(const char *name);

/* After the last run. */
int results_finish(struct results *results, cloche_error *error);

/* The sorted values of one measure of one row. */
struct series {
        const double *values;
        size_t count;
        uint32_t measure;
};

/* The row's first series to show from `measure` on; it is empty if there is none. */
struct series series_from(const struct results *results, const struct row *row, uint32_t measure);
struct series series_of(const struct results *results, const struct row *row, uint32_t measure);

#define series_each(series, results, row)                                       \
        for (struct series series = series_from(results, row, 0); series.count; \
             series = series_from(results, row, series.measure + 1))

/* Takes the values that equal the first one off a series, and gives their number. */
size_t series_take_equal(struct series *series);

/* A row's figures for a measure whose values are numbers. */
struct figures {
        struct estimate median, ratio;
};

struct figures figures_of(const struct results *results, const struct row *row, struct series series);
