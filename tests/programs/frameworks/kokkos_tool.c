/* A user's Kokkos tool, which prints what it hears. With ONLY_MEMORY it hears only of allocations. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    char name[64];
} space;

void kokkosp_allocate_data(space where, const char *label, const void *at, uint64_t bytes) {
    if (at && bytes && !strcmp(label, "from")) printf("allocate %s in %s\n", label, where.name);
}

#ifndef ONLY_MEMORY
static uint32_t last_id = 40;

void kokkosp_begin_parallel_for(const char *label, uint32_t device, uint64_t *id) {
    (void)device;
    printf("for %s is %lu\n", label, *id = ++last_id);
}

void kokkosp_end_parallel_for(uint64_t id) { printf("end %lu\n", id); }
void kokkosp_create_profile_section(const char *label, uint32_t *id) { printf("section %s is %u\n", label, *id = ++last_id); }
void kokkosp_stop_profile_section(uint32_t id) { printf("stop %u\n", id); }

void kokkosp_begin_deep_copy(space to, const char *to_label, const void *at, space from, const char *from_label,
                             const void *source, uint64_t bytes) {
    if (at != source) printf("copy %lu from %s in %s to %s in %s\n", bytes, from_label, from.name, to_label, to.name);
}
#endif
