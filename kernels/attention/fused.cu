// One kernel, whose scores never leave the registers. fused.cuh has it.
#include "fused.cuh"

namespace attention {
namespace {

void run(Problem& p) {
  fused::attend(p.q.device(), p.k.device(), p.v.device(), p.out.device(), p.length, p.heads);
}

const gpuwhy::Variant<Problem> kVariant{
    {.name = "fused", .idea = "One kernel, which keeps the scores in registers."}, run};

}  // namespace
}  // namespace attention
