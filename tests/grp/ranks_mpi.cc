// Run under mpirun -n 4, with the ranks per node and the thread level (funneled, serialized or multiple) as arguments.
#include "tests/grp/ranks_mpi.h"

namespace {
int ranks_per_node, thread_level;
}

pinmem_grp_options WithNodes(pinmem_grp_options options) {
    options.ranks_per_node = ranks_per_node;
    return options;
}

void OnRanks(pinmem_grp_options options, const std::function<void(pinmem_grp *)> &body) {
    options = WithNodes(options);
    pinmem_grp *grp;
    ASSERT_OK(pinmem_grp_open_mpi(MPI_COMM_WORLD, &options, &grp));
    body(grp);
    Meet();
    EXPECT_OK(pinmem_grp_close(grp));
}

// MPI_Barrier may spin, which is slow with more ranks than cores.
void Meet() {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) std::this_thread::yield();
}

bool ThreadsAllowed() {
    return thread_level >= MPI_THREAD_SERIALIZED || OneNode();
}

bool OneNode() {
    return ranks_per_node >= kRanks;
}

int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    int rank, size;
    const std::string level = argc == 3 ? argv[2] : "";
    MPI_Init_thread(&argc, &argv,
                    level == "multiple"     ? MPI_THREAD_MULTIPLE
                    : level == "serialized" ? MPI_THREAD_SERIALIZED
                                            : MPI_THREAD_FUNNELED,
                    &thread_level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 3 || size != kRanks) {
        std::fprintf(stderr, "usage: mpirun -n %d %s RANKS_PER_NODE funneled|serialized|multiple\n", kRanks, argv[0]);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    ranks_per_node = std::stoi(argv[1]);

    // The other ranks show only their failures.
    struct Failures : testing::EmptyTestEventListener {
        void OnTestPartResult(const testing::TestPartResult &result) override {
            if (result.failed())
                std::fprintf(stderr, "%s:%d: %s\n", result.file_name(), result.line_number(), result.message());
        }
    };
    testing::TestEventListeners &listeners = testing::UnitTest::GetInstance()->listeners();
    if (rank != 0) {
        delete listeners.Release(listeners.default_result_printer());
        listeners.Append(new Failures);
    }
    const int result = RUN_ALL_TESTS();
    MPI_Finalize();
    return result;
}
