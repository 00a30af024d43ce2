/* Prints the canonical form of standard input, from a host that has set the environment's locale. */
#include <locale.h>
#include <stdio.h>

#include "base/file.h"
#include "digest/canonical.h"

int main(void)
{
        scoped_buffer struct buffer input = { 0 }, output = { 0 };
        scoped_json json_t *value = NULL;
        cloche_error error;

        if (!setlocale(LC_ALL, ""))
                return 2;
        if (read_stream(STDIN_FILENO, "input", 16 * MIB, &input, &error) < 0 ||
            json_parse(buffer_bytes(&input), "input", 0, &value, &error) < 0 ||
            json_write_canonical(value, &output, &error) < 0) {
                fprintf(stderr, "%s\n", error.message);
                return error.status;
        }
        puts(output.data);
        return 0;
}
