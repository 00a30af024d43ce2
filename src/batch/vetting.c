#include "batch/vetting.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/parallel.h"

enum {
        JOBS_AT_ONCE = 32,
        JOBS_FOR_EACH_HELPER = 8,
};

struct vetting {
        const struct common *common;
        size_t count;
        struct job jobs[JOBS_AT_ONCE];
};

struct round {
        struct vetting *vetting;
        atomic_size_t next;
        pthread_t caller;
        cpu_set_t usable; /* by the caller */
};

struct vetting *vetting_new(const struct common *common)
{
        struct vetting *vetting = calloc(1, sizeof *vetting);

        if (vetting)
                vetting->common = common;
        return vetting;
}

void vetting_free(struct vetting *vetting)
{
        if (vetting)
                vetting_clear(vetting);
        free(vetting);
}

bool vetting_add(struct vetting *vetting, struct job *job)
{
        vetting->jobs[vetting->count++] = *job;
        *job = NO_JOB;
        return vetting->count < COUNT(vetting->jobs);
}

static int vet(struct job *job, const struct common *common, cloche_error *error)
{
        struct job *launches;
        const int count = job_launches(job, common, &launches, error);

        TRY(count);
        for (const struct job *launch = launches; launch < launches + count; launch++)
                TRY(launch_check(launch->spec, common->secrets, &common->launch, error));
        return 0;
}

static void *vet_those_left(void *context)
{
        struct round *round = context;
        struct vetting *vetting = round->vetting;

        /* A helper starts on fewer processors, and a plan judges `cpus` by those of its thread. */
        if (!pthread_equal(pthread_self(), round->caller) &&
            sched_setaffinity(0, sizeof round->usable, &round->usable) < 0)
                return NULL;
        for (size_t i; (i = round->next++) < vetting->count;) {
                cloche_error error;

                if (vet(&vetting->jobs[i], vetting->common, &error) < 0)
                        vetting->jobs[i].refusal = error;
        }
        return NULL;
}

const struct job *vetting_run(struct vetting *vetting)
{
        struct round round = { .vetting = vetting, .caller = pthread_self() };

        sched_getaffinity(0, sizeof round.usable, &round.usable);
        run_in_parallel(vet_those_left, &round, vetting->count / JOBS_FOR_EACH_HELPER);
        for (const struct job *job = vetting->jobs; job < vetting->jobs + vetting->count; job++)
                if (job->refusal.status)
                        return job;
        return NULL;
}

void vetting_clear(struct vetting *vetting)
{
        while (vetting->count)
                job_release(&vetting->jobs[--vetting->count]);
}
