// scores → scale → softcap → alibi → mask → softmax → attend becomes one node that never stores
// the scores. The four in the middle are optional.
#include "fusion/rule.h"
#include "runtime/nodes/attention.h"

namespace fuselet::fusion {
namespace {

using runtime::AttentionOp;
using Stage = AttentionOp::Stage;

enum Link : uint8_t { kScores, kScale, kSoftcap, kAlibi, kMask, kSoftmax, kAttend };

/// Copies the node's settings into `whole`, and says which link of the chain it is.
std::optional<Link> absorb(const View& graph, NodeId id, AttentionOp& whole) {
  if (const auto* unary = graph.step<ops::Unary>(id)) {
    switch (unary->function) {
      case ops::Function::scale: whole.scale = unary->parameter; return kScale;
      case ops::Function::softcap: whole.softcap = unary->parameter; return kSoftcap;
      default: return std::nullopt;
    }
  }
  const auto* op = graph.op<AttentionOp>(id);
  switch (op != nullptr ? op->stage : Stage::whole) {
    case Stage::alibi: whole.slopes = op->slopes; return kAlibi;
    case Stage::mask:
      whole.mask = op->mask;
      whole.has_keep = op->has_keep;
      return kMask;
    case Stage::softmax: return kSoftmax;
    case Stage::attend: whole.heads.value_dim = op->heads.value_dim; return kAttend;
    default: return std::nullopt;
  }
}

}  // namespace

Outcome online_attention(const View& graph, NodeId id) {
  const auto* scores = graph.op<AttentionOp>(id);
  if (scores == nullptr || scores->stage != Stage::scores) return NoMatch{};

  const auto whole = std::make_shared<AttentionOp>(*scores);
  whole->stage = Stage::whole;
  Patch patch{.replaced = {id}, .op = whole, .inputs = graph.node(id).inputs};
  std::vector<ValueId> keep;
  for (Link link = kScores; link != kAttend;) {
    const Node& last = graph.node(id);
    const ValueId value = last.outputs[0];
    id = graph.readers(value).empty() ? id : *graph.readers(value).begin();
    if (const std::string use = graph.other_use(value, id); !use.empty()) {
      return Refusal{use + ", so the scores must be stored"};
    }
    const Node& node = graph.node(id);
    const auto next = absorb(graph, id, *whole);
    if (!next || *next <= link || (*next == kAttend) != (link == kSoftmax)) {
      return Refusal{fmt::format(
          "'{}' ({}) cannot follow '{}' in the chain scores, scale, softcap, alibi, mask, softmax, "
          "attend",
          node.name, node.op->describe(), last.name)};
    }
    link = *next;
    if (link == kMask) keep.assign(node.inputs.begin() + 1, node.inputs.end());
    patch.replaced.push_back(id);
  }
  if (graph.op<AttentionOp>(id)->heads.kv_heads != whole->heads.kv_heads) {
    return Refusal{"the keys and the values have different numbers of heads"};
  }
  patch.inputs.push_back(graph.node(id).inputs[1]);
  patch.inputs.insert(patch.inputs.end(), keep.begin(), keep.end());
  patch.outputs = graph.node(id).outputs;
  return patch;
}

}  // namespace fuselet::fusion
