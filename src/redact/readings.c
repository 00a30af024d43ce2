#include "redact/readings.h"

#include <endian.h>
#include <sys/param.h>

#include "base/scoped.h"

enum {
        HEX_BITS = 4,
        BASE64_BITS = 6,
        /* So many parts are looked at one by one. */
        MOST_MEASURED = 32,
        /* In a reading of digits, these are the forms. */
        LOWER_HEX = 1,
        UPPER_HEX = 2,
        BASE64 = 4,
        BASE64_URL = 8,
        ALIGNED = 16, /* base64 that starts with the part, and so may also end with it */
};

void reader_release(struct reader *reader)
{
        buffer_release(&reader->starts);
        buffer_release(&reader->found[0]);
        buffer_release(&reader->found[1]);
        key_cache_release(&reader->cache);
}

static struct readings readings_in(const struct buffer *buffer)
{
        return (struct readings){ (const struct reading *)buffer->data,
                                  buffer->size / sizeof(struct reading) };
}

static void keep(struct buffer *found, struct reading reading)
{
        if (reading.count && reading.forms)
                buffer_append(found, &reading, sizeof reading);
}

static uint32_t last_place(const struct reading *reading)
{
        return reading->first + reading->count - 1;
}

/* Up to 24 bits of a part from `bit` on, filled up with zeros; -1 if it has ended before. */
static inline int bits_of(const struct part *part, unsigned bit, unsigned width)
{
        const unsigned first = bit / CHAR_BIT, end = howmany(bit + width, CHAR_BIT);
        uint32_t bytes = 0;

        if (first >= part->size)
                return -1;
        for (unsigned at = first; at < end; at++)
                bytes = bytes << CHAR_BIT | (at < part->size ? (unsigned char)part->data[at] : 0);
        return (int)(bytes >> (CHAR_BIT * end - bit - width) & ((1U << width) - 1));
}

/* The same for the key at a place on the reading's shelf. Only whole parts are read in less than bytes. */
static inline int key_bits(const struct reader *reader, const struct reading *reading, uint32_t place,
                           unsigned bit, unsigned width)
{
        if (!reading->shelf)
                return bits_of(&reader->reserve->items[place], bit, width);
        return key_cache_byte(&reader->cache, reader->reserve, reading->shelf, place, bit / CHAR_BIT);
}

static inline int next_byte(const struct reader *reader, const struct reading *reading, uint32_t place)
{
        return key_bits(reader, reading, place, reading->bits, CHAR_BIT);
}

/* How many of the reading's keys go on with less than `value`. */
static inline uint32_t count_below(const struct reader *reader, const struct reading *reading, unsigned width,
                                   int value)
{
        uint32_t low = 0;

        for (uint32_t count = reading->count, half; count; count = half) {
                half = count / 2;
                low += key_bits(reader, reading, reading->first + low + half, reading->bits, width) < value
                               ? count - half
                               : 0;
        }
        return low;
}

/* Keeps the keys that go on with `value`. */
__attribute__((always_inline)) static inline struct reading
narrow(const struct reader *reader, struct reading reading, unsigned width, int value)
{
        const int low = key_bits(reader, &reading, reading.first, reading.bits, width),
                  high = reading.count > 1
                                 ? key_bits(reader, &reading, last_place(&reading), reading.bits, width)
                                 : low;

        if (value < low || value > high)
                return (struct reading){ 0 };
        const uint32_t below = value > low ? count_below(reader, &reading, width, value) : 0;
        reading.first += below;
        reading.count -= below;
        if (below && key_bits(reader, &reading, reading.first, reading.bits, width) != value)
                return (struct reading){ 0 };
        if (value < high)
                reading.count = count_below(reader, &reading, width, value + 1);
        reading.bits = (uint16_t)(reading.bits + width);
        reading.pending = 0;
        return reading;
}

