#include "reading.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <sstream>
#include <string>

namespace reading {

TEST_CASE("every format is told from its content, with its ids") {
  for (const example& file : examples()) {
    CAPTURE(file.text);
    const io::manifest read = read_text(file.text, {.keep_ids = true});
    CHECK(read.values == numbers{1250, 7, 300});
    CHECK(read.format == file.format);
    CHECK(read.warnings.empty());
    CHECK(read.ids == (file.format == "plain"                ? names{}
                       : file.format == "fairseq audio list" ? names{"a.flac", "b.flac", "c.flac"}
                                                             : names{"a", "b", "c"}));
  }
}

TEST_CASE("every format reads the same however it was saved") {
  for (const example& file : examples()) {
    const std::string& text = file.text;
    const std::u16string utf16(text.begin(), text.end());
    const std::u32string utf32(text.begin(), text.end());
    for (const std::string& saved : {
             replaced(text, "\n", "\r\n"),
             replaced(text, "\n", "\r"),
             replaced(text, "\n", "\r\r\n"),
             replaced(text, "\n", " \n\n"),
             "\xEF\xBB\xBF" + text,
             "\n \n" + text + "\n\n\x1a",
             text.substr(0, text.size() - 1),
             "Training set of March\n\n" + text,
             encoded(u'\uFEFF' + utf16),
             encoded(u'\uFEFF' + utf16, true),
             encoded(utf16),
             encoded(U'\uFEFF' + utf32),
             gzipped(text),
             gzipped(encoded(u'\uFEFF' + utf16)),
             gzipped(text.substr(0, 3)) + gzipped("") + gzipped(text.substr(3)) + std::string(9, '\0'),
         }) {
      CAPTURE(saved);
      CHECK(values_in(saved) == numbers{1250, 7, 300});
    }
  }
}

TEST_CASE("a file that is cut anywhere gives an error or the samples before the cut") {
  const numbers uncut{1250, 7, 300};
  for (const example& file : examples()) {
    const bool json = file.text.front() == '{' || file.text.front() == '[';
    for (std::size_t size = json ? 1 : file.text.rfind('\n', file.text.size() - 2); size < file.text.size(); ++size) {
      const std::string cut = file.text.substr(0, size);
      CAPTURE(cut);
      if (!refusal(cut).starts_with("accepted")) continue;
      const numbers read = values_in(cut);
      REQUIRE(!read.empty());
      // Nothing shows that a table's last cell was longer.
      CHECK(std::equal(read.begin(), read.end() - (json ? 0 : 1), uncut.begin()));
      if (json) CHECK((cut.ends_with('\n') || file.text[size] == '\n'));
    }
  }
}

TEST_CASE("ids are valid UTF-8 in any script") {
  const io::read_options options{.keep_ids = true};
  CHECK(read_text(encoded(std::u16string{u"\uFEFFid,duration\n語😀é,1\n"}), options).ids == names{"語😀é"});
  CHECK(read_text(encoded(std::u32string{U"\uFEFFid,duration\n語😀é,1\n"}, true), options).ids == names{"語😀é"});
  const std::u16string half_a_pair = u"\uFEFFid,duration\na" + std::u16string(1, 0xD83D) + u"b,1\n";
  CHECK(read_text(encoded(half_a_pair), options).ids == names{"a\uFFFDb"});
  CHECK(read_text("id,duration\ncaf\xE9,1\n", options).ids == names{"café"});
  CHECK(read_text("id,duration\n語\xE9\xB5,1\n", options).ids == names{"語éµ"});
  CHECK(read_text("{\"id\": \"caf\xE9\", \"duration\": 1}", options).ids == names{"café"});
  CHECK(read_text(R"({"id": "\ud83d\ude00\ud83d", "duration": 1})", options).ids == names{"😀\uFFFD"});
  CHECK(read_text("id,duration\n\"say \"\"hi\"\"\",1\nx\"\"y,2", options).ids == names{"say \"hi\"", "x\"\"y"});
  CHECK(read_text(R"({"id": 17, "duration": 1})", options).ids == names{"17"});
}

TEST_CASE("real manifests give their known figures") {
  const char* shared = std::getenv("SNUGBATCH_SHARED");
  if (shared == nullptr) return;
  const std::string folder = std::string{shared} + "/data/manifests/";
  std::ifstream expected{folder + "expected.tsv"};
  std::string line;
  REQUIRE(std::getline(expected, line));
  while (std::getline(expected, line)) {
    std::string path;
    std::string field;
    std::size_t count = 0;
    numbers figures(3);
    std::istringstream{line} >> path >> field >> count >> figures[0] >> figures[1] >> figures[2];
    CAPTURE(path);
    const io::manifest read = io::read_lengths(folder + path, {.fields = field == "-" ? names{} : names{field}});
    REQUIRE(read.size() == count);
    CHECK(std::accumulate(read.values.begin(), read.values.end(), 0.0) == doctest::Approx(figures[0]).epsilon(1e-7));
    CHECK(std::ranges::min(read.values) == doctest::Approx(figures[1]).epsilon(1e-7));
    CHECK(std::ranges::max(read.values) == doctest::Approx(figures[2]).epsilon(1e-7));
    CHECK(read.warnings.empty());
  }
}

}  // namespace reading
