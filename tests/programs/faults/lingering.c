/* A library whose destructor, which runs after the plugins' finalizers, waits until its input ends. */
#include <unistd.h>

__attribute__((destructor)) static void linger(void) {
    char unused;
    if (write(1, "lingering\n", 10) > 0 && read(0, &unused, 1) != 0) _exit(99);
}
