/* Scoped clean-up for the handles of cloche.h. */
#pragma once

#include "base/scoped.h"
#include "cloche.h"

DEFINE_SCOPED(cloche_batch *, cloche_batch_free)
DEFINE_SCOPED(cloche_keeper *, cloche_keeper_free)
DEFINE_SCOPED(cloche_redactor *, cloche_redactor_free)
DEFINE_SCOPED(cloche_sandbox *, cloche_sandbox_free)
DEFINE_SCOPED(cloche_secrets *, cloche_secrets_free)
DEFINE_SCOPED(cloche_session *, cloche_session_free)
DEFINE_SCOPED(cloche_spec *, cloche_spec_free)
DEFINE_SCOPED(cloche_task *, cloche_task_free)
DEFINE_SCOPED(cloche_worker *, cloche_worker_free)
