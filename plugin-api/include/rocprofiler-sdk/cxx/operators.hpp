// The six comparisons, for handles, agents, sizes, versions and counter dimensions.

#pragma once

#include <string_view>
#include <tuple>

#include "../detail/handles.h"

// Orders a type by a tuple that is made from `it`.
#define ROCTAP_ORDER(T, ...)                                                                         \
    namespace roctap_detail {                                                                        \
    inline auto key(const T &it) { return std::make_tuple(__VA_ARGS__); }                            \
    }                                                                                                \
    ROCTAP_COMPARE(T, ==) ROCTAP_COMPARE(T, !=) ROCTAP_COMPARE(T, <) ROCTAP_COMPARE(T, <=) ROCTAP_COMPARE(T, >) \
    ROCTAP_COMPARE(T, >=)
#define ROCTAP_COMPARE(T, op) \
    inline bool operator op(const T &a, const T &b) { return roctap_detail::key(a) op roctap_detail::key(b); }
#define ROCTAP_ORDER_HANDLE(T) ROCTAP_ORDER(T, it.handle)

ROCTAP_HANDLES(ROCTAP_ORDER_HANDLE)
ROCTAP_ORDER(rocprofiler_agent_v0_t, it.id.handle)
ROCTAP_ORDER(rocprofiler_dim3_t, uint64_t{it.x} * it.y * it.z, it.x, it.y, it.z)
ROCTAP_ORDER(rocprofiler_version_triplet_t, it.major, it.minor, it.patch)
ROCTAP_ORDER(rocprofiler_counter_record_dimension_info_t, it.id, it.instance_size, std::string_view(it.name))
ROCTAP_ORDER(rocprofiler_counter_dimension_info_t, std::string_view(it.dimension_name), it.index, it.size)
ROCTAP_ORDER(rocprofiler_counter_record_dimension_instance_info_t, it.instance_id, it.counter_id, it.dimensions_count)

#undef ROCTAP_ORDER_HANDLE
#undef ROCTAP_COMPARE
#undef ROCTAP_ORDER