/* Whether the decoded bytes end with a whole character beyond ASCII. */
static bool ends_wide_character(const struct reader *reader, const struct reading *reading)
{
        char room[LONGEST_CHARACTER];

        for (unsigned size = 1; size <= MIN(sizeof room, reading->bits / CHAR_BIT); size++) {
                char *start = room + sizeof room - size;

                *start = (char)key_bits(reader, reading, reading->first, reading->bits - CHAR_BIT * size,
                                        CHAR_BIT);
                if (!is_continuation(*start))
                        return size > 1 && utf8_character_size((struct bytes){ start, size }) == size;
        }
        return false;
}

/* For a reading that has just taken a byte beyond ASCII. No form writes the seam that may follow. */
static void keep_with_seam(const struct reader *reader, struct reading reading, struct buffer *found)
{
        keep(found, reading);
        if (reading.count && reading.forms &&
            key_may_have_seams(reader->reserve->shelves[reading.shelf].kind))
                keep(found, narrow(reader, reading, CHAR_BIT, SEAM));
}

static void take_byte(const struct reader *reader, struct reading reading, uint8_t byte, struct buffer *found)
{
        const form_set wide = reader->reserve->spellings.wide;

        reading = narrow(reader, reading, CHAR_BIT, byte);
        if (byte <= SCHAR_MAX)
                return keep(found, reading);
        /* A form that knows characters writes a byte on its own only if it belongs to none. */
        if (reading.forms & wide && ends_wide_character(reader, &reading))
                reading.forms &= ~wide;
        keep_with_seam(reader, reading, found);
}

static void take_wide(const struct reader *reader, struct reading reading, struct bytes text,
                      struct buffer *found)
{
        char room[LONGEST_CHARACTER];
        struct writer character = { .data = room, .capacity = sizeof room };

        reading.forms = spellings_read_wide(&reader->reserve->spellings, reading.forms, text, &character);
        for (size_t at = 0; reading.forms && reading.count && at < character.size; at++)
                reading = narrow(reader, reading, CHAR_BIT, (unsigned char)room[at]);
        keep_with_seam(reader, reading, found);
}

static void take_spelled(const struct reader *reader, struct reading reading, window latest,
                         struct buffer *found)
{
        const struct spellings *spellings = &reader->reserve->spellings;
        const uint64_t halves[] = { htobe64((uint64_t)(latest >> 64)), htobe64((uint64_t)latest) };
        const struct bytes text = { (const char *)halves + sizeof halves - reading.pending - 1,
                                    reading.pending + 1U };
        const int highest = next_byte(reader, &reading, last_place(&reading));

        if (highest < 0)
                return;
        struct spelling_range range = spellings_find(spellings, (uint64_t)latest, text.size);
        form_set waiting = range.longer;

        for (; range.first < range.end; range.first++) {
                struct reading next = reading;

                next.forms &= range.first->forms;
                if (next.forms)
                        take_byte(reader, next, range.first->byte, found);
        }
        if (reading.forms & spellings->wide && highest > SCHAR_MAX) {
                take_wide(reader, reading, text, found);
                waiting |= may_start_wide_spelling(text) ? spellings->wide : 0;
        }
        reading.forms &= waiting;
        reading.pending++;
        keep(found, reading);
}

static unsigned digit_width(const struct reading *reading)
{
        return reading->forms & (LOWER_HEX | UPPER_HEX) ? HEX_BITS : BASE64_BITS;
}

/* The value of a digit. The forms that lack it are taken out of the reading. */
static int read_digit(struct reading *reading, char digit)
{
        if (digit_width(reading) == HEX_BITS) {
                reading->forms &= !is_hex_digit(digit) ? 0
                                  : is_digit(digit)    ? LOWER_HEX | UPPER_HEX
                                  : digit >= 'a'       ? LOWER_HEX
                                                       : UPPER_HEX;
                return hex_value(digit);
        }
        if (is_alphanumeric(digit))
                return is_digit(digit) ? digit - '0' + 52 : digit >= 'a' ? digit - 'a' + 26 : digit - 'A';
        const form_set alphabet = digit == '+' || digit == '/'   ? BASE64
                                  : digit == '-' || digit == '_' ? BASE64_URL
                                                                 : 0;
        reading->forms = reading->forms & alphabet ? reading->forms & (alphabet | ALIGNED) : 0;
        return digit == '+' || digit == '-' ? 62 : 63;
}

