/* Takes pairs of a library and a function. Opens, calls and closes each, and prints the address. */
#include "traced.h"
#include <dlfcn.h>

APART static void use(const char *file, const char *name) {
    void *library = dlopen(file, RTLD_NOW);
    EXPECT(library);
    void (*function)(void) = (void (*)(void))dlsym(library, name);
    printf("%p\n", (void *)function);
    for (int i = 0; i < 5; i++) function();
    OK(dlclose(library));
}

int main(int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i += 2) use(argv[i], argv[i + 1]);
}
