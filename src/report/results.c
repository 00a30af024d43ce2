#include "report/results.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "base/sorted.h"
#include "digest/digest.h"

static const struct measure fixed_measures[] = {
        [MEASURE_VERDICT] = { "verdict", "verdicts", UNIT_TEXT },
        [MEASURE_TIME] = { "time", "time of the whole run", UNIT_NANOSECONDS },
        [MEASURE_EXECUTE] = { "execute", "time of the execute phase", UNIT_NANOSECONDS },
        [MEASURE_PROCESSOR] = { "processor", "processor time", UNIT_NANOSECONDS },
        [MEASURE_MEMORY] = { "memory", "peak memory", UNIT_BYTES },
        [MEASURE_LARGEST_PROCESS] = { "largest_process", "memory of the largest process", UNIT_BYTES },
        [MEASURE_HOST] = { "host", "host", UNIT_TEXT },
        [MEASURE_EVALUATOR] = { "evaluator", "evaluator", UNIT_TEXT },
};

void results_begin(struct results *results)
{
        results->indexes = json_object();
        for (size_t i = 0; i < COUNT(fixed_measures); i++)
                list_add(&results->arena, &results->measures, fixed_measures[i]);
}

void results_release(struct results *results)
{
        json_decref(results->indexes);
        buffer_release(&results->samples);
        arena_release(&results->arena);
}

/* The index of the item with this key. For a new key that is `count`, and the caller adds the item. */
static uint32_t index_of(struct results *results, size_t count, const char *list, const char *first,
                         const char *second)
{
        scoped_buffer struct buffer key = { 0 };

        buffer_append(&key, list, strlen(list) + 1);
        buffer_append(&key, first, strlen(first) + 1);
        buffer_append(&key, second, strlen(second));

        const json_t *known = key.exhausted ? NULL : json_object_getn(results->indexes, key.data, key.size);
        if (known)
                return (uint32_t)json_integer_value(known);
        results->arena.exhausted |=
                key.exhausted || json_object_setn_new_nocheck(results->indexes, key.data, key.size,
                                                              json_integer((json_int_t)count)) < 0;
        return (uint32_t)count;
}

bool results_is_copy(struct results *results, struct bytes text)
{
        if (!results->has_several_folders)
                return false;

        const struct digest digest = digest_bytes(bytes_trim(text));
        return index_of(results, results->folders, "run", digest.hex, "") != results->folders;
}

size_t stem_size(const char *name)
{
        size_t size = strlen(name);

        while (size && isdigit((unsigned char)name[size - 1]))
                size--;
        while (size && strchr("-_.#/ ", name[size - 1]))
                size--;
        return size;
}

static void note_name(struct arena *arena, struct row *row, const char *name)
{
        const size_t size = stem_size(name);

        row->names_differ |= size != stem_size(row->name) || strncmp(name, row->name, size) != 0;
        if (strcmp(name, row->name) < 0)
                row->name = arena_string(arena, name);
}

uint32_t results_add_run(struct results *results, const struct origin *origin)
{
        struct arena *arena = &results->arena;
        const uint32_t group =
                index_of(results, results->cases.count, "case", origin->case_label, origin->data_hash);
        char list[16];

        if (group == results->cases.count)
                list_add(arena, &results->cases,
                         (struct report_case){ .id = group,
                                               .label = arena_string(arena, origin->case_label),
                                               .data_hash = arena_string(arena, origin->data_hash) });
        snprintf(list, sizeof list, "%u", group);

        const uint32_t id = index_of(results, results->rows.count, list,
                                     origin->given_name ? origin->name : "", origin->identity);
        if (id == results->rows.count)
                list_add(arena, &results->rows,
                         (struct row){ .name = arena_string(arena, origin->name),
                                       .folder = origin->folder,
                                       .case_index = group,
                                       .id = id,
                                       .keeps_name = origin->given_name });
        if (!arena->exhausted) {
                note_name(arena, &results->rows.items[id], origin->name);
                results->rows.items[id].runs++;
        }
        results->runs++;
        return id;
}

