#include "digest/canonical.h"

#include <inttypes.h>
#include <stdio.h>

/* digits x 10^exponent */
struct decimal {
        uint64_t digits;
        int exponent;
};

struct member {
        struct bytes key;
        const json_t *value;
};

/* Neither this nor round_to depends on what the host's locale takes for a decimal point. */
static bool reads_back(struct decimal decimal, double number)
{
        char text[48];

        snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
        return strtod(text, NULL) == number;
}

static struct decimal round_to(double number, int digit_count)
{
        struct decimal decimal = { 0 };
        char text[48];

        snprintf(text, sizeof text, "%.*e", digit_count - 1, number);

        const char *exponent = strrchr(text, 'e');
        for (const char *at = text; at < exponent; at++)
                if (*at >= '0' && *at <= '9')
                        decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
        decimal.exponent = (int)strtol(exponent + 1, NULL, 10) - (digit_count - 1);
        return decimal;
}

static struct decimal shortest_decimal(double number)
{
        enum {
                ALWAYS_ENOUGH = 17,
        };

        for (int digit_count = 1; digit_count < ALWAYS_ENOUGH; digit_count++) {
                struct decimal decimal = round_to(number, digit_count);

                if (reads_back(decimal, number))
                        return decimal;
                /* Doubles lie twice as far apart above a power of two, so the farther neighbour may fit. */
                decimal.digits++;
                if (reads_back(decimal, number))
                        return decimal;
        }
        return round_to(number, ALWAYS_ENOUGH);
}

/* As ECMAScript's Number::toString. */
static void write_number(double number, struct buffer *text)
{
        static const char zeros[] = "000000000000000000000";
        char digits[24];

        if (number == 0) {
                buffer_append(text, "0", 1);
                return;
        }
        if (number < 0)
                buffer_append(text, "-", 1);

        struct decimal decimal = shortest_decimal(number < 0 ? -number : number);
        int count = snprintf(digits, sizeof digits, "%" PRIu64, decimal.digits);
        int point = count + decimal.exponent;

        if (point > 21 || point <= -6)
                buffer_format(text, "%c%s%se%+d", digits[0], count > 1 ? "." : "", digits + 1, point - 1);
        else if (point >= count)
                buffer_format(text, "%s%.*s", digits, point - count, zeros);
        else if (point > 0)
                buffer_format(text, "%.*s.%s", point, digits, digits + point);
        else
                buffer_format(text, "0.%.*s%s", -point, zeros, digits);
}

/* UTF-16 sorts as UTF-8 does, except that U+E000 to U+FFFF come after the surrogate pairs. */
static int utf16_rank(char c)
{
        unsigned char byte = (unsigned char)c;

        return byte == 0xee || byte == 0xef ? byte + 0x100 : byte;
}

static int compare_members(const void *first, const void *second)
{
        struct bytes a = ((const struct member *)first)->key, b = ((const struct member *)second)->key;

        for (size_t at = 0; at < a.size && at < b.size; at++)
                if (a.data[at] != b.data[at])
                        return utf16_rank(a.data[at]) - utf16_rank(b.data[at]);
        return (a.size > b.size) - (a.size < b.size);
}

static int write_object(const json_t *object, struct buffer *text, cloche_error *error)
{
        scoped_free struct member *members = calloc(json_object_size(object) + 1, sizeof *members);
        size_t count = 0, key_size;
        const char *key;
        json_t *value;

        if (!members)
                return fail_memory(error);
        json_object_keylen_foreach ((json_t *)object, key, key_size, value)
                members[count++] = (struct member){ { key, key_size }, value };
        qsort(members, count, sizeof *members, compare_members);

        buffer_append(text, "{", 1);
        for (size_t i = 0; i < count; i++) {
                if (i)
                        buffer_append(text, ",", 1);
                TRY(json_write_string(members[i].key, text, error));
                buffer_append(text, ":", 1);
                TRY(json_write_canonical(members[i].value, text, error));
        }
        buffer_append(text, "}", 1);
        return 0;
}

static int write_array(const json_t *array, struct buffer *text, cloche_error *error)
{
        buffer_append(text, "[", 1);
        for (size_t i = 0; i < json_array_size(array); i++) {
                if (i)
                        buffer_append(text, ",", 1);
                TRY(json_write_canonical(json_array_get(array, i), text, error));
        }
        buffer_append(text, "]", 1);
        return 0;
}

/* A double holds it, so its own digits are its canonical form. */
static bool is_exact_integer(const json_t *value)
{
        const json_int_t limit = (json_int_t)1 << 53;

        return json_is_integer(value) && json_integer_value(value) <= limit &&
               json_integer_value(value) >= -limit;
}

int json_write_canonical(const json_t *value, struct buffer *text, cloche_error *error)
{
        if (json_is_object(value))
                TRY(write_object(value, text, error));
        else if (json_is_array(value))
                TRY(write_array(value, text, error));
        else if (json_is_string(value))
                TRY(json_write_string((struct bytes){ json_string_value(value), json_string_length(value) },
                                      text, error));
        else if (json_is_number(value) && !is_exact_integer(value))
                write_number(json_number_value(value), text);
        else
                TRY(json_write(value, JSON_COMPACT, text, error));
        return buffer_check(text, error);
}
