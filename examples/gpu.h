/* One set of names for the CUDA and HIP runtimes, so that an example or a test has one source for both. */
#ifndef PINMEM_EXAMPLES_GPU_H
#define PINMEM_EXAMPLES_GPU_H

#include <pinmem/backend.h>

/* HIP on NVIDIA is the CUDA runtime, and its wrappers cover only part of it. */
#if defined(PINMEM_BACKEND_CUDA) || (defined(PINMEM_BACKEND_HIP) && defined(__HIP_PLATFORM_NVIDIA__))
#include <cuda_runtime_api.h>
#define GPU_NAME(name) cuda##name
#define gpuHostAlloc cudaHostAlloc
#define gpuFreeHost cudaFreeHost
#define gpuHostAllocWriteCombined cudaHostAllocWriteCombined
#define gpuErrorOutOfMemory cudaErrorMemoryAllocation
#define gpuErrorInvalidHandle cudaErrorInvalidResourceHandle
#define gpuGraphInstantiate(exec, graph) cudaGraphInstantiate(exec, graph, 0)
#elif defined(PINMEM_BACKEND_HIP)
#include <hip/hip_runtime_api.h>
#undef __noinline__ /* HIP defines it as nothing, and libstdc++ uses the name */
#define GPU_NAME(name) hip##name
#define gpuHostAlloc hipHostMalloc
#define gpuFreeHost hipHostFree
#define gpuHostAllocWriteCombined hipHostMallocWriteCombined
#define gpuErrorOutOfMemory hipErrorOutOfMemory
#define gpuErrorInvalidHandle hipErrorInvalidHandle
#define gpuGraphInstantiate(exec, graph) hipGraphInstantiate(exec, graph, NULL, NULL, 0)
#else
#error "this needs a GPU backend: build with --config=cuda, hip, cuda_sim or hip_sim"
#endif

#define gpuError_t GPU_NAME(Error_t)
#define gpuStream_t GPU_NAME(Stream_t)
#define gpuEvent_t GPU_NAME(Event_t)
#define gpuGraph_t GPU_NAME(Graph_t)
#define gpuGraphExec_t GPU_NAME(GraphExec_t)
#define gpuMemcpyKind GPU_NAME(MemcpyKind)
#define gpuStreamCaptureMode GPU_NAME(StreamCaptureMode)
#define gpuStreamCaptureStatus GPU_NAME(StreamCaptureStatus)

#define gpuSuccess GPU_NAME(Success)
#define gpuErrorInvalidValue GPU_NAME(ErrorInvalidValue)
#define gpuErrorInvalidDevice GPU_NAME(ErrorInvalidDevice)
#define gpuErrorNotReady GPU_NAME(ErrorNotReady)
#define gpuErrorHostMemoryAlreadyRegistered GPU_NAME(ErrorHostMemoryAlreadyRegistered)
#define gpuErrorHostMemoryNotRegistered GPU_NAME(ErrorHostMemoryNotRegistered)
#define gpuErrorStreamCaptureUnsupported GPU_NAME(ErrorStreamCaptureUnsupported)
#define gpuErrorStreamCaptureInvalidated GPU_NAME(ErrorStreamCaptureInvalidated)
#define gpuErrorStreamCaptureImplicit GPU_NAME(ErrorStreamCaptureImplicit)
#define gpuErrorCapturedEvent GPU_NAME(ErrorCapturedEvent)

#define gpuMemcpyHostToDevice GPU_NAME(MemcpyHostToDevice)
#define gpuMemcpyDeviceToHost GPU_NAME(MemcpyDeviceToHost)
#define gpuMemcpyDeviceToDevice GPU_NAME(MemcpyDeviceToDevice)
#define gpuStreamDefault GPU_NAME(StreamDefault)
#define gpuStreamNonBlocking GPU_NAME(StreamNonBlocking)
#define gpuStreamPerThread GPU_NAME(StreamPerThread)
#define gpuEventDisableTiming GPU_NAME(EventDisableTiming)
#define gpuHostRegisterDefault GPU_NAME(HostRegisterDefault)
#define gpuStreamCaptureModeGlobal GPU_NAME(StreamCaptureModeGlobal)
#define gpuStreamCaptureModeThreadLocal GPU_NAME(StreamCaptureModeThreadLocal)
#define gpuStreamCaptureModeRelaxed GPU_NAME(StreamCaptureModeRelaxed)
#define gpuStreamCaptureStatusNone GPU_NAME(StreamCaptureStatusNone)
#define gpuStreamCaptureStatusActive GPU_NAME(StreamCaptureStatusActive)

#define gpuGetErrorString GPU_NAME(GetErrorString)
#define gpuGetLastError GPU_NAME(GetLastError)
#define gpuPeekAtLastError GPU_NAME(PeekAtLastError)
#define gpuGetDeviceCount GPU_NAME(GetDeviceCount)
#define gpuGetDevice GPU_NAME(GetDevice)
#define gpuSetDevice GPU_NAME(SetDevice)
#define gpuDeviceGetPCIBusId GPU_NAME(DeviceGetPCIBusId)
#define gpuDeviceSynchronize GPU_NAME(DeviceSynchronize)
#define gpuDeviceReset GPU_NAME(DeviceReset)

#define gpuMalloc GPU_NAME(Malloc)
#define gpuFree GPU_NAME(Free)
#define gpuHostRegister GPU_NAME(HostRegister)
#define gpuHostUnregister GPU_NAME(HostUnregister)
#define gpuHostGetDevicePointer GPU_NAME(HostGetDevicePointer)
#define gpuHostGetFlags GPU_NAME(HostGetFlags)
#define gpuMemcpy GPU_NAME(Memcpy)
#define gpuMemcpyAsync GPU_NAME(MemcpyAsync)
#define gpuMemsetAsync GPU_NAME(MemsetAsync)

#define gpuStreamCreateWithFlags GPU_NAME(StreamCreateWithFlags)
#define gpuStreamDestroy GPU_NAME(StreamDestroy)
#define gpuStreamQuery GPU_NAME(StreamQuery)
#define gpuStreamSynchronize GPU_NAME(StreamSynchronize)
#define gpuStreamWaitEvent GPU_NAME(StreamWaitEvent)
#define gpuStreamAddCallback GPU_NAME(StreamAddCallback)
#define gpuEventCreateWithFlags GPU_NAME(EventCreateWithFlags)
#define gpuEventDestroy GPU_NAME(EventDestroy)
#define gpuEventRecord GPU_NAME(EventRecord)
#define gpuEventQuery GPU_NAME(EventQuery)
#define gpuEventSynchronize GPU_NAME(EventSynchronize)

#define gpuStreamBeginCapture GPU_NAME(StreamBeginCapture)
#define gpuStreamEndCapture GPU_NAME(StreamEndCapture)
#define gpuStreamIsCapturing GPU_NAME(StreamIsCapturing)
#define gpuThreadExchangeStreamCaptureMode GPU_NAME(ThreadExchangeStreamCaptureMode)
#define gpuGraphLaunch GPU_NAME(GraphLaunch)
#define gpuGraphDestroy GPU_NAME(GraphDestroy)
#define gpuGraphExecDestroy GPU_NAME(GraphExecDestroy)

#endif
