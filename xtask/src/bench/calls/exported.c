/* Calls a HIP function by its name, as a program does whose runtime offers no table.
 *
 * usage: exported CALLS */
#include <stdlib.h>

int hipMalloc(void **pointer, size_t bytes);

int main(int argc, char **argv) {
    long calls = argc == 2 ? strtol(argv[1], NULL, 10) : 0, answered = 0;
    for (long i = 0; i < calls; i++) answered += hipMalloc(NULL, 1);
    return calls == 0 || answered != calls;
}
