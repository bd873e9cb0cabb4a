// A gate on a simulated runtime.
#include "tests/gpu/devices.h"
#include "tests/sim/sim.h"

Gate::Gate(gpuStream_t stream) : open_([hold = sim::Hold(stream)] { sim::Release(hold); }) {}
