#include "broker/filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#if defined __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined __aarch64__ && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#elif defined __powerpc64__ && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define ARCHITECTURE AUDIT_ARCH_PPC64LE
#elif defined __riscv && __riscv_xlen == 64
#define ARCHITECTURE AUDIT_ARCH_RISCV64
#else
#error "the seccomp filter knows only 64-bit little-endian architectures"
#endif

#ifndef SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV
#define SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV (1UL << 6)
#endif

enum {
        /* The x32 calls share x86-64's architecture, and have this bit in their numbers. */
        FIRST_FOREIGN_NUMBER = 0x40000000,
        /* Up to so many calls are compared one by one, and more by a binary search. The kernel's time to
         * install a filter grows both with its length and with the way to each number. */
        CALLS_IN_A_ROW = 4,
};

/* BPF jumps only forwards. So the program is written from its end, where each jump's target is known, and is
 * turned round at last. A label is the number of steps that had been written with the step that it names. */
struct assembly {
        struct arena *arena;
        filter_program steps;
        uint64_t password;
};

typedef size_t label;

static label emit(struct assembly *assembly, uint16_t code, uint32_t operand)
{
        list_add(assembly->arena, &assembly->steps, (struct sock_filter)BPF_STMT(code, operand));
        return assembly->steps.count;
}

static uint32_t distance(const struct assembly *assembly, label target)
{
        return (uint32_t)(assembly->steps.count - target);
}

/* A comparison can jump over 255 steps at most. For more it goes through a plain jump. */
static label within_reach(struct assembly *assembly, label target)
{
        return distance(assembly, target) < UINT8_MAX
                       ? target
                       : emit(assembly, BPF_JMP | BPF_JA, distance(assembly, target));
}

static label emit_branch(struct assembly *assembly, uint16_t comparison, uint32_t value, label yes, label no)
{
        yes = within_reach(assembly, yes);
        no = within_reach(assembly, no);
        list_add(assembly->arena, &assembly->steps,
                 (struct sock_filter)BPF_JUMP(BPF_JMP | comparison, value, (uint8_t)distance(assembly, yes),
                                              (uint8_t)distance(assembly, no)));
        return assembly->steps.count;
}

static label emit_load(struct assembly *assembly, size_t offset)
{
        return emit(assembly, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset);
}

static label emit_load_argument(struct assembly *assembly, size_t position, bool upper_half)
{
        return emit_load(assembly, offsetof(struct seccomp_data, args) + 8 * position + (upper_half ? 4 : 0));
}

static label emit_test(struct assembly *assembly, const struct argument_test *test, label holds, label fails)
{
        if (!test->mask)
                return holds;
        label equal = test->differs ? fails : holds, different = test->differs ? holds : fails;

        if (!test->value) {
                emit_branch(assembly, BPF_JSET, test->mask, different, equal);
        } else {
                emit_branch(assembly, BPF_JEQ, test->value, equal, different);
                if (test->mask != UINT32_MAX)
                        emit(assembly, BPF_ALU | BPF_AND, test->mask);
        }
        return emit_load_argument(assembly, test->argument, test->upper_half);
}

bool rule_matches(const struct call_rule *rule, const uint64_t arguments[6])
{
        for (const struct argument_test *test = rule->tests; test < rule->tests + COUNT(rule->tests);
             test++) {
                uint32_t half = (uint32_t)(arguments[test->argument] >> (test->upper_half ? 32 : 0));

                if (test->mask && ((half & test->mask) == test->value) == test->differs)
                        return false;
        }
        return true;
}

/* Reuses an earlier return of the same action if it is within a jump's reach. */
static label emit_return(struct assembly *assembly, uint32_t action)
{
        for (label at = assembly->steps.count; at > 0 && distance(assembly, at) < UINT8_MAX / 2; at--)
                if (assembly->steps.items[at - 1].code == BPF_RET &&
                    assembly->steps.items[at - 1].k == action)
                        return at;
        return emit(assembly, BPF_RET, action);
}

static label emit_rule(struct assembly *assembly, const struct call_rule *rule, label next_rule)
{
        label start = emit_return(assembly, rule->handler ? SECCOMP_RET_USER_NOTIF
                                            : rule->error || rule->is_skipped
                                                    ? SECCOMP_RET_ERRNO | (uint32_t)rule->error
                                                    : SECCOMP_RET_ALLOW);

        for (size_t i = COUNT(rule->tests); i-- > 0;)
                start = emit_test(assembly, &rule->tests[i], start, next_rule);
        return start;
}

