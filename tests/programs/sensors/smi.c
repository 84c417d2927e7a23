/* For each line of input, prints what the real librocm_smi64 reads: the line, and then for each GPU its busy
 * percentage, bytes in use, microwatts and thousandths of a degree. */
#include <inttypes.h>
#include <rocm_smi/rocm_smi.h>
#include <stdio.h>
#include <string.h>

#define OK(call) \
    if ((call) != RSMI_STATUS_SUCCESS) return fprintf(stderr, "%s failed\n", #call), 1

int main(void) {
    uint32_t gpus = 0;
    OK(rsmi_init(0));
    OK(rsmi_num_monitor_devices(&gpus));
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        printf("%.*s", (int)strcspn(line, "\n"), line);
        for (uint32_t gpu = 0; gpu < gpus; gpu++) {
            uint32_t busy = 0;
            uint64_t bytes = 0, power = 0;
            int64_t temperature = 0;
            RSMI_POWER_TYPE kind;
            OK(rsmi_dev_busy_percent_get(gpu, &busy));
            OK(rsmi_dev_memory_usage_get(gpu, RSMI_MEM_TYPE_VRAM, &bytes));
            OK(rsmi_dev_power_get(gpu, &power, &kind));
            OK(rsmi_dev_temp_metric_get(gpu, RSMI_TEMP_TYPE_EDGE, RSMI_TEMP_CURRENT, &temperature));
            printf(" %" PRIu32 " %" PRIu64 " %" PRIu64 " %" PRId64, busy, bytes, power, temperature);
        }
        printf("\n");
    }
    OK(rsmi_shut_down());
    return 0;
}
