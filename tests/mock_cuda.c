/* A mock of the CUDA driver, for machines with no GPU. It has two, less those that
   CUDA_VISIBLE_DEVICES hides. mock_launch stands for a kernel, whose error shows only later. */
#include <stdlib.h>
#include <string.h>

static int started, active[2], pending;

int cuInit(int flags) { return started = 1, 0; }
int cuDeviceGetCount(int *count) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (!started) return 3;
  *count = !visible ? 2 : !*visible ? 0 : strchr(visible, ',') ? 2 : 1;
  return 0;
}
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetUuid(char *uuid, int device) { return memset(uuid, device + 1, 16), 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *on) { return *on = active[device], 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return 0; }
int cuCtxPushCurrent_v2(void *context) { return 0; }
int cuCtxPopCurrent_v2(void **context) { return 0; }
int cuCtxSynchronize(void) { return pending; }
int cuGetErrorString(int code, const char **text) { return *text = "device-side assert triggered", 0; }

int mock_launch(int device, int error) {
  int touched = started;
  started = active[device] = 1;
  pending = error;
  return touched;
}
