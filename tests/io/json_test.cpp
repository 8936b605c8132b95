#include "reading.hpp"

#include <doctest/doctest.h>

#include <string>

namespace reading {

TEST_CASE("a mixed cut ends with its last audible track, as in Lhotse") {
  const auto duration = [](const std::string& tracks) {
    return values_in(R"({"id": "m", "tracks": [)" + tracks + R"(], "type": "MixedCut"})").at(0);
  };
  CHECK(duration(R"({"cut": {"duration": 11.66}, "offset": 5}, {"cut": {"duration": 10.51}, "offset": 5.02})") ==
        16.66);
  CHECK(duration(R"({"cut": {"duration": 0.1}, "offset": 0.2})") == 0.3);
  CHECK(duration(R"({"cut": {"duration": 2}}, {"cut": {"duration": 9}, "mute": true})") == 2);
  CHECK(duration(R"({"cut": {"duration": 9}, "mute": true})") == 9);
  CHECK(duration(R"({"cut": {"tracks": [{"cut": {"duration": 2}, "offset": 3}]}, "offset": 4})") == 9);
  CHECK(values_in(R"({"tracks": [{"cut": {"duration": 2}}]})", {.fields = {"duration"}}) == numbers{2});
  CHECK_REFUSED(refusal(R"({"tracks": [], "type": "MixedCut"})"), 1, "neither 'duration' nor 'tracks'");
}

TEST_CASE("records may be on lines, in an array, by id or under a key") {
  for (const std::string text : {
           R"([{"duration":1},{"duration":2}])",
           "{\n \"duration\": 1\n}\n{\n \"duration\": 2\n}\n",
           R"({"duration":1}{"duration":2})",
           "[{\"duration\":1}]\n[{\"duration\":2}]\n",
           R"({"a":{"duration":1},"b":{"duration":2}})",
           R"({"version": 2, "data": [{"duration":1},{"duration":2}], "note": {}})",
           "[1, 2]",
           "{\"Duration\": \"1\"}\n\xEF\xBB\xBF{\" duration\": 2}",
           "{\"audio\": {\"duration\": 9}, \"duration\": 1}\n{\"duration\": 9, \"duration\": 2}",
           "{\"input_ids\": [7]}\n{\"input_ids\": [7, 8]}",
       }) {
    CAPTURE(text);
    CHECK(values_in(text) == numbers{1, 2});
  }
  CHECK(values_in(R"({"audio": {"duration": 1}})", {.fields = {"audio.duration"}}) == numbers{1});
  CHECK(values_in("[1,2,3,4,5,6]\n[1]\n") == numbers{6, 1});
  CHECK_REFUSED(refusal("[3, 4]\n[5, 6]\n"), 1, "a row or a list of tokens");
  CHECK(values_in("[3, 4]\n[5, 6]\n", {.fields = {"2"}}) == numbers{4, 6});
  CHECK(values_in("[[3, 4], [5]]", {.fields = {"."}}) == numbers{2, 1});
}

TEST_CASE("a field is a key or a dotted path, and an array counts as its length") {
  const char* text = R"({"a": {"b": [{"c": 1}, {"c": 2}]}, "x.y": 3, "labels": [0, 0, 0, 0], "name": "n"})";
  const io::manifest read = read_text(
      text, {.fields = {"a.b.1.c", "a.b[0].c", "x.y", "a.b.length"}, .weight_field = "labels", .id_field = "name"});
  CHECK(read.values == numbers{2, 1, 3, 2});
  CHECK(read.weights == numbers{4});
  CHECK(read.ids == names{"n"});
  CHECK_REFUSED(refusal(text), 1, "choose with `field` from 'a', 'x.y', 'labels', 'name'");
  CHECK_REFUSED(refusal(text, {.fields = {"a.b.2.c"}}), 1, "this record has no 'a.b.2.c'");
  CHECK_REFUSED(refusal(R"({"duration": [1, 2, 3]})", {.format = io::file_format::records}), 1,
                "'duration' is an array");
}

TEST_CASE("what Python writes in other fields does no harm") {
  CHECK(values_in(R"({"a": NaN, "b": [-Infinity, Infinity], "c": 340282366920938463463374607431768211456,)"
                  R"( "d": "\udc80 NaN \\", "duration": 1.5})") == numbers{1.5});
}

TEST_CASE("a record without a length is an error that gives its line") {
  const std::string good = "{\"duration\": 1}\n\n";
  for (const std::string value : {"NaN", "Infinity", "-1", "null", "true", "\"abc\"", "\"\"", "{}", "1e999"}) {
    CAPTURE(value);
    CHECK_REFUSED(refusal(good + "{\"duration\": " + value + "}\n" + good), 3, "");
  }
  CHECK_REFUSED(refusal(good + "{\"length\": 2}\n"), 3, "this record has no 'duration', only 'length'");
  CHECK_REFUSED(refusal("[\n{\"duration\": 1},\n{\n\"text\": 2}\n]"), 3, "this record has no 'duration'");
  CHECK_REFUSED(refusal("{\n\"a\": {\"duration\": 1},\n\"b\": {\"duration\": 1},\n\"c\": null}"), 4, "no 'duration'");
}

TEST_CASE("a line that is cut anywhere is an error at that line, and swallows nothing") {
  const std::string line = R"({"duration": 1.25, "recording": {"sources": [{"a": "}"}]}, "x": NaN})";
  for (std::size_t size = 1; size < line.size(); ++size) {
    const std::string cut = line.substr(0, size);
    CAPTURE(cut);
    CHECK_REFUSED(refusal(cut + '\n' + line + '\n'), 1, "cut off");
    CHECK_REFUSED(refusal(line + '\n' + cut + '\n' + line + '\n'), 2, "cut off");
    CHECK_REFUSED(refusal(line + '\n' + cut + line + '\n'), 2, "cut off");
    CHECK_REFUSED(refusal(line + '\n' + cut), 2, "cut off");
    CHECK_REFUSED(refusal(line.substr(size) + '\n' + line + '\n'), 1, "");
  }
  CHECK_REFUSED(refusal("[\n{\"duration\": 1},\n{\"duration\": 2}\n"), 3, "cut off");
  CHECK_REFUSED(refusal("[\n{\"duration\": 1}\n{\"duration\": 2}]\n"), 3, "needs a comma");
  CHECK_REFUSED(refusal("[{\"duration\": 1}]\n{\"duration\": 2}\n"), 2, "needs to end");
}

TEST_CASE("nesting is allowed up to the limit and refused past it") {
  const auto nested = [](std::size_t depth) {
    return "{\"duration\": 1, \"x\": " + repeated("[", depth - 1) + "0" + repeated("]", depth - 1) + "}";
  };
  CHECK(values_in(nested(io::max_nesting)) == numbers{1});
  CHECK_REFUSED(refusal(nested(io::max_nesting + 1)), 1, "limit of 256 levels");
  CHECK_REFUSED(refusal("[\n" + nested(io::max_nesting + 1) + "]"), 2, "limit of 256 levels");
  CHECK_REFUSED(refusal(repeated("[", 100000)), 1, "limit of 256 levels");
}

}  // namespace reading
