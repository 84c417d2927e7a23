/* Named regions, for a program to mark its own phases. Link with -lroctap_regions.
 *
 * `roctap record --profile functions` counts and times them. Without roctap they do nothing.
 * Any thread may call any function, a NULL argument does nothing, and errno is kept. Pushes and
 * pops neither lock nor call malloc, so a signal handler may use them. */
#ifndef ROCTAP_REGIONS_H
#define ROCTAP_REGIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A pop ends the latest push of that name on this thread, so regions may overlap. The text is
 * copied. */
void roctap_region_push(const char *name);
void roctap_region_pop(const char *name);

/* The same, for a name of `length` bytes that need not end with a NUL. */
void roctap_region_push_n(const char *name, size_t length);
void roctap_region_pop_n(const char *name, size_t length);

/* The same, for the name that `id` stands for. An id that is not registered is ignored. */
void roctap_region_push_id(uint64_t id);
void roctap_region_pop_id(uint64_t id);

/* Makes any number stand for a name, in all threads. An id keeps its first name. */
void roctap_region_register(uint64_t id, const char *name);
void roctap_region_register_many(size_t count, const uint64_t *ids, const char *const *names);

/* Whether this thread has stopped timing every call of the region, and has it start again. */
bool roctap_region_is_throttled(const char *name);
void roctap_region_reset_throttle(const char *name);

/* Asks for a setting, such as "tracer.throttle_count", before the first push. What the user has
 * set wins. Gives false if it will have no effect, as when there is no tracer. */
bool roctap_region_set(const char *key, const char *value);

/* Optional, and counted. The first push initializes, and a later init takes over that count. The
 * last finalize ends its thread's regions, and pushes are then ignored until the next init. */
void roctap_region_init(void);
void roctap_region_finalize(void);
bool roctap_region_is_initialized(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}

namespace roctap {

/* A region that lasts as long as this object. The name must last as long too. */
class region {
  public:
    __attribute__((no_instrument_function)) explicit region(const char *name) : name_(name) {
        roctap_region_push(name);
    }
    __attribute__((no_instrument_function)) ~region() { roctap_region_pop(name_); }
    region(const region &) = delete;
    region &operator=(const region &) = delete;

  private:
    const char *name_;
};

} // namespace roctap
#endif

#endif
