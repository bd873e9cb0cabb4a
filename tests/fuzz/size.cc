// Gives any text to the reader of sizes, and checks what it accepts against the C library's reading of the number.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "tests/fuzz/require.h"

extern "C" {
#include "src/os/size_parse.h"
}

static std::optional<uint64_t> Parse(const std::string &text, uint64_t whole) {
    constexpr uint64_t kUntouched = 12345;
    uint64_t bytes = kUntouched;
    const char *fault = pinm_size_parse(text.c_str(), whole, &bytes);
    if (!fault) return bytes;
    Require(*fault && bytes == kUntouched);
    return std::nullopt;
}

// The text is in upper case, and has been accepted.
static long double Estimate(const std::string &text, uint64_t whole) {
    char *unit;
    const long double number = std::strtold(&text[text.find_first_of(".0123456789")], &unit);
    unit += std::strspn(unit, " \t");
    if (*unit == '%') return number * static_cast<long double>(whole) / 100;
    const size_t prefix = std::string("KMGTP").find(*unit);
    return prefix == std::string::npos ? number : std::ldexp(number, 10 * static_cast<int>(prefix + 1));
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const std::string text(data, std::find(data, data + size, 0));
    std::string upper = text;
    for (char &c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    for (uint64_t whole : {uint64_t{0}, uint64_t{1} << 33, UINT64_MAX}) {
        const std::optional<uint64_t> bytes = Parse(text, whole);
        Require(Parse(upper, whole) == bytes && Parse(" \"" + text + "\"\n", whole) == bytes);
        if (!bytes) continue;
        Require(Parse(std::to_string(*bytes), whole) == bytes);
        const long double estimate = Estimate(upper, whole);
        // Rounding down loses up to a byte, and ignoring the decimals after the 18th up to a fifth of one.
        Require(std::abs(estimate - static_cast<long double>(*bytes)) <= 1.2L + estimate * 1e-15L);
    }
    return 0;
}
