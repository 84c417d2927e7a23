/* An instrumented library whose code runs before the preload's constructor.
 * With OWN_MALLOC, it also defines malloc. With OWN_HOOKS, it only defines the hooks. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#define UNSEEN __attribute__((no_instrument_function))

#ifdef OWN_HOOKS
UNSEEN void __cyg_profile_func_enter(void *function, void *call_site) {
    dprintf(1, "own enter %d\n", function && call_site);
}

UNSEEN void __cyg_profile_func_exit(void *function, void *call_site) {
    dprintf(1, "own exit %d\n", function && call_site);
}
#else
#ifdef OWN_MALLOC
void *__libc_malloc(size_t);

/* Ends the program if it is entered again, where a real one would deadlock. */
UNSEEN void *malloc(size_t size) {
    static _Thread_local int is_busy;
    static int has_run;
    void under_lock(void);
    if (is_busy++) abort();
    if (!has_run++) under_lock();
    is_busy = 0;
    return __libc_malloc(size);
}

void under_lock(void) {}
#endif

UNSEEN static void nothing(void) {}

/* The loader runs this while it relocates. */
static void (*choose(void))(void) { return nothing; }
static void chosen(void) __attribute__((ifunc("choose")));

UNSEEN static void early_handler(void) { dprintf(1, "early handler\n"); }

void at_load(void) {}

UNSEEN __attribute__((constructor)) static void construct(void) {
    jmp_buf target;
    if (!setjmp(target)) longjmp(target, 1);
    chosen();
    if (at_quick_exit(early_handler)) abort();
    void *volatile block = malloc(1);
    free(block);
    at_load();
}
#endif
