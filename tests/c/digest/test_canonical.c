/* The values are those of RFC 8785, section 3.2 and appendix B. */
#include "../scratch.h"
#include "../shortage.h"
#include "digest/canonical.h"

static cloche_error error;

/* Takes over `value`. */
static void assert_canonical(json_t *value, const char *expected)
{
        scoped_buffer struct buffer text = { 0 };

        assert_int_equal(json_write_canonical(value, &text, &error), 0);
        assert_string_equal(text.data, expected);
        json_decref(value);
}

static json_t *parse(const char *text)
{
        return json_loads(text, JSON_ALLOW_NUL, NULL);
}

static void the_compact_form_is_janssons(void **state)
{
        scoped_json json_t *value =
                parse("{\"z\": [1, -9223372036854775808, 0.5, true, false, null, [], {}], \"a\\\"\": "
                      "\"\\u0000\\u0001\\n\\\\/\\u007f\\u00e9\\ud83d\\ude00\"}");
        scoped_free char *expected = json_dumps(value, JSON_COMPACT);
        scoped_buffer struct buffer text = { 0 };

        (void)state;
        assert_int_equal(json_write(value, JSON_COMPACT, &text, &error), 0);
        assert_string_equal(text.data, expected);
}

static void writes_numbers_as_ecmascript_does(void **state)
{
        static const struct {
                union {
                        uint64_t bits;
                        double number;
                };
                const char *text;
        } cases[] = {
                { { 0x0000000000000000 }, "0" },
                { { 0x8000000000000000 }, "0" },
                { { 0x0000000000000001 }, "5e-324" },
                { { 0x8000000000000001 }, "-5e-324" },
                { { 0x7fefffffffffffff }, "1.7976931348623157e+308" },
                { { 0xffefffffffffffff }, "-1.7976931348623157e+308" },
                { { 0x4340000000000000 }, "9007199254740992" },
                { { 0xc340000000000000 }, "-9007199254740992" },
                { { 0x4430000000000000 }, "295147905179352830000" },
                { { 0x44b52d02c7e14af5 }, "9.999999999999997e+22" },
                { { 0x44b52d02c7e14af6 }, "1e+23" },
                { { 0x44b52d02c7e14af7 }, "1.0000000000000001e+23" },
                { { 0x444b1ae4d6e2ef4e }, "999999999999999700000" },
                { { 0x444b1ae4d6e2ef4f }, "999999999999999900000" },
                { { 0x444b1ae4d6e2ef50 }, "1e+21" },
                { { 0x3eb0c6f7a0b5ed8c }, "9.999999999999997e-7" },
                { { 0x3eb0c6f7a0b5ed8d }, "0.000001" },
                { { 0x41b3de4355555553 }, "333333333.3333332" },
                { { 0x41b3de4355555554 }, "333333333.33333325" },
                { { 0x41b3de4355555555 }, "333333333.3333333" },
                { { 0x41b3de4355555556 }, "333333333.3333334" },
                { { 0x41b3de4355555557 }, "333333333.33333343" },
                { { 0xbecbf647612f3696 }, "-0.0000033333333333333333" },
                { { 0x43143ff3c1cb0959 }, "1424953923781206.2" },
        };

        (void)state;
        for (size_t i = 0; i < COUNT(cases); i++)
                assert_canonical(json_real(cases[i].number), cases[i].text);
        assert_canonical(parse("[1000, -7, 9007199254740993]"), "[1000,-7,9007199254740992]");
}

static void writes_literals_and_strings(void **state)
{
        (void)state;
        assert_canonical(
                parse("{\"numbers\": [333333333.33333329, 1E30, 4.50, 2e-3, 1e-27],"
                      " \"string\": \"\\u20ac$\\u000F\\u000aA'\\u0042\\u0022\\u005c\\\\\\\"\\/\","
                      " \"literals\": [null, true, false]}"),
                "{\"literals\":[null,true,false],\"numbers\":[333333333.3333333,1e+30,4.5,0.002,1e-27],"
                "\"string\":\"\u20ac$\\u000f\\nA'B\\\"\\\\\\\\\\\"/\"}");
        assert_canonical(parse("[\"\\u0000\\b\\t\\f\\r\\u001F\\u007f\", \"\", {}, []]"),
                         "[\"\\u0000\\b\\t\\f\\r\\u001f\x7f\",\"\",{},[]]");
}

static void sorts_keys_by_utf16_code_units(void **state)
{
        (void)state;
        assert_canonical(parse("{\"\\u20ac\": 5, \"\\r\": 1, \"\\ufb33\": 7, \"1\": 2, \"\\ud83d\\ude00\": 6,"
                               " \"\\u0080\": 3, \"\\u00f6\": 4}"),
                         "{\"\\r\":1,\"1\":2,\"\xc2\x80\":3,\"\u00f6\":4,\"\u20ac\":5,\"\U0001f600\":6,"
                         "\"\ufb33\":7}");
        assert_canonical(parse("{\"ab\": {\"b\": 1, \"B\": 2}, \"a\": 3, \"\": 4}"),
                         "{\"\":4,\"a\":3,\"ab\":{\"B\":2,\"b\":1}}");
}

static void never_gives_a_wrong_text(void **state)
{
        scoped_json json_t *broken = json_string_nocheck("\xff"),
                           *nested = parse("{\"a\": {\"b\": [1, null]}}");
        scoped_buffer struct buffer text = { 0 };

        (void)state;
        assert_int_equal(json_write_canonical(broken, &text, &error), -1);
        assert_int_equal(json_write_canonical(NULL, &text, &error), -1);
        for (long allowed = 0; allowed < 3; allowed++) {
                buffer_release(&text);
                allocations_left = allowed;
                assert_int_equal(json_write_canonical(nested, &text, &error), -1);
                assert_int_equal(error.number, ENOMEM);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(the_compact_form_is_janssons),
                cmocka_unit_test(writes_numbers_as_ecmascript_does),
                cmocka_unit_test(writes_literals_and_strings),
                cmocka_unit_test(sorts_keys_by_utf16_code_units),
                cmocka_unit_test(never_gives_a_wrong_text),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
