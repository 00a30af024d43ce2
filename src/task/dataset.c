/* A materializer writes the data, a checker may judge it, and a receipt says how both ran. */
#include "task/options.h"
#include "task/role.h"
#include "task/task.h"

static int materialize(cloche_task *task, struct role *role, const char *data, cloche_error *error)
{
        role_grant(role, data, DATASET_PLACEHOLDER, true);
        TRY(role_own(role, data, error));
        TRY(role_pass_parameters(task, role, error));
        TRY(role_start(task, role, error));
        TRY(role_call(role,
                      json_pack("{sssoss}", "method", "materialize", "parameters", task_parameters(task),
                                "output_dir", data),
                      NULL, error));
        return role_finish(role, error);
}

static int check(cloche_task *task, struct role *role, const char *data, const struct digest *digest,
                 cloche_error *error)
{
        role_grant(role, data, DATASET_PLACEHOLDER, false);
        TRY(role_start(task, role, error));
        TRY(role_finish(role, error));
        return task_verify(task, data, digest->hex, CLOCHE_ERROR_PROTOCOL,
                           "was changed; a checker may only read it", error);
}

static json_t *recorded(const struct role *role, const char *key)
{
        return json_object_get(role_record(role), key) ?: json_null();
}

static int run(cloche_task *task, cloche_error *error)
{
        struct role *materializer = &task->roles[0], *checker = &task->roles[1];
        struct digest digest;
        const char *data;

        checker->spec->plain = true;
        list_add(&checker->spec->arena, &checker->spec->arguments, DATASET_PLACEHOLDER);
        TRY(task_begin(task, "data", &data, error));
        /* The data is also the result. */
        TRY(roles_prepare(task, data, data, error));
        if (materialize(task, materializer, data, error) < 0 || task_inspect(task, data, &digest, error) < 0)
                return fail_within(error, "the materializer failed");
        if (checker->spec->program && check(task, checker, data, &digest, error) < 0)
                return fail_within(error, "the checker did not accept the data");

        // clang-format off
        return task_publish(task, json_pack("{si ss so sO sO sO sO sO sO}",
                "version", 1,
                "data_sha256", digest.hex,
                "parameters", task_public_parameters(task),
                "materializer_identity", recorded(materializer, "identity"),
                "materializer_launch", recorded(materializer, "launch"),
                "materializer_environment", recorded(materializer, "worker_environment"),
                "checker_identity", recorded(checker, "identity"),
                "checker_launch", recorded(checker, "launch"),
                "checker_environment", recorded(checker, "worker_environment")), error);
        // clang-format on
}

cloche_task *cloche_dataset_new(void)
{
        static const struct task_kind kind = { RECEIPT_NAME, dataset_options, run };

        return task_new(&kind);
}
