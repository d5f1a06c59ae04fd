#include "models/checkpoint/hub.h"

#include <cstdlib>

#include "tests/models/fixtures/fixture.h"

namespace fuselet::test {
namespace {

/// Gives the test a cache of its own.
class Hub : public ::testing::Test {
 protected:
  Hub() {
    for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) unsetenv(name);
    setenv("HF_HOME", home.path().c_str(), 1);
    home.write("hub/models--some--tiny/refs/main", "abc123");
    home.write("hub/models--some--tiny/refs/v1.0", "abc123\n");
    create_directories(snapshot);
    for (const char* file : {"config.json", "model.safetensors", "model.gguf"}) {
      create_symlink(fixture.folder / file, snapshot / file);
    }
  }

  Fixture fixture{"llama"};
  TemporaryFolder home;
  std::filesystem::path snapshot = home.path() / "hub/models--some--tiny/snapshots/abc123";
};

TEST_F(Hub, ANameIsFoundInTheCache) {
  for (const char* name : {"some/tiny", "some/tiny@v1.0", "some/tiny@abc123"}) {
    EXPECT_EQ(load(name).origin().path, snapshot);
  }
  fixture.expect_match(load("some/tiny/model.gguf"));
  setenv("HF_HOME", "/nowhere", 1);
  setenv("HF_HUB_CACHE", (home.path() / "hub").c_str(), 1);
  fixture.expect_match(load("some/tiny"));
}

TEST_F(Hub, AMissingModelGivesTheDownloadCommand) {
  EXPECT_REFUSED(load("some/other-0.5B"), "run: hf download some/other-0.5B");
  EXPECT_REFUSED(load("some/tiny@v2"), "run: hf download some/tiny --revision v2");
  EXPECT_REFUSED(load("some/tiny/q8.gguf"), "run: hf download some/tiny q8.gguf");
  remove(snapshot / "model.safetensors");
  EXPECT_REFUSED(load("some/tiny"), "there is no model.safetensors");
}

TEST_F(Hub, WhatIsNoNameIsLeftAsAPath) {
  for (const char* path : {"models/blocks", "some/tiny.yaml", "./some/tiny", "/some/tiny", "a/b/c",
                           "some/tiny@..", "some/tiny/../x.gguf", "a/b; ls", ""}) {
    EXPECT_EQ(models::locate(path), path);
  }
}

}  // namespace
}  // namespace fuselet::test
