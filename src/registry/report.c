#include "src/registry/report.h"

#include "src/os/callsite.h"
#include "src/os/text.h"
#include "src/registry/domain.h"

/* Most lines share the call site of the one before, and naming a site means searching its module's symbols. */
struct registry_report {
    FILE *out;
    const void *site;
    struct pinm_callsite_text site_text;
};

static void registry_report_name(FILE *out, const char *name) {
    char quoted[6 * PINMEM_NAME_MAX + 16];
    pinm_text_quote(quoted, sizeof quoted, name);
    (void)fprintf(out, " %s", quoted);
}

static void registry_report_line(struct registry_report *report, const char *what, pinmem_range range, const char *name,
                                 const void *site) {
    (void)fprintf(report->out, "  %s", what);
    if (*name) registry_report_name(report->out, name);
    (void)fprintf(report->out, " of %zu bytes at %p", range.size, range.ptr);
    if (site && site != report->site) report->site_text = pinm_callsite_format(report->site = site);
    if (site) (void)fprintf(report->out, ", registered at %s", report->site_text.text);
    (void)fputc('\n', report->out);
}

static void registry_report_domain(struct registry_report *report, struct pinmem_domain *domain, const char *name) {
    pinmem_heap_info heap;
    pinmem_region_info region;
    const void *site;
    size_t heaps = 0, regions = 0, bytes = 0;
    for (uint64_t cursor = 0; pinm_heap_describe_next(domain, &cursor, &heap, &site);) heaps++;
    for (uint64_t cursor = 0; pinm_region_describe_next(domain, &cursor, &region, &site); regions++) {
        bytes += region.range.size;
    }
    if (!*name && !heaps && !regions) return;

    (void)fputs(*name ? "domain" : "global domain", report->out);
    if (*name) registry_report_name(report->out, name);
    (void)fprintf(report->out, ": %zu heap%s, %zu live region%s (%s)\n", heaps, heaps == 1 ? "" : "s", regions,
                  regions == 1 ? "" : "s", PINM_SIZE(bytes));
    for (uint64_t cursor = 0; pinm_heap_describe_next(domain, &cursor, &heap, &site);) {
        if (!pinm_domain_is_named(domain, name)) return;
        registry_report_line(report, "heap", heap.range, heap.name, site);
    }
    for (uint64_t cursor = 0; pinm_region_describe_next(domain, &cursor, &region, &site);) {
        if (!pinm_domain_is_named(domain, name)) return;
        registry_report_line(report, "live region", region.range, region.name, site);
    }
}

void pinm_registry_report(FILE *out) {
    struct registry_report report = {.out = out};
    char name[PINMEM_NAME_MAX + 1] = "";
    for (struct pinmem_domain *domain = &pinm_global_domain; domain; domain = pinm_domain_after(domain, name)) {
        registry_report_domain(&report, domain, name);
    }
}
