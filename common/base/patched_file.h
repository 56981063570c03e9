// A large sealed file that is written often and changes little. Most writes leave it alone, and replace only FILE.patch
// beside it, which turns it into the newest content.
//
// A patch names the content that it applies to, and is ignored beside any other. So the file by itself is always whole,
// though it may be older, and a crash between writing the file and removing its patch does no harm.
#pragma once

#include "common/base/sealed.h"

namespace redogate {

enum class Durably : bool { kNo, kYes };

// Both take what seal() gives. The first writes it whole once the patches have cost as much as that does.
void patch_file(FileSystem& files, const Path& file, Bytes sealed, Durably durably);
void replace_patched_file(FileSystem& files, const Path& file, Bytes sealed, Durably durably);
void remove_patched_file(FileSystem& files, const Path& file);

// As read_sealed_file().
bool read_patched_file(FileSystem& files, const Path& file, const SealedFormat& format, std::string_view next_step,
                       const std::function<void(ByteReader&)>& parse);

}  // namespace redogate
