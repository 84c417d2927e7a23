// The names of every tracing kind and operation, asked of the host once.
//
//   auto names = rocprofiler::sdk::get_callback_tracing_names();
//   names.at(record.kind, record.operation);
//
// A name is a std::string_view, or on request a std::string or a const char *. An index that is out
// of range throws std::out_of_range.

#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "../rocprofiler.h"

namespace rocprofiler::sdk {
namespace utility {

// One kind and its operations.
template <typename Kind, typename Name = std::string_view> struct name_info_impl {
    using enum_type = Kind;
    using value_type = Name;
    using return_type = std::conditional_t<std::is_same_v<Name, std::string>, const Name &, Name>;
    using item_type = std::pair<rocprofiler_tracing_operation_t, const Name *>;
    using item_array_t = std::vector<item_type>;

    Kind value = {};
    Name name = {};
    std::vector<Name> operations = {};

    return_type operator()() const { return name; }
    return_type operator()(size_t operation) const { return operations.at(operation); }
    return_type operator[](size_t operation) const { return operations.at(operation); }

    item_array_t items() const {
        item_array_t all(operations.size());
        for (size_t id = 0; id < all.size(); id++) all[id] = {static_cast<int32_t>(id), &operations[id]};
        return all;
    }
};

// Every kind, indexed by its value.
template <typename Kind, typename Name = std::string_view> class name_info {
  public:
    using enum_type = Kind;
    using value_type = name_info_impl<Kind, Name>;
    using return_type = typename value_type::return_type;
    using item_type = const value_type *;
    using item_array_t = std::vector<item_type>;

    void emplace(Kind kind, const char *name) { entry(kind).name = name; }

    void emplace(Kind kind, rocprofiler_tracing_operation_t operation, const char *name) {
        slot(entry(kind).operations, static_cast<size_t>(operation)) = name;
    }

    return_type at(Kind kind) const { return kinds.at(kind)(); }
    return_type at(Kind kind, rocprofiler_tracing_operation_t operation) const {
        return kinds.at(kind)(static_cast<size_t>(operation));
    }

    value_type &operator[](size_t kind) { return kinds.at(kind); }
    const value_type &operator[](size_t kind) const { return kinds.at(kind); }

    size_t size() const { return kinds.size(); }
    auto begin() { return kinds.begin(); }
    auto end() { return kinds.end(); }
    auto begin() const { return kinds.begin(); }
    auto end() const { return kinds.end(); }

    item_array_t items() const {
        item_array_t all(kinds.size());
        for (size_t kind = 0; kind < all.size(); kind++) all[kind] = &kinds[kind];
        return all;
    }

  private:
    std::vector<value_type> kinds = {};

    template <typename T> static T &slot(std::vector<T> &list, size_t index) {
        if (index >= list.size()) list.resize(index + 1);
        return list.at(index);
    }

    value_type &entry(Kind kind) {
        value_type &found = slot(kinds, kind);
        found.value = kind;
        return found;
    }
};

// The template's arguments are the host's four functions for one family of kinds.
template <typename Kind, typename Name, auto each_kind, auto each_operation, auto kind_name, auto operation_name>
name_info<Kind, Name> ask_for_names() {
    using Names = name_info<Kind, Name>;
    auto add_kind = [](Kind kind, void *names) {
        auto add_operation = [](Kind owner, rocprofiler_tracing_operation_t operation, void *into) {
            const char *text = nullptr;
            operation_name(owner, operation, &text, nullptr);
            if (text) static_cast<Names *>(into)->emplace(owner, operation, text);
            return 0;
        };
        const char *text = nullptr;
        kind_name(kind, &text, nullptr);
        if (text) static_cast<Names *>(names)->emplace(kind, text);
        each_operation(kind, add_operation, names);
        return 0;
    };
    Names all;
    each_kind(add_kind, &all);
    return all;
}

} // namespace utility

template <typename Name = std::string_view>
using callback_name_info_t = utility::name_info<rocprofiler_callback_tracing_kind_t, Name>;
template <typename Name = std::string_view>
using buffer_name_info_t = utility::name_info<rocprofiler_buffer_tracing_kind_t, Name>;

using callback_name_info = callback_name_info_t<>;
using buffer_name_info = buffer_name_info_t<>;

template <typename Name = std::string_view> callback_name_info_t<Name> get_callback_tracing_names() {
    return utility::ask_for_names<rocprofiler_callback_tracing_kind_t, Name, rocprofiler_iterate_callback_tracing_kinds,
                                  rocprofiler_iterate_callback_tracing_kind_operations,
                                  rocprofiler_query_callback_tracing_kind_name,
                                  rocprofiler_query_callback_tracing_kind_operation_name>();
}

template <typename Name = std::string_view> buffer_name_info_t<Name> get_buffer_tracing_names() {
    return utility::ask_for_names<rocprofiler_buffer_tracing_kind_t, Name, rocprofiler_iterate_buffer_tracing_kinds,
                                  rocprofiler_iterate_buffer_tracing_kind_operations,
                                  rocprofiler_query_buffer_tracing_kind_name,
                                  rocprofiler_query_buffer_tracing_kind_operation_name>();
}

} // namespace rocprofiler::sdk
