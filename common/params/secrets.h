#pragma once

#include <string>

namespace redogate::params {

// A statement or command with stars for its passwords: after PASSWORD or a word that ends so, in a connection
// string, and in a URI. A restore command has stars as a whole, and so has a SETENV value whose name says that it is
// secret.
std::string without_passwords(std::string_view text);

}  // namespace redogate::params
