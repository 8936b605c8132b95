#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <stdexcept>
#include <string>
#include <system_error>

#include <snugbatch/checkpoint/state_file.hpp>
#include <snugbatch/samplers/sampler.hpp>

#include "loop_helpers.hpp"

namespace sb = snugbatch;
namespace fs = std::filesystem;

namespace {

struct scratch_folder {
  fs::path path = fs::temp_directory_path() / ("snugbatch-" + std::to_string(std::random_device{}()));
  ~scratch_folder() { fs::remove_all(path); }
};

std::string rest_of(std::istream&& in) { return {std::istreambuf_iterator<char>{in}, {}}; }

}  // namespace

TEST_CASE("a state and its model are saved together, or not at all") {
  const scratch_folder folder;
  const std::string path = folder.path / "run" / "state";
  const sb::epoch_view steps = sb::bucketing_sampler{loop::lengths(50), sb::max_padded(60)}.epoch(1);
  const std::string model{"\n \r\n\0\xff weights\n", 15};
  std::string read;
  const auto read_model = [&](std::istream& in) { read = rest_of(std::move(in.seekg(0))); };
  const auto overwrite = [&](const std::string& text) { std::ofstream{path, std::ios::binary} << text; };

  CHECK(!sb::load_state(path, read_model).has_value());
  sb::save_state(path, steps.state(2), [&](std::ostream& out) { out << model; });
  CHECK(sb::load_state(path, read_model) == steps.state(2));
  CHECK(read == model);
  const std::string whole = rest_of(std::ifstream{path, std::ios::binary});

  SUBCASE("while a save is under way, and after it fails, the old file is there") {
    const auto fails = [&](std::ostream& out) {
      out << "half a model" << std::flush;
      CHECK(sb::load_state(path) == steps.state(2));
      throw std::runtime_error{"no more"};
    };
    CHECK_THROWS_WITH(sb::save_state(path, steps.state(3), fails), "no more");
    CHECK_THROWS_AS(sb::save_state(path, steps.state(3), [](std::ostream& out) { out.setstate(std::ios::badbit); }),
                    std::system_error);
    CHECK(rest_of(std::ifstream{path, std::ios::binary}) == whole);
    CHECK(std::distance(fs::directory_iterator{folder.path / "run"}, {}) == 1);
  }
  SUBCASE("a file that is cut off anywhere is refused, and never taken for a first run") {
    for (std::size_t size = 0; size < whole.size(); ++size) {
      overwrite(whole.substr(0, size));
      CHECK_THROWS_WITH_AS(static_cast<void>(sb::load_state(path, read_model)), doctest::Contains(path.c_str()),
                           sb::checkpoint_error);
    }
  }
  SUBCASE("a state alone is its line of text, however an editor saves it") {
    sb::save_state(path, steps.state(3));
    CHECK(sb::checkpoint::parse(rest_of(std::ifstream{path})) == steps.state(3));
    CHECK_THROWS_WITH(static_cast<void>(sb::load_state(path, read_model)), doctest::Contains("but no model"));
    for (const char* ending : {"", "\r\n", "\n\n"}) {
      overwrite("\xEF\xBB\xBF" + steps.state(3).to_string() + ending);
      CHECK(sb::load_state(path) == steps.state(3));
    }
  }
  SUBCASE("a link is followed, and one that leads nowhere is an error") {
    fs::create_symlink(path, folder.path / "latest");
    sb::save_state(folder.path / "latest", steps.state(4));
    CHECK(sb::load_state(path) == steps.state(4));
    fs::remove(path);
    CHECK_THROWS_AS(static_cast<void>(sb::load_state(folder.path / "latest")), std::system_error);
  }
  SUBCASE("a folder is no file") {
    CHECK_THROWS_WITH(static_cast<void>(sb::load_state(folder.path)), doctest::Contains("needs the name of a file"));
    CHECK_THROWS_WITH(sb::save_state("", steps.state(0)), doctest::Contains("needs the name of a file"));
  }
}
