// Takes a packed version number apart.

#pragma once

#include "../fwd.h"

namespace rocprofiler::sdk::version {

template <uint64_t Base = 100> constexpr rocprofiler_version_triplet_t compute_version_triplet(uint64_t packed) {
    return {static_cast<uint32_t>(packed / Base / Base), static_cast<uint32_t>(packed / Base % Base),
            static_cast<uint32_t>(packed % Base)};
}

} // namespace rocprofiler::sdk::version
