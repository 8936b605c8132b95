#include "reading.hpp"

#include <doctest/doctest.h>

#include <string>

namespace reading {

TEST_CASE("a plain file gives one axis a column, whatever separates them") {
  for (const std::string text :
       {"3.5 10\n2 20\n", "3.5\t10\n2\t20\n", "3.5,10\n2,20\n", "3.5, 10\n2, 20\n", "3,5;10\n2;20\n",
        "3,5\t10\n2\t20\n", "3,5 10\n2 20\n", "  3.5   10\n  2 \t 20", "3.5,10,\n,,\n2,20,\n",
        "\"3.5\",\"10\"\n\"2\",\"20\"\n", "3.5|10\n2|20\n", "3.5\t10\n2 20\n"}) {
    CAPTURE(text);
    const io::manifest read = read_text(text);
    CHECK(read.axes == 2);
    CHECK(read.values == numbers{3.5, 10, 2, 20});
  }
  CHECK(read_text("1 2 3 4\n").axes == 4);
  CHECK_REFUSED(refusal("1 2 3 4 5\n"), 1, "at most 4 axes");
  CHECK_REFUSED(refusal("1 2\n3\n5 6\n"), 2, "has 1 column, but other rows have 2");
  CHECK_REFUSED(refusal("1\n2\n3 4\n5\n"), 3, "has 2 columns");
  CHECK_REFUSED(refusal("1 2\n3\n4\n"), 1, "has 2 columns");
}

TEST_CASE("a file without samples is empty, not an error") {
  for (const std::string text : {"", "\n\n", "\xEF\xBB\xBF", "id,duration\n", "[]", "{}\n", "duration\n"}) {
    CAPTURE(text);
    const io::manifest read = read_text(text);
    CHECK(read.size() == 0);
    CHECK(read.axes == 1);
  }
}

TEST_CASE("a value that is not a length is an error on any line, the first too") {
  for (const std::string value : {"nan", "inf", "-3", "1e999", "3.2x", "1..2", "N/A", "#DIV/0!", "0x10", "-", "４２",
                                  "\"\"", "about 3", "00:00:03"}) {
    CAPTURE(value);
    CHECK_REFUSED(refusal(value + "\n1\n2\n"), 1, "");
    CHECK_REFUSED(refusal("1\n\n" + value + "\n2\n"), 3, "");
    CHECK_REFUSED(refusal("id,duration\na," + value + "\nb,2\n"), 2, "'duration' is ");
    CHECK_REFUSED(refusal("a " + value + "\nb 2\nc 3\n"), 1, "");
  }
  CHECK_REFUSED(refusal("1\nabc\n2\n"), 2, "'abc', which is not a length");
  CHECK_REFUSED(refusal("duration\nabc\n2\n"), 2, "'abc', which is not a length");
  CHECK_REFUSED(refusal("1\n2\nduration\n3\n"), 3, "'duration', which is not a length");
  CHECK_REFUSED(refusal("a\nb 2\nc 3\n"), 1, "has 1 column");
  CHECK_REFUSED(refusal("a.flac\nb.flac\t2\nc.flac\t3\n"), 1, "has 1 column");
  CHECK_REFUSED(refusal("clip\tduration\na\t5 ms\nb\t6 ms\n"), 2, "'5 ms'");
  CHECK_REFUSED(refusal("a abc\nb 2\n"), 1, "'abc' is neither a length nor a known name for one");
  CHECK_REFUSED(refusal("hello\n"), 1, "found no lengths");
}

TEST_CASE("a message cannot carry terminal codes or a whole line") {
  CHECK(refusal("1\n\x1b[2J`x`\xC2\x9B\n").starts_with("2: this line is '?[2J'x'?'"));
  CHECK(refusal("1\n" + repeated("é", 5000)).size() < 200);
}

TEST_CASE("a header may be in any letter case, under titles, with units") {
  for (const std::string text :
       {" Id , DURATION \na,1.5\nb,2\n", "id,Duration (s)\na,1.5\nb,2\n", "id duration\na 1.5\nb 2\n",
        "Duration\nid,duration\na,1.5\nb,2\n", "Corpus,,\nMade,2024-01-05,\n,,\nid,n,duration\na,9,1.5\nb,9,2",
        "sep=;\nid;duration\na;1,5\nb;2\n", "\"id\";\"Duration\";\n\"a\";\"1,5\";\n\"b\";\"2\";\n",
        "duration\n1,5\n2\n", "\tNum Frames\n0\t1.5\n1\t2\n", "# id duration\n1.5\n2\n",
        "id,length,duration\na,24000,1.5\nb,32000,2\n", "Duration report\nid\tduration\na\t1.5\nb\t2\n"}) {
    CAPTURE(text);
    CHECK(values_in(text) == numbers{1.5, 2});
  }
}

TEST_CASE("lines that are not samples are reported") {
  const auto warning = [](const char* text) {
    const io::manifest read = read_text(text);
    CHECK(read.values == numbers{1, 2});
    REQUIRE(read.warnings.size() == 1);
    return read.warnings.front();
  };
  CHECK(warning("My data\nid,duration\na,1\nb,2\n") == "<stream>:1: took 'My data' as a title, not a sample");
  CHECK(warning("audio\n1\n2\n") == "<stream>:1: took 'audio' as a header, not a sample");
  CHECK(has(warning("1\n# part two\n# again\n2\n"), ":2: took '# part two', and any like it, as a comment"));
  CHECK(has(warning("id,duration\na,1\n\xEF\xBB\xBFid,duration\nb,2\n"), ":3: took 'id,duration', and any like it"));
  CHECK(values_in("text,duration\n# Heading,1\n#2,2\n") == numbers{1, 2});
  CHECK_REFUSED(refusal("id,duration\na,1\nb,2\nTotal,3\n"), 4, "the total of the rows above");
  CHECK(values_in("word,duration\na,1\nb,2\ntotal,1.5\n") == numbers{1, 2, 1.5});
}

TEST_CASE("fields are named by header or by number") {
  const char* text = "name,src,tgt,labels\nx,1,2,3\ny,4,5,6\n";
  const io::manifest read = read_text(text, {.fields = {"TGT", "2"}, .weight_field = "labels", .id_field = "name"});
  CHECK(read.values == numbers{2, 1, 5, 4});
  CHECK(read.weights == numbers{3, 6});
  CHECK(read.ids == names{"x", "y"});
  CHECK(read.fields == names{"tgt", "src"});
  CHECK(values_in("1 2 3 4 5 6\n", {.fields = {"6", "5", "4", "3", "2"}}) == numbers{6, 5, 4, 3, 2});
  CHECK(values_in("1 2 3\n", {.weight_field = "2"}) == numbers{1, 3});
  CHECK(values_in("1,2\n3,4\n", {.fields = {"2"}}) == numbers{2, 4});
  CHECK(values_in("7,8\n3,4\n", {.fields = {"8"}, .format = io::file_format::table}) == numbers{4});
  CHECK(values_in("a.wav|some text|1.5\nb.wav|more, text|2\n", {.fields = {"3"}}) == numbers{1.5, 2});

  CHECK_REFUSED(refusal(text), 1, "choose with `field` from 'name', 'src', 'tgt', 'labels'");
  CHECK_REFUSED(refusal(text, {.fields = {"source"}}), 1, "no column 'source'; set `field` to one of 'name', ");
  CHECK_REFUSED(refusal("1 2\n", {.fields = {"3"}}), 1, "from 1 to 2");
  CHECK_REFUSED(refusal("n,n\n1,2\n", {.fields = {"n"}}), 1, "columns 1 and 2 are both named 'n'");
  CHECK_REFUSED(refusal("length,num_tokens\n1,2\n"), 1, "more than one column could be the length");
  CHECK_REFUSED(refusal("a,67,text\nb,12,more\n"), 1, "set `field` to its number");
  CHECK_THROWS_AS((void)read_text("1", {.fields = names(6, "1")}), std::invalid_argument);
}

TEST_CASE("a list in a cell counts as its length") {
  CHECK(values_in("id,input_ids\na,\"[1, 2, 3]\"\nb,[]\nc,\"[ 1 2\n 3 4]\"\nd,\"['a,', [1, 2]]\"\n") ==
        numbers{3, 0, 4, 2});
  CHECK_REFUSED(refusal("id,input_ids\na,[1 2 ... 8 9]\n"), 2, "shortened");
}

TEST_CASE("quotes in a TSV may be text or may enclose a cell") {
  CHECK(values_in("id\ttext\tn_frames\na\t\"Oh\t1\nb\tno\t2\nc\tyes\"\t3\nd\t\"A\" b\t4\n") == numbers{1, 2, 3, 4});
  CHECK(values_in("id\tn_frames\ttext\na\t1\t\"Oh\n\nb\t2\tno\"\nc\t3\t\"") == numbers{1, 2, 3});
  CHECK(values_in("id\ttext\tn_frames\na\t\"x\ty\"\t1\nb\t\"x\n\"\"y\"\"\"\t2\n") == numbers{1, 2});
  CHECK(values_in("id\tn_frames\ttext\na\t1\t\"x\n\ny\"\nb\t2\tz\n") == numbers{1, 2});
}

TEST_CASE("between bars too, quotes may be text or may enclose a cell") {
  const std::string header = "id|text|duration\n";
  CHECK(values_in(header + "a.wav|Hello|1\nb.wav|\"Yes, he said|3.5\nc.wav|and left.\"|2\n") == numbers{1, 3.5, 2});
  CHECK(values_in(header + "a|\"Never closed|1\nb|\"Nor this|2\n\nc|\"|3") == numbers{1, 2, 3});
  CHECK(values_in("a|\"Yes|1.5\nb|no\"|2\nc|\"so|3\n", {.fields = {"3"}}) == numbers{1.5, 2, 3});
  CHECK(values_in(header + "a|\"x|y\"|1\nb|\"x\n|u|v|\ny\"|2\n") == numbers{1, 2});
  CHECK(values_in(header + "a|\"Oh|1\n" + repeated("b|no|1\n", 30000) + "c|\"end|1").size() == 30002);
  const char* swallowed = "id,text,duration\nb,\"Yes he said,3.5\nc,and left.\",2\n";
  CHECK_REFUSED(refusal(swallowed), 2, "a quoted value runs over");
  CHECK(values_in(swallowed, {.format = io::file_format::table}) == numbers{2});
}

TEST_CASE("rows may end in any number of tags") {
  for (const std::string text : {
           "id\tduration\ttags\na\t1.5\tx\ty\t2024\nb\t2\nc\t3\tx\n",
           "id\tduration\na\t1.5\tx\nb\t2\tx\nc\t3\ty\n",
           "id\tduration\tspeaker\na\t1.5\t7\tx\nb\t2\t7\tx\ty\nc\t3\t8\n",
           "id|duration|kind\na|1.5|x|y\nb|2|x\nc|3|\n",
           "a\t1.5\tx\ty\nb\t2\nc\t3\tx\n",
           "a\t1.5\nb\t2\nc\t3\tx\n",
       }) {
    CAPTURE(text);
    CHECK(values_in(text) == numbers{1.5, 2, 3});
    CHECK(values_in(text, {.fields = {"2"}}) == numbers{1.5, 2, 3});
  }
  // Rows that ran together, a tab in the text before the length, and R's row names.
  CHECK_REFUSED(refusal("id\tduration\ttext\na\t1\txb\t2\ty\nc\t3\tz\n"), 2, "has 5 columns");
  CHECK_REFUSED(refusal("text\tduration\nroom\t101\t1.5\nb\t2\n"), 2, "has 3 columns");
  CHECK_REFUSED(refusal("duration\ttext\n1\t3.5\tx\n2\t4.5\ty\n"), 2, "has 3 columns");
}

TEST_CASE("the header that pandas gives to unnamed columns is not a sample") {
  for (const std::string text :
       {",0\n0,3.5\n1,2.0\n", "\t0\n0\t3.5\n1\t2.0\n", "0,1\na,3.5\nb,2\n", ",0\na.wav,3.5\nb.wav,2\n"}) {
    CAPTURE(text);
    CHECK(values_in(text) == numbers{3.5, 2});
    CHECK(has(warnings_in(text), "as the header that pandas writes, not a sample"));
  }
  CHECK(values_in(",0\n0,35\n1,20\n") == numbers{35, 20});
  CHECK(values_in("0\n3.5\n", {.format = io::file_format::plain}) == numbers{0, 3.5});

  CHECK_REFUSED(refusal(",0\n0,\n1,\n"), 1, "no column is known");

  const char* integers = "0\n512\n300\n";
  CHECK(values_in(integers) == numbers{0, 512, 300});
  CHECK(has(warnings_in(integers), "set `format` to table"));
  CHECK(values_in(integers, {.format = io::file_format::table}) == numbers{512, 300});
  CHECK(warnings_in("0\n1\n2\n").empty());
  CHECK(warnings_in("0\n7\n0\n").empty());
}

TEST_CASE("a cut-off or run-on row is an error") {
  CHECK_REFUSED(refusal("id,duration,text\na,1.5,x\nb,2\nc,3,y\n"), 3, "the row is cut off");
  CHECK_REFUSED(refusal("id,duration,label\na,1.5,\nb,2.5,\nc,3"), 4, "the row is cut off");
  CHECK_REFUSED(refusal("id,duration,text\na,1,5,x\n"), 2, "has 4 columns, but the header has 3");
  CHECK_REFUSED(refusal("id,duration,text\na,1,\"x\nb,2,y\n"), 2, "never closed");
  CHECK_REFUSED(refusal("id,duration,text\na,1,\"x\nb,2,\"y\"\n"), 2, "never closed");
  CHECK_REFUSED(refusal("id,duration,text\na,1,\"x\ny\"\nb,?,z\n"), 4, "'?'");
  CHECK(values_in("id\tduration\tnote\na\t1\nb\t2\tx\nc\t3\n") == numbers{1, 2, 3});
  CHECK_REFUSED(refusal("id,duration,wav,note\na,1.5,x\nb,2.5,y\nc,3"), 4, "the row is cut off");
  CHECK(values_in("id,text,duration\na,\"Hi, you\" she said,1\nb,5\" nail,2\nc,\"a \\\"b\\\" c\",3\n") ==
        numbers{1, 2, 3});
}

TEST_CASE("a comma that could mean two things is settled by the file or by the caller") {
  const io::read_options point{.decimal = io::decimal_mark::point};
  const io::read_options comma{.decimal = io::decimal_mark::comma};
  CHECK_REFUSED(refusal("3,5\n4,25\n"), 1, "two axes or a number with a decimal comma; set `decimal`");
  CHECK(values_in("3,5\n4,25\n", point) == numbers{3, 5, 4, 25});
  CHECK(values_in("3,5\n4,25\n", comma) == numbers{3.5, 4.25});
  CHECK(values_in("3,5\n4,05\n") == numbers{3.5, 4.05});
  CHECK(values_in("3,5\n4,20\n") == numbers{3, 5, 4, 20});
  CHECK_REFUSED(refusal("1\n2\n3,4\n"), 3, "`decimal`");
  CHECK_REFUSED(refusal("1.5\n2,5\n3.5\n"), 2, "`decimal`");

  CHECK_REFUSED(refusal("id,length\na,\"1,234\"\n"), 2, "could be 1234 or 1.234; set `decimal`");
  CHECK(values_in("id,length\na,\"1,234\"\n", point) == numbers{1234});
  CHECK(values_in("id,length\na,\"1,234\"\nb,\"1,000,000\"\n") == numbers{1234, 1e6});
  CHECK(values_in("id;length\na;1.234\nb;2,5\nc;1 000,5\n") == numbers{1234, 2.5, 1000.5});
  CHECK(values_in("id;duration\na;3,260\n") == numbers{3.26});
  CHECK_REFUSED(refusal("id\tn_frames\na\t90.624\n"), 2, "could be 90.624 or 90624");
  CHECK_REFUSED(refusal("/data\na.wav\t225.360\n"), 2, "could be 225.36 or 225360");

  CHECK_REFUSED(refusal("a 3,5\nb 4,25\n"), 1, "a shape or a number with a decimal comma");
  CHECK(values_in("a 3,5\nb 4,25\n", point) == numbers{3, 4});
  CHECK(values_in("a 3,5\nb 4,25\n", comma) == numbers{3.5, 4.25});
  CHECK(values_in("a 3,5\nb 4,05\n") == numbers{3.5, 4.05});
  CHECK(values_in("a 30,2,80\nb 40,2,80\n") == numbers{30, 40});
  CHECK(values_in("11 30,80\n12 40,80\n") == numbers{30, 40});
  CHECK_REFUSED(refusal("a 10,80\nb 20,80\nc 3"), 3, "other rows hold shapes");
}

TEST_CASE("ids that look like numbers are not read as an axis") {
  CHECK(values_in("0001 3.5\n0002 4\n") == numbers{3.5, 4});
  CHECK(values_in("16049831928374650 3.5\n") == numbers{3.5});
  const char* doubtful = "1001 3.5\n1004 4.5\n1009 2\n";
  CHECK_REFUSED(refusal(doubtful), 1, "column 1 could be ids or an axis; set `format`");
  CHECK(values_in(doubtful, {.format = io::file_format::kaldi}) == numbers{3.5, 4.5, 2});
  CHECK(read_text(doubtful, {.format = io::file_format::plain}).axes == 2);
  CHECK_REFUSED(refusal("1\t9\n2\t8\n3\t7\n4\t9\n5\t8\n"), 1, "could be ids or an axis");

  const scratch_folder folder;
  CHECK(io::read_lengths(folder.write("utt2dur", doubtful)).values == numbers{3.5, 4.5, 2});
  CHECK(io::read_lengths(folder.write("segments", "1 7 0.5 2\n2 7 2 3\n")).values == numbers{1.5, 1});
}

TEST_CASE("a Kaldi segment runs from its start to its end") {
  CHECK(values_in("a r 1.0 20.89 0\nb r 0.1 0.3\nc r 1 2 1\n") == numbers{19.89, 0.2, 1});
  CHECK(values_in("a\t4065\t0.5\t2\nb 4065 1 4\n") == numbers{1.5, 3});
  CHECK_REFUSED(refusal("a 1 2 3\nb 1 2 4\n"), 1, "or `format` to kaldi for segments");
  CHECK_REFUSED(refusal("a r 1 2\nb r 5 4\nc r 1 2\n"), 2, "ends at 4, before its start at 5");
  CHECK_REFUSED(refusal("a r 1 2\nb r 5 -1\n"), 2, "an end time of -1 needs the recording's length in reco2dur");

  const scratch_folder folder;
  folder.write("reco2dur", "r 12.5\n");
  CHECK(io::read_lengths(folder.write("segments", "a r 1 2\nb r 5 -1\n")).values == numbers{1, 7.5});
}

TEST_CASE("a Common Voice split takes its durations from the file beside it") {
  const scratch_folder folder;
  const std::string header = "client_id\tpath\tsentence\tup_votes\tdown_votes\tage\n";
  const std::string train = folder.write("train.tsv", header + "x\tb.mp3\t\"Hello\t2\t0\t\ny\ta.mp3\tBye\"\t3\t1\t\n");
  CHECK_THROWS_AS((void)io::read_lengths(train), io::read_error);

  folder.write("clip_durations.tsv", "clip\tduration[ms]\na.mp3\t1500\nb.mp3\t4200\nc.mp3\t10\n");
  const io::manifest read = io::read_lengths(train, {.keep_ids = true});
  CHECK(read.values == numbers{4200, 1500});
  CHECK(read.ids == names{"b.mp3", "a.mp3"});
  CHECK(read.warnings.empty());
  CHECK_THROWS_AS((void)io::read_lengths(folder.write("dev.tsv", header + "x\td.mp3\tHi\t2\t0\t\n")), io::read_error);
}

}  // namespace reading
