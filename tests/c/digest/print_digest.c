/* Prints the digest of a file or tree, for comparison with another implementation. */
#include <stdio.h>

#include "digest/digest.h"

int main(int count, char **arguments)
{
        struct digest digest;
        cloche_error error;

        if (count != 2)
                return 2;
        if (digest_path(arguments[1], NULL, &digest, &error) < 0) {
                fprintf(stderr, "%s\n", error.message);
                return error.status;
        }
        puts(digest.hex);
        return 0;
}
