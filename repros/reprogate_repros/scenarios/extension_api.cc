// A graph pass for MXNet 1.7, which makes each Dropout node a copy. It must stay unported:
// 1.8 moved these types into mxnet::ext, and changed what a pass is given.
#include <iostream>

#include <mxnet/lib_api.h>

static void make_copy_of(const std::string &kind, JsonVal &node);
MXReturnValue initialize(int) { return MX_SUCCESS; }

using Options = std::unordered_map<std::string, std::string>;
using Tensors = std::unordered_map<std::string, MXTensor>;

static void make_copy_of(const std::string &kind, JsonVal &node) {
  auto &operation = node.map[JsonVal("op")];
  if (operation.str == kind) {
    operation.str = "_copy";
    node.map.erase(JsonVal("attrs"));
  }
}

MXReturnValue skip_dropout(const std::string &before, const std::string **after, const Options &,
                           const Tensors &, const Tensors &, const PassResource &) {
  JsonParser parser;
  JsonVal graph = parser.parse_to_json(before);
  for (JsonVal &node : graph.map[JsonVal("nodes")].list) make_copy_of("Dropout", node);
  *after = new std::string(parser.dump(graph));
  return MX_SUCCESS;
}

REGISTER_PASS(skip_dropout).setBody(skip_dropout);
