// Maximum flow, on any network and on grids.
#include <functional>
#include <numeric>

#include "quadrille/cut/grid_flow.hpp"
#include "quadrille/cut/max_flow.hpp"
#include "solver.hpp"

namespace quadrille::python {
namespace {

/// A network with capacities of one of three types.
template <template <FlowCapacity> class Network>
class AnyNetwork {
 public:
  template <class... Arguments>
  explicit AnyNetwork(nb::handle dtype, const Arguments&... arguments)
      : network_(make(dtype_name(dtype), arguments...)) {}

  /// A search changes the network, so nothing else may even read it meanwhile.
  template <class Use>
  decltype(auto) use(const Use& work) {
    users_.require_none("the network");
    const Users::Hold hold(users_);
    return std::visit(work, network_);
  }

  auto solve(const Call<MaxFlowOptions>& call) {
    return use([&](auto& network) {
      const auto flow = call.run([&](const MaxFlowOptions& options) { return network.solve(options); });
      return report_as<const_name("Flow")>(
          flow, flow.status == Status::infeasible ? nb::cast(infinity) : nb::cast(flow.value));
    });
  }

 private:
  using Either = std::variant<Network<double>, Network<float>, Network<std::int32_t>>;

  template <class... Arguments>
  static Either make(const std::string& type, const Arguments&... arguments) {
    if (type == "float64") return Network<double>(arguments...);
    if (type == "float32") return Network<float>(arguments...);
    require(type == "int32", "the dtype of a network must be float64, float32 or int32, not ", type);
    return Network<std::int32_t>(arguments...);
  }

  Either network_;
  Users users_;
};

struct AnyGridFlow : AnyNetwork<GridFlow> {
  AnyGridFlow(const Grid& sites, const std::optional<std::vector<std::vector<int>>>& shifts, const DTypeLike& dtype)
      : AnyNetwork(dtype, sites, shifts.value_or(std::vector<std::vector<int>>())), grid(sites) {}

