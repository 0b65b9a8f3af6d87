// A reference to something that can be called. It spares a function that takes one from being a template.
#pragma once

#include <concepts>
#include <utility>

namespace quadrille::detail {

template <class Signature>
class FunctionRef;

/// For parameters only: it does not keep its target alive.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <std::invocable<Arguments...> Target>
  FunctionRef(const Target& target)  // NOLINT(google-explicit-constructor)
      : target_(&target), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Target*>(erased))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(target_, std::forward<Arguments>(arguments)...); }

 private:
  const void* target_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace quadrille::detail
