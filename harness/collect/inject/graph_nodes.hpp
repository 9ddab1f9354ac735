// Reads a CUDA graph through the driver. Failures throw CollectError, with a message about a
// kernel.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "collect/driver.hpp"
#include "collect/launch_call.hpp"
#include "collect/status.hpp"

namespace gpuwhy::collect {

/// CUPTI passes a call's arguments as a struct. All forms of cuGraphInstantiate begin with these,
/// and cuGraphExecUpdate too has its graph second.
struct GraphArguments {
  CUgraphExec* executable;
  CUgraph graph;
};

[[noreturn]] inline void refuse(const std::string& reason) {
  throw CollectError{"it runs only inside a CUDA graph, " + reason, ""};
}

template <class... Arguments>
void require(const char* name, Arguments... arguments) {
  if (const CUresult status = driver(name, arguments...); status != CUDA_SUCCESS) {
    refuse(fmt::format("and {} gave {}", name, driver_status_name(status)));
  }
}

/// The graph's nodes in topological order.
std::vector<CUgraphNode> nodes_in_order(CUgraph graph);
CUgraphNodeType type_of(CUgraphNode node);

/// A kernel node as a launch. Its arguments still point into the node.
LaunchCall kernel_of(CUDA_KERNEL_NODE_PARAMS params);
LaunchCall kernel_of(CUgraphNode node, CUcontext* context = nullptr);
/// The node's kernel, or all those in its child graph.
std::vector<LaunchCall> kernels_in(CUgraphNode node);
std::string symbol_of(const LaunchCall& kernel);

}  // namespace gpuwhy::collect
