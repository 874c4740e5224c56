#pragma once

#include <memory>
#include <string_view>

#include "core/formats/reader.h"

namespace edl {

/// Turns tf.Example and tf.SequenceExample messages, which TFRecord and RecordIO files hold, into
/// records.
class ExampleParser {
 public:
  explicit ExampleParser(RecordSink& sink);
  ~ExampleParser();

  /// Gives one message to the sink as a record, or tells the sink why the record is rejected.
  void parse(std::string_view message, const RecordLocation& location);

 private:
  struct Memory;  // Buffers that are reused from one record to the next.

  RecordSink& sink_;
  std::unique_ptr<Memory> memory_;
};

}  // namespace edl
