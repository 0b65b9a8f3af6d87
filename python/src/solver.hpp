// What every solver's binding does: options from keywords, work without the interpreter's lock, Ctrl-C and callbacks.
#pragma once

#include <array>
#include <exception>
#include <tuple>

#include "graph.hpp"
#include "quadrille/core/precision.hpp"
#include "results.hpp"

namespace quadrille::python {

using Callback = Typed<const_name("collections.abc.Callable[[quadrille.results.Progress], object]")>;

/// The names of an enumeration's values, in order.
template <class Enum>
inline constexpr auto choices = nullptr;
template <>
inline constexpr auto choices<Precision> = std::to_array<std::string_view>({"full", "narrow"});

/// How Python gives an option of type M.
template <class M>
struct Option {
  using Given = M;
  static M shown(const M& value) { return value; }
  static M read(const M& given, const char* /*name*/) { return given; }
};

template <std::integral M>
struct Option<M> {
  using Given = Whole<M>;
  static M shown(M value) { return value; }
  static M read(const Given& given, const char* name) { return given.get(name); }
};

template <>
struct Option<bool> {
  using Given = Typed<const_name("bool")>;
  static bool shown(bool value) { return value; }
  static bool read(const Given& given, const char* name) {
    if (!is_truth_value(given)) throw nb::type_error(detail::text(name, " must be True or False").c_str());
    return static_cast<bool>(nb::bool_(given));
  }
};

template <class Enum>
  requires std::is_enum_v<Enum>
struct Option<Enum> {
  using Given = std::string;
  static std::string shown(Enum value) { return std::string(choices<Enum>[static_cast<std::size_t>(value)]); }
  static Enum read(const std::string& given, const char* name) {
    std::string all;
    for (std::size_t k = 0; k < choices<Enum>.size(); ++k) {
      if (choices<Enum>[k] == given) return static_cast<Enum>(k);
      all += detail::text(k > 0 ? ", '" : "'", choices<Enum>[k], "'");
    }
    detail::fail(name, " must be one of ", all, ", not '", given, "'");
  }
};

/// The base of the options that are an array, or None.
template <class M, class Array = ArrayLike>
struct OptionalArray {
  using Given = std::optional<Array>;
  static nb::object shown(const M& /*empty*/) { return nb::none(); }
};

template <>
struct Option<Labels> : OptionalArray<Labels> {
  static Labels read(const Given& given, const char* name) { return given ? labels_from(*given, name) : Labels(); }
};

/// A member of a solver's options, and its keyword.
template <class Options, class M>
struct Keyword {
  const char* name;
  M Options::* member;
};
#define QUADRILLE_KEYWORD(Options, member) \
  ::quadrille::python::Keyword<Options, decltype(Options::member)> { #member, &Options::member }

/// Hears a solver's reports. An exception of Python's, as from Ctrl-C, stops the solver and waits here until it has
/// returned: a report may come from inside a parallel region.
class Listener {
 public:
  explicit Listener(std::optional<Callback> callback) : callback_(std::move(callback)) {
    if (callback_ && PyCallable_Check(callback_->ptr()) == 0) throw nb::type_error("progress must be callable");
  }

  bool hear(const Progress& progress) {
    constexpr double seconds_between_signals = 0.04;  // The lock may take milliseconds to get.
    if (error_) return false;
    if (!callback_ && std::abs(progress.seconds - heard_at_) < seconds_between_signals) return true;
    heard_at_ = progress.seconds;
    const Locked lock(thread_);
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!callback_) return true;
      const nb::object answer =
          (*callback_)(Result<const_name("Progress")>::of(progress.stage, progress.fraction, progress.iteration,
                                                          progress.energy, progress.lower_bound, progress.seconds));
      // Only False stops: a progress bar's `update` returns None, or a number.
      return !is_truth_value(answer) || nb::bool_(answer);
    } catch (...) {
      error_ = caught_exception();
      return false;
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::optional<Callback> callback_;
  PyThreadState* thread_ = PyThreadState_Get();  // A solver reports on its caller's thread.
  std::exception_ptr error_;
  double heard_at_ = 0;
};

/// One call of a solver.
template <class Options>
class Call {
 public:
  Call(Options options, std::optional<Callback> callback)
      : options_(std::move(options)), listener_(std::move(callback)) {
    options_.progress = [this](const Progress& progress) { return listener_.hear(progress); };
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() = default;

  /// Returns `work(options)`, which runs without the interpreter's lock.
  template <std::invocable<const Options&> Work>
  [[nodiscard]] auto run(const Work& work) const {
    return deferring_to(listener_, [&] {
      const Unlocked unlocked;
      return work(options_);
    });
  }

  /// The same for `work(graph, options)`.
  template <class Work>
  [[nodiscard]] auto run(const AnyGraph& graph, const Work& work) const {
    const Users::Hold hold(graph.users);
    return run([&](const Options& options) { return graph.read([&](const auto& own) { return work(own, options); }); });
  }

 private:
  Options options_;
  Listener listener_;
};

/// The keywords of one type of options. Those that all solvers share come last, and need not be listed.
template <class Options, class... Members>
class Keywords {
 public:
  constexpr explicit Keywords(Keyword<Options, Members>... keywords) : keywords_(keywords...) {}

  /// Defines a function or a method that takes `Leading` arguments under these `names`, and then the options. It
  /// returns `solve(call, leading...)`.
  template <class... Leading, class Scope, class Solve, class... Names>
  void define(Scope& scope, const char* name, const char* doc, Solve solve, const Names&... names) const {
    const auto with = [&](Keyword<Options, Members>... keywords) {
      const auto function = [=](Leading... leading, const typename Option<Members>::Given&... given,
                                const Whole<int>& threads, std::optional<double> time_limit,
                                std::optional<Callback> progress, double memory_limit) {
        Options options;
        ((options.*keywords.member = Option<Members>::read(given, keywords.name)), ...);
        options.threads = threads.get("threads");
        options.time_limit = time_limit.value_or(infinity);
        options.memory_limit = memory_limit;
        return solve(Call<Options>(std::move(options), std::move(progress)), leading...);
      };
      const Options usual;
      scope.def(name, function, names..., nb::kw_only(),
                (nb::arg(keywords.name) = Option<Members>::shown(usual.*keywords.member))...,
                "threads"_a = usual.threads, "time_limit"_a.none() = usual.time_limit, "progress"_a = nb::none(),
                "memory_limit"_a = usual.memory_limit, doc);
    };
    std::apply(with, keywords_);
  }

  /// Defines a function of one graph, from the two instances of a solver.
  template <class Found, class Convert>
  void define_solver(nb::module_& module, const char* name, const char* doc,
                     Found (*in_float)(const FactorGraph<float>&, const Options&),
                     Found (*in_double)(const FactorGraph<double>&, const Options&), Convert convert) const {
    const auto solve = [=](const Call<Options>& call, const AnyGraph& graph) {
      return convert(call.run(graph, [&]<Cost T>(const FactorGraph<T>& own, const Options& options) {
        return std::get<Found (*)(const FactorGraph<T>&, const Options&)>(std::tuple(in_float, in_double))(own,
                                                                                                           options);
      }));
    };
    define<const AnyGraph&>(module, name, doc, solve, "graph"_a);
  }

 private:
  std::tuple<Keyword<Options, Members>...> keywords_;
};

/// Defines the solver of that name, whose result has a `to_python`.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a template
#define QUADRILLE_SOLVER(keywords, name, doc)                                                     \
  keywords.define_solver(module, #name, doc, name<FactorGraph<float>>, name<FactorGraph<double>>, \
                         [](const auto& found) { return to_python(found); })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace quadrille::python
