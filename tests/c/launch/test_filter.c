/* The assembled filter, as the kernel runs it, against the rules that it was made from. The rules are about
 * numbers that no call has, so a call that the filter lets through fails with ENOSYS. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "broker/filter.h"

#include <cmocka.h>

enum {
        FIRST_NUMBER = 2000,
        FIRST_ERROR = 200,
        MOST_RULES = 300,
        TRIALS = 4000,
};

static unsigned seed = 1;

static uint32_t pick(uint32_t bound)
{
        return (uint32_t)rand_r(&seed) % bound;
}

static struct argument_test pick_test(void)
{
        static const uint32_t masks[] = { 0, 1, 3, UINT32_MAX };
        uint32_t mask = masks[pick(COUNT(masks))];

        return (struct argument_test){ .argument = (uint8_t)pick(6),
                                       .upper_half = pick(2),
                                       .differs = pick(2),
                                       .mask = mask,
                                       .value = pick(4) & mask };
}

/* Each rule has an error of its own, or lets the call through. */
static call_rule_list pick_rules(struct arena *arena, size_t count, uint32_t rules_of_a_number)
{
        static struct call_rule rules[MOST_RULES];
        call_rule_list list = { 0 };
        int number = FIRST_NUMBER;

        for (size_t i = 0; i < count; i++) {
                number += pick(rules_of_a_number) ? 0 : 1 + (int)pick(2);
                rules[i] = (struct call_rule){ number,
                                               { pick_test(), pick_test(), pick_test() },
                                               .error = pick(8) ? FIRST_ERROR + (int)i : 0 };
                list_add(arena, &list, &rules[i]);
        }
        return list;
}

static int expected_error(const call_rule_list *rules, int number, const uint64_t arguments[6])
{
        list_each (rule, rules)
                if ((*rule)->number == number && rule_matches(*rule, arguments))
                        return (*rule)->error ?: ENOSYS;
        return ENOSYS;
}

static bool kernel_agrees(const call_rule_list *rules)
{
        uint32_t numbers = (uint32_t)(rules->items[rules->count - 1]->number - FIRST_NUMBER) + 3;

        for (int trial = 0; trial < TRIALS; trial++) {
                int number = FIRST_NUMBER - 1 + (int)pick(numbers);
                uint64_t given[6];

                for (size_t i = 0; i < COUNT(given); i++)
                        given[i] = (uint64_t)pick(5) << 32 | pick(5);
                if (syscall(number, given[0], given[1], given[2], given[3], given[4], given[5]) != -1 ||
                    errno != expected_error(rules, number, given))
                        return false;
        }
        return true;
}

/* The wait status of a child that installs the rules and then runs the check. */
static int run_filtered(const call_rule_list *rules, bool (*check)(const call_rule_list *rules))
{
        scoped(arena_release) struct arena arena = { 0 };
        filter_program program = filter_compile(&arena, rules, 0);
        pid_t child = fork();
        int status = -1;

        if (child == 0)
                _exit(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) < 0 ||
                      filter_install(&program, false) < 0 || !check(rules));
        waitpid(child, &status, 0);
        return status;
}

/* The larger tables need jumps that a comparison cannot make. */
static void test_the_filter_decides_as_its_rules_do(void **state)
{
        static const uint32_t rules_of_a_number[] = { 1, 3, 100 };

        (void)state;
        for (size_t count = 1; count <= MOST_RULES; count += 1 + count / 4)
                for (size_t i = 0; i < COUNT(rules_of_a_number); i++) {
                        scoped(arena_release) struct arena arena = { 0 };
                        call_rule_list rules = pick_rules(&arena, count, rules_of_a_number[i]);

                        assert_int_equal(run_filtered(&rules, kernel_agrees), 0);
                }
}

static bool make_foreign_call(const call_rule_list *rules)
{
        (void)rules;
        return syscall(0x40000000 | SYS_getpid) != 0;
}

static bool make_no_call(const call_rule_list *rules)
{
        (void)rules;
        return syscall(-1) == -1 && errno == ENOSYS;
}

static void test_a_foreign_number_ends_the_process(void **state)
{
        scoped(arena_release) struct arena arena = { 0 };
        call_rule_list rules = pick_rules(&arena, MOST_RULES, 2);

        (void)state;
        assert_int_equal(WTERMSIG(run_filtered(&rules, make_foreign_call)), SIGSYS);
        assert_int_equal(run_filtered(&rules, make_no_call), 0);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_the_filter_decides_as_its_rules_do),
                cmocka_unit_test(test_a_foreign_number_ends_the_process),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
