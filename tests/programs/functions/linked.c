/* Uses a library that it is linked to. */
#include "traced.h"

void base_work(void);

LEAF(leaf)

__attribute__((constructor)) static void before_main(void) { leaf(); }

__attribute__((destructor)) static void after_main(void) { leaf(); }

int main(void) {
    /* Without PIE, the function's address is from then on that of a stub in the program. */
    void (*volatile by_address)(void) = base_work;
    by_address();
    base_work();
}
