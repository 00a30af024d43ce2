/* Finds out what a host allows by launching real workers, the way that any other is launched. */

#include <fcntl.h>
#include <poll.h>

#include "backend/namespaces.h"
#include "base/clock.h"
#include "base/limit.h"
#include "base/untrusted.h"
#include "launch/launch.h"
#include "launch/prepare.h"
#include "supervisor/confine.h"

#define SHELL "/bin/sh"
#define PATIENCE (30 * SECOND)

struct examination {
        const cloche_spec *spec;
        const cloche_secrets *secrets;
        struct arena arena;
        json_t *checks;
        struct exec_helpers exec;
        bool failed;
};

static void examination_release(struct examination *examination)
{
        json_decref(examination->checks);
        arena_release(&examination->arena);
}

/* One cause can fail many checks, and is told only at the first. */
static const char *unless_told(struct examination *examination, const char *detail)
{
        json_t *check;
        size_t index;

        json_array_foreach (examination->checks, index, check)
                if (same(json_string_value(json_object_get(check, "detail")), detail))
                        return arena_format(&examination->arena, "the same as for %s",
                                            json_string_value(json_object_get(check, "name")));
        return detail;
}

static void report(struct examination *examination, const char *name, const char *status, const char *detail)
{
        char text[sizeof(cloche_error)];

        text_printable(bytes_of(detail), text, sizeof text);
        examination->failed |= same(status, "failed");
        examination->arena.exhausted |=
                json_array_append_new(examination->checks,
                                      json_pack("{ssssss}", "name", name, "status", status, "detail",
                                                unless_told(examination, text))) < 0;
}

/* The spec with a script for a program. It borrows the original's memory, and so takes no more settings. */
static cloche_spec with_script(struct examination *examination, const cloche_spec *spec, const char *script)
{
        cloche_spec probe = *spec;

        probe.program = SHELL;
        probe.arguments = (string_list){ 0 };
        list_add(&examination->arena, &probe.arguments, "-c");
        list_add(&examination->arena, &probe.arguments, script);
        memset(probe.streams, -1, sizeof probe.streams);
        probe.host = (struct host_streams){ 0 };
        probe.record = NULL;
        probe.keep_record = probe.log_limit_given = false;
        probe.timeout = PATIENCE;
        /* Whatever the caller's environment says by now, every probe has the pair that the first had. */
        probe.exec_given = true;
        probe.exec = examination->exec;
        return probe;
}

static int run_probe(const cloche_spec *probe, const cloche_secrets *secrets, cloche_worker **worker,
                     cloche_error *error)
{
        TRY(cloche_spawn(probe, secrets, worker, error));
        TRY(cloche_wait(*worker, error));

        const cloche_result *result = cloche_worker_result(*worker);
        struct bytes said = bytes_trim((struct bytes){ result->err.text, result->err.size });
        if (result->reason == CLOCHE_LIMIT)
                return fail(error, "even a shell was ended at the --%s%s; raise it", result->limit,
                            limit_noun(result->limit));
        if (result->status)
                return fail(error, "a shell%s ended with %d%s%.*s",
                            probe->exec.wrapper ? " behind the exec wrapper" : "", result->status,
                            said.size ? ": " : "", (int)said.size, said.data);
        return strstr(result->out.text, "ready")
                       ? 0
                       : fail(error, "the exec wrapper did not run its command; end it with exec \"$@\"");
}

/* A shell runs such a file itself, and so would not notice. */
static bool is_script_without_interpreter(struct arena *arena, const struct plan *plan)
{
        char start[64];
        size_t size = read_start(arena, plan->program, start, sizeof start);

        return size && strlen(start) == size && !after(start, "#!");
}

