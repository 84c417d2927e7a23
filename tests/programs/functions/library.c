/* A library whose functions are named after NAME. Names of one length give the same layout. */
#define JOIN(a, b) a##b
#define NAMED(a, b) JOIN(a, b)

__attribute__((noinline)) static void NAMED(NAME, _helper)(void) { __asm__ volatile(""); }

void NAMED(NAME, _work)(void) { NAMED(NAME, _helper)(); }

__attribute__((constructor)) static void NAMED(NAME, _load)(void) { NAMED(NAME, _helper)(); }

__attribute__((destructor)) static void NAMED(NAME, _unload)(void) { NAMED(NAME, _helper)(); }