/* Whether the latest digit has reached beyond the end of the first part. */
static bool has_overrun(const struct reserve *reserve, const struct reading *reading)
{
        return reading->bits > CHAR_BIT * reserve->items[reading->first].size;
}

static void take_digit(const struct reader *reader, struct reading reading, char digit, struct buffer *found)
{
        const struct reserve *reserve = reader->reserve;

        if (digit == '=') {
                const unsigned beyond =
                        reading.bits - CHAR_BIT * (unsigned)reserve->items[reading.first].size;

                reading.count = has_overrun(reserve, &reading) && 2U * reading.pending < beyond;
                reading.forms &= reading.forms & ALIGNED && reading.forms & BASE64 ? BASE64 | ALIGNED : 0;
                reading.pending++;
                return keep(found, reading);
        }
        const int value = read_digit(&reading, digit);
        if (reading.forms)
                keep(found, narrow(reader, reading, digit_width(&reading), value));
}

static struct readings step(const struct reader *reader, struct readings before, window latest,
                            struct buffer *found)
{
        found->size = 0;
        for (size_t i = 0; i < before.count; i++)
                if (reader->view == VIEW_UNWRAPPED)
                        take_digit(reader, before.items[i], (char)latest, found);
                else
                        take_spelled(reader, before.items[i], latest, found);
        return readings_in(found);
}

struct readings reader_step(struct reader *reader, struct readings before, window latest)
{
        return step(reader, before, latest, &reader->found[0]);
}

static bool reads_all_shelves(const struct reader *reader)
{
        return reader->view != VIEW_RAW && reader->view != VIEW_UNWRAPPED;
}

/* The readings of an empty text. */
static void find_starts(struct reader *reader)
{
        const struct reserve *reserve = reader->reserve;
        const uint32_t count = reserve->count;
        struct buffer *starts = &reader->starts;

        if (reader->view == VIEW_RAW)
                return keep(starts, (struct reading){ .forms = reserve->spellings.raw, .count = count });
        if (reads_all_shelves(reader)) {
                for (uint8_t shelf = 0; shelf < reserve->shelf_count; shelf++)
                        keep(starts, (struct reading){ .forms = reserve->shelves[shelf].forms,
                                                       .count = reserve->shelves[shelf].count,
                                                       .shelf = shelf });
                return;
        }
        keep(starts, (struct reading){ .forms = LOWER_HEX | UPPER_HEX, .count = count });
        keep(starts, (struct reading){ .forms = BASE64 | BASE64_URL | ALIGNED, .count = count });
        /* At the other alignments a part's first bits share a digit with what precedes it, and may be any. */
        for (unsigned width = 2; width < BASE64_BITS; width += 2)
                for (int value = 0; value < 1 << width; value++)
                        keep(starts,
                             narrow(reader, (struct reading){ .forms = BASE64 | BASE64_URL, .count = count },
                                    width, value));
}

/* Most starts lead nowhere, which one search for several digits finds out sooner than one for each. */
static struct readings take_first_digits(const struct reader *reader, uint32_t digits, struct buffer *found)
{
        const struct readings starts = readings_in(&reader->starts);

        found->size = 0;
        for (size_t i = 0; i < starts.count; i++) {
                struct reading reading = starts.items[i];
                const unsigned width = digit_width(&reading);
                int value = 0;

                for (unsigned at = sizeof digits; at-- && reading.forms;)
                        value = value << width | read_digit(&reading, (char)(digits >> CHAR_BIT * at));
                if (reading.forms)
                        keep(found, narrow(reader, reading, sizeof digits * width, value));
        }
        return readings_in(found);
}

static struct readings read_from_start(struct reader *reader, window latest, unsigned size)
{
        if (!reader->starts.size)
                find_starts(reader);
        struct readings readings = readings_in(&reader->starts);

        if (readings.count && reader->view == VIEW_UNWRAPPED && size >= sizeof(uint32_t)) {
                size -= sizeof(uint32_t);
                readings = take_first_digits(reader, (uint32_t)(latest >> CHAR_BIT * size),
                                             &reader->found[size % 2]);
        }
        while (size-- && readings.count)
                readings = step(reader, readings, latest >> CHAR_BIT * size, &reader->found[size % 2]);
        return readings;
}

