/* Splits its CPU time 60/30/10 over three functions, and prints what each really took. */
#include "sampled.h"

#define SHARE(name, ms)                  \
    APART static long name(void) {       \
        long start_ns = cpu_ns();        \
        FOR_MS(ms) COUNT_TO(200000);     \
        return cpu_ns() - start_ns;      \
    }
SHARE(sixty, 180)
SHARE(thirty, 90)
SHARE(ten, 30)

int main(void) {
    long taken_ns[3] = {0};
    for (int round = 0; round < 5; round++) {
        taken_ns[0] += sixty();
        taken_ns[1] += thirty();
        taken_ns[2] += ten();
    }
    say("sixty", taken_ns[0]);
    say("thirty", taken_ns[1]);
    say("ten", taken_ns[2]);
    return 0;
}
