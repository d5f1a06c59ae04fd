#pragma once

#include <cstdint>
#include <string>

namespace fuselet::test {

/// A block file of the patterns that the rules look for, of near misses, and of values that are
/// read twice. Its inputs are x and keep on the token axis and memory on another. Its outputs are
/// on the token axis.
std::string random_graph(uint32_t seed);

}  // namespace fuselet::test
