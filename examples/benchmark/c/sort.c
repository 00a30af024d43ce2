/* Sorts the numbers of one file into another. It knows nothing of Cloche. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

static int compare(const void *left, const void *right)
{
        long a = *(const long *)left, b = *(const long *)right;

        return (a > b) - (a < b);
}

int main(int count, char **arguments)
{
        long *numbers = NULL;
        size_t size = 0, capacity = 0;
        char line[32];

        if (count != 3)
                errx(2, "usage: sort INPUT OUTPUT");
        FILE *input = fopen(arguments[1], "r"), *output = fopen(arguments[2], "w");
        if (!input || !output)
                err(1, "%s", arguments[input ? 2 : 1]);

        while (fgets(line, sizeof line, input)) {
                if (size == capacity) {
                        capacity = 2 * capacity + 1024;
                        long *grown = realloc(numbers, capacity * sizeof *numbers);
                        if (!grown)
                                err(1, "%s", arguments[1]);
                        numbers = grown;
                }
                numbers[size++] = strtol(line, NULL, 10);
        }
        if (size)
                qsort(numbers, size, sizeof *numbers, compare);
        for (size_t i = 0; i < size; i++)
                fprintf(output, "%ld\n", numbers[i]);
        free(numbers);
        if (ferror(input) || fclose(input) != 0 || fclose(output) != 0)
                err(1, "cannot finish %s", arguments[2]);
        return 0;
}
