/* Has hsa_register.c raise its events in two runs of the runtime. */
#include <hsa/hsa.h>

void inject_scratch_events(void);

int main(void) {
    for (int run = 0; run < 2; run++) {
        if (hsa_init()) return 1;
        inject_scratch_events();
        if (hsa_shut_down()) return 1;
    }
    return 0;
}
