/* Reaches the regions in other ways than a call from main.
 * With LIBRARY it is a library that has a region in its constructor and in its destructor. With REAL it
 * stands for timemory itself. Otherwise it looks the functions up, globally or in the library that its
 * argument names. */
#include <dlfcn.h>
#include <roctap/timemory.h>

#include "check.h"

#ifdef LIBRARY
__attribute__((constructor)) static void construct(void) {
    timemory_push_trace("constructor"), timemory_pop_trace("constructor");
}

__attribute__((destructor)) static void destruct(void) {
    timemory_push_trace("destructor"), timemory_pop_trace("destructor");
}
#elif defined REAL
void timemory_push_trace(const char *name) { printf("real push %s\n", name); }

void timemory_pop_trace(const char *name) { printf("real pop %s\n", name); }
#else
int main(int argc, char **argv) {
    void *scope = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : RTLD_DEFAULT;
    EXPECT(argc == 1 || scope);
    __typeof__(timemory_push_trace) *push = dlsym(scope, "timemory_push_trace");
    __typeof__(timemory_pop_trace) *pop = dlsym(scope, "timemory_pop_trace");
    if (!push || !pop) return puts("absent") < 0;
    push("found"), pop("found");
}
#endif
