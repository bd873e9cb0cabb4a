// Cold pinning, and each public call of the pool that the workloads leave out.
#include <sys/mman.h>

#include <chrono>

#include "bench/pool/churn.h"

namespace {

double BestMilliseconds(const std::function<void()> &work, const std::function<void()> &undo) {
    double best = HUGE_VAL;
    for (int turn = 0; turn < 3; turn++) {
        const auto start = std::chrono::steady_clock::now();
        work();
        best =
            std::min(best, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
        undo();
    }
    return best;
}

void TimeColdPinning(const std::string &section, const std::string &work) {
    void *data;
    const double ours = BestMilliseconds([&] { Check(pinmem_malloc(&data, GiB)); },
                                         [&] {
                                             Check(pinmem_free_now(data));
                                             Check(pinmem_pool_trim(nullptr, 0));
                                         });
    const double plain = BestMilliseconds(
        [&] {
            data = mmap(nullptr, GiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (mlock(data, GiB) != 0) throw std::runtime_error("mlock refused");
        },
        [&] { munmap(data, GiB); });
    bench::Print({section, work, "ms", ours, "mmap and mlock", plain, 4});
}

template <class Call>
void Time(const std::string &work, Call call) {
    Row("Other calls", work, [&](auto &section, auto &) {
        bench::Contest(section, work, 0, {{"pinmem", [&] {
                                               for (int i = 0; i < 100; i++) Check(call());
                                               return 100;
                                           }}});
    });
}

void TimeOnSize(size_t size, const std::string &name) {
    void *data;
    double *numbers;
    auto pair = [&](const std::string &work, auto allocate, auto free) {
        Time(work + ", " + name, [&] {
            Check(allocate());
            return free(data);
        });
    };
    auto plain = [&] { return pinmem_malloc(&data, size); };
    pair("malloc and free_now", plain, pinmem_free_now);
    pair("malloc and free", plain, pinmem_free);
    pair("malloc and free_async", plain, [](void *block) { return pinmem_free_async(block, nullptr); });
    pair("malloc, record_stream and free_now", plain, [](void *block) {
        Check(pinmem_record_stream(block, nullptr));
        return pinmem_free_now(block);
    });
    pair("calloc and free_now", [&] { return pinmem_calloc(&data, size, 1); }, pinmem_free_now);
    pair(
        "malloc_aligned to 8 KiB and free_now", [&] { return pinmem_malloc_aligned(&data, size, 8192); },
        pinmem_free_now);
    pair(
        "pool_malloc_wait and free_now", [&] { return pinmem_pool_malloc_wait(nullptr, &data, size, 1000); },
        pinmem_free_now);
    pair(
        "dmalloc and free_now", [&] { return pinmem_dmalloc(&numbers, size / 8); },
        [&](void *) { return pinmem_free_now(numbers); });

    Check(plain());
    char *inside = static_cast<char *>(data) + size / 3;
    pinmem_block_info info;
    void *on_device;
    Time("query, " + name, [&] { return pinmem_query(inside, &info); });
    Time("device_pointer, " + name, [&] { return pinmem_device_pointer(inside, &on_device); });
    std::vector<char> mine(size);
    for (char *range : {static_cast<char *>(data), mine.data()}) {
        Time(std::string("pin and unpin ") + (range == data ? "inside a block, " : "the caller's memory, ") + name,
             [&] {
                 Check(pinmem_pin(range, size));
                 return pinmem_unpin(range, size);
             });
    }
    Check(pinmem_free_now(data));
}

}  // namespace

void TimeCalls() {
    if (pinmem_backend_name() == std::string("host")) Row("Cold pinning", "1 GiB", TimeColdPinning);
    TimeOnSize(256, "256 B");
    TimeOnSize(MiB, "1 MiB");
    pinmem_stats stats;
    pinmem_block_info info;
    pinmem_pool *pool;
    uint64_t nodes;
    Time("query of a foreign address",
         [&] { return pinmem_query(&info, &info) == PINMEM_ERR_NOT_FOUND ? PINMEM_OK : PINMEM_ERR_BACKEND; });
    Time("pool_stats", [&] { return pinmem_pool_stats(nullptr, &stats); });
    Time("pool_trim with nothing to unpin", [&] { return pinmem_pool_trim(nullptr, 0); });
    Time("pool_create and pool_destroy", [&] {
        Check(pinmem_pool_create(nullptr, &pool));
        return pinmem_pool_destroy(pool);
    });
    Time("device_numa_nodes", [&] { return pinmem_device_numa_nodes(0, &nodes); });
    const std::unique_ptr<FILE, int (*)(FILE *)> sink(std::fopen("/dev/null", "w"), std::fclose);
    Time("report", [&] { return pinmem_report(sink.get()); });
    Time("shutdown with nothing to unpin", pinmem_shutdown);
}
