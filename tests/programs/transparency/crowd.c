/* Keeps many threads alive, and says how many mappings that has added beside their own stacks. */
#include "check.h"

#include <pthread.h>

static pthread_barrier_t all;

static int mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int lines = 0;
    EXPECT(maps);
    for (int character; (character = getc(maps)) != EOF;) lines += character == '\n';
    fclose(maps);
    return lines;
}

static void *wait_twice(void *unused) {
    for (int i = 0; i < 2; i++) pthread_barrier_wait(&all);
    return unused;
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    int count = atoi(argv[1]), before = mappings();
    pthread_attr_t small;
    OK(pthread_barrier_init(&all, NULL, count + 1) || pthread_attr_init(&small));
    OK(pthread_attr_setstacksize(&small, 64 << 10));
    for (int i = 0; i < count; i++) OK(pthread_create(&(pthread_t){0}, &small, wait_twice, NULL));
    pthread_barrier_wait(&all);
    usleep(200000);
    printf("%d\n", mappings() - before - 2 * count);
    return 0;
}
