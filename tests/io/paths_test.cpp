#include "reading.hpp"

#include <snugbatch/io/detail/paths.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <string>

namespace reading {

TEST_CASE("a range in a path names shards, in its order") {
  const scratch_folder folder;
  for (const std::string number : {"8", "9", "10", "008", "009", "010"}) folder.write("s_" + number, number + ".5");
  for (const std::string range : {"{8..10}", "_OP_8..10_CL_", "[8..10]", "{008..010}", "{008..10}"}) {
    CAPTURE(range);
    CHECK(io::read_lengths(folder.path("s_" + range)).values == numbers{8.5, 9.5, 10.5});
  }
  CHECK(io::read_lengths(folder.path("s_{9..8}")).values == numbers{9.5, 8.5});
  CHECK(io::read_lengths(folder.path("s_{0..0}{08..09}")).where(1) == folder.path("s_009:1"));
  CHECK(io::read_lengths(folder.write("s_{8..9}", "1")).values == numbers{1});

  CHECK_THROWS_WITH((void)io::read_lengths(folder.path("s_{8..999}")),
                    doctest::Contains{"s_11: there is no such file"});
  CHECK_THROWS_WITH((void)io::read_lengths(folder.path("s_{8..99999999999999999999999}")),
                    doctest::Contains{"more than 1000000 files"});
}

TEST_CASE("a Shar folder gives its cuts, and a doubt once for all of them") {
  const scratch_folder folder;
  folder.write("cuts.000001.jsonl.gz", gzipped(R"({"input_ids": [5, 6, 0], "attention_mask": [1, 1, 0]})"));
  folder.write("cuts.000000.jsonl.gz", gzipped(R"({"input_ids": [5, 0], "attention_mask": [1, 0]})"));
  folder.write("recording.000000.tar", "not read");
  const io::manifest read = io::read_lengths(folder.path());
  CHECK(read.values == numbers{1, 2});
  CHECK(read.warnings.size() == 1);

  const names opened = io::detail::files_read_for({folder.path()});
  CHECK(std::ranges::count(opened, folder.path("cuts.000001.jsonl.gz")) == 1);
  CHECK(std::ranges::count(opened, folder.path("reco2dur")) == 1);

  folder.write("cuts.000000.jsonl", "1");
  CHECK_THROWS_WITH((void)io::read_lengths(folder.path()), doctest::Contains{"both plain and gzipped"});
}

TEST_CASE("a folder of JSON Lines shards, or a pattern with a star, is read in the order of the names") {
  const scratch_folder folder;
  folder.write("part_1.jsonl.gz", gzipped(R"({"duration": 2})"));
  folder.write("part_0.jsonl", R"({"duration": 1})");
  folder.write("dataset_info.json", "{}");
  for (const std::string path : {"", "part_*", "part_?.json*", "part_[01].*", "part_{0..1}.*"}) {
    CAPTURE(path);
    CHECK(io::read_lengths(folder.path(path)).values == numbers{1, 2});
  }
  CHECK_THROWS_WITH((void)io::read_lengths(folder.path("dev_*")), doctest::Contains{"none matches it"});
  CHECK_THROWS_WITH((void)io::read_lengths(folder.path("**/*.jsonl")), doctest::Contains{"one * for each level"});
  folder.write("supervisions.jsonl", R"({"duration": 3})");
  CHECK_THROWS_WITH((void)io::read_lengths(folder.path()), doctest::Contains{"not numbered shards of one set"});
}

TEST_CASE("a folder of Parquet files may not mix splits") {
  const scratch_folder folder;
  const names shards{folder.write("train-0.parquet", ""), folder.write("train-1.parquet", "")};
  CHECK(io::detail::expand_paths({folder.path()}) == shards);
  folder.write("test-0.parquet", "");
  CHECK_THROWS_WITH((void)io::read_lengths(folder.path()), doctest::Contains{"the splits 'test', 'train'"});
}

}  // namespace reading
