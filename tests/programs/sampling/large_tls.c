/* Thread-local storage as large as a default stack, out of which glibc carves it. */
#include "sampled.h"

static __thread volatile char storage[8 << 20];

int main(void) {
    storage[0] = 1;
    burn(100);
    sleep_ms(200);
    return storage[0] - 1;
}