struct readings reader_start(struct reader *reader, window latest, unsigned size)
{
        if (!reader->reserve)
                return readings_in(&reader->starts);
        if (reader->reserve->copies && reads_all_shelves(reader))
                key_cache_start(&reader->cache);
        return read_from_start(reader, latest, size);
}

size_t reader_peek(const struct reader *reader, window latest, unsigned size)
{
        scoped(reader_release) struct reader own = { .reserve = reader->reserve,
                                                     .view = reader->view,
                                                     .cache = key_cache_borrow(&reader->cache) };

        const struct readings readings = read_from_start(&own, latest, size);

        /* Without memory, the text is held back. */
        return reader_is_exhausted(&own) ? 1 : readings.count ? readings_least_size(&own, readings) : 0;
}

/* Whether a part ends before the next digit does. Its last bits may be any, and each value of them has a
 * range that starts with the shortest part. */
static bool has_last_digit(const struct reader *reader, struct reading rest)
{
        const unsigned width = (CHAR_BIT - rest.bits % CHAR_BIT) % CHAR_BIT;

        while (width < digit_width(&rest) && rest.count) {
                const struct part *part = &reader->reserve->items[rest.first];

                if (CHAR_BIT * part->size == rest.bits + width)
                        return true;
                uint32_t alike = count_below(reader, &rest, width, bits_of(part, rest.bits, width) + 1);
                rest.first += alike;
                rest.count -= alike;
        }
        return false;
}

static bool digits_match(const struct reader *reader, const struct reading *reading)
{
        const struct reserve *reserve = reader->reserve;
        const bool is_at_end = has_overrun(reserve, reading) && reading->forms & ALIGNED;

        if (reading->pending)
                return reading->bits == CHAR_BIT * reserve->items[reading->first].size + 2 * reading->pending;
        return (is_at_end && reading->forms & BASE64_URL) || has_last_digit(reader, *reading);
}

static bool spellings_match(const struct reader *reader, const struct reading *reading)
{
        return !reading->pending && next_byte(reader, reading, reading->first) < 0;
}

bool readings_match(const struct reader *reader, struct readings readings)
{
        for (size_t i = 0; i < readings.count; i++)
                if ((reader->view == VIEW_UNWRAPPED ? digits_match : spellings_match)(reader,
                                                                                      &readings.items[i]))
                        return true;
        return false;
}

static bool goes_on(const struct reader *reader, const struct reading *reading)
{
        if (reader->view != VIEW_UNWRAPPED)
                return next_byte(reader, reading, last_place(reading)) >= 0;
        if (reading->count > 1)
                return true;

        const int left = CHAR_BIT * reader->reserve->items[reading->first].size - reading->bits;
        if (!(reading->forms & ALIGNED))
                return left >= (int)digit_width(reading);
        return left > 0 || (reading->forms & BASE64 && left + 2 * reading->pending < 0);
}

bool readings_go_on(const struct reader *reader, struct readings readings)
{
        for (size_t i = 0; i < readings.count; i++)
                if (goes_on(reader, &readings.items[i]))
                        return true;
        return false;
}

/* A key that has to be written out is measured only up to its first stretch. */
static size_t least_key_size(const struct reader *reader, const struct reading *reading)
{
        const struct reserve *reserve = reader->reserve;
        size_t least = LONGEST_PART;

        if (reading->count > MOST_MEASURED)
                return reserve->shelves[reading->shelf].shortest;
        for (uint32_t place = reading->first; place <= last_place(reading); place++) {
                const size_t size = !reading->shelf ? reserve->items[place].size
                                                    : key_cache_least_size(&reader->cache, reserve,
                                                                           reading->shelf, place);

                least = MIN(least, size);
        }
        return least;
}

size_t readings_least_size(const struct reader *reader, struct readings readings)
{
        size_t least = LONGEST_PART;

        for (size_t i = 0; i < readings.count; i++) {
                const size_t size = least_key_size(reader, &readings.items[i]);

                least = MIN(least, size);
        }
        return MAX(least, SHORTEST_PART);
}
