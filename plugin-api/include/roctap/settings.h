/* A plugin's settings, from the profile, ROCTAP_* variables and --set. The host does the parsing.
 *
 * AMD's host has none of these, so a plugin looks them up with dlsym and otherwise uses its
 * defaults. They may be called from any thread, but they lock and allocate: call them at start-up.
 *
 * A plugin named slow-kernels has the table [slow_kernels], the variables
 * ROCTAP_SLOW_KERNELS_<KEY>, and --set slow_kernels.<key>=VALUE. */
#ifndef ROCTAP_SETTINGS_H
#define ROCTAP_SETTINGS_H

#include <rocprofiler-sdk/fwd.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    ROCTAP_SETTING_SWITCH = 1,
    ROCTAP_SETTING_INTEGER,
    ROCTAP_SETTING_NUMBER,
    ROCTAP_SETTING_DURATION,
    ROCTAP_SETTING_SIZE,
    ROCTAP_SETTING_TEXT,
    ROCTAP_SETTING_LIST,
    ROCTAP_SETTING_PATH
} roctap_setting_type_t;

/* Texts and lists are never freed. */
typedef union {
    int64_t integer;         /* SWITCH (0 or 1) and INTEGER */
    double number;           /* NUMBER */
    uint64_t ns;             /* DURATION */
    uint64_t bytes;          /* SIZE */
    const char *text;        /* TEXT, and PATH: absolute, with its {templates} filled in */
    const char *const *list; /* LIST, which ends with NULL */
} roctap_setting_value_t;

/* Reads the key "table.name", or one of roctap's own such as "output".
 *
 * Gives ROCPROFILER_STATUS_ERROR_NOT_AVAILABLE if it is unset. Gives
 * ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT if it does not read as that type, which the host then
 * says once on stderr with its file and line. *value is untouched on failure. */
rocprofiler_status_t roctap_get_setting(const char *key, roctap_setting_type_t type,
                                        roctap_setting_value_t *value);

/* Gives 1 if a profile, a variable or an option gave the key a value, and 0 if it is unset or has
 * its default. */
int roctap_setting_is_given(const char *key);

/* Says once on stderr which keys of that table are not among `names`, which ends with NULL, with
 * the file, the line and the nearest name. It then gives
 * ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT. */
rocprofiler_status_t roctap_check_settings(const char *table, const char *const *names);

#ifdef __cplusplus
}
#endif

#endif
