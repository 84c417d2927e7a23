/* An instrumented program of 24 functions on three levels, which call each other at random.
 *
 * usage: tree CALLS. It makes at least so many, and prints how many. */
#include <stdio.h>
#include <stdlib.h>

#define UNTRACED __attribute__((no_instrument_function))
#define EIGHT(EACH, name) \
    EACH(name##0) EACH(name##1) EACH(name##2) EACH(name##3) \
    EACH(name##4) EACH(name##5) EACH(name##6) EACH(name##7)
#define LISTED(name) name,

typedef void Function(void);

static unsigned long state = 1, calls;

UNTRACED static unsigned below(unsigned limit) {
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    return (state >> 33) % limit;
}

UNTRACED static void call_some(Function *const level[]) {
    for (unsigned left = 1 + below(4); left > 0; left--, calls++) level[below(8)]();
}

#define INNER(name) \
    static void name(void) { below(2); }
EIGHT(INNER, inner)
static Function *const inner[] = {EIGHT(LISTED, inner)};

#define MIDDLE(name) \
    static void name(void) { call_some(inner); }
EIGHT(MIDDLE, middle)
static Function *const middle[] = {EIGHT(LISTED, middle)};

#define OUTER(name) \
    static void name(void) { call_some(middle); }
EIGHT(OUTER, outer)
static Function *const outer[] = {EIGHT(LISTED, outer)};

UNTRACED int main(int argc, char **argv) {
    if (argc != 2) return 2;
    unsigned long wanted = strtoul(argv[1], NULL, 10);
    while (calls < wanted) call_some(outer);
    printf("%lu\n", calls);
}