static int check_settings(struct examination *examination, const char **program, cloche_error *error)
{
        cloche_spec spec = *examination->spec;
        scoped_image struct held_image image = { 0 };
        scoped_plan struct plan plan = { 0 };

        spec.program = spec.program ?: SHELL;
        TRY(prepare_plan(&spec, examination->secrets, &image, &plan, error));
        if (examination->spec->program && plan.program_error.status)
                return fail_with(error, &plan.program_error);
        if (!spec.image && !plan.exec.wrapper && is_script_without_interpreter(&examination->arena, &plan))
                return fail(error, "cannot run %s: a script needs a #! line", plan.program);
        TRY(launch_check(&spec, examination->secrets, &(struct launch_options){ 0 }, error));

        *program = arena_string(&examination->arena, plan.program);
        if (plan.exec.wrapper)
                examination->exec.wrapper = arena_string(&examination->arena, plan.exec.wrapper);
        if (plan.exec.killer)
                examination->exec.killer = arena_string(&examination->arena, plan.exec.killer);
        return 0;
}

/* The program is not run, but it is in the view, and the shell looks for it and for its interpreter. */
static int check_launch(struct examination *examination, const char *program, cloche_error *error)
{
        scoped(cloche_worker_free_pointer) cloche_worker *worker = NULL;
        cloche_spec probe = with_script(
                examination, examination->spec,
                "need() { command -v \"$1\" >/dev/null || "
                "{ echo \"the worker cannot find $1; show it with --tool or --read\" >&2; exit 127; }; }\n"
                "need \"$0\"; test -r \"$0\" && test \"$(head -c2 \"$0\" | tr -cd '#!')\" = '#!' && {\n"
                "  read -r line <\"$0\"; set -f; set -- ${line#??}; need \"$1\"\n"
                "  case $1,$2 in */env,[a-z]*) need \"$2\"; esac\n"
                "} ; echo ready");

        list_add(&examination->arena, &probe.arguments, program);
        if (examination->spec->program && !probe.image) {
                probe.tools = (string_list){ 0 };
                list_add(&examination->arena, &probe.tools, program);
                list_each (tool, &examination->spec->tools)
                        list_add(&examination->arena, &probe.tools, *tool);
        }
        return run_probe(&probe, examination->secrets, &worker, error);
}

/* Cancels a worker once it has spoken, which goes through the killer if there is one. */
static int check_cancelling(struct examination *examination, cloche_error *error)
{
        cloche_spec probe = with_script(examination, examination->spec, "echo ready; kill -STOP $$");
        int ends[2], state = 0;

        if (pipe2(ends, O_CLOEXEC) < 0)
                return fail_errno(error, "cannot make a pipe to a probe");
        scoped_fd int output = ends[0], input = ends[1];
        scoped(cloche_worker_free_pointer) cloche_worker *worker = NULL;

        probe.streams[CLOCHE_STDOUT] = input;
        probe.terminal = TERMINAL_OFF;
        TRY(cloche_spawn(&probe, examination->secrets, &worker, error));
        for (struct pollfd events[] = { { output, POLLIN, 0 }, { cloche_worker_fd(worker), POLLIN, 0 } };
             state == 0 && !events[0].revents; state = cloche_poll(worker, 0, error))
                poll(events, COUNT(events), -1);
        cloche_cancel(worker);
        TRY(cloche_wait(worker, error));

        const cloche_result *result = cloche_worker_result(worker);
        return result->reason == CLOCHE_CANCELLED
                       ? 0
                       : fail(error, "a worker that was to be cancelled ended with %d", result->status);
}

static const struct feature {
        const char *name, *option, *value, *works;
        const char *control; /* the record's, if how it is held matters */
        const char *script;
} features[] = {
        { "sandbox", "backend", "native", "Cloche can build sandboxes itself", NULL, "" },
        { "bwrap", "backend", "bwrap", "--backend bwrap works", NULL, "" },
        { "landlock", "backend", "landlock",
          "--backend landlock works without namespaces: names and metadata of other files show, a masked "
          "file may "
          "fail to open, there is no private /tmp, the host can reach the worker's servers, and a killed "
          "supervisor may leave the worker running",
          NULL, "" },
        { "terminal", "tty", NULL, "a worker can have a terminal of its own", NULL, "" },
        /* A launch does not wait for the helper, but a look-up does. The helper answers this one itself. */
        { "relay", "allow-host", "example.invalid", "the helper for network grants starts", NULL,
          "getent hosts example.invalid" },
        { "limits", "memory", "1G", "a cgroup holds --memory and --pids", "memory", "" },
};

