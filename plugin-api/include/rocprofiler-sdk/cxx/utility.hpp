// Formats a number or a pointer in hexadecimal.

#pragma once

#include <cstdint>
#include <iomanip>
#include <sstream>
#include <string>

namespace rocprofiler::sdk::utility {

// "0x", then at least `digits` digits.
template <typename T> std::string as_hex(T value, size_t digits = 0) {
    std::ostringstream text;
    text << std::hex << (uintptr_t)value;
    const std::string bare = text.str();
    return "0x" + std::string(digits > bare.size() ? digits - bare.size() : 0, '0') + bare;
}

} // namespace rocprofiler::sdk::utility
