// A stand-in for libamdhip64, under IREE's real `hip` driver. Memory is the host's, and all work is done at once.
//
// STAND_IN_GPUS lists its GPUs, as in "gfx1036/integrated gfx942". None has a UUID, as on many real hosts.
// It cannot execute AMDGPU code. A launch of the 4x4x4 f32 matmul is computed here, and any other does nothing.
// Each launch appends its GPU's number to the file STAND_IN_LOG.
#define _GNU_SOURCE
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, NO_DEVICE = 100, NO_BINARY_FOR_GPU = 209, NOT_SUPPORTED = 801 };
enum { ATTRIBUTE_INTEGRATED = 16, ATTRIBUTE_MEMORY_POOLS = 88 };
enum { ARCHITECTURE_OFFSET = 396, ARCHITECTURE_OFFSET_R0600 = 1160 };  // In the two layouts of hipDeviceProp_t.

// Devices.

static struct { char architecture[32]; int is_integrated; } gpus[8];
static int gpu_count;

__attribute__((constructor)) static void read_gpus(void) {
  char *list = strdup(getenv("STAND_IN_GPUS") ? getenv("STAND_IN_GPUS") : "");
  for (char *word = strtok(list, " "); word; word = strtok(NULL, " "), gpu_count++) {
    sscanf(word, "%31[^/]", gpus[gpu_count].architecture);
    gpus[gpu_count].is_integrated = strstr(word, "/integrated") != NULL;
  }
}

int hipInit(unsigned flags) { return gpu_count ? SUCCESS : NO_DEVICE; }
int hipGetDeviceCount(int *count) { *count = gpu_count; return hipInit(0); }
int hipDeviceGet(int *gpu, int number) { *gpu = number; return SUCCESS; }
int hipDeviceCanAccessPeer(int *can, int gpu, int peer) { *can = 0; return SUCCESS; }
int hipDeviceGetUuid(char *uuid, int gpu) { memset(uuid, 0, 16); return SUCCESS; }
int hipDeviceTotalMem(size_t *bytes, int gpu) { *bytes = (size_t)1 << 32; return SUCCESS; }
const char *hipGetErrorName(int error) { return error == NO_DEVICE ? "hipErrorNoDevice" : "hipErrorUnknown"; }
const char *hipGetErrorString(int error) { return "refused by the stand-in"; }

int hipDeviceGetName(char *name, int size, int gpu) {
  snprintf(name, size, "Stand-in %s", gpus[gpu].architecture + strlen("gfx"));
  return SUCCESS;
}

static int describe(char *properties, int gpu, int architecture_offset) {
  memset(properties, 0, architecture_offset);
  sprintf(properties + architecture_offset, "%s:sramecc+:xnack-", gpus[gpu].architecture);
  return hipDeviceGetName(properties, 256, gpu);
}
int hipGetDeviceProperties(char *properties, int gpu) { return describe(properties, gpu, ARCHITECTURE_OFFSET); }
int hipGetDevicePropertiesR0600(char *properties, int gpu) {
  return describe(properties, gpu, ARCHITECTURE_OFFSET_R0600);
}

int hipDeviceGetAttribute(int *value, int attribute, int gpu) {
  switch (attribute) {
    case ATTRIBUTE_INTEGRATED: *value = gpus[gpu].is_integrated; break;
    case ATTRIBUTE_MEMORY_POOLS: *value = 1; break;
    default: *value = 1 << 16;  // Every feature, and limits that are wide enough.
  }
  return SUCCESS;
}

// A context is its GPU's number plus one.

static __thread intptr_t context;
int hipDevicePrimaryCtxRetain(intptr_t *retained, int gpu) { *retained = gpu + 1; return SUCCESS; }
int hipCtxGetCurrent(intptr_t *current) { *current = context; return SUCCESS; }
int hipCtxSetCurrent(intptr_t current) { context = current; return SUCCESS; }
int hipCtxPushCurrent(intptr_t current) { return hipCtxSetCurrent(current); }
int hipSetDevice(int gpu) { return hipCtxSetCurrent(gpu + 1); }

// Memory. As HIP documents, allocating no bytes succeeds and gives a null pointer.

int hipMalloc(void **pointer, size_t size) { *pointer = size ? malloc(size) : NULL; return SUCCESS; }
int hipFree(void *pointer) { free(pointer); return SUCCESS; }
int hipMemcpy(void *to, const void *from, size_t size) { memmove(to, from, size); return SUCCESS; }
int hipHostGetDevicePointer(void **on_device, void *on_host) { *on_device = on_host; return SUCCESS; }

#define FILL(name, type) \
  int name(type *to, int value, size_t count) { while (count--) *to++ = value; return SUCCESS; }
