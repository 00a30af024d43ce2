#include "launch/circumstances.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "plan/identity.h"

enum {
        NAME_SIZE = 256,
};

static struct {
        char kernel[NAME_SIZE], processor[NAME_SIZE];
} host;

json_t *describe_date(struct timespec date)
{
        char text[32];
        struct tm parts;

        strftime(text, sizeof text, "%FT%T", gmtime_r(&date.tv_sec, &parts));
        return json_sprintf("%s.%03ldZ", text, date.tv_nsec / (long)MILLISECOND);
}

/* The value in the first line "KEY : VALUE" of /proc/cpuinfo; empty if there is none. */
static struct bytes value_of(const char *text, const char *key)
{
        const char *line = strstr(text, key), *colon = line ? strchr(line, ':') : NULL;

        return colon ? bytes_trim((struct bytes){ colon + 1, strcspn(colon + 1, "\n") }) : bytes_of("");
}

static void read_host(void)
{
        struct utsname system = { 0 };
        char text[2048] = "", name[NAME_SIZE];

        /* The first conversion of a date reads the time zone, even for UTC. */
        gmtime_r(&(time_t){ 0 }, &(struct tm){ 0 });
        uname(&system);
        snprintf(name, sizeof name, "%s %s", system.sysname, system.release);
        text_printable(bytes_of(name), host.kernel, sizeof host.kernel);

        /* The kernel makes the text as it is read, and the first processor's part is enough. */
        read_setting(AT_FDCWD, "/proc/cpuinfo", text, sizeof text);
        const struct bytes model = value_of(text, "model name"), maker = value_of(text, "CPU implementer"),
                           part = value_of(text, "CPU part");
        /* Arm's processors have only numbers. */
        snprintf(name, sizeof name, "%s %.*s %.*s", system.machine, (int)maker.size, maker.data,
                 (int)part.size, part.data);
        text_printable(model.size ? model : bytes_trim(bytes_of(name)), host.processor,
                       sizeof host.processor);
}

void prepare_circumstances(void)
{
        static pthread_once_t once = PTHREAD_ONCE_INIT;

        pthread_once(&once, read_host);
}

json_t *describe_host(void)
{
        prepare_circumstances();
        return json_pack("{ss ss}", "kernel", host.kernel, "processor", host.processor);
}

json_t *describe_rlimits(const struct conditions *conditions)
{
        scoped_json json_t *limits = json_object();

        for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
                const uint64_t value = conditions->soft_limits[resource];

                if (rlimit_name(resource) &&
                    json_object_set_new_nocheck(limits, rlimit_name(resource), json_rlimit(value)) < 0)
                        return NULL;
        }
        return take(limits);
}
