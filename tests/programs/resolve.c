/* Opens the host and resolves each function up front, as PAPI does.
 *
 * usage: resolve LIBRARY [NAME | status:NAME | string:NAME | void:NAME]...
 * A name with a result type is also called with zeros, and must refuse. */
#include "check.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
    EXPECT(argc > 1);
    void *host = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    EXPECT(host);
    for (int index = 2; index < argc; index++) {
        const char *word = argv[index], *colon = strchr(word, ':');
        long (*function)(long, ...) = dlsym(host, colon ? colon + 1 : word);
        if (!function) {
            printf("%s is missing\n", word);
        } else if (colon) {
            long result = function(0, 0L, 0L, 0L, 0L, 0L, 0L, 0L);
            if (!strncmp(word, "status:", 7) ? (int)result != ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED
                                             : !strncmp(word, "string:", 7) && result)
                printf("%s gave %ld\n", word, result);
        }
    }
    return dlclose(host);
}
