#include "tools/info/output.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "src/os/error.h"
#include "src/os/text.h"

enum { OUTPUT_VALUE_COLUMN = 30 };

static struct {
    bool json;
    bool first; /* nothing has been written at this depth */
    int depth, indent;
    struct {
        char closer;
        bool indented;
    } open[8];
} output;

static void output_field(const char *key, const char *label, const char *json, const char *text) {
    if (output.json) {
        printf("%s\n%*s", output.first ? "" : ",", 2 * output.depth + 2, "");
        if (key) printf("\"%s\": ", key);
        printf("%s", json);
    } else if (label) {
        printf("%*s%-*s%s\n", output.indent, "", *text ? OUTPUT_VALUE_COLUMN - output.indent : 0, label, text);
    }
    output.first = false;
}

void info_begin(bool json) {
    output.json = json;
    output.first = true;
    if (json) printf("{");
}

void info_end(void) {
    if (output.json) printf("\n}\n");
}

void info_open(const char *key, const char *label, char bracket) {
    if (!output.json && label && !output.depth) printf("\n");
    output_field(key, label, (char[]){bracket, '\0'}, "");
    output.open[output.depth].closer = bracket == '[' ? ']' : '}';
    output.open[output.depth++].indented = label;
    output.indent += label ? 2 : 0;
    output.first = true;
}

void info_close(void) {
    output.indent -= output.open[--output.depth].indented ? 2 : 0;
    if (output.json && !output.first) printf("\n%*s", 2 * output.depth + 2, "");
    if (output.json) printf("%c", output.open[output.depth].closer);
    output.first = false;
}

/* Text that holds a control character is quoted for people too, so that it cannot drive their terminal. */
void info_text(const char *key, const char *label, const char *text, const char *if_null) {
    char quoted[2 * PATH_MAX];
    pinm_text_quote(quoted, sizeof quoted, text);
    bool plain = true;
    for (const char *at = text; at && *at; at++) plain = plain && (unsigned char)*at >= ' ' && *at != '\x7f';
    output_field(key, text || if_null ? label : nullptr, text ? quoted : "null",
                 !text   ? if_null
                 : plain ? text
                         : quoted);
}

void info_bytes(const char *key, const char *label, uint64_t bytes) {
    char json[24];
    (void)snprintf(json, sizeof json, "%" PRIu64, bytes);
    bool none = bytes == UINT64_MAX;
    struct pinm_size_text size = pinm_size_format(bytes);
    output_field(key, label, none ? "null" : json, none ? "none" : size.text);
}

void info_flag(const char *key, const char *label, bool flag) {
    output_field(key, label, flag ? "true" : "false", flag ? "yes" : "no");
}

void info_nodes(const char *key, const char *label, uint64_t numa_nodes) {
    char list[64 * sizeof "63, "] = "", json[sizeof list + 2];
    for (int node = 0, used = 0; node < 64; node++) {
        if (!(numa_nodes >> node & 1)) continue;
        used += snprintf(list + used, sizeof list - (size_t)used, "%s%d", used ? ", " : "", node);
    }
    (void)snprintf(json, sizeof json, "[%s]", list);
    output_field(key, label, json, numa_nodes ? list : "unknown");
}

void info_number(const char *key, const char *label, double number, const char *unit) {
    char json[32], text[64];
    (void)snprintf(json, sizeof json, "%.4g", number);
    (void)snprintf(text, sizeof text, "%s %s", json, unit);
    output_field(key, label, json, text);
}
