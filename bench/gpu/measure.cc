// pinmem beside the vendor's own pinned memory, on a GPU: warm pairs, cold pinning and copy bandwidth.
#include <pinmem/pinmem.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "bench/table.h"
#include "examples/gpu.h"

namespace {

constexpr int kNoGpu = 77;
constexpr size_t kMiB = size_t{1} << 20;

#ifdef PINMEM_SIMULATED
constexpr const char *kWhere = " (on the simulator: not a GPU's figures)";
#else
constexpr const char *kWhere = "";
#endif

#ifdef CUDART_VERSION
constexpr const char *kVendor = "cudaHostAlloc";
#else
constexpr const char *kVendor = "hipHostMalloc";
#endif

struct Scale {
    int rounds;
    double seconds;  // the least that a round of warm pairs takes
    size_t cold_bytes;
    size_t copy_bytes;
};
constexpr Scale kFull = {7, 0.05, 1024 * kMiB, 256 * kMiB};
constexpr Scale kQuick = {3, 0.001, 16 * kMiB, 4 * kMiB};

[[noreturn]] void Fail(const char *message) {
    std::fprintf(stderr, "measure: %s\n", message);
    std::exit(1);
}
void Check(pinmem_status status) {
    if (status != PINMEM_OK) Fail(pinmem_last_error());
}
void Check(gpuError_t error) {
    if (error != gpuSuccess) Fail(gpuGetErrorString(error));
}

std::string Size(size_t bytes) {
    return bytes < kMiB ? std::to_string(bytes >> 10) + " KiB" : std::to_string(bytes / kMiB) + " MiB";
}

template <class Work>
double Seconds(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The median of each contender. They take turns, after a round to warm up, so that drift falls on all alike.
std::vector<double> Medians(const Scale &scale, const std::vector<std::function<double()>> &contenders) {
    std::vector<std::vector<double>> samples(contenders.size());
    for (int round = -1; round < scale.rounds; round++) {
        for (size_t i = 0; i < contenders.size(); i++) {
            const double sample = contenders[i]();
            if (round >= 0) samples[i].push_back(sample);
        }
    }
    std::vector<double> medians;
    for (std::vector<double> &own : samples) {
        std::ranges::sort(own);
        medians.push_back(own[own.size() / 2]);
    }
    return medians;
}

// A contender that gives the nanoseconds of one pair.
template <class Pair>
std::function<double()> Pairs(const Scale &scale, Pair pair) {
    return [=] {
        for (long count = 1;; count *= 4) {
            const double seconds = Seconds([&] {
                for (long i = 0; i < count; i++) pair();
                Check(gpuDeviceSynchronize());
            });
            if (seconds >= scale.seconds) return seconds * 1e9 / static_cast<double>(count);
        }
    };
}

void *Pooled(pinmem_pool *pool, size_t size) {
    void *block = nullptr;
    Check(pinmem_pool_malloc(pool, &block, size));
    return block;
}

void *FromVendor(size_t size) {
    void *block = nullptr;
    Check(gpuHostAlloc(&block, size, 0));
    return block;
}

pinmem_pool *NewPool(unsigned flags) {
    pinmem_pool_options options{};
    options.flags = flags;
    pinmem_pool *pool = nullptr;
    Check(pinmem_pool_create(&options, &pool));
    return pool;
}

constexpr size_t kPairSizes[] = {4096, 64 << 10, kMiB, 16 * kMiB};

void WaitingPairs(const Scale &scale) {
    for (size_t size : kPairSizes) {
        const auto ns = Medians(scale, {Pairs(scale, [=] { Check(pinmem_free(Pooled(nullptr, size))); }),
                                        Pairs(scale, [=] { Check(gpuFreeHost(FromVendor(size))); }),
                                        Pairs(scale, [] { Check(gpuDeviceSynchronize()); })});
        const std::string section = std::string("A warm pair with the waiting free") + kWhere;
        bench::Print({section, Size(size), "ns", ns[0], kVendor, ns[1], 50});
        bench::Print({section, Size(size), "ns", ns[0], "the wait alone", ns[2], 0});
    }
}

// CUDA's stream-ordered pool can hold host memory from 12.2. HIP's cannot.
#if defined(CUDART_VERSION) && CUDART_VERSION >= 12020
void StreamOrderedPairs(const Scale &scale, gpuStream_t stream) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeHostNuma;
    cudaMemPool_t theirs = nullptr;
    if (const cudaError_t error = cudaMemPoolCreate(&theirs, &properties)) {
        std::printf("\nNot measured: this driver gives no host memory pool (%s)\n", cudaGetErrorString(error));
        (void)cudaGetLastError();
        return;
    }
    uint64_t keep = UINT64_MAX;  // or else it unpins at every synchronisation
    Check(cudaMemPoolSetAttribute(theirs, cudaMemPoolAttrReleaseThreshold, &keep));
    for (size_t size : kPairSizes) {
        auto their_pair = [=] {
            void *block = nullptr;
            Check(cudaMallocFromPoolAsync(&block, size, theirs, stream));
            Check(cudaFreeAsync(block, stream));
        };
        const auto ns = Medians(scale, {Pairs(scale, [=] { Check(pinmem_free_async(Pooled(nullptr, size), stream)); }),
                                        Pairs(scale, their_pair)});
        bench::Print({std::string("A warm pair, freed on a stream") + kWhere, Size(size), "ns", ns[0],
                      "CUDA's host pool", ns[1], 0});
    }
    Check(cudaMemPoolDestroy(theirs));
}
#else
void StreamOrderedPairs(const Scale & /*scale*/, gpuStream_t /*stream*/) {
    std::printf("\nNot measured: this runtime has no host memory pool to compare with\n");
}
#endif

struct Route {
    const char *name;
    unsigned flags;
    double cold_target;
};
constexpr Route kRoutes[] = {{"by default", 0, 2},
                             {"the runtime's memory", PINMEM_NO_HUGE_PAGES, 0},
                             {"registered, huge pages", PINMEM_MAP_AND_REGISTER, 2},
                             {"registered, base pages", PINMEM_MAP_AND_REGISTER | PINMEM_NO_HUGE_PAGES, 0}};

void ColdPinning(const Scale &scale, size_t size) {
    std::vector<std::function<double()>> contenders;
    for (const Route &route : kRoutes) {
        contenders.emplace_back([&] {
            pinmem_pool *pool = NewPool(route.flags);
            void *block = nullptr;
            const double seconds = Seconds([&] { block = Pooled(pool, size); });
            Check(pinmem_free_now(block));
            Check(pinmem_pool_destroy(pool));
            return seconds * 1e3;
        });
    }
    contenders.emplace_back([&] {
        void *block = nullptr;
        const double seconds = Seconds([&] { block = FromVendor(size); });
        Check(gpuFreeHost(block));
        return seconds * 1e3;
    });
    const auto ms = Medians(scale, contenders);
    for (size_t i = 0; i < std::size(kRoutes); i++) {
        bench::Print({"Pinning " + Size(size) + " cold" + kWhere, kRoutes[i].name, "ms", ms[i], kVendor, ms.back(),
                      size == scale.cold_bytes ? kRoutes[i].cold_target : 0});
    }
}

void Copies(const Scale &scale, gpuStream_t stream, const Route &route) {
    const size_t size = scale.copy_bytes;
    pinmem_pool *pool = NewPool(route.flags);
    std::vector<char> pageable(size);
    void *const hosts[] = {Pooled(pool, size), FromVendor(size), pageable.data()};
    void *device = nullptr;
    Check(gpuMalloc(&device, size));
    for (bool up : {true, false}) {
        std::vector<std::function<double()>> contenders;
        for (void *host : hosts) {
            std::memset(host, 1, size);
            contenders.emplace_back([=] {
                return 1e3 * Seconds([=] {
                           Check(up ? gpuMemcpyAsync(device, host, size, gpuMemcpyHostToDevice, stream)
                                    : gpuMemcpyAsync(host, device, size, gpuMemcpyDeviceToHost, stream));
                           Check(gpuStreamSynchronize(stream));
                       });
            });
        }
        const auto ms = Medians(scale, contenders);
        const std::string section = "Copying " + Size(size) + kWhere;
        const std::string work = std::string(up ? "to the device, " : "from the device, ") + route.name;
        bench::Print({section, work, "ms", ms[0], kVendor, ms[1], 0.98});
        bench::Print({section, work, "ms", ms[0], "pageable", ms[2], 0});
    }
    Check(gpuFree(device));
    Check(gpuFreeHost(hosts[1]));
    Check(pinmem_free(hosts[0]));
    Check(pinmem_pool_destroy(pool));
}

}  // namespace

