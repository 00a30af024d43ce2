/* A report for programs and spreadsheets: every row, and figures as they were computed. */
#pragma once

#include "report/results.h"

/* Each appends one row, with the file's beginning if it is the first and its end if it is the last. */
void write_csv_row(const struct results *results, const struct row *row, struct buffer *text);
void write_json_row(const struct results *results, const struct row *row, struct buffer *text);
