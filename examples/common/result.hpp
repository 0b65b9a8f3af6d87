// What a program prints.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

namespace program {

/// A JSON list that is printed a piece at a time, since as a tree it would take many times the memory of its data.
struct LongList {
  std::size_t size = 0;
  /// The JSON of the items from `begin` to before `end`, with commas between them.
  std::function<std::string(std::size_t begin, std::size_t end)> items;
};

/// One JSON object, some of whose values may be long lists.
struct Result {
  Result(nlohmann::ordered_json object) : json(std::move(object)) {}  // NOLINT(*-explicit-*): most have no long list.

  void add(const std::string& key, LongList list) {
    json[key] = nullptr;  // It keeps the key's place.
    lists[key] = std::move(list);
  }

  nlohmann::ordered_json json;
  std::map<std::string, LongList> lists;
};

}  // namespace program
