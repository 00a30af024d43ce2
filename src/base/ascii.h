/* Classes of characters. Unlike those of ctype.h, they do not depend on the host's locale. */
#pragma once

#include <stdbool.h>

static inline bool is_digit(char byte)
{
        return byte >= '0' && byte <= '9';
}

static inline bool is_letter(char byte)
{
        return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static inline bool is_alphanumeric(char byte)
{
        return is_digit(byte) || is_letter(byte);
}