int main(int argc, char **argv) {
    const std::string option = argc > 1 ? argv[1] : "";
    if (argc > 2 || (argc == 2 && option != "--quick" && option != "--probe")) {
        std::fprintf(option == "--help" ? stdout : stderr,
                     "usage: measure [--quick | --probe]\n"
                     "  --quick  small sizes and few rounds\n"
                     "  --probe  only count the GPUs\n"
                     "It exits with %d if there is no GPU.\n",
                     kNoGpu);
        return option == "--help" ? 0 : 2;
    }
    int devices = 0;
    if (const gpuError_t error = gpuGetDeviceCount(&devices); error != gpuSuccess || devices == 0) {
        std::fprintf(stderr, "there is no GPU for the %s backend: %s\n", pinmem_backend_name(),
                     gpuGetErrorString(error));
        return kNoGpu;
    }
    std::printf("pinmem %s, %s backend, %d device(s)%s\n", pinmem_version(), pinmem_backend_name(), devices, kWhere);
    if (option == "--probe") return 0;

    const Scale &scale = option == "--quick" ? kQuick : kFull;
    gpuStream_t stream = nullptr;
    Check(gpuStreamCreateWithFlags(&stream, gpuStreamNonBlocking));
    WaitingPairs(scale);
    StreamOrderedPairs(scale, stream);
    Check(pinmem_shutdown());
    for (size_t size : {4 * kMiB, scale.cold_bytes}) ColdPinning(scale, size);
    for (const Route &route : kRoutes) Copies(scale, stream, route);
    Check(gpuStreamDestroy(stream));
}
