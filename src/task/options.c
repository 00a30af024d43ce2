#include "task/options.h"

const struct setting dataset_options[] = {
        { .name = "materializer",
          .value = "SPEC",
          .help = "the launch file of the worker that writes the data" },
        { .name = "checker", .value = "SPEC", .help = "that of a program that accepts the data with exit 0" },
        { .name = "params", .value = "JSON", .help = "an object for the materializer" },
        { .name = "out", .value = "DIR", .help = "a new folder for data/ and receipt.json" },
        { 0 },
};

const struct setting attempt_options[] = {
        { .name = "implementation", .value = "SPEC", .help = "the launch file of the worker under test" },
        { .name = "evaluator", .value = "SPEC", .help = "that of the worker that gives the metrics" },
        { .name = "dataset", .value = "DIR", .help = "a folder that `cloche dataset` wrote" },
        { .name = "params", .value = "JSON", .help = "an object for the implementation" },
        { .name = "out", .value = "DIR", .help = "a new folder for result/, logs/ and attempt.json" },
        { 0 },
};

cloche_option cloche_dataset_option(size_t index)
{
        return setting_describe(dataset_options, COUNT(dataset_options), index);
}

cloche_option cloche_attempt_option(size_t index)
{
        return setting_describe(attempt_options, COUNT(attempt_options), index);
}