/* Both halves are compared at once, so that the time taken tells nothing about either. */
static label emit_password_check(struct assembly *assembly, size_t position, label otherwise)
{
        emit_branch(assembly, BPF_JEQ, 0, emit_return(assembly, SECCOMP_RET_ALLOW), otherwise);
        emit(assembly, BPF_ALU | BPF_OR | BPF_X, 0);
        emit(assembly, BPF_ALU | BPF_XOR, (uint32_t)(assembly->password >> 32));
        emit_load_argument(assembly, position, true);
        emit(assembly, BPF_MISC | BPF_TAX, 0);
        emit(assembly, BPF_ALU | BPF_XOR, (uint32_t)assembly->password);
        return emit_load_argument(assembly, position, false);
}

/* The rules for one number. */
struct call_rules {
        const struct call_rule *const *first;
        size_t count;
};

static label emit_call(struct assembly *assembly, const struct call_rules *call, label other_number)
{
        int number = call->first[0]->number;
        label start = emit_return(assembly, SECCOMP_RET_ALLOW);

        for (size_t i = call->count; i-- > 0;)
                start = emit_rule(assembly, call->first[i], start);
        if (assembly->password && (number == SYS_sendmsg || number == SYS_perf_event_open))
                start = emit_password_check(assembly, number == SYS_sendmsg ? 3 : 5, start);
        return emit_branch(assembly, number == EVERY_LATER_CALL ? BPF_JGE : BPF_JEQ, (uint32_t)number, start,
                           other_number);
}

/* A binary search for the number, which has been loaded. */
static label emit_search(struct assembly *assembly, const struct call_rules *calls, size_t count)
{
        if (count <= CALLS_IN_A_ROW) {
                label start = emit_return(assembly, SECCOMP_RET_ALLOW);

                while (count-- > 0)
                        start = emit_call(assembly, &calls[count], start);
                return start;
        }
        size_t half = count / 2;
        label upper = emit_search(assembly, calls + half, count - half);
        label lower = emit_search(assembly, calls, half);
        return emit_branch(assembly, BPF_JGE, (uint32_t)calls[half].first[0]->number, upper, lower);
}

/* The numbers of another architecture's calls would slip past the rules. The number -1 is no call: a tracer
 * sets it to skip one. */
static void emit_entrance(struct assembly *assembly, label search)
{
        label kill = emit_return(assembly, SECCOMP_RET_KILL_PROCESS);
        label foreign = emit_branch(assembly, BPF_JEQ, UINT32_MAX, search, kill);

        emit_branch(assembly, BPF_JGE, FIRST_FOREIGN_NUMBER, foreign, search);
        label native = emit_load(assembly, offsetof(struct seccomp_data, nr));
        emit_branch(assembly, BPF_JEQ, ARCHITECTURE, native, kill);
        emit_load(assembly, offsetof(struct seccomp_data, arch));
}

filter_program filter_compile(struct arena *arena, const call_rule_list *rules, uint64_t password)
{
        struct assembly assembly = { arena, .password = password };
        LIST(struct call_rules) calls = { 0 };

        list_each (rule, rules) {
                if (calls.count && rule[-1]->number == rule[0]->number)
                        calls.items[calls.count - 1].count++;
                else
                        list_add(arena, &calls, (struct call_rules){ rule, 1 });
        }
        emit_entrance(&assembly, emit_search(&assembly, calls.items, calls.count));

        struct sock_filter *steps = assembly.steps.items;
        for (size_t front = 0, back = assembly.steps.count; front + 1 < back; front++, back--) {
                struct sock_filter step = steps[front];

                steps[front] = steps[back - 1];
                steps[back - 1] = step;
        }
        return assembly.steps;
}

static int load(const filter_program *program, unsigned long flags)
{
        struct sock_fprog loaded = { (unsigned short)program->count, program->items };

        /* Without SPEC_ALLOW, kernels before 5.16 slow the whole worker down with a mitigation that guards a
         * process against code inside itself. */
        return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW | flags,
                            &loaded);
}

int filter_install(const filter_program *program, bool listens)
{
        TRY(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
        if (!listens)
                return load(program, 0);
        /* Each flag keeps signals from failing a call: the first, of Linux 7.4, until the broker has taken
         * it, and the second, of Linux 5.19, from then on. */
        static const unsigned long shields[] = {
                SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                0,
        };
        for (size_t i = 0; i < COUNT(shields); i++) {
                int listener = load(program, SECCOMP_FILTER_FLAG_NEW_LISTENER | shields[i]);

                if (listener >= 0 || errno != EINVAL)
                        return listener;
        }
        return -1;
}
