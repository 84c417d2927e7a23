// Lets handles be the keys of unordered containers, together with operators.hpp.

#pragma once

#include <functional>

#include "../detail/handles.h"

namespace rocprofiler::sdk::hash {

template <typename Handle> struct handle_hasher {
    size_t operator()(Handle key) const noexcept { return key.handle; }
};

} // namespace rocprofiler::sdk::hash

#define ROCTAP_HASH(Handle) \
    template <> struct std::hash<Handle> : rocprofiler::sdk::hash::handle_hasher<Handle> {};
ROCTAP_HANDLES(ROCTAP_HASH)
#undef ROCTAP_HASH
