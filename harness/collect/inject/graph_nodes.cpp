#include "collect/inject/graph_nodes.hpp"

#include <map>

namespace gpuwhy::collect {

std::vector<CUgraphNode> nodes_in_order(CUgraph graph) {
  std::size_t count = 0;
  require("cuGraphGetNodes", graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) require("cuGraphGetNodes", graph, nodes.data(), &count);
  require("cuGraphGetEdges_v2", graph, nullptr, nullptr, nullptr, &count);
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count > 0) require("cuGraphGetEdges_v2", graph, from.data(), to.data(), kinds.data(), &count);

  std::map<CUgraphNode, std::size_t> awaited;
  std::map<CUgraphNode, std::vector<CUgraphNode>> followers;
  for (std::size_t i = 0; i < count; ++i) {
    ++awaited[to[i]];
    followers[from[i]].push_back(to[i]);
  }
  std::erase_if(nodes, [&](CUgraphNode node) { return awaited.contains(node); });
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (CUgraphNode follower : followers[nodes[i]]) {
      if (--awaited[follower] == 0) nodes.push_back(follower);
    }
  }
  return nodes;
}

CUgraphNodeType type_of(CUgraphNode node) {
  CUgraphNodeType type{};
  require("cuGraphNodeGetType", node, &type);
  return type;
}

std::string symbol_of(const LaunchCall& kernel) {
  const char* symbol = nullptr;
  if (driver("cuFuncGetName", &symbol, kernel.function) != CUDA_SUCCESS) {
    require("cuKernelGetName", &symbol, kernel.function);
  }
  return symbol;
}

LaunchCall kernel_of(CUDA_KERNEL_NODE_PARAMS params) {
  if (params.func == nullptr) require("cuKernelGetFunction", &params.func, params.kern);
  return {.function = params.func,
          .grid = {params.gridDimX, params.gridDimY, params.gridDimZ},
          .block = {params.blockDimX, params.blockDimY, params.blockDimZ},
          .dynamic_shared = params.sharedMemBytes,
          .arguments = params.kernelParams,
          .extra = params.kernelParams == nullptr ? params.extra : nullptr};
}

LaunchCall kernel_of(CUgraphNode node, CUcontext* context) {
  CUDA_KERNEL_NODE_PARAMS params{};
  require("cuGraphKernelNodeGetParams_v2", node, &params);
  if (context != nullptr) *context = params.ctx;
  return kernel_of(params);
}

std::vector<LaunchCall> kernels_in(CUgraphNode node) {
  const CUgraphNodeType type = type_of(node);
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) return {kernel_of(node)};
  if (type != CU_GRAPH_NODE_TYPE_GRAPH) return {};
  CUgraph child = nullptr;
  require("cuGraphChildGraphNodeGetGraph", node, &child);
  std::vector<LaunchCall> kernels;
  for (CUgraphNode inner : nodes_in_order(child)) {
    for (const LaunchCall& kernel : kernels_in(inner)) kernels.push_back(kernel);
  }
  return kernels;
}

}  // namespace gpuwhy::collect