static bool has_cgroup_for(const cloche_worker *worker, const char *name)
{
        json_t *control;
        size_t index;

        json_array_foreach (json_object_get(worker_record(worker), "controls"), index, control)
                if (same(json_string_value(json_object_get(control, "name")) ?: "", name))
                        return same(json_string_value(json_object_get(control, "mechanism")) ?: "", "cgroup");
        return false;
}

static int check_feature(struct examination *examination, const struct feature *feature, cloche_error *error)
{
        scoped(cloche_spec_free_pointer) cloche_spec *spec = cloche_spec_new();
        scoped(cloche_worker_free_pointer) cloche_worker *worker = NULL;

        if (!spec)
                return fail_memory(error);
        TRY(cloche_spec_set(spec, feature->option, feature->value, error));
        cloche_spec probe = with_script(examination, spec,
                                        arena_format(&examination->arena, "%s\necho ready", feature->script));
        probe.user = examination->spec->user;
        probe.keep_record = feature->control;
        TRY(run_probe(&probe, NULL, &worker, error));
        if (feature->control && !has_cgroup_for(worker, feature->control))
                return fail(error,
                            "no cgroup v2 is delegated here, so --memory and --cpu-time may overshoot; start "
                            "Cloche with `systemd-run --user --scope -p Delegate=yes`");
        return 0;
}

static void check_abstract_sockets(struct examination *examination)
{
        bool shut = can_shut_out_abstract_sockets();

        report(examination, "sockets", shut ? "ok" : "note",
               shut ? "--network host leaves out the host's abstract sockets"
                    : "--network host includes the host's abstract sockets; Linux 6.12 with Landlock shuts "
                      "them out");
}

static bool passes(struct examination *examination, const char *name, int result, const char *works,
                   const cloche_error *error)
{
        report(examination, name, result < 0 ? "failed" : "ok", result < 0 ? error->message : works);
        return result == 0;
}

static void examine(struct examination *examination)
{
        const char *program = NULL;
        cloche_error error;

        if (!passes(examination, "settings", check_settings(examination, &program, &error),
                    "the options and files are valid", &error))
                return;

        int result = check_launch(examination, program, &error);
        if (result < 0 && examination->spec->image && error.status == CLOCHE_STATUS_NOT_FOUND)
                report(examination, "launch", "note", "the image has no " SHELL " to probe it with");
        else if (passes(examination, "launch", result, "a worker starts with these settings", &error))
                passes(examination, "cancel", check_cancelling(examination, &error), "it can be cancelled",
                       &error);

        const bool lacks_any = lacks_namespaces(&examination->spec->user);
        for (const struct feature *feature = features; feature < features + COUNT(features); feature++) {
                /* Trying bubblewrap would only repeat the failure in other words. */
                if (lacks_any && same(feature->name, "bwrap"))
                        continue;
                bool works = check_feature(examination, feature, &error) == 0;

                report(examination, feature->name, works ? "ok" : "note",
                       works ? feature->works : error.message);
        }
        if (!lacks_any)
                check_abstract_sockets(examination);
}

int cloche_doctor(const cloche_spec *spec, const cloche_secrets *secrets, char **json, cloche_error *error)
{
        scoped(examination_release) struct examination examination = { spec, secrets,
                                                                       .checks = json_array() };

        examine(&examination);
        TRY(arena_check(&examination.arena, 0, error));
        scoped_json json_t *document =
                json_pack("{sisbsO}", "version", 1, "ok", !examination.failed, "checks", examination.checks);
        return json_export(document, JSON_INDENT(2), json, error);
}
