#include "spec/spec.h"

#include <fcntl.h>

#include "base/clock.h"
#include "spec/hook.h"
#include "spec/settings.h"

const char *cloche_version(void)
{
        return CLOCHE_VERSION;
}

cloche_spec *cloche_spec_new(void)
{
        cloche_spec *spec = malloc(sizeof *spec);

        if (spec)
                *spec = (cloche_spec){
                        .umask = 0077,
                        .network = NETWORK_DEFAULT,
                        .grace = 2 * SECOND,
                        .streams = { -1, -1, -1 },
                };
        return spec;
}

void cloche_spec_free(cloche_spec *spec)
{
        if (!spec)
                return;
        arena_release(&spec->values);
        arena_release(&spec->arena);
        free(spec);
}

int cloche_spec_set(cloche_spec *spec, const char *option, const char *value, cloche_error *error)
{
        const struct setting *setting = setting_find(settings, bytes_of(option));

        if (!setting)
                return setting_unknown(bytes_of(option), "option",
                                       (const struct setting *[]){ settings, NULL }, error);
        int result = setting_apply(&(struct assignment){ spec, setting, value, NULL }, error);
        return spec_finish_change(spec, result, error) < 0 ? fail_within(error, "--%s", setting->name) : 0;
}

bool cloche_spec_has(const cloche_spec *spec, const char *option)
{
        const struct setting *setting = setting_find(settings, bytes_of(option));

        return setting && spec->given[setting - settings];
}

int cloche_spec_command(cloche_spec *spec, const char *const command[], cloche_error *error)
{
        if (!command[0] || !*command[0])
                return fail(error, "the program's name is empty");
        spec->program = arena_string(&spec->values, command[0]);
        spec->program_folder = NULL;
        spec->arguments.count = 0;
        for (size_t i = 1; command[i]; i++)
                list_add(&spec->values, &spec->arguments, arena_string(&spec->values, command[i]));
        return spec_finish_change(spec, 0, error);
}

int cloche_spec_connect(cloche_spec *spec, cloche_stream stream, int fd, cloche_error *error)
{
        if ((unsigned)stream > CLOCHE_STDERR)
                return fail(error, "there is no stream %d", stream);
        if (fcntl(fd, F_GETFD) < 0)
                return fail_errno(error, "cannot connect descriptor %d", fd);
        spec->streams[stream] = fd;
        return 0;
}

int cloche_spec_feed(cloche_spec *spec, const void *data, size_t size, cloche_error *error)
{
        const struct bytes input = { size ? data : "", size };

        spec->streams[CLOCHE_STDIN] = -1;
        spec->host.input = (struct bytes){ arena_copy(&spec->values, input), size };
        if (spec->values.exhausted)
                spec->host.input.size = 0;
        return spec_finish_change(spec, 0, error);
}

int cloche_spec_on_output(cloche_spec *spec, cloche_stream stream, cloche_sink sink, void *context,
                          cloche_error *error)
{
        if (stream != CLOCHE_STDOUT && stream != CLOCHE_STDERR)
                return fail(error, "there is no output stream %d", stream);
        spec->streams[stream] = -1;
        spec->host.outputs[stream].sink = sink;
        spec->host.outputs[stream].context = context;
        return 0;
}

void cloche_spec_on_notice(cloche_spec *spec, cloche_notice_handler handler, void *context)
{
        spec->host.notice = handler;
        spec->host.notice_context = context;
}

void cloche_spec_keep_record(cloche_spec *spec)
{
        spec->keep_record = true;
}

void spec_allow_fork(cloche_spec *spec, struct bytes process_text, void (*before_start)(void))
{
        spec->fork = (struct fork_permit){ process_text, before_start };
}

void spec_begin_layer(cloche_spec *spec)
{
        spec->env_file_position = spec->entries.count;
}
