// Text files: detection, CSV, JSON Lines, libsvm, encodings and compression.
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/fuzz/fuzz_target.h"

namespace edl::fuzz {

std::vector<std::string> seeds() {
  const std::string table =
      "A title\n,Name,\"x, y\",label\n1,\"a \"\"b\"\"\nc\",1.5,yes\n2,é,NA,no\n";
  return {table,
          test::gzipped(table),
          test::zstd_compressed(table),
          test::utf16_of("sep=;\r\nx;label\r\n1,5;a\r\n1.234,5;b\r\n"),
          "# x y label\n1  2\t\"a b\"\n# more\n3 4 c\n",
          "{\"a\": {\"b\": [1, [2e3], {\"c\": null}]}, \"d\": NaN, \"label\": \"\\u00e9\"}\n{}\n",
          "a\tb\n\"x\t1\ny\t2\nz\"\t3\n\t\nw\t4\nTotal\t10\n\t\n",
          "a,b\n\"27\\\" screen\",1\nx\\\ny,2\nz\\,w,3\n",
          "0\x01\\N\x01x\x02y\n1\x01w\x01z\n",
          "1:2 3:1\n0:0.5 4:1\n",
          "+1 qid:1 1:0.5 18446744073709551615:1 # note\n-1 2:1e-3\n"};
}

void run(std::string_view bytes) {
  const ReaderOptions whole{.label = "label", .for_prediction = bytes.size() % 2 == 0};
  ReaderOptions in_pieces = whole;
  in_pieces.chunk_bytes = 1 + (bytes.size() % 23);
  const std::vector<test::ReadRecord> records = test::read_records(bytes, whole);
  EDL_ASSERT(test::read_records(bytes, in_pieces) == records);
}

}  // namespace edl::fuzz
