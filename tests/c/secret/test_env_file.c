#include "../scratch.h"
#include "secret/env_file.h"

static int collect(void *entries, const char *name, const char *value, cloche_error *error)
{
        buffer_format(entries, "%s<%s>", name, value);
        return buffer_check(entries, error);
}

static void assert_entries(const char *text, const char *expected)
{
        scoped_buffer struct buffer entries = { 0 };
        cloche_error error;

        if (env_parse(bytes_of(text), "f", collect, &entries, &error) < 0)
                fail_msg("%s gave %s", text, error.message);
        assert_string_equal(buffer_bytes(&entries).data, expected);
}

static void assert_refused(struct bytes text, const char *place, const char *cause)
{
        scoped_buffer struct buffer entries = { 0 };
        cloche_error error;

        assert_int_equal(env_parse(text, "f", collect, &entries, &error), -1);
        assert_memory_equal(error.message, place, strlen(place));
        assert_contains(error.message, cause);
        assert_null(strstr(error.message, "hush"));
}

static void reads_unquoted_values(void **state)
{
        (void)state;
        assert_entries("", "");
        assert_entries("A=1\nB=2", "A<1>B<2>");
        assert_entries("A=\nB= \t\nC=", "A<>B<>C<>");
        assert_entries("  A \t=  two words \t\n", "A<two words>");
        assert_entries("export A=1\nexport\tB = 2\nexport=3\nexport =4\nexported=5",
                       "A<1>B<2>export<3>export<4>exported<5>");
        assert_entries("A=x=y==\nB=$A ${A} $(id)\nC=it's \"so\"", "A<x=y==>B<$A ${A} $(id)>C<it's \"so\">");
        assert_entries("A=C:\\new\\\nB=caf\xe9", "A<C:\\new\\>B<caf\xe9>");
}

static void comments_need_white_space_or_a_quote_before_them(void **state)
{
        (void)state;
        assert_entries("# A=1\n\n \t\n  # it's\nB=2\n#", "B<2>");
        assert_entries("A=sec#ret\nB=#fff\nC=a#b #c", "A<sec#ret>B<#fff>C<a#b>");
        assert_entries("A=1 # one\nB= # none\nC=1\t#\"", "A<1>B<>C<1>");
        assert_entries("A='a # b'# c\nB=\"#\" # d", "A<a # b>B<#>");
}

static void reads_quoted_values(void **state)
{
        (void)state;
        assert_entries("A=\"foo$bar\"\nB=''\nC = \" x \" ", "A<foo$bar>B<>C< x >");
        assert_entries("A='\\n\"`\\'\nB=`\\t'\"`", "A<\\n\"`\\>B<\\t'\">");
        assert_entries("A=\"\\n\\r\\t\\\"\\\\\"", "A<\n\r\t\"\\>");
        assert_entries("A=\"\\d\\$\\'\\\\n\\\n\"", "A<\\d\\$\\'\\n\\\n>");
        assert_entries("A=\"1\n\n# 2\nB=3\"\nC='4\n'\nD=`\n5`", "A<1\n\n# 2\nB=3>C<4\n>D<\n5>");
}

static void reads_files_saved_on_windows(void **state)
{
        (void)state;
        assert_entries("A=1\r\n\r\n# c\r\nB='2'\r\nC=\r\nD=\"3\r\n4\" #\r\n", "A<1>B<2>C<>D<3\n4>");
        assert_entries("A=1\r\r\n\r\r\nB=2\r", "A<1>B<2>");
        assert_entries("\ufeffA=1\n\ufeff# joined\nB=2", "A<1>B<2>");
}

static void names_line_and_cause_but_no_content(void **state)
{
        (void)state;
        assert_refused(LITERAL("A=1\nhush\n"), "f:2: ", "not KEY=VALUE");
        assert_refused(LITERAL("export hush"), "f:1: ", "not KEY=VALUE");
        assert_refused(LITERAL("A='1\r\n2'\r\nhush: hush\r\n"), "f:3: ", "not KEY=VALUE");
        assert_refused(LITERAL("\nhush/hush=1"), "f:2: ", "must match");
        assert_refused(LITERAL("=hush"), "f:1: ", "must match");
        assert_refused(LITERAL("A='hush'hush"), "f:1: ", "text follows the closing quote");
        assert_refused(LITERAL("A=1\rB=hush\r"), "f:1: ", "carriage return");
        assert_refused(LITERAL("# A\rB=hush\r"), "f:1: ", "carriage return");
        assert_refused(LITERAL("A=1\nB=hush\0"), "f:2: ", "NUL");
        assert_refused(LITERAL("\xff\xfeZ\0=\0"), "f:1: ", "UTF-16");
        assert_refused(LITERAL("\0Z\0="), "f:1: ", "UTF-16");
}

static void an_unclosed_quote_names_the_line_where_it_opened(void **state)
{
        (void)state;
        assert_refused(LITERAL("A=1\nB=\"hush\nC=3\n"), "f:2: ", "never closed");
        assert_refused(LITERAL("A=\"hush\\\""), "f:1: ", "never closed");
        assert_refused(LITERAL("A=\"hush\\"), "f:1: ", "never closed");
        assert_refused(LITERAL("A=1\nB='hush\nC=3\nD='hush'\n"), "f:2: ", "not closed before line 4");
}

static void a_no_break_space_is_never_misread(void **state)
{
        (void)state;
        assert_entries("A=10\u00a0km # \u00a0\nB='\u00a0'", "A<10\u00a0km>B<\u00a0>");
        assert_refused(LITERAL("export\u00a0A=hush"), "f:1: ", "no-break space");
        assert_refused(LITERAL("A=\u00a0hush"), "f:1: ", "no-break space");
        assert_refused(LITERAL("A=hush\u00a0\n"), "f:1: ", "no-break space");
        assert_refused(LITERAL("A=hush\u00a0# note"), "f:1: ", "no-break space");
}

static void a_file_may_have_16_mib(void **state)
{
        scoped(arena_release) struct arena arena = { 0 };
        struct source source;
        scoped_buffer struct buffer entries = { 0 };
        scoped_free char *text = malloc(16 * MIB + 1);
        cloche_error error;

        (void)state;
        assert_non_null(text);
        memset(text, ' ', 16 * MIB + 1);
        text[16 * MIB - 2] = 'A';
        text[16 * MIB - 1] = '=';
        put_bytes("env", (struct bytes){ text, 16 * MIB });
        assert_int_equal(env_file_read(&arena, "env", &source, collect, NULL, &entries, &error), 0);
        assert_string_equal(entries.data, "A<>");
        put_bytes("env", (struct bytes){ text, 16 * MIB + 1 });
        assert_int_equal(env_file_read(&arena, "env", &source, collect, NULL, &entries, &error), -1);
        assert_contains(error.message, "env is above the limit of 16 MiB");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(reads_unquoted_values),
                cmocka_unit_test(comments_need_white_space_or_a_quote_before_them),
                cmocka_unit_test(reads_quoted_values),
                cmocka_unit_test(reads_files_saved_on_windows),
                cmocka_unit_test(names_line_and_cause_but_no_content),
                cmocka_unit_test(an_unclosed_quote_names_the_line_where_it_opened),
                cmocka_unit_test(a_no_break_space_is_never_misread),
                scratch_test(a_file_may_have_16_mib),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
