#include "reading.hpp"

#include <doctest/doctest.h>

#include <string>

namespace reading {

TEST_CASE("a tokenizer's batch of one is unwrapped") {
  for (const std::string text : {
           "{\"input_ids\": [[1, 2, 3]]}\n{\"input_ids\": [[4]]}",
           "{\"length\": [3]}\n{\"length\": [[1]]}",
           "{\"length\": [3], \"input_ids\": [[1, 2, 3]]}\n{\"length\": [1], \"input_ids\": [[4]]}",
           "id,input_ids\na,\"[[1, 2, 3]]\"\nb,[[4]]\n",
           "id,input_ids\na,\"[array([1, 2, 3], dtype=int32)]\"\nb,[array([4])]\n",
           "id,length\na,[3]\nb,[1]\n",
       }) {
    CAPTURE(text);
    CHECK(values_in(text) == numbers{3, 1});
    CHECK(warnings_in(text).empty());
  }
  CHECK(values_in(R"({"n": 0, "src": [[1, 2]], "src_len": [9], "labels": [9]})",
                  {.fields = {"src", "src_len", "labels"}}) == numbers{2, 9, 1});
}

TEST_CASE("brackets that are no wrapping count their elements") {
  const char* codes = "{\"tokens\": [[1, 2, 3], [4, 5, 6]]}\n{\"tokens\": [[1, 2, 3]]}";
  CHECK(values_in(codes) == numbers{2, 1});
  CHECK_REFUSED(refusal("{\"x\": [[1, 2]]}\n{\"x\": [[1], [2]]}", {.fields = {"x"}}), 2, "earlier samples held one");

  const char* phonemes = "{\"durations\": [4, 8]}\n{\"durations\": [5]}";
  CHECK_REFUSED(refusal(phonemes, {.fields = {"durations"}}), 1, "to durations.length to count them");
  CHECK(values_in(phonemes, {.fields = {"durations.length"}}) == numbers{2, 1});
}

TEST_CASE("a mask shortens the ids, unless they are named") {
  for (const std::string text : {
           "{\"input_ids\": [5, 6], \"attention_mask\": [1, 1]}\n"
           "{\"input_ids\": [0, 0, 5, 6, 7], \"attention_mask\": [false, false, true, true, true]}",
           "{\"input_ids\": [5, 6], \"length\": 2}\n"
           "{\"input_ids\": [[5, 6, 7, 0, 0]], \"length\": 5, \"attention_mask\": [[1, 1, 2, 0, 0]]}",
           "input_ids,attention_mask\n[5 6],[1 1]\n[5 6 7 0 0],[1 1 1 0 0]\n",
       }) {
    CAPTURE(text);
    const io::manifest read = read_text(text);
    CHECK(read.values == numbers{2, 3});
    REQUIRE(read.warnings.size() == 1);
    CHECK(has(read.warnings[0], "marks 2 of 5 tokens as padding"));
    CHECK(has(read.warnings[0], "Set `field` to input_ids"));
    CHECK(values_in(text, {.fields = {"input_ids"}}) == numbers{2, 5});
    CHECK(warnings_in(text, {.fields = {"input_ids"}}).empty());
  }
  CHECK(values_in(R"({"input_ids": ["5", "0"], "attention_mask": ["1", "0"]})") == numbers{1});
  const char* unfit = R"({"input_ids": [5, 6, 7], "attention_mask": [1, 0]})";
  CHECK_REFUSED(refusal(unfit), 1, "does not have one number for each");
}

TEST_CASE("ids outrank a count of them") {
  for (const std::string text : {
           "{\"token_count\": 1, \"input_ids\": [5]}\n{\"token_count\": 9, \"input_ids\": [5, 6]}\n{\"token_count\": "
           "4}",
           "token_count,input_ids\n1,[5]\n9,[5 6]\n4,[5 ... 8]\n",
       }) {
    CAPTURE(text);
    CHECK(values_in(text) == numbers{1, 2, 4});
    CHECK(has(warnings_in(text), "'token_count' is 9 but 'input_ids' has 2 tokens"));
    CHECK(has(warnings_in(text), "Set `field` to token_count"));
    CHECK(values_in(text, {.fields = {"token_count"}}) == numbers{1, 9, 4});
  }
  CHECK(values_in(R"({"wav": "a.wav", "length": 16000, "tokens": [5, 6]})") == numbers{16000});
  CHECK_REFUSED(refusal("id,length,input_ids\na,9,[5]\nTotal,9,\n"), 3, "the total of the rows above");
  CHECK(values_in(R"({"length": 2.5, "tokens": [5, 6]})") == numbers{2.5});
  CHECK(values_in("num_tokens,tokens\n3,a b c\n") == numbers{3});
}

TEST_CASE("a start and an end give a length where nothing else does") {
  for (const std::string text : {
           "id,start,end\na,0.1,0.3\nb,60,61.5\n",
           "Speaker;Begin Time (s);End Time (s)\n7;0,1;0,3\n7;60;61,5\n",
           "start_time\tend_time\ttext\n00:00:00.1\t00:00:00,300\tx\n1:00\t01:01.5\ty\n",
           "{\"start\": 0.1, \"end\": 0.3}\n{\"start\": \"1:00\", \"end\": 61.5}",
       }) {
    CAPTURE(text);
    CHECK(values_in(text) == numbers{0.2, 1.5});
    CHECK(warnings_in(text).empty());
  }
  CHECK(read_text("start,end\n1,3\n").fields == names{"end - start"});
  CHECK(values_in("start,end,duration\n1,3,9\n") == numbers{9});
  CHECK_REFUSED(refusal("start,end\n1,3\n5,4\n"), 3, "ends at 4, before its start at 5");
  CHECK_REFUSED(refusal("start_ms,end_s\n1,3\n"), 1, "choose with `field`");
}

TEST_CASE("a duration for each phoneme yields to the frames") {
  const std::string header = "id\taudio\tn_frames\ttgt_text\tduration\n";
  CHECK(values_in(header + "a\tx\t10\tHH AY\t3 7\nb\ty\t4\tAH\t4\n") == numbers{10, 4});
  CHECK(values_in(header + "a\tx\t105\tHH AY\t5 100\n") == numbers{105});
  CHECK(values_in(header + "a\tx\t10\tHH AY\t\n") == numbers{10});
  CHECK_REFUSED(refusal(header + "a\tx\t10\thi\t0.1\n"), 1, "by which fairseq batches; choose with `field`");
}

TEST_CASE("a cut's frames are its own, not its recording's") {
  const std::string cut = R"({"duration": 2.005, "type": "MonoCut", "recording": {"duration": 60},)"
                          R"( "features": {"duration": 60, "num_frames": 6000, "frame_shift": 0.01,)"
                          R"( "sampling_rate": 16000}})";
  const std::string mixed = R"({"type": "MixedCut", "tracks": [{"offset": 1, "cut": )" + cut + "}]}";
  const std::string both = cut + '\n' + mixed;
  CHECK(values_in(both, {.fields = {"features.num_frames"}}) == numbers{201, 301});
  CHECK(has(warnings_in(both, {.fields = {"features.num_frames"}}), "Set `field` to num_frames"));
  CHECK(values_in(both, {.fields = {"num_frames", "num_samples"}}) == numbers{201, 32080, 301, 48080});
  CHECK(warnings_in(both, {.fields = {"num_frames"}}).empty());
  CHECK_REFUSED(refusal(cut, {.fields = {"recording.duration"}}), 1, "set `field` to duration");
  CHECK(values_in(replaced(cut, "2.005", "60"), {.fields = {"features.num_frames"}}) == numbers{6000});
}

}  // namespace reading
