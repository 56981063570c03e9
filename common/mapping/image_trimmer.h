// COMPRESSUPDATES and COMPRESSDELETES: leaves out of a change what a replicat does not need to apply it.
#pragma once

#include "common/change/row_image.h"
#include "common/mapping/toggles.h"

namespace redogate {

class ImageTrimmer {
 public:
  // Only a whole old row has anything to leave out, or to tell changed columns by. The images live until the next call.
  void trim(Change& change, const Toggles& toggles);

 private:
  ByteBuffer old_;
  ByteBuffer new_;
};

}  // namespace redogate