  Grid grid;
};

/// Throws unless it is a scalar for all, a flat array, or one of that shape.
template <FlowCapacity Capacity>
void require_shape(const Numbers<Capacity>& capacities, const std::vector<std::int64_t>& shape, const char* what) {
  const std::size_t count = std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
  const bool is_flat = capacities.dimensions() == 1 && capacities.size() == count;
  require(capacities.dimensions() == 0 || is_flat || capacities.shape() == shape, what, ": expected ",
          shape.empty() ? "" : "a scalar or ", shape_text(shape), ", but got ", capacities.shape_text());
}

/// One capacity, or one for each of some nodes, all at least 0.
template <FlowCapacity Capacity>
Numbers<Capacity> capacities_from(nb::handle given, const Numbers<Variable>& nodes, const char* what) {
  Numbers<Capacity> capacities(given, what);
  if (nodes.dimensions() != 1 || capacities.size() != nodes.size()) require_shape(capacities, nodes.shape(), what);
  for (const Capacity capacity : capacities.span()) require(capacity >= 0, what, " must be at least 0, not ", capacity);
  return capacities;
}

template <FlowCapacity Capacity>
Numbers<Variable> nodes_from(nb::handle given, const MaxFlow<Capacity>& network) {
  Numbers<Variable> nodes = indices_from(given, "nodes");
  for (const Variable node : nodes.span()) {
    require(node >= 0 && node < network.node_count(), "node ", node, " is out of range: the network has ",
            network.node_count());
  }
  return nodes;
}

void add_edges(AnyNetwork<MaxFlow>& self, const ArrayLike& tails, const ArrayLike& heads, const ArrayLike& capacity,
               const ArrayLike& reverse_capacity) {
  self.use([&]<FlowCapacity Capacity>(MaxFlow<Capacity>& network) {
    const Numbers<Variable> from = nodes_from(tails, network);
    const Numbers<Variable> to = nodes_from(heads, network);
    require(from.shape() == to.shape(), "the tails are ", from.shape_text(), ", but the heads ", to.shape_text());
    const auto forward = capacities_from<Capacity>(capacity, from, "capacities");
    const auto backward = capacities_from<Capacity>(reverse_capacity, from, "reverse capacities");
    for (std::size_t k = 0; k < from.size(); ++k)
      network.add_edge(from.broadcast(k), to.broadcast(k), forward.broadcast(k), backward.broadcast(k));
  });
}

void set_node_terminals(AnyNetwork<MaxFlow>& self, const ArrayLike& given, const ArrayLike& from_source,
                        const ArrayLike& to_sink) {
  self.use([&]<FlowCapacity Capacity>(MaxFlow<Capacity>& network) {
    const Numbers<Variable> nodes = nodes_from(given, network);
    const auto sources = capacities_from<Capacity>(from_source, nodes, "the capacities from the source");
    const auto sinks = capacities_from<Capacity>(to_sink, nodes, "the capacities to the sink");
    for (std::size_t k = 0; k < nodes.size(); ++k)
      network.set_terminals(nodes.broadcast(k), sources.broadcast(k), sinks.broadcast(k));
  });
}

/// A capacity for each site of a shape.
template <FlowCapacity Capacity>
Numbers<Capacity> on_sites(nb::handle given, const std::vector<std::int64_t>& shape, const char* what) {
  Numbers<Capacity> capacities(given, what);
  require_shape(capacities, shape, what);
  if (capacities.dimensions() > 0) return capacities;
  return {numpy("full")(shape, capacities.broadcast(0), dtype_name<Capacity>()), what};
}

void set_grid_edges(AnyGridFlow& self, const ArrayLike& given, const ArrayLike& capacity,
                    const std::optional<ArrayLike>& reverse_capacity) {
  const std::vector<int> shift = Numbers<int>(given, "the shift").vector();
  (void)self.grid.pairs(shift);  // It checks the shift.
  std::vector<std::int64_t> shape(self.grid.extents().begin(), self.grid.extents().end());
  for (std::size_t d = 0; d < shape.size(); ++d)
    shape[d] = std::max<std::int64_t>(0, shape[d] - std::abs(std::int64_t{shift[d]}));
  self.use([&]<FlowCapacity Capacity>(GridFlow<Capacity>& network) {
    const auto forward = on_sites<Capacity>(capacity, shape, "capacities");
    const auto backward =
        reverse_capacity ? on_sites<Capacity>(*reverse_capacity, shape, "reverse capacities") : forward;
    network.set_edges(shift, forward.span(), backward.span());
  });
}

void set_grid_terminals(AnyGridFlow& self, const ArrayLike& from_source, const ArrayLike& to_sink) {
  const std::vector<std::int64_t> shape(self.grid.extents().begin(), self.grid.extents().end());
  self.use([&]<FlowCapacity Capacity>(GridFlow<Capacity>& network) {
    network.set_terminals(on_sites<Capacity>(from_source, shape, "the capacities from the source").span(),
                          on_sites<Capacity>(to_sink, shape, "the capacities to the sink").span());
  });
}

template <class Self>
void define_solve(nb::class_<Self>& type) {
  Keywords<MaxFlowOptions>().define<Self&>(
      type, "solve", "Finds a maximum flow, from the flow that is there.",
      [](const Call<MaxFlowOptions>& call, Self& self) { return self.solve(call); });
}

constexpr const char* sides_doc =
    "Whether each node is on the source's side of the minimum cut that has the fewest there.";

void bind_max_flow(nb::module_& module) {
  using Self = AnyNetwork<MaxFlow>;
  nb::class_<Self> type(module, "MaxFlow",
                        "A flow network of any shape. For an image or a volume, GridFlow is faster.");
  type.def(
          "__init__",
          [](Self* self, const Whole<std::int64_t>& nodes, const DTypeLike& dtype) {
            new (self) Self(dtype, nodes.get("nodes"));
          },
          "nodes"_a = 0, nb::kw_only(), "dtype"_a = "float64", "Capacities are float64, float32 or int32.")
      .def_prop_ro("node_count",
                   [](Self& self) { return self.use([](auto& network) { return network.node_count(); }); })
      .def_prop_ro("edge_count",
                   [](Self& self) { return self.use([](auto& network) { return network.edge_count(); }); })
      .def(
          "add_nodes",
          [](Self& self, const Whole<std::int64_t>& count) {
            return self.use([&](auto& network) { return network.add_nodes(count); });
          },
          "count"_a, "Appends nodes, and returns the first of them.")
      .def("add_edges", add_edges, "tails"_a, "heads"_a, "capacity"_a, "reverse_capacity"_a = 0,
           "Adds an arc from each tail to its head, and one back. A capacity is one number, or one for each edge.")
      .def("set_terminals", set_node_terminals, "nodes"_a, "from_source"_a, "to_sink"_a,
           "Sets the capacities from the source to some nodes, and from them to the sink.")
      .def(
          "residual",
          [](Self& self, const Whole<std::size_t>& edge) {
            return self.use([&](auto& network) -> double { return network.residual(edge.get("the edge")); });
          },
          "edge"_a, "What more an edge could carry from its tail to its head.")
      .def(
          "source_side",
          [](Self& self) {
            return self.use([](auto& network) {
              const NewArray<bool> sides({network.node_count()});
              for (Variable v = 0; v < network.node_count(); ++v) sides.data[v] = network.on_source_side(v);
              return sides.array;
            });
          },
          sides_doc);
  define_solve(type);
}

}  // namespace

void bind_flows(nb::module_& module) {
  bind_max_flow(module);
  nb::class_<AnyGridFlow> type(module, "GridFlow", "A flow network on an image or a volume, from whole arrays.");
  type.def(
          nb::init<const Grid&, const std::optional<std::vector<std::vector<int>>>&, const DTypeLike&>(), "grid"_a,
          "shifts"_a = nb::none(), nb::kw_only(), "dtype"_a = "float64",
          "There is an edge for each site and shift: by default, one step along each axis. Capacities start at 0, and\n"
          "are float64, float32 or int32.")
      .def("set_terminals", set_grid_terminals, "from_source"_a, "to_sink"_a,
           "Sets the capacities from the source and to the sink, as arrays of the grid's shape.")
      .def("set_edges", set_grid_edges, "shift"_a, "capacity"_a, "reverse_capacity"_a = nb::none(),
           "Sets the capacities from each site to the one `shift` further on, and back: by default the same.\n\n"
           "Each is one number, or an array: for (0, 1) on an image, of (height, width - 1). Call it before solve.")
      .def(
          "source_side",
          [](AnyGridFlow& self) {
            const Image<bool> sides = self.use([](auto& network) { return network.source_side(); });
            return to_array(sides, {self.grid.extents().begin(), self.grid.extents().end()});
          },
          sides_doc);
  define_solve(type);
}

}  // namespace quadrille::python
