/* A plugin that prints its settings, each of which is named after its type, and then declines. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <rocprofiler-sdk/registration.h>
#include <roctap/extension.h>
#include <roctap/settings.h>

#ifndef NAME
#define NAME "my-probe"
#endif

const char roctap_plugin_info[] = NAME;

static const char *const names[] = {"switch", "integer", "number", "duration", "size",
                                    "text",   "list",    "path",   NULL};

static void print(roctap_setting_type_t type, roctap_setting_value_t value) {
    switch (type) {
    case ROCTAP_SETTING_SWITCH:
    case ROCTAP_SETTING_INTEGER: printf("%" PRId64, value.integer); break;
    case ROCTAP_SETTING_NUMBER: printf("%g", value.number); break;
    case ROCTAP_SETTING_DURATION: printf("%" PRIu64, value.ns); break;
    case ROCTAP_SETTING_SIZE: printf("%" PRIu64, value.bytes); break;
    case ROCTAP_SETTING_TEXT:
    case ROCTAP_SETTING_PATH: printf("%s", value.text); break;
    case ROCTAP_SETTING_LIST:
        for (const char *const *item = value.list; *item; item++) printf("<%s>", *item);
    }
}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *text,
                                                           uint32_t priority,
                                                           rocprofiler_client_id_t *id) {
    const rocprofiler_status_t invalid = ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT;
    __typeof__(roctap_get_setting) *get = dlsym(RTLD_DEFAULT, "roctap_get_setting");
    __typeof__(roctap_check_settings) *check = dlsym(RTLD_DEFAULT, "roctap_check_settings");
    (void)version, (void)text, (void)id;
    EXPECT(get && check);

    printf("%s %" PRIu32, NAME, priority);
    /* Everything is asked twice, and must be said once. */
    if (check(NAME, names) == invalid && check(NAME, names) == invalid) printf(" unknown");
    for (int type = ROCTAP_SETTING_SWITCH; type <= ROCTAP_SETTING_PATH; type++) {
        char key[64];
        roctap_setting_value_t value = {.integer = 77}, again = value;
        snprintf(key, sizeof key, "%s.%s", NAME, names[type - 1]);
        rocprofiler_status_t status = get(key, type, &value);
        EXPECT(get(key, type, &again) == status && again.integer == value.integer);
        EXPECT(status == ROCPROFILER_STATUS_SUCCESS || value.integer == 77);
        if (status == ROCPROFILER_STATUS_ERROR_NOT_AVAILABLE) continue;
        printf(" %s=", names[type - 1]);
        if (status == invalid)
            printf("invalid");
        else
            print(type, value);
    }
    puts("");
    fflush(stdout);

    roctap_setting_value_t unused;
    EXPECT(get(NULL, ROCTAP_SETTING_TEXT, &unused) == invalid);
    EXPECT(get("log", ROCTAP_SETTING_SWITCH, NULL) == invalid);
    EXPECT(get("log", 0, &unused) == invalid && get("log", 9, &unused) == invalid);
    EXPECT(check(NULL, names) == invalid && check(NAME, NULL) == invalid);
    return NULL;
}
