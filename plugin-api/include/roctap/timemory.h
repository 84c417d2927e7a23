/* timemory's trace API, for a program that has no header of its own. Link with -lroctap_regions.
 *
 * These share their regions, ids and count of inits with roctap/regions.h, whose rules apply. */
#ifndef ROCTAP_TIMEMORY_H
#define ROCTAP_TIMEMORY_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* `components` is what to measure, as in "wall_clock,peak_rss", unless TIMEMORY_TRACE_COMPONENTS is
 * set. `cmd` labels the process in the report. `read_command_line` makes no difference. */
void timemory_trace_init(const char *components, bool read_command_line, const char *cmd);
void timemory_trace_finalize(void);
bool timemory_trace_is_initialized(void);

void timemory_push_trace(const char *name);
void timemory_pop_trace(const char *name);
void timemory_push_trace_hash(uint64_t id);
void timemory_pop_trace_hash(uint64_t id);

/* These regions are never throttled. */
void timemory_push_region(const char *name);
void timemory_pop_region(const char *name);

void timemory_add_hash_id(uint64_t id, const char *name);
void timemory_add_hash_ids(uint64_t count, uint64_t *ids, const char **names);
/* Does nothing, as every thread sees every id. */
void timemory_copy_hash_ids(void);

bool timemory_is_throttled(const char *name);
void timemory_reset_throttle(const char *name);

/* Sets a variable unless it is set, and has the tracer read the TIMEMORY_* variables again. */
void timemory_trace_set_env(const char *name, const char *value);
/* Only passes the request on to the plugins. Regions may stay open across MPI_Finalize. */
void timemory_trace_set_mpi(bool use, bool attached);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
