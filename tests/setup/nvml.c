/* A stand-in for the driver's NVML: one usable GPU, and one that may not be opened. */
#include <stdio.h>
#include <stdlib.h>

enum { SUCCESS = 0, NO_PERMISSION = 4, VERSION_MISMATCH = 18 };

int nvmlInit_v2(void) { return getenv("NVML_MISMATCH") ? VERSION_MISMATCH : SUCCESS; }

int nvmlShutdown(void) { return SUCCESS; }

int nvmlSystemGetDriverVersion(char *text, unsigned size) {
    snprintf(text, size, "595.45.04");
    return SUCCESS;
}

int nvmlSystemGetCudaDriverVersion(int *version) {
    *version = 13020;
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 2;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char **device) {
    *device = "Stand-in RTX";
    return index == 1 ? SUCCESS : NO_PERMISSION;
}

int nvmlDeviceGetName(const char *device, char *text, unsigned size) {
    snprintf(text, size, "%s", device);
    return SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(const char *device, int *major, int *minor) {
    *major = 8;
    *minor = 9;
    return SUCCESS;
}
