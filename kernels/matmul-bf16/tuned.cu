// Persistent blocks in clusters of two. persistent.cuh has the kernel.
#include "persistent.cuh"

namespace matmul_bf16 {
namespace {

const gpuwhy::Variant<Problem> kVariant{
    {.name = "tuned", .idea = "Persistent blocks, in clusters that share their loads."},
    persistent::run<persistent::InBands>};
const gpuwhy::Variant<Problem> kLarge{
    {.name = "tuned-8192", .idea = "The same, at twice the size.", .size = 8192},
    persistent::run<persistent::InBands>};

}  // namespace
}  // namespace matmul_bf16
