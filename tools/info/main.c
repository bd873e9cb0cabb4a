/* pinmem-info: what this machine can pin, and why. */
#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "src/os/text.h"
#include "tools/info/advice.h"
#include "tools/info/output.h"
#include "tools/info/speed.h"

enum { EXIT_CAN_PIN = 0, EXIT_CANNOT_PIN = 1, EXIT_USAGE = 2 };

#ifdef PINMEM_SIMULATED
#define SIMULATED true
#else
#define SIMULATED false
#endif

static const char usage[] =
    "usage: pinmem-info [--bench] [--json]\n"
    "\n"
    "Shows how much memory a program started from here can pin, why, and what to do about whatever is in the way.\n"
    "\n"
    "  --bench    also measure pinning and copy rates\n"
    "  --json     write one JSON object, with sizes in bytes\n"
    "  --version  show the version and the backend\n"
    "  --help     show this\n"
    "\n"
    "The exit status is 0 if memory can be pinned, 1 if not, and 2 for a bad command line.\n";

static void show_machine(const struct info_facts *facts) {
    info_open("devices", facts->device_count ? "Devices" : nullptr, '[');
    for (int i = 0; i < facts->device_count; i++) {
        char label[24];
        (void)snprintf(label, sizeof label, "device %d", i);
        info_open(nullptr, label, '{');
        info_text("pci_address", "PCI address", facts->devices[i].pci_address, nullptr);
        info_nodes("numa_nodes", "NUMA node", facts->devices[i].numa_nodes);
        info_close();
    }
    info_close();

    info_open("memory", "Memory", '{');
    info_bytes("physical", "physical", facts->memory.physical);
    info_bytes("available", "available now", facts->memory.available);
    info_bytes("cgroup_limit", "cgroup limit", facts->memory.cgroup_limit);
    info_bytes("lock_limit", "lock limit", facts->lock_limit);
    info_bytes("lock_hard_limit", "hard lock limit", facts->lock_hard_limit);
    info_flag("lock_limit_applies", "lock limit applies", facts->lock_limit_applies);
    info_nodes("numa_nodes", "NUMA nodes allowed", facts->numa_nodes);
    info_close();

    info_open("huge_pages", "Transparent huge pages", '{');
    info_bytes("size", "size", facts->huge_page_size);
    info_text("private", "for pools", facts->huge_pages[0] ? facts->huge_pages : nullptr, "unknown");
    info_text("shared", "for groups", facts->shared_huge_pages[0] ? facts->shared_huge_pages : nullptr, "unknown");
    info_close();
}

static void show_settings(const struct info_facts *facts) {
    info_open("settings", "Settings", '{');
    for (int i = 0; i < INFO_SETTINGS; i++) {
        info_text(facts->settings[i].variable, facts->settings[i].variable, facts->settings[i].value, "not set");
    }
    if (facts->limit) {
        info_bytes("limit", "limit in effect", facts->limit);
        info_bytes("reserve", "reserve in effect", facts->reserve);
    }
    info_flag("thread_caches", "thread caches", facts->thread_caches);
    info_close();
}

static void show_speed(const struct info_speed *speed) {
    info_open("bench", SIMULATED ? "Speed of the simulator, which is no GPU's" : "Speed", '{');
    info_bytes("size", "size of each pin and copy", speed->bytes);
    for (const struct info_rate *rate = speed->rates; rate < speed->rates + speed->count; rate++) {
        info_number(rate->key, rate->label, rate->figure, rate->unit);
    }
    info_text("failure", "stopped by", speed->failure[0] ? speed->failure : nullptr, nullptr);
    info_close();
}

static void show_notes(const struct info_advice *advice) {
    info_open("obstacles", advice->note_count ? "In the way" : "Nothing is in the way.", '[');
    for (const struct info_note *note = advice->notes; note < advice->notes + advice->note_count; note++) {
        info_open(nullptr, nullptr, '{');
        info_text("id", nullptr, note->id, nullptr);
        info_text("problem", "problem", note->problem, nullptr);
        info_text("remedy", "  remedy", note->remedy[0] ? note->remedy : nullptr, nullptr);
        info_close();
    }
    info_close();
}

static int run(bool json, bool bench) {
    static struct info_facts facts;
    static struct info_advice advice;
    static struct info_speed speed;
    info_facts_gather(&facts);
    info_advise(&facts, &advice);
    bench = bench && advice.can_pin;
    if (bench) info_speed_measure(&speed, advice.can_pin, facts.device_count);

    info_begin(json);
    info_text("version", "pinmem", pinmem_version(), nullptr);
    info_text("backend", "backend", pinmem_backend_name(), nullptr);
    info_flag("simulated", SIMULATED ? "simulated" : nullptr, SIMULATED);
    info_bytes("can_pin", "can pin", advice.can_pin);
    info_text("reason", json ? nullptr : "because of", json ? advice.reason : advice.reason_text, nullptr);
    show_machine(&facts);
    show_settings(&facts);
    if (bench) show_speed(&speed);
    show_notes(&advice);
    info_end();
    return advice.can_pin && !speed.failure[0] ? EXIT_CAN_PIN : EXIT_CANNOT_PIN;
}

static int finish(int status) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    (void)fprintf(stderr, "pinmem-info: cannot write the output: %s\n", strerror(errno));
    return EXIT_CANNOT_PIN;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"bench", no_argument, nullptr, 'b'},
                                            {"json", no_argument, nullptr, 'j'},
                                            {"version", no_argument, nullptr, 'V'},
                                            {"help", no_argument, nullptr, 'h'},
                                            {nullptr, 0, nullptr, 0}};
    bool json = false, bench = false;
    for (int option; (option = getopt_long(argc, argv, "hV", options, nullptr)) != -1;) {
        switch (option) {
        case 'b':
            bench = true;
            break;
        case 'j':
            json = true;
            break;
        case 'V':
            printf("pinmem-info %s (%s)\n", pinmem_version(), pinmem_backend_name());
            return finish(0);
        case 'h':
            printf("%s", usage);
            return finish(0);
        default:
            (void)fputs(usage, stderr);
            return EXIT_USAGE;
        }
    }
    if (optind == argc) return finish(run(json, bench));
    (void)fprintf(stderr, "pinmem-info: unexpected argument %s\n%s", PINM_QUOTE(argv[optind]), usage);
    return EXIT_USAGE;
}