FILL(hipMemsetD8Async, uint8_t) FILL(hipMemsetD16Async, uint16_t) FILL(hipMemsetD32Async, uint32_t)

#define SAME_AS(model, name) extern __typeof__(model) name __attribute__((alias(#model)));
SAME_AS(hipMalloc, hipMallocAsync) SAME_AS(hipMalloc, hipMallocManaged) SAME_AS(hipMalloc, hipMallocFromPoolAsync)
SAME_AS(hipMalloc, hipHostMalloc) SAME_AS(hipFree, hipFreeAsync) SAME_AS(hipFree, hipHostFree)
SAME_AS(hipMemcpy, hipMemcpyAsync) SAME_AS(hipMemcpy, hipMemcpyHtoDAsync)
SAME_AS(hipMemsetD8Async, hipMemset) SAME_AS(hipMemsetD8Async, hipMemsetAsync)

// Kernels. A module is its GPU's context, and a function is its name.

int hipModuleLoadDataEx(intptr_t *module, const Elf64_Ehdr *code) {
  const char *architecture = gpus[context - 1].architecture;
  *module = context;
  return memmem(code, code->e_shoff, architecture, strlen(architecture)) ? SUCCESS : NO_BINARY_FOR_GPU;
}
SAME_AS(hipModuleLoadDataEx, hipModuleLoadData)

int hipModuleGetFunction(char **function, intptr_t module, const char *name) {
  *function = strdup(name);
  return SUCCESS;
}

int hipFuncGetAttribute(int *value) { *value = 0; return SUCCESS; }

int hipModuleLaunchKernel(const char *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, float ***arguments) {
  FILE *log = getenv("STAND_IN_LOG") ? fopen(getenv("STAND_IN_LOG"), "a") : NULL;
  if (log) {
    fprintf(log, "%d\n", (int)context - 1);
    fclose(log);
  }
  if (!grid_x || !grid_y || !grid_z) return INVALID_VALUE;
  if (!strstr(function, "gemm_4x4x4_NN_f32_f32_f32_dispatch")) return SUCCESS;
  const float *a = *arguments[0], *b = *arguments[1];
  float *c = *arguments[2];
  for (int m = 0; m < 4; m++)
    for (int n = 0; n < 4; n++) {
      c[4 * m + n] = 0;
      for (int k = 0; k < 4; k++) c[4 * m + n] += a[4 * m + k] * b[4 * k + n];
    }
  return SUCCESS;
}

int hipLaunchHostFunc(void *stream, void (*function)(void *), void *argument) { function(argument); return SUCCESS; }

// The rest of what IREE's driver needs to find in the library.

#define CREATES(name) int name(void **handle) { *handle = malloc(1); return SUCCESS; }
CREATES(hipEventCreate) CREATES(hipEventCreateWithFlags) CREATES(hipMemPoolCreate) CREATES(hipStreamCreateWithFlags)

#define SUCCEEDS(name) int name(void) { return SUCCESS; }
SUCCEEDS(hipCtxPopCurrent) SUCCEEDS(hipDevicePrimaryCtxRelease) SUCCEEDS(hipEventDestroy) SUCCEEDS(hipEventQuery)
SUCCEEDS(hipEventRecord) SUCCEEDS(hipEventSynchronize) SUCCEEDS(hipFuncSetAttribute)
SUCCEEDS(hipGetLastError) SUCCEEDS(hipHostRegister) SUCCEEDS(hipHostUnregister) SUCCEEDS(hipMemPoolDestroy)
SUCCEEDS(hipMemPoolGetAttribute) SUCCEEDS(hipMemPoolSetAttribute) SUCCEEDS(hipMemPoolTrimTo)
SUCCEEDS(hipMemPrefetchAsync) SUCCEEDS(hipModuleUnload) SUCCEEDS(hipStreamDestroy) SUCCEEDS(hipStreamSynchronize)
SUCCEEDS(hipStreamWaitEvent)

#define REFUSES(name) int name(void) { return NOT_SUPPORTED; }
REFUSES(hipDeviceEnablePeerAccess) REFUSES(hipEventElapsedTime)
REFUSES(hipGraphAddEmptyNode) REFUSES(hipGraphAddEventRecordNode) REFUSES(hipGraphAddKernelNode)
REFUSES(hipGraphAddMemsetNode) REFUSES(hipGraphCreate) REFUSES(hipGraphDestroy) REFUSES(hipGraphExecDestroy)
REFUSES(hipGraphInstantiate) REFUSES(hipGraphLaunch) REFUSES(hipLaunchKernel) REFUSES(hipModuleGetGlobal)
