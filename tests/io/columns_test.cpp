#include "reading.hpp"

#include <doctest/doctest.h>

#include <sstream>
#include <string>

namespace reading {

TEST_CASE("every layout of pandas' to_json reads with no option") {
  for (const std::string text : {
           R"({"text":{"0":"a","1":"b"},"duration":{"0":3.5,"1":2.0}})",
           R"({"columns":["text","duration"],"index":[0,1],"data":[["a",3.5],["b",2.0]]})",
           R"({"data":[["a",3.5],["b",2.0]],"columns":["text","duration"]})",
           R"({"0":{"text":"a","duration":3.5},"1":{"text":"b","duration":2.0}})",
           R"([["a",3.5],["b",2.0]])",
           R"([[3.5],[2.0]])",
           R"({"schema":{"fields":[{"name":"duration"}]},"data":[{"duration":3.5},{"duration":2.0}]})",
           R"({"0":3.5,"1":2.0})",
           R"({"name":null,"index":[0,1],"data":[3.5,2.0]})",
           R"({"0":{"0":3.5,"1":2.0}})",
           R"({"columns":[0],"index":[0,1],"data":[[3.5],[2.0]]})",
           R"({"duration": [3.5, 2]})",
           R"({"rate": 24000, "tokens": [[1], [2, 3]], "Duration": ["3.5", [2]]})",
           R"({"start": [1, 0.1], "end": [4.5, 2.1]})",
           R"({"utt1": 3.5, "utt2": 2})",
       }) {
    CAPTURE(text);
    CHECK(values_in(text) == numbers{3.5, 2});
    CHECK(warnings_in(text).empty());
  }
  for (const std::string text : {R"({"duration":[]})", R"({"duration":{}})", R"({"columns":["duration"],"data":[]})",
                                 R"({"schema":{},"data":[]})"}) {
    CAPTURE(text);
    CHECK(values_in(text).empty());
  }
}

TEST_CASE("columns give fields, weights, ids and labels as records do") {
  const io::read_options options{
      .fields = {"tgt", "duration"}, .weight_field = "w", .keep_ids = true, .label_fields = {"lang"}};
  for (const std::string text : {
           R"({"id":["a","b"],"duration":[3.5,2],"tgt":[[1,2],[3]],"w":[5,6],"lang":["de","en"]})",
           R"({"duration":{"a":3.5,"b":2},"tgt":{"a":[1,2],"b":[3]},"w":{"a":5,"b":6},"lang":{"a":"de","b":"en"}})",
           R"({"columns":["duration","tgt","w","lang"],"index":["a","b"],"data":[[3.5,[1,2],5,"de"],[2,[3],6,"en"]]})",
       }) {
    CAPTURE(text);
    const io::manifest read = read_text(text, options);
    CHECK(read.values == numbers{2, 3.5, 1, 2});
    CHECK(read.weights == numbers{5, 6});
    CHECK(read.ids == names{"a", "b"});
    std::istringstream stream{text};
    names labels;
    for (io::length_reader reader{stream, options}; reader.next();) labels.push_back(reader.labels()[0]);
    CHECK(labels == names{"de", "en"});
  }
  CHECK(values_in(R"({"duration": [3.5, 7, 1]})", {.fields = {"duration"}}) == numbers{3.5, 7, 1});
  CHECK(values_in(R"({"columns":["a","b"],"data":[[1,2],[3,4]]})", {.fields = {"2"}}) == numbers{2, 4});
  CHECK(values_in(R"({"input_ids": [[1, 2], [3, 0]], "attention_mask": [[1, 1], [1, 0]]})") == numbers{2, 1});
  CHECK_REFUSED(refusal(R"({"duration": [1, 2]})", {.label_fields = {"lang"}}), 1, "has no 'lang'");
  CHECK_REFUSED(refusal(R"({"utt1": 1, "utt2": 2})", {.label_fields = {"lang"}}), 1, "has no 'lang'");
}

TEST_CASE("a file of one record is not taken for columns") {
  for (const std::string text : {
           R"({"input_ids": [5, 6, 7]})",
           R"({"input_ids": [[5, 6, 7]]})",
           R"({"input_ids": [5, 6, 7], "length": [3]})",
           R"({"tokens": ["a", "b", "c"], "tags": [0, 1, 0]})",
           R"({"duration": 3, "tokens": [5, 6]})",
           R"({"input_ids": [5, 6, 7], "audio": ["a", "b"]})",
           R"({"start": 1, "end": 4})",
       }) {
    CAPTURE(text);
    CHECK(values_in(text) == numbers{3});
    CHECK(warnings_in(text).empty());
  }
  CHECK_REFUSED(refusal(R"({"input_length": 3, "output_length": 4})"), 1, "choose with `field`");
}

TEST_CASE("JSON that can be read in two ways names the option for the other") {
  const io::read_options columns{.format = io::file_format::columns};
  const char* list = R"({"src": [4, 8, 15]})";
  CHECK_REFUSED(refusal(list, {.fields = {"src"}}), 1, "set `format` to records for the first, or to columns");
  CHECK(values_in(list, {.fields = {"src"}, .format = io::file_format::records}) == numbers{3});
  CHECK(values_in(list, {.fields = {"src"}, .format = io::file_format::columns}) == numbers{4, 8, 15});
  CHECK(io::read_lengths(scratch_folder{}.write("a.jsonl", list), {.fields = {"src"}}).values == numbers{3});

  for (const char* text : {R"({"id": "a", "durations": [4, 8]})", R"({"duration": 6, "n_frames": [4, 8]})",
                           R"({"alice": 4, "bob": 8})", R"({"duration": [4, 8], "speakers": ["a"]})"}) {
    CAPTURE(text);
    CHECK_REFUSED(refusal(text), 1, "to columns");
    CHECK(values_in(text, columns) == numbers{4, 8});
  }

  const char* unnamed = R"({"0": {"0": 1, "1": 2}, "1": {"0": 3, "1": 4}})";
  CHECK_REFUSED(refusal(unnamed, {.fields = {"1"}}), 1, "set `format` to records or to columns");
  CHECK(values_in(unnamed, {.fields = {"1"}, .format = io::file_format::records}) == numbers{2, 4});
  CHECK(values_in(unnamed, {.fields = {"1"}, .format = io::file_format::columns}) == numbers{3, 4});

  CHECK_REFUSED(refusal(R"([["a", 3], ["b", 4]])"), 1, "set `field` to 2");
  CHECK_REFUSED(refusal("[[1,2,3,4,5,6],[1,2,3,4,5,6]]"), 1, "a row or a list of tokens");
  CHECK_REFUSED(refusal(R"([["a", 1, 2, 3, 4, 5.5]])"), 1, "a row or a list of tokens");
}

TEST_CASE("a fault in a column gives its line and row") {
  CHECK_REFUSED(refusal("{\"duration\": [\n1,\nnull]}"), 3, "in row 1 (from 0), 'duration' is null");
  CHECK_REFUSED(refusal(R"({"duration": [1, NaN]})"), 1, "in row 1");
  CHECK_REFUSED(refusal(R"({"duration": [1, 2x]})"), 1, "not valid JSON");
  CHECK_REFUSED(refusal(R"({"duration": [1 2]})"), 1, "");
  CHECK_REFUSED(refusal(R"({"duration": [1, 2], "w": [1]})", {.weight_field = "w"}), 1, "has 2 values but 'w' has 1");
  CHECK_REFUSED(refusal(R"({"duration": {"a": 1, "b": 2}, "w": {"b": 1, "a": 2}})", {.weight_field = "w"}), 1,
                "the same rows in the same order");
  CHECK_REFUSED(refusal(R"({"columns":["x","duration"],"data":[[1,2],[3]]})"), 1, "has 1 values");
  CHECK_REFUSED(refusal(R"({"a":{"0":1},"b":{"0":2}})"), 1, "choose with `field` from 'a', 'b'");
  CHECK_REFUSED(refusal("{\"duration\": [1, 2]}\n{\"duration\": [3, 4]}"), 1, "'duration' is an array");
}

}  // namespace reading
