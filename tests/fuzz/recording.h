// Plays the scenes on a server, with a real extract beside it.
#pragma once

#include "tests/fuzz/source.h"
#include "tests/support/test_home.h"

namespace redogate::fuzz {

using Records = std::vector<std::string>;

struct Recording {
  Source source;
  std::map<std::string, Records> scenes;   // Only the records that capture looks into.
  std::map<std::string, Records> samples;  // Likewise, of the insert of each.
};

// The home is left with the files of an extract that has read it all.
Recording record(const test::TestHome& home);

void capture_records(const Records& records, extract::Capture& capture);

}  // namespace redogate::fuzz