uint32_t results_metric(struct results *results, const char *name, enum unit unit)
{
        struct arena *arena = &results->arena;
        const uint32_t index =
                index_of(results, results->measures.count, "metric", name, unit == UNIT_TEXT ? "text" : "");

        if (index == results->measures.count)
                list_add(arena, &results->measures,
                         (struct measure){ arena_format(arena, "metrics.%s", name),
                                           arena_format(arena, "metric %s", name), unit });
        return index;
}

void results_add(struct results *results, uint32_t row, uint32_t measure, double value)
{
        buffer_append(&results->samples, &(struct sample){ row, measure, value }, sizeof(struct sample));
}

void results_add_text(struct results *results, uint32_t row, uint32_t measure, const char *text)
{
        const uint32_t index = index_of(results, results->texts.count, "text", text, "");

        if (index == results->texts.count)
                list_add(&results->arena, &results->texts, arena_string(&results->arena, text));
        results_add(results, row, measure, index);
}

static const struct sample *samples_of(const struct results *results, size_t *count)
{
        *count = results->samples.size / sizeof(struct sample);
        return (const void *)results->samples.data;
}

static int compare_samples(const void *left, const void *right)
{
        const struct sample *a = left, *b = right;

        if (a->row != b->row)
                return a->row < b->row ? -1 : 1;
        if (a->measure != b->measure)
                return a->measure < b->measure ? -1 : 1;
        return (a->value > b->value) - (a->value < b->value);
}

int results_finish(struct results *results, cloche_error *error)
{
        size_t count;
        const struct sample *samples = samples_of(results, &count);

        TRY(buffer_check(&results->samples, error));
        json_decref(take(results->indexes));
        qsort(results->samples.data, count, sizeof *samples, compare_samples);
        results->values = arena_allocate(&results->arena, count * sizeof *results->values);
        TRY(arena_check(&results->arena, 0, error));
        for (size_t i = 0; i < count; i++)
                results->values[i] = samples[i].value;
        return 0;
}

static size_t first_sample_from(const struct results *results, uint32_t row, uint32_t measure)
{
        const struct sample wanted = { row, measure, -INFINITY };
        size_t count;
        const struct sample *samples = samples_of(results, &count);

        return first_not_before(&wanted, samples, count, sizeof *samples, compare_samples);
}

struct series series_of(const struct results *results, const struct row *row, uint32_t measure)
{
        const size_t first = first_sample_from(results, row->id, measure);

        return (struct series){ results->values + first,
                                first_sample_from(results, row->id, measure + 1) - first, measure };
}

struct series series_from(const struct results *results, const struct row *row, uint32_t measure)
{
        size_t count, first = first_sample_from(results, row->id, measure);
        const struct sample *samples = samples_of(results, &count);

        if (first == count || samples[first].row != row->id)
                return (struct series){ 0 };
        measure = samples[first].measure;
        return measure == MEASURE_HOST || measure == MEASURE_EVALUATOR
                       ? series_from(results, row, FIRST_METRIC)
                       : series_of(results, row, measure);
}

size_t series_take_equal(struct series *series)
{
        size_t count = 1;

        while (count < series->count && series->values[count] == series->values[0])
                count++;
        series->values += count;
        series->count -= count;
        return count;
}

struct figures figures_of(const struct results *results, const struct row *row, struct series series)
{
        const struct row *baseline = results->cases.items[row->case_index].baseline;
        const struct series base =
                baseline ? series_of(results, baseline, series.measure) : (struct series){ 0 };
        struct figures figures = { estimate_median(series.values, series.count), { NAN, NAN, NAN } };

        if (base.count)
                figures.ratio = estimate_ratio(figures.median, estimate_median(base.values, base.count));
        /* The baseline's ratio to itself has no uncertainty. */
        if (row == baseline)
                figures.ratio.low = figures.ratio.high = NAN;
        return figures;
}
