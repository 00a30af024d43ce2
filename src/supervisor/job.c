#include "supervisor/job.h"

void job_describe(struct wire *wire, void *object)
{
        struct job *job = object;

        wire_strings(wire, &job->command);
        wire_strings(wire, &job->environment);
        wire_string(wire, &job->killer);

        wire_string(wire, &job->private_directory);
        wire_string(wire, &job->working_directory);
        wire_strings(wire, &job->directories);
        wire_list(wire, &job->secret_files);
        list_each (file, &job->secret_files) {
                wire_string(wire, &file->path);
                wire_string(wire, &file->content);
        }
        wire_value(wire, &job->umask);

        wire_value(wire, &job->backend);
        wire_value(wire, &job->sandboxed);
        wire_value(wire, &job->host_network);
        wire_value(wire, &job->terminal);
        wire_value(wire, &job->protocol);
        wire_list(wire, &job->ports);
        list_each (port, &job->ports)
                wire_value(wire, port);

        wire_value(wire, &job->timeout);
        wire_value(wire, &job->grace);
        wire_value(wire, &job->limits);
        wire_string(wire, &job->cpus);
        wire_value(wire, &job->descriptor_limit);
        wire_value(wire, &job->in_cgroup);
        wire_value(wire, &job->owns_user);
}

static void wipe(const char *text)
{
        if (text && *text)
                explicit_bzero((char *)text, strlen(text));
}

void job_forget_values(struct job *job)
{
        list_each (variable, &job->environment)
                wipe(*variable);
        list_each (file, &job->secret_files)
                wipe(file->content);
}
