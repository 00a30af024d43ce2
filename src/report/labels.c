#include "report/labels.h"

#include "base/suggest.h"

static int compare_rows(const void *left, const void *right)
{
        const struct row *a = left, *b = right;

        if (a->case_index != b->case_index)
                return a->case_index < b->case_index ? -1 : 1;
        return strverscmp(a->label, b->label) ?: (a->id > b->id) - (a->id < b->id);
}

/* Repeats named sort-1, sort-2 and so on are "sort". */
static const char *short_label(struct arena *arena, const struct row *row)
{
        const size_t size = stem_size(row->name);

        return row->runs > 1 && size && !row->keeps_name && !row->names_differ
                       ? arena_copy(arena, (struct bytes){ row->name, size })
                       : row->name;
}

static const char *full_name(struct arena *arena, const struct row *row)
{
        (void)arena;
        return row->name;
}

static const char *with_folder(struct arena *arena, const struct row *row)
{
        return arena_format(arena, "%s (%s)", row->name, row->folder);
}

static const char *with_number(struct arena *arena, const struct row *row)
{
        return arena_format(arena, "%s #%u", row->label, row->id + 1);
}

static void relabel_twins(struct results *results, const char *(*label)(struct arena *, const struct row *))
{
        struct row *rows = results->rows.items;
        bool changed = false;

        for (size_t first = 0, end; first < results->rows.count; first = end) {
                for (end = first + 1; end < results->rows.count &&
                                      rows[end].case_index == rows[first].case_index &&
                                      same(rows[end].label, rows[first].label);)
                        end++;
                for (size_t i = first; end - first > 1 && i < end; i++, changed = true)
                        rows[i].label = label(&results->arena, &rows[i]);
        }
        if (changed)
                list_sort(&results->rows, compare_rows);
}

static int compare_cases(const void *left, const void *right)
{
        const struct report_case *a = left, *b = right;

        return strverscmp(a->label, b->label) ?: strcmp(a->data_hash, b->data_hash);
}

/* Results come in the order of finishing, which must not show. */
static void sort_cases(struct results *results)
{
        struct report_case *cases = results->cases.items;
        uint32_t *moved = arena_allocate(&results->arena, results->cases.count * sizeof *moved);
        const char *previous = NULL;

        if (!moved)
                return;
        list_sort(&results->cases, compare_cases);
        for (uint32_t i = 0; i < results->cases.count; i++) {
                const char *label = cases[i].label;

                moved[cases[i].id] = i;
                /* One name for different data. */
                if ((previous && same(label, previous)) ||
                    (i + 1 < results->cases.count && same(label, cases[i + 1].label)))
                        cases[i].label =
                                arena_format(&results->arena, "%s (data %.8s)", label, cases[i].data_hash);
                previous = label;
        }
        list_each (row, &results->rows)
                row->case_index = moved[row->case_index];
}

static int find_baseline(struct results *results, const char *name, cloche_error *error)
{
        struct suggestion best = { .typed = bytes_of(name) };
        bool found = false;

        list_each (row, &results->rows)
                if (same(row->label, name)) {
                        results->cases.items[row->case_index].baseline = row;
                        found = true;
                }
        if (found)
                return 0;
        list_each (row, &results->rows)
                suggestion_consider(&best, row->label);
        return fail(error, "--baseline: no row has that name; one is called %s",
                    best.name ?: results->rows.items[0].label);
}

int results_label(struct results *results, const char *baseline, cloche_error *error)
{
        sort_cases(results);
        list_each (row, &results->rows)
                row->label = short_label(&results->arena, row);
        list_sort(&results->rows, compare_rows);
        relabel_twins(results, full_name);
        relabel_twins(results, with_folder);
        relabel_twins(results, with_number);
        TRY(arena_check(&results->arena, 0, error));

        list_each (row, &results->rows) {
                struct report_case *group = &results->cases.items[row->case_index];

                group->rows = group->rows ?: row;
                group->row_count++;
        }
        return baseline ? find_baseline(results, baseline, error) : 0;
}
