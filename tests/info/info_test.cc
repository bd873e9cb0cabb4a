#include <gmock/gmock.h>
#include <jsoncpp/json/json.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <fstream>
#include <sstream>

#include "tests/pool/fixture.h"

extern "C" {
#include "tools/info/advice.h"
}

namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

std::string Contents(const std::string &path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

struct Outcome {
    int status;
    std::string out, err;

    [[nodiscard]] Json::Value Parsed() const {
        Json::CharReaderBuilder reader;
        Json::CharReaderBuilder::strictMode(&reader.settings_);
        Json::Value value;
        std::string errors;
        std::istringstream text(out);
        EXPECT_TRUE(Json::parseFromStream(reader, text, &value, &errors)) << errors << out;
        return value;
    }
};

// `before` is the start of a shell command, such as a variable's setting.
Outcome Info(const std::string &arguments, const std::string &before = "") {
    const std::string out = testing::TempDir() + "out", err = testing::TempDir() + "err";
    const int status =
        std::system((before + " tools/info/pinmem-info >" + out + " 2>" + err + " " + arguments).c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, Contents(out), Contents(err)};
}

TEST(Program, ShowsTheMachineAndTheSettingsInEffect) {
    const std::string settings = "PINMEM_LIMIT='4 MiB' PINMEM_RESERVE=1m";
    const Outcome text = Info("", settings);
    EXPECT_EQ(text.status, 0) << text.out;
    EXPECT_THAT(text.out, ContainsRegex("can pin +4 MiB\nbecause of +PINMEM_LIMIT\n"));

    const Json::Value json = Info("--json", settings).Parsed();
    EXPECT_EQ(json["backend"], PINMEM_BACKEND_NAME);
    EXPECT_EQ(json["can_pin"].asUInt64(), 4 * MiB);
    EXPECT_EQ(json["settings"]["reserve"].asUInt64(), MiB);
    EXPECT_TRUE(json["settings"]["PINMEM_TRACE"].isNull());
    EXPECT_EQ(json["memory"]["physical"].asUInt64(), static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * PageSize());
    EXPECT_EQ(json["devices"].empty(), !kGpu);
}

TEST(Program, NamesTheLockLimitExactlyWhenItIsInTheWay) {
    if (kGpu || !MlockWorks()) GTEST_SKIP() << "needs the real mlock";
    InForkedChild([] {
        (void)prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK);
        const Json::Value json = Info("--json", "ulimit -S -l 1024;").Parsed();
        EXPECT_EQ(json["can_pin"].asUInt64(), MiB);
        EXPECT_EQ(json["reason"], "lock_limit");
        EXPECT_EQ(Info("--bench", "ulimit -S -l 64;").status, 0);
        const Outcome none = Info("", "ulimit -S -l 0;");
        EXPECT_EQ(none.status, 1);
        EXPECT_THAT(none.out, HasSubstr("ulimit -l hard"));
    });
}

TEST(Program, FailsOnASettingThatAProgramWouldFailOn) {
    for (const std::string setting : {"PINMEM_LIMIT=lots", "PINMEM_REPORT=/no/such/folder/%p", "PINMEM_TRACE=."}) {
        const Outcome outcome = Info("--json --bench", setting);
        EXPECT_EQ(outcome.status, 1) << setting;
        const Json::Value json = outcome.Parsed();
        EXPECT_EQ(json["can_pin"], 0);
        EXPECT_THAT(json["obstacles"][0]["problem"].asString(), HasSubstr(setting.substr(0, setting.find('='))));
    }
}

TEST(Program, LeavesTheReportsFileAloneAndKeepsItsNameAsText) {
    const std::string path = testing::TempDir() + "a \"b\"\\\n\033é";
    std::ofstream(path) << "an earlier run's";
    EXPECT_EQ(Info("--json", "PINMEM_REPORT='" + path + "'").Parsed()["settings"]["PINMEM_REPORT"], path);
    EXPECT_FALSE(Info("", "PINMEM_REPORT='" + path + "'").out.contains('\033'));
    EXPECT_EQ(Contents(path), "an earlier run's");
}

TEST(Program, MeasuresWithinTheLimitAndShowsProgress) {
    const Outcome outcome = Info("--bench --json", "PINMEM_LIMIT=4M");
    EXPECT_EQ(outcome.status, 0) << outcome.out;
    EXPECT_THAT(outcome.err, ContainsRegex("\\[1/[0-9]+\\] pin\n"));
    const Json::Value bench = outcome.Parsed()["bench"];
    EXPECT_EQ(bench["size"].asUInt64(), 2 * MiB);
    EXPECT_GT(bench["pin_gb_per_s"].asDouble(), 0);
    EXPECT_GT(bench["warm_pair_ns"].asDouble(), 0);
    EXPECT_GT(bench[kGpu ? "pageable_from_device_0_gb_per_s" : "memcpy_from_pinned_gb_per_s"].asDouble(), 0);
}

TEST(Program, ExplainsItsCommandLine) {
    EXPECT_EQ(Info("--version").out, "pinmem-info " PINMEM_VERSION " (" PINMEM_BACKEND_NAME ")\n");
    EXPECT_THAT(Info("--help").out, HasSubstr("--bench"));
    for (const char *bad : {"--jsn", "json", "--json=yes"}) {
        const Outcome outcome = Info(bad);
        EXPECT_EQ(outcome.status, 2) << bad;
        EXPECT_EQ(outcome.out, "");
        EXPECT_THAT(outcome.err, HasSubstr("usage"));
    }
    EXPECT_EQ(Info(">/dev/full").status, 1);
}

// On machines that this one cannot be made into.
class Advice : public testing::Test {
 protected:
    Advice() {
        facts.memory = {100 * GiB, UINT64_MAX, 95 * GiB};
        facts.limit = 90 * GiB;
        facts.lock_limit = facts.lock_hard_limit = 8 * MiB;
        facts.numa_nodes = 1;
        facts.thread_caches = true;
    }

    void Expect(uint64_t can_pin, const char *reason, const std::string &notes) {
        info_advise(&facts, &advice);
        EXPECT_EQ(advice.can_pin, can_pin);
        EXPECT_STREQ(advice.reason, reason);
        std::string ids;
        for (int i = 0; i < advice.note_count; i++) ids += std::string(i ? " " : "") + advice.notes[i].id;
        EXPECT_EQ(ids, notes);
    }

    info_facts facts{};
    info_advice advice{};
};

TEST_F(Advice, NamesTheTightestLimit) {
    Expect(90 * GiB, "physical_memory", "");
    facts.memory.cgroup_limit = 10 * GiB;
    facts.limit = 9 * GiB;
    Expect(9 * GiB, "cgroup_limit", "cgroup_limit");
    facts.memory.available = GiB;
    Expect(GiB, "available_memory", "cgroup_limit available_memory");
    facts.lock_limit_applies = true;
    Expect(8 * MiB, "lock_limit", "cgroup_limit available_memory lock_limit");
    EXPECT_THAT(advice.notes[2].remedy, HasSubstr("limits.conf"));
}

TEST_F(Advice, NamesWhatOnlySlowsPinningDown) {
    std::snprintf(facts.huge_pages, sizeof facts.huge_pages, "never");
    facts.thread_caches = false;
    facts.device_count = 3;
    facts.devices[1].numa_nodes = 1;
    facts.devices[2].numa_nodes = 8;
    Expect(90 * GiB, "physical_memory", "huge_pages thread_caches numa_nodes");
    EXPECT_THAT(advice.notes[2].problem, HasSubstr("device 2 is on NUMA node 3"));
}

}  // namespace
