// Files that could be read in two ways are refused, and what the refusal advises gives the right lengths.
#include "reading.hpp"

#include <doctest/doctest.h>

#include <cstddef>
#include <string>
#include <tuple>

namespace reading {
namespace {

std::string refusal_of_files(const names& paths, const io::read_options& options = {}) {
  try {
    return "accepted, with " + std::to_string(io::read_lengths(paths, options).size()) + " samples";
  } catch (const io::read_error& error) {
    return error.what();
  }
}

std::string matrix(std::size_t rows, std::size_t width) {
  const std::string row = "[0" + repeated(", 0", width - 1) + ']';
  return '[' + row + repeated(", " + row, rows - 1) + ']';
}

/// The values under the name x, as JSON Lines and as a table.
names in_each_format(const names& values) {
  names texts{"", "id\tx\n"};
  for (const std::string& value : values) {
    texts[0] += "{\"x\": " + value + "}\n";
    texts[1] += "a\t" + value + '\n';
  }
  return texts;
}

}  // namespace

TEST_CASE("a first length of 0 is never lost as a header") {
  const scratch_folder folder;
  for (const auto& [name, text, lengths] : {std::tuple{"a.txt", "0\n3.5\n2.25\n", numbers{0, 3.5, 2.25}},
                                            {"a.csv", "0\n512\n300\n", {0, 512, 300}},
                                            {"b.csv", "0\n7\n0\n", {0, 7, 0}},
                                            {"a.tsv", "0\t1\n3.5\t10\n2.0\t20\n", {0, 1, 3.5, 10, 2, 20}}}) {
    const std::string path = folder.write(name, text);
    CHECK(has(refusal_of_files({path}), "could be a sample or the header that pandas writes"));
    const io::manifest all = io::read_lengths(path, {.format = io::file_format::plain});
    CHECK(all.values == lengths);
    CHECK(io::read_lengths(path, {.format = io::file_format::table}).values ==
          numbers(lengths.begin() + all.axes, lengths.end()));
  }
  CHECK_REFUSED(refusal("0\n" + repeated("9\n4\n", 10)), 1, "could be a sample or the header");
  CHECK(values_in("0\n3.5\n2\n") == numbers{0, 3.5, 2});
  CHECK(values_in("0\n" + repeated("4\n", 30)).size() == 31);
}

TEST_CASE("files in different units are not joined") {
  const scratch_folder folder;
  const std::string seconds = folder.write("utt2dur", "a 3\nb 2\n");
  const std::string column = folder.write("s.csv", "id,duration [s]\na,3.5\n");
  const std::string record = folder.write("s.jsonl", R"({"duration": 3.5})");
  const std::string key = folder.write("ms.jsonl", R"({"duration [ms]": 3500})");
  const std::string frames = folder.write("utt2num_frames", "c 300\n");
  const std::string millis = folder.write("ms.csv", "id,duration [ms]\na,3500\n");
  for (const names& paths : {names{seconds, frames},
                             {column, millis},
                             {record, key},
                             {frames, record},
                             {folder.write("plain", "3\n"), seconds, frames},
                             {record, folder.write("tokens.jsonl", R"({"input_ids": [1]})")},
                             {record, folder.write("length.jsonl", R"({"length": 1})")}}) {
    CAPTURE(paths.back());
    CHECK(has(refusal_of_files(paths), "one field in one unit"));
  }
  CHECK(has(refusal_of_files({seconds, frames}, {.fields = {"2"}}), "in frames here, but was 'column 2' in seconds"));
  CHECK(has(refusal_of_files({key, column}, {.fields = {"duration"}}), "was 'duration [ms]' in milliseconds"));
  CHECK_REFUSED(refusal("{\"duration\": 1}\n{\"duration [ms]\": 900}"), 2, "in milliseconds here");
  CHECK_REFUSED(refusal("a_s,b_ms\n1,3000\n", {.fields = {"b_ms - a_s"}}), 1, "write both in one unit");

  const io::manifest joined = io::read_lengths({seconds, column, record, folder.write("segments", "a r 1 2\n")});
  CHECK(joined.values == numbers{3, 2, 3.5, 3.5, 1});
  CHECK(joined.warnings.empty());

  const names unnamed{folder.write("one", "3.5\n2\n"), folder.write("other", "350\n200\n")};
  CHECK(has(refusal_of_files(unnamed), "as if their units differed"));
  CHECK(io::read_lengths(unnamed, {.fields = {"1"}}).size() == 4);
}

TEST_CASE("numeric ids are no axis, in whatever order they come") {
  std::string shuffled;
  std::string pairs;
  for (int row = 0; row < 40; ++row) {
    shuffled += std::to_string(row * 17 % 41) + '\t' + std::to_string(100 + row * row % 23) + '\n';
    pairs += std::to_string(16000 * (1 + row * 17 % 41)) + '\t' + std::to_string(3 * (row * 17 % 41) + row % 9) + '\n';
  }
  for (const std::string& text :
       {shuffled, std::string{"17 3.5\n4 2.25\n93 7\n"}, std::string{"5012,35\n1004,7\n3999,90\n"}}) {
    CAPTURE(text);
    CHECK_REFUSED(refusal(text, {.decimal = io::decimal_mark::point}), 1, "column 1 could be ids or an axis");
    CHECK(read_text(text, {.format = io::file_format::kaldi}).axes == 1);
    CHECK(read_text(text, {.format = io::file_format::plain}).axes == 2);
  }
  CHECK_REFUSED(refusal("id\n17\n4\n"), 1, "no column is known to be a length");
  CHECK_REFUSED(refusal(R"({"speaker": {"0": 17, "1": 4}})"), 1, "is known to be a length");
  CHECK(read_text(pairs).axes == 2);
  CHECK(read_text(shuffled + "17\t5\n").axes == 2);
  CHECK(read_text("12\t14\n7\t9\n31\t28\n").axes == 2);
}

TEST_CASE("a matrix is as long as the dimension that differs, or is refused") {
  const io::read_options named{.fields = {"x"}};
  for (const std::string& text : in_each_format({matrix(3, 8), matrix(5, 8), matrix(1, 8)})) {
    CHECK(values_in(text, named) == numbers{3, 5, 1});
  }
  for (const std::string& text : in_each_format({matrix(8, 3), matrix(8, 5)})) {
    CHECK(has(refusal(text, named), "the shape (8, 5) here, and (8, 3) before; set `field` to x.length if"));
    CHECK(values_in(text, {.fields = {"x.0", "x.length"}}) == numbers{3, 8, 5, 8});
  }
  for (const std::string& text : in_each_format({'[' + matrix(8, 3) + ']', '[' + matrix(8, 3) + ']'})) {
    CHECK(has(refusal(text, named), "(8, 3) in every sample; set `field` to x.0.length if"));
    CHECK(values_in(text, {.fields = {"x.0.0", "x.0.length"}}) == numbers{3, 8, 3, 8});
  }
  const scratch_folder folder;
  const names shards{folder.write("0.jsonl", in_each_format({matrix(3, 8)})[0]),
                     folder.write("1.jsonl", in_each_format({matrix(5, 8)})[0])};
  CHECK(io::read_lengths(shards, named).values == numbers{3, 5});
}

TEST_CASE("turns, records and sentences are counted only on request") {
  for (const std::string value :
       {R"([{"role": "user"}, {"role": "assistant"}])", R"(["How are you?", "Well."])", "[[1, 2, 3], [4]]"}) {
    for (const std::string& text : in_each_format({value, value})) {
      CAPTURE(text);
      CHECK(has(refusal(text, {.fields = {"x"}}), "tokenise the samples"));
      CHECK(values_in(text, {.fields = {"x.length"}}) == numbers{2, 2});
    }
  }
  CHECK_REFUSED(refusal(R"({"n": 1, "messages": ["hi", "yes"]})", {.fields = {"messages"}}), 1, "holds turns");
  CHECK(values_in(R"({"tokens": [{"text": "a"}, {"text": "b"}]})") == numbers{2});
  CHECK(values_in(R"({"x": {"length": 9}})", {.fields = {"x.length"}}) == numbers{9});
  const char* times = "{\"timestamp\": [0.5, 3]}\n{\"timestamp\": [3, 4]}";
  CHECK_REFUSED(refusal(times, {.fields = {"timestamp"}}), 1, "'timestamp.1 - timestamp.0' for their difference");
  CHECK(values_in(times, {.fields = {"timestamp.1 - timestamp.0"}}) == numbers{2.5, 1});
  CHECK_REFUSED(refusal(R"({"tokens": ["a", "b"], "num_tokens": 5})"), 1, "whichever is the length");
}

TEST_CASE("any start and end in time give a length, and a field can name the pair") {
  for (const std::string text : {
           "CLIP\tSTART_REALIGNED\tEND_REALIGNED\tSENTENCE\na\t0.25\t6.75\tHello.\nb\t7\t20\tFold it.\n",
           "sign-start,sign-end\n0.25,6.75\n7,20\n",
           "{\"videoStartTime\": 0.25, \"videoEndTime\": 6.75}\n{\"videoStartTime\": 7, \"videoEndTime\": 20}",
           R"({"start_aligned": [0.25, 7], "end_aligned": [6.75, 20]})",
       }) {
    CAPTURE(text);
    const io::manifest read = read_text(text);
    CHECK(read.values == numbers{6.5, 13});
    CHECK(values_in(text, {.fields = read.fields}) == numbers{6.5, 13});
  }
  CHECK(values_in("from,to,n\n1,3,9\n", {.fields = {"n", "to-from"}, .weight_field = "2 - 1"}) == numbers{9, 2});
  CHECK(values_in("a,1,3\nb,2,7\n", {.fields = {"3 - 2"}}) == numbers{2, 5});
  CHECK_REFUSED(refusal("id,start_char,end_char\na,1,3\n"), 1, "from 'end_char - start_char', 'id'");
  CHECK_REFUSED(refusal("start_lat,end_lat\n1.5,3.5\n"), 1, "choose with `field`");
  CHECK_REFUSED(refusal("START,END,START_REALIGNED,END_REALIGNED\n1,2,1,3\n"), 1,
                "from 'END - START', 'END_REALIGNED - START_REALIGNED'");
}

TEST_CASE("the speakers of a list of files are never offered as its lengths") {
  for (const std::string text : {"a.wav|67|Some text.\nb.wav|12|More.\n", "a.wav|Some text.|0\nb.wav|More.|1\n",
                                 "a.wav|67|Some|text.\nb.wav|12|More.\nc.wav|3|So.\n", "a.wav|7\nb.wav|7\n",
                                 "a.wav\t67\tSome text.\nb.wav\t67\tMore.\n"}) {
    CAPTURE(text);
    CHECK_REFUSED(refusal(text), 1, "files with their speakers, and no lengths");
  }
  CHECK_REFUSED(refusal("a.wav|67|Text.|1.5\nb.wav|12|More.|2\n"), 1, "these hold numbers: 4)");
  const scratch_folder folder;
  CHECK(has(refusal_of_files({folder.write("utt2spk", "a 103\nb 19\n")}), "read utt2dur"));
}

TEST_CASE("the tokens that count in the loss are worked out from labels and masks") {
  const io::read_options both{.fields = {"predicted_tokens", "labelled_tokens"}};
  CHECK(values_in(R"({"input_ids": [5, 6, 7]}
{"input_ids": [0, 5, 6, 7], "attention_mask": [0, 1, 1, 1]}
{"input_ids": [5, 6, 7, 8], "completion_mask": [0, 0, 1, 1]}
{"input_ids": [[5, 6, 7, 8]], "labels": [[5, -100, 7, 8]], "assistant_masks": [true, true, true, false]}
{"input_ids": [5, 6, 0], "labels": [5, 6, 0], "attention_mask": [1, 1, 0]})",
                  both) == numbers{2, 3, 2, 3, 2, 2, 1, 2, 1, 2});
  CHECK(values_in("input_ids,completion_mask\n[5 6 7],[0 1 1]\n[5 6],[1 1]\n", both) == numbers{2, 2, 1, 2});
  CHECK(values_in(R"({"input_ids": [[5, 6, 7], [5, 6]], "labels": [[-100, 6, 7], [5, 6]]})", both) ==
        numbers{2, 2, 1, 2});

  const char* pairs = R"({"input_ids": [5, 6, 0], "attention_mask": [1, 1, 0], "labels": [8, -100]}
{"input_ids": [5, 6, 0], "attention_mask": [1, 1, 0], "labels": [7, 8, 9]})";
  CHECK(values_in(pairs, {.fields = {"labelled_tokens"}}) == numbers{1, 3});
  CHECK(read_text(pairs, {.weight_field = "labels"}).weights == numbers{1, 3});
  CHECK(read_text(pairs, {.weight_field = "attention_mask"}).weights == numbers{2, 2});
  CHECK_REFUSED(refusal(pairs, both), 1, "for an encoder-decoder count labelled_tokens");
  CHECK_REFUSED(refusal(R"({"input_ids": [5], "labels": 1})", both), 1, "set `weight` to samples");
}

}  // namespace reading
