// This folder holds the little of oneTBB that ops/ uses, on std::thread, for two builds:
// - ThreadSanitizer cannot see the synchronisation inside a oneTBB that was built without it.
// - Debian has no static oneTBB for tests/emulated to link. That build defines PLAIN_THREADS as 1,
//   since its bare machine cannot start a thread.
#pragma once

#ifndef PLAIN_THREADS
#define PLAIN_THREADS 3
#endif

namespace tbb::info {

constexpr int default_concurrency() { return PLAIN_THREADS; }

}  // namespace tbb::info
