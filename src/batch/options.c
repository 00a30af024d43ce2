/* The options of a batch: its own, and those that it passes on to each job. */
#include "base/path.h"
#include "batch/local.h"
#include "batch/slurm/slurm.h"
#include "spec/settings.h"

/* clang-format off */
/* The first rows are for suites only. */
enum {
        SUITE_OPTIONS = 2,
};

static const struct setting batch_options[] = {
        { .name = "repeat", .value = "N", .help = "run each attempt this many times (default 1)" },
        { .name = "warmup", .value = "N", .help = "run each so often first, for no report to count" },
        { .name = "out", .value = "DIR", .help = "write results.jsonl and logs/ here" },
        { .name = "jobs", .value = "N", .letter = 'j',
          .help = "run this many at once (default: the usable processors; on Slurm, all; in a suite, 1)" },
        { .name = "resume", .help = "run only what has no success or verdict in DIR, or has changed" },
        { .name = "memory-budget", .value = "SIZE",
          .help = "what the running jobs' memory limits may add up to (default: the machine's)" },
        { .name = "cores", .value = "N", .help = "give each job this many physical cores of its own" },
        { .name = "engine", .value = "local|slurm", .help = "where the jobs run (default local)" },
        { .name = "slurm-option", .value = "OPTION", .help = "pass this to sbatch, as in --partition=long" },
        { .name = "slurm-chunk", .value = "N", .help = "run this many jobs in each element of an array" },
        { .name = "slurm-program", .value = "PATH", .help = "where the nodes have cloche (default: as here)" },
        { .name = "slurm-task", .value = "PATH", .help = "run one chunk on a node; the script for sbatch passes this" },
        { 0 },
};
/* clang-format on */

cloche_option cloche_batch_option(size_t index)
{
        return setting_describe(batch_options + SUITE_OPTIONS, COUNT(batch_options) - SUITE_OPTIONS, index);
}

cloche_option cloche_suite_option(size_t index)
{
        return setting_describe(batch_options, COUNT(batch_options), index);
}

static int set_count(const char *value, uint64_t *count, cloche_error *error)
{
        uint64_t parsed;

        if (!parse_count(value, &parsed) || !parsed)
                return fail(error, "expected a whole number above 0");
        *count = parsed;
        return 0;
}

static int add_slurm_option(cloche_batch *batch, const char *option, cloche_error *error)
{
        if (*option != '-' || same(option, "--"))
                return fail(error, "expected one option of sbatch with its value, such as --partition=long");
        if (after(option, "-M") || after(option, "--clusters"))
                return fail(error, "squeue and scancel must know the cluster too; set SLURM_CLUSTERS");
        if (same(option, "-W") || same(option, "--wait"))
                return fail(error, "the batch waits for its jobs by itself; leave out --wait");
        list_add(&batch->arena, &batch->slurm_options, arena_string(&batch->arena, option));
        return 0;
}

static int set_own(cloche_batch *batch, const struct setting *setting, const char *value, cloche_error *error)
{
        const char *name = setting->name;
        uint64_t size;

        if (same(name, "resume")) {
                batch->resume |= !value;
                return value ? fail(error, "takes no value") : 0;
        }
        if (!value || !*value)
                return fail(error, "expected %s", setting->value);
        if (same(name, "out"))
                return path_absolute(&batch->arena, NULL, value, &batch->common.directory.path, error);
        if (same(name, "slurm-program"))
                return path_absolute(&batch->arena, NULL, value, &batch->slurm_program, error);
        if (same(name, "slurm-option"))
                return add_slurm_option(batch, value, error);
        if (same(name, "jobs"))
                return set_count(value, &batch->slots, error);
        if (same(name, "cores"))
                return set_count(value, &batch->common.cores, error);
        if (same(name, "repeat"))
                return set_count(value, &batch->suite.repeats, error);
        if (same(name, "warmup"))
                return parse_count(value, &batch->suite.warmups) ? 0 : fail(error, "expected a whole number");
        if (same(name, "slurm-chunk"))
                return set_count(value, &batch->slurm_chunk, error);

        if (same(name, "memory-budget") && parse_size(value, &size) && size)
                batch->memory_budget = size;
        else if (same(name, "engine") && same(value, local_runner.name))
                batch->runner = &local_runner;
        else if (same(name, "engine") && same(value, slurm_runner.name))
                batch->runner = &slurm_runner;
        else
                return same(name, "slurm-task") ? fail(error, "only the script for sbatch can give this")
                                                : fail(error, "expected %s", setting->value);
        return 0;
}

static int set_for_jobs(cloche_batch *batch, const struct setting *setting, const char *value,
                        cloche_error *error)
{
        scoped(cloche_spec_free_pointer) cloche_spec *trial = cloche_spec_new();

        if (!(setting->group & CLOCHE_GROUPS_OF_JOBS))
                return fail(error, "a batch does not take --%s", setting->name);
        if (!trial)
                return fail_memory(error);
        TRY(cloche_spec_set(trial, setting->name, value, error));
        list_add(&batch->arena, &batch->common.options,
                 (struct common_option){ setting->name, value ? arena_string(&batch->arena, value) : NULL,
                                         path_canonical(&batch->arena, ".") });
        return 0;
}

int cloche_batch_set(cloche_batch *batch, const char *option, const char *value, cloche_error *error)
{
        const struct setting *own = setting_find(batch_options, bytes_of(option)),
                             *shared = setting_find(settings, bytes_of(option));

        if (batch->stage != BATCH_NEW)
                return fail(error, "this batch has started already");
        if (!own && !shared)
                return setting_unknown(bytes_of(option), "option",
                                       (const struct setting *[]){ settings, batch_options, NULL }, error);
        if (own && set_own(batch, own, value, error) < 0)
                return fail_within(error, "--%s", own->name);
        return arena_check(&batch->arena, own ? 0 : set_for_jobs(batch, shared, value, error), error);
}
