/* Stacks that are hard to unwind. */
// cppcheck-suppress-file [getcontextCalled, makecontextCalled, setcontextCalled, swapcontextCalled]
#include "sampled.h"
#include "stepping.h"
#include <setjmp.h>
#include <ucontext.h>

static char **arguments;

APART static int compare(const void *left, const void *right) {
    COUNT_TO(100);
    return *(const int *)left - *(const int *)right;
}

APART static void through_libc(void) {
    static int numbers[2000];
    FOR_MS(200) {
        for (int i = 0; i < 2000; i++) numbers[i] = i * 7919 % 2003;
        qsort(numbers, 2000, sizeof *numbers, compare);
    }
}

APART static void reading_the_clock(void) {
    struct timespec now;
    for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

APART static void through_the_vdso(void) { FOR_MS(200) reading_the_clock(); }

APART static void inner_handler(int number) { burn(number ? 100 : 0); }

APART static void raising(int number) { OK(raise(number)); }

APART static void outer_handler(int number) {
    burn(number ? 100 : 0);
    raising(SIGUSR2);
}

static void raise_nested(int flags) {
    handle(SIGUSR1, outer_handler, flags);
    handle(SIGUSR2, inner_handler, flags);
    raising(SIGUSR1);
}

APART static void in_handlers(void) { raise_nested(0); }

APART static void on_an_alternate_stack(void) {
    use_alternate_stack(guarded(64 << 10), 64 << 10);
    raise_nested(SA_ONSTACK);
}

/* Its first instruction traps, so one less than the interrupted address is another function's. */
void trapping(void);
__asm__(".text\n.type trapping, @function\ntrapping:\n.cfi_startproc\nud2\nret\n.cfi_endproc\n"
        ".size trapping, . - trapping");

APART static void trap_handler(int number, siginfo_t *info, void *context) {
    burn(number == info->si_signo ? 100 : 0);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

APART static void at_a_first_instruction(void) {
    OK(sigaction(SIGILL, &(struct sigaction){.sa_sigaction = trap_handler, .sa_flags = SA_SIGINFO}, NULL));
    trapping();
}

/* With LD_BIND_NOT, every call goes through the PLT and the dynamic linker. */
APART static void binding_lazily(void) {
    FOR_MS(300) for (int i = 0; i < 1000; i++) EXPECT(rand() >= 0);
}

/* An over-aligned local and one of unknown size make GCC describe the frame with expressions. */
APART static void realigned(size_t bytes, long b, long c, long d, long e, long f, long on_stack) {
    _Alignas(256) char aligned[256];
    char variable[bytes + b + c + d + e + f];
    COUNT_TO(200000);
    burn(1);
    __asm__ volatile("" : : "r"(aligned), "r"(variable), "m"(on_stack) : "memory");
}

APART static void with_a_realigned_stack(void) { FOR_MS(200) realigned(100, 1, 2, 3, 4, 5, 6); }

APART static void huge(void) {
    char room[1 << 20];
    burn(100);
    __asm__ volatile("" : : "r"(room) : "memory");
}

APART static void with_a_huge_frame(void) { huge(); }

/* Uses the frame pointer's register for data, as optimised code may. */
APART static void with_a_wild_frame_pointer(void) {
    FOR_MS(100)
    __asm__ volatile("mov $8, %%ebp; mov $200000, %%ecx; 1: dec %%ecx; jnz 1b" : : : "rbp", "rcx", "cc");
}

/* Opens a library, runs it and closes it. Returns where its function was. */
static void *visit(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    EXPECT(library);
    void (*run_part)(unsigned long) = dlsym(library, "run_part");
    FOR_MS(40) run_part(200000);
    OK(dlclose(library));
    return run_part;
}

APART static void *using_first(void) { return visit(arguments[2]); }

APART static void *using_second(void) { return visit(arguments[3]); }

APART static void replacing_libraries(void) {
    int same = 0;
    for (int i = 0; i < 5; i++) same += using_first() == using_second();
    say("same_address", same);
}

APART static void called_back(void) { COUNT_TO(100000); }

/* Calls code as a compiler at run time would make it: in no file, and with no unwind tables. */
APART static void run_generated(const unsigned char *code, size_t bytes) {
    char path[64], *memory = guarded(4096);
    memcpy(memory, code, bytes);
    OK(mprotect(memory, 4096, PROT_READ | PROT_EXEC));
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    EXPECT(map);
    fprintf(map, "%lx %zx generated code\n", (unsigned long)memory, bytes);
    OK(fclose(map));
    say("pid", getpid());
    FOR_MS(200)((void (*)(void (*)(void)))memory)(called_back);
}

APART static void with_a_frame_pointer(void) {
    static const unsigned char code[] = {
        0x55, 0x48, 0x89, 0xe5,       /* push %rbp; mov %rsp, %rbp */
        0xb9, 0x00, 0x00, 0x04, 0x00, /* mov $0x40000, %ecx */
        0xff, 0xc9, 0x75, 0xfc,       /* 1: dec %ecx; jnz 1b */
        0xff, 0xd7, 0x5d, 0xc3,       /* call *%rdi; pop %rbp; ret */
    };
    run_generated(code, sizeof code);
}

/* Python makes one of this shape for each function, under -X perf. */
APART static void as_a_trampoline(void) {
    static const unsigned char code[] = {
        0x48, 0x83, 0xec, 0x08, 0xff, 0xd7, /* sub $8, %rsp; call *%rdi */
        0x48, 0x83, 0xc4, 0x08, 0xc3,       /* add $8, %rsp; ret */
    };
    run_generated(code, sizeof code);
}

/* No unwind tables, and neither pointer leads to memory. */
void lost(void);
__asm__(".text\n.type lost, @function\nlost:\nmov %rsp, %rdx\nmov %rbp, %rsi\nmov $4096, %esp\n"
        "mov $8192, %ebp\nmov $400000, %ecx\n1: dec %ecx\njnz 1b\nmov %rdx, %rsp\nmov %rsi, %rbp\nret\n"
        ".size lost, . - lost");

APART static void with_no_stack(void) { FOR_MS(200) lost(); }

static ucontext_t scheduler, fiber;

APART static void in_fiber(void) {
    for (;;) {
        burn(5);
        OK(swapcontext(&fiber, &scheduler));
    }
}

APART static void between_fibers(void) { burn(5); }

APART static void switching_contexts(void) {
    OK(getcontext(&fiber));
    fiber.uc_stack = (stack_t){guarded(32 << 10), 0, 32 << 10};
    makecontext(&fiber, in_fiber, 0);
    for (int i = 0; i < 30; i++) {
        OK(swapcontext(&scheduler, &fiber));
        between_fibers();
    }
}

/* It outlasts several periods, so every instruction that is stepped over is in a sample's stack. */
APART static void after_a_step(int number) { burn(number ? 1 : 0); }

static jmp_buf landing;

APART static void by_longjmp(void) { longjmp(landing, 1); }

APART static void by_setcontext(void) { setcontext(&scheduler); }

/* Its frame is found by rbp, which a jump restores last. */
APART static void jump_and_land(size_t bytes, void (*jump)(void)) {
    char variable[bytes];
    volatile int has_jumped = 0;
    if (!setjmp(landing) && !getcontext(&scheduler) && !has_jumped++) {
        start_stepping();
        jump();
    }
    stop_stepping();
    __asm__ volatile("" : : "r"(variable) : "memory");
}

APART static void stepping_through_jumps(void) {
    handle(SIGTRAP, after_a_step, 0);
    jump_and_land(100, by_longjmp);
    jump_and_land(100, by_setcontext);
}

__attribute__((always_inline)) static inline void inlined(void) { burn(100); }

APART static void with_an_inlined_call(void) { inlined(); }

int main(int argc, char **argv) {
    arguments = argv;
    RUN_SCENARIO(argc, argv, CASE(through_libc), CASE(through_the_vdso), CASE(in_handlers),
                 CASE(on_an_alternate_stack), CASE(at_a_first_instruction), CASE(binding_lazily),
                 CASE(with_a_realigned_stack), CASE(with_a_huge_frame), CASE(with_a_wild_frame_pointer),
                 CASE(replacing_libraries), CASE(with_a_frame_pointer), CASE(as_a_trampoline),
                 CASE(with_no_stack), CASE(switching_contexts), CASE(with_an_inlined_call),
                 CASE(stepping_through_jumps));
    return 0;
}
