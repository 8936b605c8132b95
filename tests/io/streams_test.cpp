#include "reading.hpp"

#include <doctest/doctest.h>

#include <cstdint>
#include <istream>
#include <optional>
#include <streambuf>
#include <string>
#include <utility>

namespace reading {
namespace {

/// A start, and then one piece for ever.
class endless_text : public std::streambuf {
 public:
  endless_text(std::string start, std::string_view piece) : start_{std::move(start)}, block_{repeated(piece, 8192)} {
    setg(start_.data(), start_.data(), start_.data() + start_.size());
  }

  [[nodiscard]] std::size_t served() const { return served_; }

 private:
  int_type underflow() override {
    served_ += block_.size();
    setg(block_.data(), block_.data(), block_.data() + block_.size());
    return traits_type::to_int_type(block_.front());
  }

  std::string start_;
  std::string block_;
  std::size_t served_ = 0;
};

}  // namespace

TEST_CASE("several files are read in order, and each sample knows its place") {
  const scratch_folder folder;
  const std::string first = folder.write("a.txt", "1\n2\n\n3\n");
  const std::string second = folder.write("b.gz", gzipped("id,duration\nx,4\n"));
  const io::manifest read = io::read_lengths({first, folder.write("empty", ""), second}, {.keep_ids = true});
  CHECK(read.values == numbers{1, 2, 3, 4});
  CHECK(read.ids == names{"", "", "", "x"});
  CHECK(read.format == "plain, CSV");
  CHECK(read.where(1) == first + ":2");
  CHECK(read.where(2) == first + ":4");
  CHECK(read.where(3) == second + ":2");
  CHECK_THROWS_AS((void)read.where(4), std::invalid_argument);
  REQUIRE(read.warnings.size() == 1);
  CHECK(has(read.warnings[0], "check that the units are the same"));
  CHECK(io::read_lengths({first, first}).where(4) == first + ":2");

  CHECK_THROWS_AS((void)io::read_lengths({first, folder.write("pairs", "1 2\n")}), io::read_error);
  CHECK_THROWS_WITH((void)io::read_lengths({first, "no/such"}), "no/such: there is no such file; check the path");
  const std::string no_manifest = folder.path() + ": this is a folder; name the manifest in it";
  CHECK_THROWS_WITH((void)io::read_lengths(folder.path()), no_manifest.c_str());
}

TEST_CASE("records and characters may straddle the reader's blocks") {
  constexpr std::size_t rows = 4000;
  const std::string text = repeated("é語", 13);
  for (const std::string& file : {
           "id,text,duration\r\n" + repeated("a,\"" + text + "\r\n\"\"x\"\"\",1.5\r\n", rows),
           "id\ttext\tduration\r" + repeated("a\t\"" + text + "\t1.5\r", rows),
           "[" + repeated("{\"text\": \"\\\"" + text + "\",\n\"duration\": 1.5},", rows) + "]",
           encoded(u"\uFEFFid,duration\n" +
                   [] {
                     std::u16string lines;
                     for (std::size_t row = 0; row < rows; ++row) lines += u"😀😀😀😀😀😀😀😀,1.5\n";
                     return lines;
                   }()),
       }) {
    CHECK(values_in(gzipped(file)) == numbers(rows, 1.5));
  }
}

TEST_CASE("a cut-off or damaged gzip stream is an error at the line where it stops") {
  const std::string stored = gzipped("10\n20\n30\n40\n", Z_NO_COMPRESSION);
  for (std::size_t size = 2; size < stored.size(); ++size) CHECK(has(refusal(stored.substr(0, size)), "cut off"));
  CHECK_REFUSED(refusal(stored.substr(0, stored.find("30") + 1)), 3, "the gzip stream is cut off");
  CHECK_REFUSED(refusal(replaced(stored, "30", "31")), 5, "damaged (incorrect data check)");
  CHECK_REFUSED(refusal(stored + "50\n"), 5, "damaged");
  CHECK_REFUSED(refusal(encoded(std::u16string{u"\uFEFF10\n20"}) + '3'), 2, "the UTF-16 text is cut off");
}

TEST_CASE("other kinds of file are named") {
  using namespace std::string_literals;
  CHECK_REFUSED(refusal("PAR1\x15\0"s), 1, "a Parquet file");
  CHECK_REFUSED(refusal("PK\x03\x04\x14\0"s), 1, "save it as CSV");
  CHECK_REFUSED(refusal("- id: a\n  duration: 3.5\n"), 1, "YAML");
  CHECK_REFUSED(refusal("```json\n[1, 2]\n```\n"), 1, "Markdown");
  CHECK_REFUSED(refusal(std::string(4096, '\0')), 1, "binary data");
  CHECK_REFUSED(refusal("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 12\n"), 1, "Git LFS");
}

TEST_CASE("the reader takes only what it needs from an endless stream") {
  for (const auto& [start, piece] :
       {std::pair{"", "1.5\n"}, std::pair{"", "{\"duration\": 1.5}\n"}, std::pair{"[", "{\"duration\": 1.5},"},
        std::pair{"{", "\"a\": {\"duration\": 1.5},"}}) {
    CAPTURE(piece);
    endless_text text{start, piece};
    std::istream stream{&text};
    io::length_reader reader{stream};
    double total = 0;
    for (int i = 0; i < 1000 && reader.next(); ++i) total += reader.lengths()[0];
    CHECK(total == 1500);
    CHECK(text.served() < 2U << 20U);
  }
}

TEST_CASE("an endless line is refused at the limit") {
  endless_text text{"1\n2\n", "12345678"};
  std::istream stream{&text};
  CHECK_THROWS_WITH((void)io::read_lengths(stream),
                    "<stream>:3: this line runs past the limit of 64 MiB; check that the file is a manifest, and is "
                    "not cut off here");
  CHECK(text.served() < io::max_record_bytes + (1U << 20U));
  CHECK_REFUSED(refusal("id,duration\na,1\n" + repeated("x,", io::max_columns + 1)), 3, "limit of 65536 columns");
}

TEST_CASE("progress is reported, survives a move, and can end the read") {
  const scratch_folder folder;
  const std::string line = "a " + std::string(1000, ' ') + "1\n";
  const std::string path = folder.write("long", repeated(line, 2500));
  io::read_progress last;
  std::optional<io::length_reader> first{std::in_place, names{path},
                                         io::read_options{.progress = [&](const auto& now) { last = now; }}};
  io::length_reader reader = std::move(*first);
  first.reset();
  while (reader.next()) REQUIRE(last.bytes <= last.total_bytes);
  CHECK(last.total_bytes == 2500 * std::ssize(line));
  CHECK(last.samples > 1000);

  const auto stop = [](const io::read_progress&) { throw std::domain_error{"stop"}; };
  CHECK_THROWS_AS((void)io::read_lengths(path, {.progress = stop}), std::domain_error);
}

TEST_CASE("a reader never carries on past a fault") {
  std::istringstream stream{"1\nx\n3\n"};
  io::length_reader reader{stream};
  REQUIRE(reader.next());
  CHECK(reader.where() == "<stream>:1");
  CHECK_THROWS_AS((void)reader.next(), io::read_error);
  CHECK_THROWS_AS((void)reader.next(), io::read_error);
}

}  // namespace reading
